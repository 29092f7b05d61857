"""Live diagnosis inside a Python program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from faultgraph.data.names import counted
from faultgraph.data.windows import check_window
from faultgraph.diagnosis import Diagnoser
from faultgraph.live.answering import answer, open_alarms
from faultgraph.live.stream import Feed
from faultgraph.runtime.tables import ALARM_COLUMNS

Rows = pd.DataFrame | pd.Series | Mapping[str, Any] | Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Update:
    """What some rows brought. The tables have the columns of those in a `Diagnosis`."""

    windows: pd.DataFrame  # those that the rows completed
    alarms: pd.DataFrame  # those that ended, and the one that stands; an alarm keeps its `start`
    notes: tuple[str, ...]  # what was left out or should be mended, a sentence each


class Monitor:
    """Takes rows as they come and gives the windows and alarms that `diagnose` gives, in bounded memory.

    `model` is a fitted `Diagnoser` or a model file. `stride` is as in `diagnose`.
    """

    def __init__(self, model: Diagnoser | str | Path, stride: int | None = None) -> None:
        diagnoser = model if isinstance(model, Diagnoser) else Diagnoser.load(model)
        check_window(diagnoser.window_, stride)
        self.model, self.stride = diagnoser.fitted, stride or diagnoser.window_
        self._streams: dict[str, Feed] = {}

    def feed(self, rows: Rows, stream: str = "data") -> Update:
        """Take a stream's next rows: a DataFrame, a row of one, or mappings of `time` and sensors."""
        own = self._streams.get(stream) or Feed.new(stream, self.model, self.stride)
        new, old = own.sort_out(_records(rows), self.model)
        self._streams[stream] = own
        found = answer(self.model, own.take(new, self.model), self._streams)
        states = [f"p_{state}" for state in self.model.probable]
        late = [f"Left out {counted(len(old.times), 'row')} no newer than one taken before."]
        return Update(
            pd.DataFrame(
                found.windows, columns=["recording", "start", "end", "fault", "confidence", *states]
            ),
            pd.DataFrame(found.alarms, columns=list(ALARM_COLUMNS)),
            (*new.notes, *own.notes, *(late if len(old.times) else [])),
        )

    @property
    def open_alarms(self) -> pd.DataFrame:
        """The alarms that stand now, at most one for each stream."""
        return pd.DataFrame(open_alarms(self.model, self._streams.values()), columns=list(ALARM_COLUMNS))

    def forget(self, stream: str) -> None:
        """Drop all that is remembered of a stream."""
        self._streams.pop(stream, None)


def _records(rows: Rows) -> Any:
    """A table as mappings. Its times may be its index, or a column of times under any name."""
    frame = pd.DataFrame([rows]) if isinstance(rows, pd.Series) else rows
    if not isinstance(frame, pd.DataFrame):
        return rows
    if "time" not in frame:
        if isinstance(frame.index, pd.DatetimeIndex):
            frame = frame.assign(time=frame.index)
        elif len(times := frame.select_dtypes(["datetime", "datetimetz"]).columns):
            frame = frame.rename(columns={times[0]: "time"})
    return frame.to_dict("records")
