from importlib.metadata import version

import pytest

from faultgraph.cli.outputs import writes_folder
from faultgraph.errors import InputError


@writes_folder("*.csv")
def writer(out, names, fails=False):
    for name in names:
        (out / name).unlink(missing_ok=True)
        (out / name).write_text(f"{names}")
    if fails:
        raise KeyboardInterrupt


def test_a_command_replaces_its_own_files_only(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(KeyboardInterrupt):
        writer(out=tmp_path, names=["a.csv", "b.csv"], fails=True)
    writer(out=tmp_path, names=["c.csv"])
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["c.csv", "notes.txt"]
    for name in "c.csv", "a.csv":
        (tmp_path / name).write_text("mine")
        with pytest.raises(InputError, match=f"{name} was not written by this command"):
            writer(out=tmp_path, names=["a.csv", "c.csv"])
        assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize(
    ("option", "name"), [("--alarms", "a.xls"), ("--out", "w.h5"), ("--report", "r.pdf")]
)
def test_a_format_that_is_not_written_is_refused_before_the_work(refused, option, name):
    assert f"{name}: a" in refused("diagnose", "absent.fgm", "absent.csv", option, name)


def test_the_version(command):
    assert command("--version") == (0, f"faultgraph {version('faultgraph')}\n", "")
