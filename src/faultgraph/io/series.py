"""From a table's readings to each sensor's series in time, and on to rows one step apart."""

from dataclasses import replace

import numpy as np

from faultgraph.data.names import spell_step
from faultgraph.data.recording import Logged, Recording
from faultgraph.data.sampling import on_step, usual_step
from faultgraph.data.times import as_index, duration
from faultgraph.errors import InputError
from faultgraph.io.columns import Roles
from faultgraph.io.options import Options
from faultgraph.io.tables import NO_TIME, Stamps
from faultgraph.io.timeline import Timeline
from faultgraph.io.values import Readings, blanked, keep_rows

_EVIDENCE_ROWS = 500

Series = tuple[np.ndarray, np.ndarray]  # times (row,) and values (sensor, row)


def logged_readings(
    readings: Readings, roles: Roles, stamps: list[Stamps], rows: np.ndarray, timeline: Timeline
) -> tuple[Logged, np.ndarray | None]:
    """The readings in order of time; and as one (sensor, row) array, if all sensors share their times."""
    times = stamps[0].values
    if readings.tags is not None:
        by_tag = np.argsort(readings.tags, kind="stable")
        count = len(readings.sensors) // len(readings.values)
        _, *groups = np.split(by_tag, np.searchsorted(readings.tags[by_tag], range(count)))
        groups = [group[times[group] != NO_TIME] for group in groups]
        ordered = [timeline.order(times[group], readings.values[:, group]) for group in groups]
        return _joined([(own, column[None]) for own, values in ordered for column in values])
    if len(stamps) > 1:
        own_times = [stamps[roles.times.index(column - 1)].values for column in readings.columns]
        pairs = zip(own_times, readings.values, strict=True)
        return _joined(
            [timeline.order(own[own != NO_TIME], column[None, own != NO_TIME]) for own, column in pairs]
        )
    times, whole = timeline.order(times if rows.all() else times[rows], keep_rows(readings.values, rows))
    head = whole[:, :_EVIDENCE_ROWS]
    held = _logged_seldom(head) | _blank_means_unchanged(times[:_EVIDENCE_ROWS], head)
    if held.any():
        logged = ~(np.isnan(whole) & held[:, None])
        return _joined([(times[at], column[None, at]) for column, at in zip(whole, logged, strict=True)])
    return _joined([(times, whole)])


def sampled(
    recording: Recording, logged: Logged, whole: np.ndarray | None, timeline: Timeline, options: Options
) -> Recording:
    """The recording on the step that was asked for, or else on its own."""
    own, even = usual_step(logged)
    asked = duration(options.step, "--step")
    step = asked or own
    resampled = even and step != own
    if resampled and own and asked and own > asked and logged.max_gap is None:
        logged = replace(logged, max_gap=own * 1.5)
    notes = timeline.notes()
    if step:
        times, values, _ = on_step(
            logged, step, recording.origin, None if whole is None else whole.T, resampled
        )
        cause = "" if asked else " tags with their own times" if logged.on_change else " uneven rows"
        if logged.on_change or not np.array_equal(times, logged.times[0]):
            notes.append(f"Put{cause} on a step of {spell_step(step)}, holding the last reading.")
    elif whole is not None:
        times, values = logged.times[0], whole.T
    else:
        times = values = np.empty(0)
    if not len(times):
        raise InputError(f"{recording.origin} is too short to fill one row. Export a longer time.")
    return replace(
        recording,
        values=values,
        times=as_index(times, timeline.zone),
        step=step,
        notes=(*recording.notes, *notes),
        logged=None if even or asked else logged,
    )


def _joined(series: list[Series]) -> tuple[Logged, np.ndarray | None]:
    times, whole = series[0]
    if all(np.array_equal(own, times) for own, _ in series[1:]):
        whole = blanked(np.concatenate([values for _, values in series]) if series[1:] else whole)
        return Logged((times,) * len(whole), tuple(whole), on_change=False), whole
    columns = tuple(blanked(values)[0] for _, values in series)
    return Logged(tuple(own for own, _ in series), columns, on_change=True), None


def _logged_seldom(whole: np.ndarray) -> np.ndarray:
    """The sensors that are logged less often than the others: their readings stand alone among blanks."""
    filled = ~np.isnan(whole)
    counts, neighbours = filled.sum(axis=1), (filled[:, 1:] & filled[:, :-1]).sum(axis=1)
    return (counts >= 3) & (counts * 2 <= counts.max() + 1) & (neighbours * 20 <= counts)


def _blank_means_unchanged(times: np.ndarray, whole: np.ndarray) -> bool:
    """Whether a wide table was logged on change: sparse at odd times, or with no value twice in a row."""
    blank = np.isnan(whole)
    blank = blank[~blank.all(axis=1)]
    if not blank.size or blank.mean() < 0.02:
        return False
    if blank.mean() >= 0.5 and blank.any(axis=1).all() and len(np.unique(np.diff(times))) > 1:
        return True
    columns = [column[np.isfinite(column)] for column in whole]
    repeats = sum(np.count_nonzero(column[1:] == column[:-1]) for column in columns)
    returns = sum(np.count_nonzero(column[2:] == column[:-2]) for column in columns)
    return bool(returns >= 10 and not repeats)  # values that come back would repeat by chance too
