import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from faultgraph.errors import FaultgraphError
from faultgraph.io import replacing


def write(path, text="new"):
    with replacing(path) as draft:
        draft.write_text(text)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_is_written_through(save, tmp_path, link):
    link(real := save("old"), tmp_path / "link.csv")
    write(tmp_path / "link.csv")
    assert real.read_text() == "new"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_through(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_text)
        write(pipe)
    assert (received.result(), pipe.is_fifo()) == ("new", True)


def test_a_failed_write_names_the_file_and_leaves_the_old(save, tmp_path):
    path = save("old")
    with (
        pytest.raises(FaultgraphError, match=r"run.csv cannot be written: No space"),
        replacing(path) as draft,
    ):
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
