"""A log's lines, each on the history that it speaks of."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from faultgraph.data import Event, Recording
from faultgraph.data.findings import Outcome
from faultgraph.data.times import DAY
from faultgraph.runtime.model import asset_of
from faultgraph.training.dating.stretches import Stretch
from faultgraph.training.dating.traces import Trace

Span = tuple[int, int]  # ticks (nanoseconds, or rows where there are no times), both inclusive

_DAYS_IN_A_RUN = 100  # a short run is searched as if it lasted so long
_BEFORE_DAYS = 120, 28  # from and until when before a line most faults have not begun
# Days from a date. An order is closed some time after the repair, and a complaint comes before it.
_EARLIEST_REPAIR, _LATEST_REPAIR = -14, 21
_FLANK_DAYS, _FLANKS_IN_HISTORY = 7, 8


@dataclass(eq=False)
class History:
    """Recordings of one asset that follow each other, or a single run."""

    asset: str
    recordings: list[Recording]
    seasonal: bool
    trace: Trace | None = None  # None where there is too little healthy time to measure against
    lines: list["LogLine"] = field(default_factory=list)

    @property
    def span(self) -> Span:
        return int(self.recordings[0].ticks()[0]), int(self.recordings[-1].ticks()[-1])

    @property
    def day(self) -> float:
        """In ticks."""
        return DAY if self.seasonal else (self.span[1] - self.span[0]) / _DAYS_IN_A_RUN

    @property
    def flank(self) -> int:
        """The blocks on each side of a stretch that it is compared with."""
        assert self.trace is not None
        block = np.median(np.diff(self.trace.first)) if len(self.trace) > 1 else 1
        return max(int(min(_FLANK_DAYS * self.day / block, len(self.trace) / _FLANKS_IN_HISTORY)), 2)

    def event_spans(self) -> list[Span]:
        return [line.span for line in self.lines if line.span]

    def around_dates(
        self, lines: Sequence["LogLine"], before: float, after: float, most: float
    ) -> list[Span]:
        """So many days around each line, or fewer if that would be over the `most` share of the rows."""
        day = self.day
        while True:
            spans = [
                (line.logged[0] - int(before * day), line.logged[1] + int(after * day)) for line in lines
            ]
            share = np.concatenate([rows_in(recording, spans) for recording in self.recordings]).mean()
            if share <= most or day < self.day / 50:
                return spans
            day *= 0.7

    def spell(self, tick: int, form: str = "%Y-%m-%d %H:%M") -> str:
        times = self.recordings[0].times
        return (
            f"row {tick}"
            if times is None
            else pd.Timestamp(tick, tz="UTC").tz_convert(times.tz).strftime(form)
        )


@dataclass(eq=False)
class LogLine:
    """A logged event, and what has been made of it so far."""

    history: History
    event: Event
    logged: Span
    span: Span | None = None  # in which the fault is learned
    unsure: list[Span] = field(default_factory=list)  # learned as neither faulty nor healthy
    stretch: Stretch | None = None  # how it shows
    outcome: Outcome = Outcome.AS_LOGGED
    reasons: list[str] = field(default_factory=list)

    @property
    def dated(self) -> bool:
        return self.event.date is not None

    @cached_property
    def trace(self) -> Trace:
        """From what was normal before it, which a repair may have changed since."""
        history, trace = self.history, self.history.trace
        assert trace is not None
        begin, end = trace.first.searchsorted(
            [self.logged[0] - int(days * history.day) for days in _BEFORE_DAYS]
        )
        return (
            trace.from_level_of(slice(begin, end))
            if history.seasonal and end - begin >= history.flank
            else trace
        )

    @property
    def words(self) -> str:
        if self.event.date is not None:
            return f"{self.event.fault} on {self.event.date:%Y-%m-%d}"
        return f"{self.event.fault} from {' to '.join(map(self.history.spell, self.logged))}"

    def block(self, days: float, since_end: bool = False) -> int:
        """The first that begins so many days after the logged start or end, or later."""
        return int(self.trace.first.searchsorted(self.logged[since_end] + int(days * self.history.day)))

    def repair_blocks(self) -> range:
        """Those before which the fault of a dated line may have been mended."""
        return range(self.block(_EARLIEST_REPAIR), self.block(_LATEST_REPAIR, since_end=True) + 1)

    def blocks(self, span: Span) -> tuple[int, int]:
        """The first that the span touches, and that after the last."""
        return int(self.trace.last.searchsorted(span[0])), int(
            self.trace.first.searchsorted(span[1], "right")
        )

    def ticks(self, begin: int, end: int) -> Span:
        return int(self.trace.first[begin]), int(self.trace.last[end - 1])

    def same_event(self, other: "LogLine") -> bool:
        if self.history is not other.history or not (self.stretch and other.stretch):
            return False
        return self.stretch.overlaps(other.stretch)

    def peers(self, lines: Iterable["LogLine"]) -> list[np.ndarray]:
        """The signatures of those lines' events at its component. A line that repeats it is no proof."""
        return [
            other.stretch.signature
            for other in lines
            if other.stretch and other is not self and other.event.component == self.event.component
            if not self.same_event(other)
        ]


def by_fault(lines: Iterable[LogLine]) -> dict[str, list[LogLine]]:
    grouped = defaultdict(list)
    for line in lines:
        grouped[line.event.fault].append(line)
    return grouped


def histories_with_lines(
    recordings: Sequence[Recording], fleet: bool, seasonal: bool
) -> dict[str, list[History]]:
    """Those of each asset that has a line. What is generated has an exact log."""
    by_asset = defaultdict(list)
    for recording in (recording for recording in recordings if len(recording) and not recording.generated):
        by_asset[asset_of(recording, fleet)].append(recording)
    return {
        asset: list(_histories(asset, parts, seasonal))
        for asset, parts in by_asset.items()
        if any(recording.events for recording in parts)
    }


def _histories(asset: str, recordings: list[Recording], seasonal: bool) -> Iterator[History]:
    ordered = sorted(recordings, key=lambda recording: recording.ticks()[0])
    in_a_row = seasonal and all(one.ticks()[-1] < other.ticks()[0] for one, other in pairwise(ordered))
    for parts in [ordered] if in_a_row else [[recording] for recording in recordings]:
        history = History(asset, parts, seasonal and parts[0].times is not None)
        for recording in parts:
            ticks = recording.ticks()
            for event in recording.events:
                first, last = int(ticks[event.first]), int(ticks[event.last])
                if event.date is None:
                    history.lines.append(LogLine(history, event, (first, last), span=(first, last)))
                else:  # a date on which the plant stood for repair reaches back to its last row
                    history.lines.append(LogLine(history, event, (first, max(last, event.date.value))))
        yield history


def rows_in(recording: Recording, spans: Sequence[Span]) -> np.ndarray:
    ticks, marked = recording.ticks(), np.zeros(len(recording), bool)
    for first, last in spans:
        marked[ticks.searchsorted(first) : ticks.searchsorted(last, "right")] = True
    return marked


def runs_of(marked: np.ndarray) -> list[list[int]]:
    """The first row of each run of marked ones, and that after its last."""
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2).tolist()
