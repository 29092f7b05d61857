"""The commands send nothing anywhere, and write only what they are asked to."""

import os
import re
import shutil
import signal
import subprocess
import sys

import pytest

from faultgraph.io import write_recordings

pytestmark = pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")

CALLS = "connect,sendto,sendmsg,sendmmsg,open,openat,creat,mkdir,mkdirat,rename,renameat,renameat2"


def test_train_diagnose_and_serve_keep_to_themselves(loop_history, tmp_path):
    write_recordings(loop_history[:6], work := tmp_path / "work")
    (home := tmp_path / "home").mkdir()
    settings = {"HOME": str(home), "PYTHONDONTWRITEBYTECODE": "1", "PATH": os.environ["PATH"]}
    settings |= {"PYTHONPATH": os.environ.get("PYTHONPATH", ""), "OMP_NUM_THREADS": "1"}
    for words in (
        "train recordings --events events.csv --window 10 --epochs 1 --out m.fgm",
        "diagnose m.fgm recordings/run1.csv --alarms a.xlsx --report r.html",
        "serve m.fgm --port 0 --state state --replay recordings/run1.csv --speed 5000",
    ):
        strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", f"trace={CALLS}", "-o", tmp_path / "calls"]
        command = [*strace, sys.executable, "-m", "faultgraph", *words.split()]
        with subprocess.Popen(
            command, cwd=work, env=settings, stderr=subprocess.PIPE, text=True, start_new_session=True
        ) as process:
            for line in process.stderr:
                if "The replay has ended" in line:
                    os.killpg(process.pid, signal.SIGINT)
        assert process.returncode == 0
        calls = (tmp_path / "calls").read_text().splitlines()
        assert not [call for call in calls if "AF_INET" in call]
        changes = (
            call for call in calls if re.search(r"O_WRONLY|O_RDWR|O_CREAT| (creat|mkdir|rename)", call)
        )
        paths = {work / name for call in changes for name in re.findall(r'"(.*?)"', call)}
        outside = {path for path in paths if not path.is_relative_to(work)}
        assert paths - outside
        assert all(re.match(r"/dev/null|/dev/shm/sem\.", str(path)) for path in outside), outside  # no files
    assert not list(home.iterdir())
