"""The engine: rows in, windows and alarms out. A file is one long batch of rows, and a live stream many.

Streams of one asset that bring equally many rows go through each stage together, which is far quicker.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from faultgraph.data import Recording
from faultgraph.data.times import intervals
from faultgraph.data.windows import BATCH_READINGS, check_window, spans_at_once
from faultgraph.parallel import ahead
from faultgraph.runtime.alarms.alarm import Known, Suspicion
from faultgraph.runtime.alarms.sightings import Cut, Troubles, track
from faultgraph.runtime.alarms.tracker import AlarmTracker
from faultgraph.runtime.detection.detectors import Detected, detect
from faultgraph.runtime.model import ANY_ASSET, Answers, Model, Spans, score_rows
from faultgraph.runtime.screening.screen import Trouble

_SCORED_AT_ONCE = BATCH_READINGS // 4  # readings, each of which gives a score for every shape


class Due(NamedTuple):
    """Unbroken rows of one stream that wait for the engine."""

    stream: "Stream"
    ticks: np.ndarray  # (row,) nanoseconds, or rows without times
    values: np.ndarray  # (row, sensor)
    skipped: int  # steps between the stream's last row and the first of these
    heeded: bool = True  # otherwise they are only looked back on


class Finding(NamedTuple):
    stream: "Stream"
    start: np.ndarray  # (window,) of those that the rows completed, if any
    end: np.ndarray
    answers: Answers
    ended: list[Suspicion]  # those that these rows ended; `stream.tracker.open` has the others


@dataclass(eq=False)
class Stream:
    """All that must be remembered of one asset's rows."""

    name: str
    asset: str
    stride: int
    step: int | None  # in nanoseconds; None where rows are only counted
    zone: str | None  # of its times, where they have one
    tracker: AlarmTracker
    recent: np.ndarray  # (span, sensor): the last rows, screened, and with meters as rates
    ticks: np.ndarray  # (window,) the times of the last of them
    last_row: np.ndarray  # (sensor,) as it was read
    screen_memory: np.ndarray
    detector_memory: np.ndarray
    troubles: Troubles
    taken: int | None = None  # the tick of the last row that has fallen due
    unbroken: int = 0  # rows since the start or the last break in time
    windows: int = 0  # that have been answered
    absent: tuple[str, ...] = ()  # sensors that are known to be missing, and raise no alarm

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
        stride, key, sensors = stride or model.window, name if model.fleet else ANY_ASSET, model.sensors
        sites = tuple(fault for fault, _ in model.scorers.sites)
        known = Known(
            model.persistence,
            model.window,
            sensors.signal_names,
            list(model.layout.terms.context),
            sites,
            model.reach,
            model.user_rules,
        )
        recent, asset = np.full((model.span, len(sensors.names)), np.nan), model.asset(key)
        return cls(
            *(name, key, stride, step, zone, AlarmTracker(known, min(stride / model.window, 1))),
            *(recent, np.zeros(model.window, np.int64), recent[0].copy()),
            *(asset.screen.new_memory(), asset.detectors.new_memory(), Troubles.none(len(sensors.names))),
        )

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

    def take(self, model: Model, ticks: np.ndarray, values: np.ndarray, heeded: bool = True) -> Iterator[Due]:
        """Take rows (row, sensor) that are on the step and newer than all before, for `answer`."""
        most = min(self.stride * _windows_at_once(model), max(_SCORED_AT_ONCE // values.shape[1], model.span))
        cuts = {0, len(ticks), *range(most, len(ticks), most)}
        if self.step and len(ticks) > 1:
            cuts.update((np.flatnonzero(intervals(ticks) > 1.5 * self.step) + 1).tolist())
        for first, end in pairwise(sorted(cuts)):
            gap = (
                1
                if self.taken is None or not self.step
                else round((int(ticks[first]) - self.taken) / self.step)
            )
            self.taken = int(ticks[end - 1])
            yield Due(self, ticks[first:end], values[first:end], max(gap - 1, 0), heeded)


class _Worked(NamedTuple):
    cuts: list[tuple[Due, Cut]]
    answers: Answers  # of all their windows
    scores: list[np.ndarray]  # for each, (row, shape, signal)


def answer(model: Model, due: Iterable[Due], threads: int = 1) -> Iterator[Finding]:
    """Answer the rows of any streams in shared batches, and follow each stream's alarms."""
    batches = (_screened(model, batch) for batch in _batches(model, due))
    for cuts, answers, scores in ahead(lambda batch: _work(model, batch), batches, threads):
        first = 0
        for (rows, cut), detected in zip(cuts, _detected(model, cuts, scores), strict=True):
            stream, windows = rows.stream, slice(first, first := first + len(cut.ends))
            ended = stream.tracker.close() if _is_long_break(model, rows.skipped) else []
            if rows.heeded:
                answered = Answers(*(part[windows] for part in answers))
                ended += track(model, stream.asset, stream.tracker, cut, answered, detected)
                stream.windows += len(cut.ends)
                yield Finding(stream, cut.starts, cut.ticks[cut.ends], answered, ended)


def _is_long_break(model: Model, skipped: int) -> bool:
    return skipped > 0 and skipped + 1 > model.persistence.longest_break * model.window


def _windows_at_once(model: Model) -> int:
    return spans_at_once(model.span, len(model.sensors.names))


def _batches(model: Model, due: Iterable[Due]) -> Iterator[list[Due]]:
    """Several cache-sized parts in each, since the scorers are quicker on more windows."""
    batch, size, most = [], 0.0, 8 * _windows_at_once(model)
    for rows in due:
        batch.append(rows)
        if (size := size + max(len(rows.ticks) / min(rows.stream.stride, model.window), 1)) >= most:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _together(batch: Iterable[Due], also: Callable[[Due], Hashable] = lambda rows: 0) -> Iterator[list[int]]:
    """The places of neighbours that can go through a stage as one array."""

    def key(entry: tuple[int, Due]) -> Hashable:
        rows, stream = entry[1], entry[1].stream
        return stream.asset, stream.step, stream.zone, len(rows.ticks), also(rows)

    for _, alike in groupby(enumerate(batch), key):
        places: dict[Stream, int] = {}
        for place, rows in alike:
            if rows.stream in places or len(places) * rows.values.size > _SCORED_AT_ONCE:
                yield list(places.values())
                places = {}
            places[rows.stream] = place
        yield list(places.values())


def _screened(model: Model, batch: list[Due]) -> list[tuple[Due, Cut]]:
    cuts = []
    for places in _together(batch):
        group, screen = [batch[place] for place in places], model.asset(batch[places[0]].stream.asset).screen
        rates = np.stack([_rates(model, rows) for rows in group])
        with np.errstate(all="ignore"):
            screened = screen(rates, np.stack([rows.stream.screen_memory for rows in group]))
        clocks = _clocks(model, group)
        for n, rows in enumerate(group):
            stream, trouble = rows.stream, screened.trouble[n] * screen.used
            stream.screen_memory = screened.memory[n].copy()
            readings = np.concatenate([stream.recent, screened.readings[n]])
            ticks = np.concatenate([stream.ticks, rows.ticks])
            wait = model.window - 1 - stream.unbroken  # rows before the one that completes the next window
            wait, added = wait if wait >= 0 else wait % stream.stride, len(rows.ticks)
            ends = np.arange(min(wait, added), added, min(stream.stride, added))
            ends = ends if rows.heeded else ends[:0]
            troubles, stream.troubles = stream.troubles.after(
                trouble, screened.still[n], rates[n], rows.ticks, stream.step or 1, ends
            )
            cut = Cut(
                rows.ticks,
                stream.step or 1,
                readings,
                clocks[n],
                ends,
                ticks[ends + 1],
                troubles,
                stream.absent,
            )
            cuts.append((rows, cut))
            stream.recent, stream.ticks = readings[-model.span :].copy(), ticks[-model.window :].copy()
            stream.unbroken += len(rows.ticks)
    return cuts


def _rates(model: Model, rows: Due) -> np.ndarray:
    """Those rows with meters as rates. After a break in time nothing is looked back on."""
    stream = rows.stream
    if rows.skipped:
        stream.recent, stream.last_row = np.full_like(stream.recent, np.nan), stream.last_row * np.nan
        stream.unbroken = 0
    if not model.sensors.meters:
        return rows.values
    before, stream.last_row = stream.last_row, rows.values[-1].copy()
    return model.sensors.rates(np.vstack([before, rows.values]))[1:]


def _clocks(model: Model, group: list[Due]) -> np.ndarray:
    """Of each stream's recent and new rows, (stream, row)."""
    stream, ticks = group[0].stream, np.stack([rows.ticks for rows in group])
    if not stream.step:
        return np.full((len(group), model.span + ticks.shape[1]), np.nan)
    ticks = np.hstack([ticks[:, :1] + np.arange(-model.span, 0) * stream.step, ticks])
    return model.sensors.clock(ticks.ravel(), stream.zone).reshape(ticks.shape)


def _work(model: Model, cuts: list[tuple[Due, Cut]]) -> _Worked:
    """All that needs no memory, and so can run beside other batches."""
    scores: list[np.ndarray] = []
    for places in _together(rows for rows, _ in cuts):
        rows, group = cuts[places[0]][0], [cuts[place][1] for place in places]
        if (asset := model.asset(rows.stream.asset)).detectors.scales:
            readings, clock = (
                np.stack([cut.readings for cut in group]),
                np.stack([cut.clock for cut in group]),
            )
            scores += list(score_rows(model.sensors, asset, readings, clock, len(rows.ticks)).scores)
        else:
            scores += [np.empty((len(rows.ticks), 0, 0))] * len(group)
    spans = list(_spans(model, [(rows, cut) for rows, cut in cuts if len(cut.ends)]))
    return _Worked(cuts, model.answer(spans) if spans else model.no_answers(), scores)


def _spans(model: Model, cuts: list[tuple[Due, Cut]]) -> Iterator[Spans]:
    """Those of neighbours that share an asset, joined and cut anew to the size of the cache."""
    size = _windows_at_once(model)
    for asset, group in groupby(cuts, lambda pair: pair[0].stream.asset):
        parts = [
            (
                sliding_window_view(cut.readings, model.span, axis=0)[cut.ends + 1].transpose(0, 2, 1),
                cut.clock[cut.ends + model.span],
                cut.troubles.standing(Trouble.FROZEN, cut.ticks[cut.ends]),
            )
            for _, cut in group
        ]
        readings, clock, frozen = map(np.concatenate, zip(*parts, strict=True))
        for first in range(0, len(clock), size):
            yield Spans(asset, *(part[first : first + size] for part in (readings, clock, frozen)))


def _detected(
    model: Model, cuts: list[tuple[Due, Cut]], scores: list[np.ndarray]
) -> Iterator[Detected | None]:
    def slot(rows: Due) -> tuple[int, int]:
        return round(int(rows.ticks[0]) // (rows.stream.step or 1)), rows.skipped

    for places in _together((rows for rows, _ in cuts), slot):
        group = [cuts[place][0] for place in places]
        if not (detectors := model.asset(group[0].stream.asset).detectors).scales:
            yield from [None] * len(group)
            continue
        memory = np.stack([rows.stream.detector_memory for rows in group])
        if _is_long_break(model, group[0].skipped):
            memory[:] = 0
        found = detect(detectors, np.stack([scores[place] for place in places]), memory, *slot(group[0]))
        for rows, kept in zip(group, memory, strict=True):
            rows.stream.detector_memory = kept.copy()
        yield from found
