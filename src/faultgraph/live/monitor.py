"""Live diagnosis inside a Python program."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from faultgraph.data.names import counted
from faultgraph.data.times import duration
from faultgraph.data.windows import check_window
from faultgraph.diagnosis import load_model
from faultgraph.io.options import Options
from faultgraph.live.answering import Told, answer, open_alarms
from faultgraph.live.clock import UNTIMED
from faultgraph.live.feed import UNTIMED_NOTE, Feed, pace_of
from faultgraph.live.messages import unwrapped
from faultgraph.live.rows import Reader
from faultgraph.runtime.tables import ALARM_COLUMNS

if TYPE_CHECKING:
    from faultgraph.diagnosis import Diagnoser

Rows = pd.DataFrame | pd.Series | Mapping[str, Any] | Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Update:
    """What some rows brought. The tables have the columns of those in a `Diagnosis`."""

    windows: pd.DataFrame  # those that the rows completed
    alarms: pd.DataFrame  # those that ended, and those that stand
    notes: tuple[str, ...]  # what was left out or should be mended, a sentence each


class Monitor:
    """Takes rows as they come and gives the windows and alarms that `diagnose` gives, in bounded memory.

    `model` is a fitted `Diagnoser` or a model file. `stride` is as in `diagnose`. Rows that may come out of
    order are held for `wait`, a duration of their own time. The other options are those of `read_recordings`.
    """

    def __init__(
        self,
        model: "Diagnoser | str | Path",
        stride: int | None = None,
        *,
        wait: str | pd.Timedelta | None = None,
        **options: Any,
    ) -> None:
        self.model = load_model(model) if isinstance(model, str | Path) else model.fitted
        check_window(self.model.window, stride)
        self.stride = stride or self.model.window
        self._reader = Reader(self.model, Options.of(options, self.model.sensors.reading))
        self._pace = pace_of(self.model, self._reader.options, duration(wait, "wait"))
        self._waits = wait is not None
        self._streams: dict[str, Feed] = {}

    def feed(self, rows: Rows, stream: str = "data") -> Update:
        """Take a stream's next rows: a DataFrame, a row of one, or mappings of `time` and sensors."""
        feed = self._streams.get(stream) or Feed.new(stream, self.model, self.stride)
        entrance = feed.entrance
        batch = self._reader.read(unwrapped(_records(rows)), stream, entrance)
        notes = batch.notes + [UNTIMED_NOTE] * (batch.clock == UNTIMED and not feed.taken)
        if batch.rows:
            self._streams[stream] = feed
            _, repeated, old, ahead = entrance.admit(batch, self._pace, time.time_ns())
            if repeated or old:
                notes.append(
                    f"Left out {counted(repeated + len(old), 'row')} no newer than one taken before."
                )
            if ahead:
                notes.append(
                    f"Left out {counted(len(ahead), 'row')} dated far ahead. Check the sender's clock."
                )
        return self._update(feed, notes, everything=not self._waits and entrance.tags is None)

    def flush(self, stream: str = "data") -> Update:
        """Answer for the rows and tags that wait for others, as when the stream has ended."""
        return self._update(self._streams.get(stream) or Feed.new(stream, self.model, self.stride), [], True)

    @property
    def open_alarms(self) -> pd.DataFrame:
        """The alarms that stand now."""
        return _table(open_alarms(self.model, self._streams.values()))

    def forget(self, stream: str) -> None:
        """Drop all that is remembered of a stream."""
        self._streams.pop(stream, None)

    def _update(self, feed: Feed, notes: list[str], everything: bool) -> Update:
        due = feed.take(*feed.entrance.release(self._pace, everything), self.model, self._pace)
        found = answer(self.model, due, self._streams)
        states = [f"p_{state}" for state in self.model.probable]
        columns = ["recording", "start", "end", "fault", "confidence", *states]
        return Update(
            pd.DataFrame(found.windows, columns=columns), _table(found.alarms), (*notes, *feed.notes)
        )


def _table(alarms: list[Told]) -> pd.DataFrame:
    return pd.DataFrame([alarm.line for alarm in alarms], columns=list(ALARM_COLUMNS))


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
