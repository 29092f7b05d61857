"""Live diagnosis inside a Python program."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from faultgraph.data.names import counted
from faultgraph.data.times import duration
from faultgraph.diagnosis import load_model
from faultgraph.io.options import Options
from faultgraph.live.messages import unwrapped
from faultgraph.live.reader import Reader
from faultgraph.register.admission import remarks_on
from faultgraph.register.alarm import Alarm, Status
from faultgraph.register.lines import ALARM_TYPES, alarm_line
from faultgraph.register.state import Register
from faultgraph.register.watch import Watch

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
        self._register, waiting = Register.open(None, in_memory=True), duration(wait, "wait")
        with self._register.writing() as register:
            self._watch = Watch(
                register, self.model, stride, waiting.value if waiting else None, keep_rows=1, final=True
            )
        self._reader = Reader(
            self.model, self._watch.columns, Options.of(options, self.model.sensors.reading)
        )
        self.stride, self._waits, self._last_id = self._watch.stride, wait is not None, 0
        # Most rows bring nothing, and an empty table is far quicker to copy than to make.
        states = [f"p_{state}" for state in self.model.probable]
        self._no_windows = pd.DataFrame(columns=["recording", "start", "end", "fault", "confidence", *states])
        self._no_alarms = pd.DataFrame(columns=list(ALARM_TYPES))

    def feed(self, rows: Rows, stream: str = "data") -> Update:
        """Take a stream's next rows: a DataFrame, a row of one, or mappings of `time` and sensors."""
        with self._register.writing() as register:
            batch = self._reader.read(unwrapped(_records(rows)), stream, register.rows.assets.get(stream))
            receipt, notes = self._watch.admit(stream, batch.readings, batch.delivery), batch.notes
            if old := receipt.repeated + receipt.late:
                notes.append(f"Left out {counted(old, 'row')} no newer than one taken before.")
            if receipt.ahead:
                notes.append(
                    f"Left out {counted(receipt.ahead, 'row')} dated far ahead. Check the sender's clock."
                )
            return self._update(stream, notes, silent=not self._waits and batch.delivery.form == "rows")

    def flush(self, stream: str = "data") -> Update:
        """Answer for the rows and tags that wait for others, as when the stream has ended."""
        with self._register.writing():
            return self._update(stream, [], silent=True)

    @property
    def open_alarms(self) -> pd.DataFrame:
        """The alarms that stand now."""
        with self._register.reading() as register:
            return self._table(register.alarms.newest(open=True))

    def forget(self, stream: str) -> None:
        """Drop all that is remembered of a stream."""
        with self._register.writing() as register:
            if stream in register.rows.assets:
                register.remove(stream)

    def _update(self, stream: str, notes: list[str], silent: bool) -> Update:
        log, asset = self._register.alarms, self._register.rows.assets.get(stream)
        changes = log.changes
        answered = self._watch.advance([asset] if asset else [], silent).get(stream)
        notes += remarks_on(asset) if asset else []
        alarms = log.of_asset(stream) if answered or log.changes != changes else []
        windows = self._no_windows.copy()
        if asset and answered:
            columns: dict[str, Any] = {"recording": stream} | answered.columns(self.model)
            columns |= {edge: asset.clock.moments(columns[edge]) for edge in ("start", "end")}
            windows = pd.DataFrame({name: columns[name] for name in windows.columns})
        update = Update(windows, self._table(alarms), tuple(notes))
        self._last_id = max([self._last_id, *(alarm.id for alarm in alarms)])
        log.delete("asset = ? AND NOT open", stream)
        return update

    def _table(self, alarms: list[Alarm]) -> pd.DataFrame:
        def status(alarm: Alarm) -> Status:
            return "new" if alarm.id > self._last_id else "standing" if alarm.statement.open else "ended"

        lines = [alarm_line(alarm, self._register.clock_of(alarm), status(alarm)) for alarm in alarms]
        return pd.DataFrame(lines) if lines else self._no_alarms.copy()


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
