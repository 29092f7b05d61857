"""Tables and recordings as files that are safe to open in a spreadsheet."""

import io
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from faultgraph.data.recording import Recording
from faultgraph.errors import InputError
from faultgraph.io.output import replacing

GENERATED = "origin", "generated"  # the column that marks generated recordings, and its word

_SHEET_ROWS = 2**20
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell


def from_text(cell: str) -> str:
    """The inverse of `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def table_format(path: str | Path) -> str:
    """The ending that says in which format a table is written. One that none fits is refused."""
    ending = re.sub(r"(\.[ct]sv)\.gz$", r"\1", "".join(Path(path).suffixes).lower()).rpartition(".")[2]
    if ending not in ("csv", "txt", "dat", "tmp", "", "tsv", "xlsx", "parquet", "pq", "json"):
        raise InputError(
            f"{path}: a table is not written as .{ending}. Use .csv, .tsv, .xlsx, .parquet or .json."
        )
    return ending


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write the format that the name ends in, whole or not at all, with names that stay text."""
    ending = table_format(path)
    with replacing(path) as draft:
        if ending in ("parquet", "pq"):
            of_one_type(frame).to_parquet(draft, index=False)
        elif ending == "json":
            _times_as_text(frame, ["datetime", "datetimetz"]).to_json(draft, orient="records", indent=1)
        elif ending == "xlsx":
            # openpyxl drafts each sheet in a temporary file, and the results belong beside the output alone.
            before, tempfile.tempdir = tempfile.tempdir, str(draft.parent)
            try:
                draft.write_bytes(_workbook(frame, path))
            finally:
                tempfile.tempdir = before
        else:
            cells = pd.DataFrame({place: _cells(column) for place, (_, column) in enumerate(frame.items())})
            header, separator = [str(as_text(name)) for name in frame], "\t" if ending == "tsv" else ","
            cells.to_csv(draft, sep=separator, index=False, header=header, lineterminator="\n")


def of_one_type(frame: pd.DataFrame) -> pd.DataFrame:
    """With text in each column of no one type, such as the times of one recording and the rows of another."""
    return frame.astype(dict.fromkeys(frame.columns[frame.dtypes == "object"], "str"))


def write_recordings(recordings: Sequence[Recording], folder: str | Path) -> None:
    """Write `recordings/*.csv` and the fault log `events.csv`, as `read_recordings` reads them."""
    folder = Path(folder)
    for recording in recordings:
        if Path(recording.name).name != recording.name:
            raise InputError(f'A recording named "{recording.name}" cannot be written to a file. Rename it.')
    log = []
    for recording in recordings:
        frame = pd.DataFrame(recording.values, columns=list(recording.sensors))
        if recording.times is not None:
            frame.insert(0, "time", recording.times)
        else:  # or a row without readings would read as a blank line, and shift the rows after it
            frame = (
                frame.astype(object).where(frame.notna(), "NaN") if frame.isna().all(axis=1).any() else frame
            )
        if recording.generated:
            frame[GENERATED[0]] = GENERATED[1]
        write_table(frame, folder / "recordings" / f"{recording.name}.csv")
        places = range(len(recording)) if recording.times is None else recording.times
        log += [
            (recording.name, places[e.first], places[e.last], e.fault, e.component, e.remark)
            for e in recording.events
        ]
    columns = ["recording", "start", "end", "fault", "component", "remark"]
    table = pd.DataFrame(log, columns=columns)
    write_table(table if any(table["remark"]) else table.drop(columns="remark"), folder / "events.csv")


def _workbook(frame: pd.DataFrame, path: str | Path) -> bytes:
    if len(frame) >= _SHEET_ROWS:
        raise InputError(
            f"{path}: a sheet holds {_SHEET_ROWS:,} rows, and there are more. Use .csv or .parquet."
        )
    with pd.ExcelWriter(content := io.BytesIO(), engine="openpyxl") as book:
        # A spreadsheet's times have no zone, and its text no control characters.
        cells = _times_as_text(frame, ["datetimetz"]).replace(r"[\x00-\x08\x0b-\x1f]", "", regex=True)
        cells.to_excel(book, index=False, freeze_panes=(1, 0))
        for column in book.book.active.columns:
            widest = max(len(str(cell.value)) for cell in column[:100])
            book.book.active.column_dimensions[column[0].column_letter].width = min(widest + 2, 60)
            for cell in (cell for cell in column if cell.data_type == "f"):
                cell.data_type = "s"  # text that begins with = is no formula
    return content.getvalue()


def _times_as_text(frame: pd.DataFrame, kinds: list[Any]) -> pd.DataFrame:
    times = frame.select_dtypes(kinds).map(pd.Timestamp.isoformat, na_action="ignore").astype("str")
    return of_one_type(frame).assign(**times)


def _cells(column: pd.Series) -> np.ndarray | pd.api.extensions.ExtensionArray:
    if pd.api.types.is_numeric_dtype(column):
        return column.array
    if pd.api.types.is_datetime64_dtype(column):
        times = column.to_numpy()
        missing = np.isnat(times)
        whole = (times.astype("datetime64[s]") == times)[~missing].all()
        return np.where(missing, "", np.datetime_as_string(times, unit="s" if whole else "us"))
    return np.array([_cell(cell) for cell in column], dtype=object)


def _cell(cell: object) -> object:
    return cell.isoformat() if isinstance(cell, pd.Timestamp) else as_text(cell)
