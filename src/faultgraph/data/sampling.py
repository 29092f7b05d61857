"""Putting readings on an even step. A row takes the last reading at or before its time, never a later one."""

import numpy as np
import pandas as pd

from faultgraph.data.limits import check_size
from faultgraph.data.recording import Logged

GAP_STEPS = 5  # a longer silence of all sensors is a break in time
ON_CHANGE_GAP_STEPS = 10
BUSY_HOLD_STEPS = 60  # a tag that was changing all the time is not held for longer
JITTER = 0.25  # of a step

_ROUND_SECONDS = [n * 10.0**power for power in range(-6, 0) for n in (1, 2, 2.5, 5)]
_ROUND_SECONDS += [n * unit for unit in (1, 60) for n in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)]
_ROUND_SECONDS += [hours * 3600 for hours in (1, 2, 3, 4, 6, 8, 12, 24, 168)]


def usual_step(logged: Logged) -> tuple[pd.Timedelta | None, bool]:
    """The step of the sensor that is logged most often, and whether all are evenly sampled at it."""
    intervals = [np.diff(times[:100_000]) for times in _distinct(logged) if len(times) > 1]
    if not intervals:
        return None, True
    busiest = max(intervals, key=len)
    step = int(np.quantile(busiest, 0.5, method="lower"))
    grain = int(np.gcd.reduce(np.concatenate(intervals)))
    if grain * 5 >= step and np.mean(busiest == grain) > 0.2:
        step = grain
    elif np.mean(busiest == step) <= 0.5:
        step = round(1e9 * min(_ROUND_SECONDS, key=lambda seconds: abs(np.log(seconds * 1e9 / step))))
    even = len(intervals) == len(_distinct(logged)) and all(_is_even(each, step) for each in intervals)
    return pd.Timedelta(step, "ns"), even


def on_grid(
    logged: Logged, step: pd.Timedelta, origin: str, *, exact: bool = False
) -> tuple[np.ndarray, np.ndarray] | None:
    """Times and values (row, sensor) one step apart, or None if the rows are so already.

    Unless `exact`, rows that are logged a little early or late keep their own times.
    """
    length = step.value
    times = np.unique(np.concatenate(logged.times)) if logged.on_change else logged.times[0]
    gap = _longest_silence(logged, length)
    slack = 0 if exact or logged.on_change else int(length * JITTER)
    intervals = np.diff(times)
    breaks = intervals > gap
    if (
        not logged.on_change
        and (breaks | (intervals >= length - slack) & (intervals <= length + slack)).all()
    ):
        return None
    check_size(origin, int(intervals[~breaks].sum()) // length * (len(logged.values) + 2) * 8)
    stretches = np.split(times, np.flatnonzero(breaks) + 1)
    parts = [_ticks(stretch, length, slack) for stretch in stretches]
    ticks = np.concatenate(parts)
    values = np.full((len(logged.values), len(ticks)), np.nan)
    if not logged.on_change:
        last = np.searchsorted(times, ticks, "right") - 1
        for column, readings in zip(values, logged.values, strict=True):
            column[:] = readings[last]
        return ticks, values.T
    opened = np.repeat([stretch[0] for stretch in stretches], list(map(len, parts)))
    for column, own, readings in zip(values, logged.times, logged.values, strict=True):
        if len(own):
            last = np.searchsorted(own, ticks, "right") - 1
            hold = _holds(own, readings, length, gap)[last] if logged.max_gap is None else gap
            fresh = (last >= 0) & (own[last] >= opened) & (ticks - own[last] <= hold)
            column[fresh] = readings[last[fresh]]
    return ticks, values.T


def _distinct(logged: Logged) -> tuple[np.ndarray, ...]:
    return logged.times if logged.on_change else logged.times[:1]


def _is_even(intervals: np.ndarray, step: int) -> bool:
    within = intervals[intervals <= GAP_STEPS * step]
    return len(within) > 0 and np.mean(np.abs(within - step) <= step * JITTER) >= 0.9


def _longest_silence(logged: Logged, step: int) -> int:
    if logged.max_gap is not None:
        return max(logged.max_gap.value, step * 3 // 2)
    return step * (ON_CHANGE_GAP_STEPS if logged.on_change else GAP_STEPS)


def _ticks(times: np.ndarray, step: int, slack: int) -> np.ndarray:
    """The times of one stretch's rows. Logged times stand until the first that is off the step."""
    intervals = np.diff(times)
    steps = (intervals + step // 2) // step
    off = np.flatnonzero((steps == 0) | (np.abs(intervals - steps * step) > slack))
    regular = off[0] if len(off) else len(intervals)
    steps = steps[:regular]
    within = np.arange(steps.sum()) - np.repeat(np.cumsum(steps) - steps, steps)
    kept = np.append(np.repeat(times[:regular], steps) + within * step, times[regular])
    if not len(off):
        return kept
    if not regular:
        return np.arange(-(-times[0] // step) * step, times[-1] + 1, step)
    return np.append(kept, np.arange(kept[-1] + step, times[-1] + 1, step))


def _holds(times: np.ndarray, readings: np.ndarray, step: int, gap: int) -> np.ndarray:
    """How long each reading of a tag stays valid, judged by the tag's earlier readings alone.

    A tag logged on change is silent while its value stands. One that has repeated a value is logged by
    the clock, and one that changed in most steps is noisy: their silence means that they are down.
    """
    intervals = np.diff(times, prepend=times[0])
    repeated = np.append(False, readings[1:] == readings[:-1])
    heartbeat = np.maximum.accumulate(np.where(repeated, intervals, 0))
    busy = np.zeros(len(times), bool)
    busy[30:] = times[30:] - times[:-30] <= BUSY_HOLD_STEPS * step
    unclocked = np.where(busy, BUSY_HOLD_STEPS * step, np.iinfo(np.int64).max)
    return np.where(heartbeat > 0, np.maximum(gap, 2 * heartbeat), unclocked)
