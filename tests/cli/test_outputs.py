import pytest

from faultgraph.cli.outputs import writes_folder
from faultgraph.errors import InputError


@writes_folder("*.csv")
def command(out, names, fails=False):
    for name in names:
        (out / name).unlink(missing_ok=True)
        (out / name).write_text(f"{names}")
    if fails:
        raise KeyboardInterrupt


def test_a_command_replaces_its_own_files_only(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(KeyboardInterrupt):
        command(out=tmp_path, names=["a.csv", "b.csv"], fails=True)
    command(out=tmp_path, names=["c.csv"])
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["c.csv", "notes.txt"]
    for name in "c.csv", "a.csv":
        (tmp_path / name).write_text("mine")
        with pytest.raises(InputError, match=f"{name} was not written by this command"):
            command(out=tmp_path, names=["a.csv", "c.csv"])
        assert (tmp_path / name).read_text() == "mine"
