import json
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from faultgraph.cli import main
from faultgraph.io import write_recordings


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run `faultgraph` in `tmp_path`, for its exit status, output and errors. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["faultgraph", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return command


@pytest.fixture
def refused(command):
    """The one line with which a command fails."""

    def refused(*arguments):
        status, printed, errors = command(*arguments)
        assert (status, printed) == (1, "")
        (message,) = errors.splitlines()
        assert message.startswith("Error: ")
        return message

    return refused


@pytest.fixture(scope="session")
def exported_history(loop_history, tmp_path_factory):
    """A folder with `recordings/` and `events.csv`."""
    folder = tmp_path_factory.mktemp("history")
    write_recordings(loop_history[:6], folder)
    return folder


class Receiver:
    """A process of `receiver.py`."""

    secret = "s3cr3t-Tok3n"

    def __init__(self, kind, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.kind, self.folder = kind, folder
        self.url = {
            "smtp": f"mailto://plant:{self.secret}@127.0.0.1:{self.port}?from=a@plant.test&to=b@plant.test",
            "http": f"json://127.0.0.1:{self.port}/hooks/{self.secret}",
        }[kind]

    def start(self):
        (self.folder / "crash").unlink(missing_ok=True)
        words = [
            sys.executable,
            Path(__file__).with_name("receiver.py"),
            self.kind,
            str(self.port),
            self.folder,
        ]
        self.process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        assert self.process.stdout.readline() == b"ready\n"

    def crash_at_the_next_message(self):
        (self.folder / "crash").touch()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    @property
    def inbox(self):
        lines = path.read_text().split("\n")[:-1] if (path := self.folder / "inbox").exists() else []
        return [SimpleNamespace(**json.loads(line)) for line in lines]


@pytest.fixture(params=["smtp", "http"])
def receiver(request, tmp_path_factory):
    pytest.importorskip("apprise", reason="needs the extra notify")
    pytest.importorskip("aiosmtpd", reason="needs the mail server aiosmtpd")
    receiver = Receiver(request.param, tmp_path_factory.mktemp("receiver"))
    receiver.start()
    yield receiver
    receiver.kill()
