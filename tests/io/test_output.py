import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pandas as pd
import pytest

from faultgraph.errors import FaultgraphError, InputError
from faultgraph.io import replacing, write_table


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


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_disk_that_fills_loses_no_linked_file(save, tmp_path, link):
    resource = pytest.importorskip("resource")
    link(real := save("old"), tmp_path / "link.csv")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        with suppress(FaultgraphError), replacing(tmp_path / "link.csv") as draft:
            draft.write_text("new" * 1000)
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))  # from now on no file can grow
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert real.read_text() == ("new" * 1000 if link is os.symlink else "old")
    assert real.samefile(tmp_path / "link.csv")


RESULT = pd.DataFrame(
    {
        "fault": ["=1+1", "{=A1}", "https://example.org/Δ"],
        "start": pd.date_range("2026-01-20", periods=3, freq="h"),
        "raised": pd.date_range("2026-01-20", periods=3, freq="h", tz="Europe/Berlin"),
        "end": pd.array([pd.Timestamp("2026-01-20"), 7, None], object),
        "confidence": [0.5, None, 1],
    }
)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("a.XLSX", partial(pd.read_excel, engine="openpyxl")),
        ("a.parquet", pd.read_parquet),
        ("a.json", pd.read_json),
        ("a.tsv", pd.read_table),
        ("a.tsv.gz", pd.read_table),
        ("2026.01.csv.gz", pd.read_csv),
    ],
)
@pytest.mark.parametrize("rows", [0, 3])
def test_a_table_is_written_as_its_name_says(tmp_path, name, read, rows):
    write_table(RESULT[:rows], tmp_path / name)
    assert len(table := read(tmp_path / name)) == rows
    if rows:
        assert table.fault.str.lstrip("'").tolist() == RESULT.fault.tolist()
        for column in "start", "raised":
            assert pd.to_datetime(table[column]).tolist() == RESULT[column].tolist()
        assert table.confidence.equals(RESULT.confidence)


@pytest.mark.parametrize("name", ["a.xls", "a.ods", "a.html", "a.zip", "a.xlsx.gz", "a.feather"])
def test_another_format_is_refused(tmp_path, name):
    with pytest.raises(InputError, match=r"Use \.csv"):
        write_table(RESULT, tmp_path / name)
    assert not list(tmp_path.iterdir())
