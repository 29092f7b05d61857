"""The engine: rows in, windows and alarms out. A file is one long batch of rows, and a live stream many."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress, groupby, pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from faultgraph.data import Recording
from faultgraph.data.times import intervals
from faultgraph.data.windows import check_window, spans_at_once
from faultgraph.runtime.alarms import PROBLEMS, Alarm, AlarmTracker, Sighting
from faultgraph.runtime.health import standstills
from faultgraph.runtime.model import ANY_ASSET, Answers, Model, Spans


class Due(NamedTuple):
    """Consecutive windows of one stream whose last rows have arrived."""

    stream: "Stream"
    start: np.ndarray  # (window,) nanoseconds, or rows without times
    end: np.ndarray
    spans: Spans
    after_break: bool  # whether a break that ends all alarms came before the first


class Finding(NamedTuple):
    stream: "Stream"
    start: np.ndarray
    end: np.ndarray
    answers: Answers
    ended: list[Alarm]  # those that these windows ended; `stream.tracker.open` has the others


@dataclass(eq=False)
class Stream:
    """All that must be remembered of one asset's rows."""

    name: str
    asset: str
    stride: int
    step: int | None  # in nanoseconds; None where rows are only counted
    zone: str | None  # of its times, where they have one
    tracker: AlarmTracker
    recent: np.ndarray  # (span, sensor): the last rows, as they were read
    ticks: np.ndarray  # (window,) the times of the last of them
    unbroken: int = 0  # rows since the start or the last break in time
    windows: int = 0  # that have fallen due
    absent: tuple[str, ...] = ()  # sensors that are known to be missing, and raise no alarm
    interrupted: bool = False  # whether a long break has come since the last window

    @classmethod
    def new(
        cls,
        model: Model,
        name: str,
        stride: int | None = None,
        step: int | None = None,
        zone: str | None = None,
    ) -> Self:
        """`name` is also the asset, where the model is a fleet's."""
        check_window(model.window, stride)
        stride = stride or model.window
        tracker = AlarmTracker(model.persistence, min(stride / model.window, 1))
        recent = np.full((model.span, len(model.sensors.names)), np.nan)
        asset = name if model.fleet else ANY_ASSET
        return cls(name, asset, stride, step, zone, tracker, recent, np.zeros(model.window, np.int64))

    @classmethod
    def of(cls, model: Model, recording: Recording, stride: int | None = None) -> Self:
        """A new stream for the rows of that recording."""
        if recording.times is None:
            return cls.new(model, recording.name, stride)
        step, zone = recording.step.value if recording.step else 1, recording.times.tz
        return cls.new(model, recording.name, stride, step, str(zone) if zone else None)

    @property
    def timed(self) -> bool:
        return self.step is not None

    def take(self, model: Model, ticks: np.ndarray, values: np.ndarray) -> Iterator[Due]:
        """Take rows (row, sensor) that are on the step and newer than all before, and yield what is due."""
        most = min(self.stride, model.span) * _windows_at_once(model)
        cuts = {0, len(ticks), *range(most, len(ticks), most)}
        if self.step and len(ticks) > 1:
            cuts.update((np.flatnonzero(intervals(ticks) > 1.5 * self.step) + 1).tolist())
        for first, end in pairwise(sorted(cuts)):
            if (
                self.step
                and self.unbroken
                and (gap := int(ticks[first]) - int(self.ticks[-1])) > 1.5 * self.step
            ):
                self.recent, self.unbroken = np.full_like(self.recent, np.nan), 0
                self.interrupted |= gap > model.persistence.longest_break * model.window * self.step
            if due := self._append(model, ticks[first:end], values[first:end]):
                yield due

    def _append(self, model: Model, ticks: np.ndarray, values: np.ndarray) -> Due | None:
        window, span, added = model.window, model.span, len(ticks)
        rows, ticks = np.concatenate([self.recent, values]), np.concatenate([self.ticks, ticks])
        wait = window - 1 - self.unbroken  # rows before the one that completes the next window
        wait = wait if wait >= 0 else wait % self.stride
        self.recent, self.ticks, self.unbroken = (
            rows[-span:].copy(),
            ticks[-window:].copy(),
            self.unbroken + added,
        )
        if wait >= added:
            return None
        due = slice(wait + 1, added + 1, min(self.stride, added))
        readings = sliding_window_view(model.sensors.rates(rows), span, axis=0)[due].transpose(0, 2, 1)
        start, end = ticks[due], ticks[window - 1 :][due]
        clock = model.sensors.clock(end, self.zone) if self.step else np.full(len(end), np.nan)
        self.windows += len(end)
        after_break, self.interrupted = self.interrupted, False
        return Due(self, start, end, Spans(self.asset, readings, clock), after_break)


