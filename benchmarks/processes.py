"""Timing a whole process, with the memory of its workers counted in."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    mib: float


def python(*words, source=None, cwd=None):
    """Run Python with those arguments, importing faultgraph from `source` if that is given."""
    env = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    env |= {"PYTHONPATH": str(source)} if source else {}
    with tempfile.TemporaryFile() as log:
        began, peak = time.perf_counter(), 0
        process = psutil.Popen([sys.executable, *map(str, words)], stdout=log, stderr=log, env=env, cwd=cwd)
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(0.05)
        seconds = time.perf_counter() - began
        if process.returncode:
            log.seek(0)
            sys.exit(f"{words} failed:\n{log.read().decode()[-2000:]}")
    return Cost(round(seconds, 2), round(peak / 2**20))


def command(*words, **where):
    return python("-m", "faultgraph", *words, **where)
