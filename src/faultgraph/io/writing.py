"""Tables and recordings as CSV files that are safe to open in a spreadsheet."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from faultgraph.data.recording import Recording
from faultgraph.errors import InputError
from faultgraph.io.output import replacing

GENERATED = "origin", "generated"  # the column that marks generated recordings, and its word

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


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a CSV file, whole or not at all, with ISO 8601 times and with names that stay text."""
    cells = pd.DataFrame({place: _cells(column) for place, (_, column) in enumerate(frame.items())})
    with replacing(path) as draft:
        cells.to_csv(draft, index=False, header=[str(as_text(name)) for name in frame], lineterminator="\n")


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
            (recording.name, places[e.first], places[e.last], e.fault, e.component) for e in recording.events
        ]
    columns = ["recording", "start", "end", "fault", "component"]
    write_table(pd.DataFrame(log, columns=columns), folder / "events.csv")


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