def answer(model: Model, due: Iterable[Due], threads: int = 1) -> Iterator[Finding]:
    """Answer the windows of any streams in shared batches, and follow each stream's alarms."""
    for batch, answers in _answered(model, _batches(model, due), threads):
        first = 0
        for windows in batch:
            own = slice(first, first := first + len(windows.end))
            answered = Answers(*(part[own] for part in answers))
            yield Finding(
                windows.stream, windows.start, windows.end, answered, _track(model, windows, answered)
            )


def _windows_at_once(model: Model) -> int:
    return spans_at_once(model.span, len(model.sensors.names))


def _batches(model: Model, due: Iterable[Due]) -> Iterator[list[Due]]:
    """Several cache-sized parts in each, since the scorers are quicker on more windows."""
    batch, size, most = [], 0, 8 * _windows_at_once(model)
    for windows in due:
        batch.append(windows)
        if (size := size + len(windows.end)) >= most:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _answered(
    model: Model, batches: Iterator[list[Due]], threads: int
) -> Iterator[tuple[list[Due], Answers]]:
    def work(batch: list[Due]) -> tuple[list[Due], Answers]:
        return batch, model.answer(list(_merged(model, batch)))

    if threads == 1:
        yield from map(work, batches)
        return
    waiting: deque[Future] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for batch in batches:
            waiting.append(pool.submit(work, batch))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def _merged(model: Model, batch: list[Due]) -> Iterator[Spans]:
    """The spans of neighbours that share an asset, joined and cut anew to the size of the cache."""
    size = _windows_at_once(model)
    for asset, group in groupby((windows.spans for windows in batch), lambda spans: spans.asset):
        _, *parts = zip(*group, strict=True)
        readings, clock = map(np.concatenate, parts)
        for first in range(0, len(clock), size):
            yield Spans(asset, readings[first : first + size], clock[first : first + size])


def _track(model: Model, windows: Due, answers: Answers) -> list[Alarm]:
    stream, names = windows.stream, model.sensors.names
    ended = stream.tracker.close() if windows.after_break else []
    dead = answers.dead & ~np.isin(names, stream.absent) if stream.absent else answers.dead
    failed = list(
        zip(PROBLEMS, (names, names, model.rules), (dead, answers.frozen, answers.broken), strict=True)
    )
    troubled = np.hstack([marks for *_, marks in failed]).sum(axis=1).tolist()
    for n, strength in enumerate(answers.strength.tolist()):
        if strength > 1 or troubled[n] or not stream.tracker.idle:
            problems = (
                (kind, name) for kind, subjects, marks in failed for name in compress(subjects, marks[n])
            )
            sighting = Sighting(
                start=int(windows.start[n]),
                end=int(windows.end[n]),
                fault=answers.fault[n],
                confidence=float(answers.confidence[n]) if strength > 1 else 0.0,
                strength=strength,
                size=float(answers.size[n]),
                second=answers.second[n],
                pair_confidence=float(answers.pair_confidence[n]),
                problems=tuple(problems) if troubled[n] else (),
                sites=answers.sites[n].copy(),  # a view would keep its whole batch alive
                span=windows.spans.readings[n].copy(),
                clock=float(windows.spans.clock[n]),
                frozen_since=_frozen_since(model, windows, n, answers.frozen[n]) if troubled[n] else None,
            )
            ended += stream.tracker.see(sighting)
    return ended


def _frozen_since(model: Model, windows: Due, n: int, frozen: np.ndarray) -> int | None:
    """A sensor is known to be frozen only once it has stood still for a while, so this looks back."""
    if not frozen.any():
        return None
    span, last = model.asset(windows.stream.asset).health.possible(windows.spans.readings[n]), model.span - 1
    first = max(standstills(readings, np.array([last]))[0][0] for readings in span.T[frozen])
    return int(windows.end[n]) - int(last - first) * (windows.stream.step or 1)
