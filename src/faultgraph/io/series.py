"""From a table's readings to each sensor's series in time, and on to rows one step apart."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data.labels import label_events
from faultgraph.data.names import counted, spell_step
from faultgraph.data.recording import Event, Logged, Recording, merge_events
from faultgraph.data.resampling import JITTER
from faultgraph.data.sampling import sensors_on_step, usual_step
from faultgraph.data.times import FOREVER, as_index, duration, intervals, median_interval, period
from faultgraph.errors import InputError
from faultgraph.io.options import Options
from faultgraph.io.sources import Source
from faultgraph.io.timeline import Timeline

_EVIDENCE_ROWS = 500

Labels = tuple[np.ndarray | None, np.ndarray, list[str]]  # each row's time and code, and each code's text


class Block(NamedTuple):
    """Readings that share their times."""

    times: np.ndarray | None
    values: np.ndarray  # (sensor, row)
    wide: bool = False  # a row is there for all sensors, so that a blank need not be a reading


@dataclass
class Draft:
    """A recording whose readings are not on a step yet. One without times is complete."""

    recording: Recording
    logged: Logged | None = None
    whole: np.ndarray | None = None  # the same values as (row, sensor), if all sensors share their times
    zone: dt.tzinfo | None = None
    spans: Sequence[tuple[int, int, str]] = ()  # from a label column: start, time of the next row, fault
    source: Source | None = None


def drafted(
    recording: Recording, blocks: list[Block], timeline: Timeline | None, labels: Labels | None = None
) -> Draft:
    if timeline is None:
        events = label_events(*labels[1:]) if labels else ()
        return Draft(replace(recording, values=_blanked(blocks[0].values).T, events=events))
    series: list[tuple[np.ndarray, np.ndarray]] = []
    remarks = 0
    for times, values, wide in blocks:
        assert times is not None
        times, values = timeline.order(times, values)
        if wide and (between := _between_steps(times, values)).any():
            kept = ~between | np.isfinite(values).any(axis=0)
            times, values, between = times[kept], values[:, kept], between[kept]
            remarks += int(np.count_nonzero(~kept))
        series += _without_blanks(times, values, between) if wide else [(times, values)]
    notes = [*recording.notes, *timeline.notes()]
    if remarks:
        notes.append(f"Left out {counted(remarks, 'row')} without readings between the steps.")
    spans = _spans(timeline, *labels) if labels else ()
    return Draft(replace(recording, notes=tuple(notes)), *as_logged(series), timeline.zone, spans)


def as_logged(series: list[tuple[np.ndarray, np.ndarray]]) -> tuple[Logged, np.ndarray | None]:
    """From times and (sensor, row) values; and as one (row, sensor) array, if all share their times."""
    times, whole = series[0]
    series = [(times if np.array_equal(stamps, times) else stamps, values) for stamps, values in series]
    if all(stamps is times for stamps, _ in series):
        whole = _blanked(np.concatenate([values for _, values in series]) if series[1:] else whole)
        return Logged((times,) * len(whole), tuple(whole), on_change=False), whole.T
    column_times, columns = zip(
        *((stamps, column) for stamps, values in series for column in _blanked(values)), strict=True
    )
    return Logged(column_times, columns, on_change=True), None


def sampled(draft: Draft, options: Options) -> Recording | None:
    """The recording on the step that was asked for, or else on its own. None if it misses the period."""
    recording, logged, whole = draft.recording, draft.logged, draft.whole
    cut = options.since is not None or options.until is not None
    if logged is None:
        return (recording.between(options.since, options.until) or None) if cut else recording
    if cut:
        first, last = period(options.since, options.until, draft.zone)
        if not any(((times >= first) & (times <= last)).any() for times in logged.times):
            return None
        first = first if logged.on_change else logged.times[0][np.searchsorted(logged.times[0], first)]
        logged, whole = logged.between(first, last), None
    logged = replace(logged, max_gap=duration(options.max_gap, "--max-gap"))
    (usual, even), asked = usual_step(logged), duration(options.step, "--step")
    step = asked or usual
    resampled = even and step != usual
    if resampled and usual and asked and usual > asked and logged.max_gap is None:
        logged = replace(logged, max_gap=pd.Timedelta(min(usual.value * 3 // 2, FOREVER)))
    times, values, notes = logged.times[0][:0], np.empty(0), recording.notes
    if step:
        times, values, _ = sensors_on_step(recording, logged, step, whole, resampled)
    elif not logged.on_change:
        times, values = logged.times[0], np.stack(logged.values).T
    if not len(times):
        raise InputError(f"{recording.origin} is too short to fill one row. Export a longer time.")
    if step and (logged.on_change or not np.array_equal(times, logged.times[0])):
        cause = "" if asked else " tags with their own times" if logged.on_change else " uneven rows"
        # A model takes its rows from `logged`, at its own step, and not from those made here.
        for_model = options.remembered is not None and not (even or asked)
        target = "the model's step" if for_model else f"a step of {spell_step(step)}"
        notes += (f"Put{cause} on {target}, holding the last reading.",)
    spans = ((np.searchsorted(times, span[:2]).tolist(), span[2]) for span in draft.spans)
    events = merge_events(Event(first, end - 1, fault) for (first, end), fault in spans if first < end)
    recording = replace(recording, values=values, times=as_index(times, draft.zone), step=step, events=events)
    return replace(
        recording, notes=notes, logged=None if (even or asked) and not options.as_logged else logged
    )


def _blanked(values: np.ndarray) -> np.ndarray:
    """The (sensor, row) values with words, bad quality and infinities as NaN, in place."""
    values[np.isinf(values)] = np.nan
    return values


def _between_steps(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The rows that a logger put between its evenly sampled readings, such as "Host connected"."""
    none = np.zeros(len(times), bool)
    read = np.isfinite(values[np.isfinite(values[:, :_EVIDENCE_ROWS]).sum(axis=1).argmax()])
    if read.all() or np.count_nonzero(read) < max(3, len(times) / 2):
        return none
    step = median_interval(spacings := intervals(times[read]))
    misses = np.abs((spacings + step // 2) % step - step // 2)
    if np.mean(misses <= step * JITTER) < 0.9:
        return none
    since = times - times[read][(np.cumsum(read) - 1).clip(0)]
    slack = np.max(misses, where=misses <= step * JITTER, initial=0)
    return ~read & ((np.abs((since + step // 2) % step - step // 2) > slack) | (np.abs(since) < step // 2))


def _without_blanks(
    times: np.ndarray, values: np.ndarray, between: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The series of a wide table. Where a blank means "not logged", a sensor gets times of its own."""
    head = values[:, :_EVIDENCE_ROWS]
    blank = np.isnan(head)
    if not blank.any() and not between.any():
        return [(times, values)]
    # A sensor that is logged less often than the others has readings that stand alone among blanks.
    counts, neighbours = (~blank).sum(axis=1), (~blank[:, 1:] & ~blank[:, :-1]).sum(axis=1)
    held = (counts >= 3) & (counts * 2 <= counts.max() + 1) & (neighbours * 20 <= counts)
    held |= _logged_on_change(times[:_EVIDENCE_ROWS], head, blank[counts > 0])
    if not held.any() and not between.any():
        return [(times, values)]
    logged = ~(np.isnan(values) & (held[:, None] | between))
    return [(times[at], column[None, at]) for column, at in zip(values, logged, strict=True)]


def _logged_on_change(times: np.ndarray, values: np.ndarray, blank: np.ndarray) -> bool:
    """Whether a wide table is sparse at odd times, or never has a value twice in a row."""
    if not blank.size or blank.mean() < 0.02:
        return False
    if blank.mean() >= 0.5 and blank.any(axis=1).all() and len(np.unique(np.diff(times))) > 1:
        return True
    columns = [column[np.isfinite(column)] for column in values]
    repeats = sum(np.count_nonzero(column[1:] == column[:-1]) for column in columns)
    returns = sum(np.count_nonzero(column[2:] == column[:-2]) for column in columns)
    return bool(returns >= 10 and not repeats)  # values that come back would repeat by chance too


def _spans(
    timeline: Timeline, times: np.ndarray | None, codes: np.ndarray, texts: list[str]
) -> list[tuple[int, int, str]]:
    """Each label holds until the next time. Of several rows at one time, one with a fault counts."""
    assert times is not None
    faulty = np.array([bool(label_events(np.zeros(1, int), [text])) for text in texts])[codes]
    order = np.lexsort([~faulty, times := timeline.instants(times)])
    distinct, firsts = np.unique(times[order], return_index=True)
    ends = [*distinct[1:].tolist(), FOREVER]
    return [
        (int(distinct[e.first]), ends[e.last], e.fault) for e in label_events(codes[order][firsts], texts)
    ]
