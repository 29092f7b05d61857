import sys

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
