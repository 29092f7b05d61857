"""Which step logged readings have, and a whole recording's rows on a step."""

from dataclasses import replace

import numpy as np
import pandas as pd

from faultgraph.data.amounts import amounts_among
from faultgraph.data.limits import unpacked_limit
from faultgraph.data.names import spell_step
from faultgraph.data.recording import Event, Logged, Recording
from faultgraph.data.resampling import GAP_STEPS, JITTER, Resampler, Rows, TagResampler
from faultgraph.data.times import FOREVER, intervals, median_interval, merge_times, nanoseconds
from faultgraph.errors import InputError

_ROUND_SECONDS = [n * 10.0**power for power in range(-6, 0) for n in (1, 2, 2.5, 5)]
_ROUND_SECONDS += [n * unit for unit in (1, 60) for n in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)]
_ROUND_SECONDS += [hours * 3600 for hours in (1, 2, 3, 4, 6, 8, 12, 24, 168)]


def usual_step(logged: Logged) -> tuple[pd.Timedelta | None, bool]:
    """The step of the sensor that is logged most often, and whether all are evenly sampled at it."""
    distinct = {id(times): times for times in logged.times[: None if logged.on_change else 1]}.values()
    spacings = [intervals(times[:100_000]) for times in distinct if len(times) > 1]
    if not spacings:
        return None, True
    busiest = max(spacings, key=len)
    step = median_interval(busiest)
    pauses = busiest // 100 > step
    if pauses.mean() > 0.4 and pauses.sum() > 1:  # rows in pairs, a moment apart; one pause is only a gap
        step = median_interval(busiest[pauses])
    grain = int(np.gcd.reduce(np.concatenate(spacings)))
    if grain * 5 >= step and np.mean(busiest == grain) > 0.2:
        step = grain
    elif np.mean(busiest == step) <= 0.5 or step == FOREVER:
        step = round(1e9 * min(_ROUND_SECONDS, key=lambda seconds: abs(np.log(seconds * 1e9 / step))))
    even = len(spacings) == len(distinct) and all(_is_even(each, step) for each in spacings)
    return pd.Timedelta(step, "ns"), even


def on_step(
    logged: Logged, step: pd.Timedelta, origin: str, whole: np.ndarray | None = None, exact: bool = False
) -> Rows:
    """The rows one step apart. Unless `exact`, rows that are a little early or late keep their own times.

    `whole` is the values as one (row, sensor) array, which saves a copy where there is one already.
    """
    sensors, max_gap = len(logged.values), None if logged.max_gap is None else logged.max_gap.value
    times = merge_times(logged.times) if logged.on_change else logged.times[0]
    tags = TagResampler(step.value, sensors, max_gap)
    rows = Resampler(step.value, sensors, max_gap, 0.0 if exact else JITTER)
    between = intervals(times)
    count = between.sum(where=between <= (tags if logged.on_change else rows).gap, dtype=float) / step.value
    if count * (sensors + 8) * 8 > unpacked_limit(sum(values.nbytes for values in logged.values)):
        raise InputError(
            f"{origin} would have {count:,.0f} rows on a step of {spell_step(step)}, from {len(times):,} "
            "that were logged. Give a longer --step."
        )
    if logged.on_change:
        return tags.push(dict(enumerate(zip(logged.times, logged.values, strict=True))), final=True)
    return rows.push(times, np.stack(logged.values).T if whole is None else whole, final=True)


def sensors_on_step(
    recording: Recording,
    logged: Logged,
    step: pd.Timedelta,
    whole: np.ndarray | None = None,
    exact: bool = False,
) -> Rows:
    """As `on_step`, but the energy or volume of an interval is not held beyond it."""
    stepped = on_step(logged, step, recording.origin, whole, exact)
    units = [recording.units.get(sensor, "") for sensor in recording.sensors]
    for amount in amounts_among(recording.sensors, units) if stepped.times is not logged.times[0] else ():
        times, readings = logged.times[amount.column], logged.values[amount.column]
        amount.blank_repeats(times, readings, stepped.times, stepped.values)
    return stepped


def events_at(recording: Recording, times: np.ndarray) -> list[Event]:
    """The recording's events on rows at other times. One that falls between two rows takes the later."""
    assert recording.times is not None
    ticks, step = nanoseconds(recording.times), recording.step.value if recording.step else 1
    events = []
    for event in recording.events:
        first, end = np.searchsorted(times, [ticks[event.first], ticks[event.last] + step]).tolist()
        if first < len(times):
            events.append(replace(event, first=first, last=max(first, end - 1)))
    return events


def _is_even(spacings: np.ndarray, step: int) -> bool:
    within = spacings[spacings <= GAP_STEPS * step]
    return len(within) > 0 and np.mean(np.abs(within - step) <= step * JITTER) >= 0.9
