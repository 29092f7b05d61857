"""Making recordings agree with a model, or with each other, in sensors, units and step."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import mode

import numpy as np
import pandas as pd

from faultgraph.data.names import closest, is_difference, listing, match_sensors, spell_step, split_unit
from faultgraph.data.recording import TEXT, Recording, merge_events
from faultgraph.data.resampling import GAP_STEPS
from faultgraph.data.sampling import events_at, sensors_on_step
from faultgraph.data.times import as_index
from faultgraph.data.units import convert
from faultgraph.errors import InputError


def conform(
    recording: Recording,
    sensors: Sequence[str],
    step: pd.Timedelta | None,
    units: Mapping[str, str] | None = None,
    *,
    allow_missing: bool = False,
) -> Recording:
    """The recording with a model's sensors, in the model's order and units, and on the model's step."""
    absent = _absent(recording, sensors)
    if absent and (not allow_missing or len(absent) == len(sensors)):
        way_out = "Give its name with --rename old=new, retrain without it, or pass --allow-missing."
        if len(absent) == len(sensors):
            way_out = f"It has none of the model's sensors, but {listing(recording.sensors)}."
        raise InputError(f"{_lacks(recording, absent, sensors)} {way_out}")
    return _on_step(select(recording, sensors, units or {}), step)


def unify(recordings: Sequence[Recording], same_sensors: bool = True) -> list[Recording]:
    """The recordings with the same sensors, order, units and step in all, as training needs them.

    Unless they must have the `same_sensors`, each gets those of all, with NaN where it has none.
    """
    if not recordings:
        raise InputError("There are no recordings to learn from.")
    widest = max(recordings, key=lambda recording: len(recording.sensors))
    for recording in recordings if same_sensors else ():
        if absent := _absent(recording, widest.sensors):
            raise InputError(
                f"{_lacks(recording, absent, widest.sensors)} {widest.origin} has it, and all recordings "
                "need the same sensors. Give its name with --rename old=new, or leave it out with --ignore."
            )
    step = common_step(recordings)
    return [_on_step(recording, step) for recording in with_all_sensors(recordings)]


def with_all_sensors(recordings: Sequence[Recording]) -> list[Recording]:
    """Each recording with the sensors of all, named as in the widest and in the first unit that is given."""
    sensors: list[str] = []
    units: dict[str, str] = {}
    for recording in sorted(recordings, key=lambda recording: -len(recording.sensors)):
        for name, column in zip(recording.sensors, match_sensors(recording.sensors, sensors), strict=True):
            sensors += [name] * (column is None)
            if unit := _unit(recording.units, name):
                units.setdefault(name if column is None else sensors[column], unit)
    return [select(recording, sensors, units) for recording in recordings]


def common_step(recordings: Sequence[Recording]) -> pd.Timedelta | None:
    """The step of the evenly sampled recordings, or else the most usual."""
    even = {r.step: r.origin for r in reversed(recordings) if r.step is not None and r.logged is None}
    if len(even) > 1:
        finest, coarsest = min(even), max(even)
        raise InputError(
            f"{even[finest]} has a sampling step of {spell_step(finest)} and {even[coarsest]} of "
            f"{spell_step(coarsest)}. Put all on one step with --step {spell_step(coarsest)}."
        )
    steps = list(even) or [recording.step for recording in recordings if recording.step is not None]
    return mode(steps) if steps else None


def select(recording: Recording, sensors: Sequence[str], units: Mapping[str, str]) -> Recording:
    """The recording with just these sensors in these units, and NaN for those that it lacks."""
    columns = match_sensors(sensors, recording.sensors)
    names = {recording.sensors[c]: name for name, c in zip(sensors, columns, strict=True) if c is not None}
    given = {name: _unit(recording.units, column_name) for column_name, name in names.items()}
    wanted = {name: _unit(units, name) or given.get(name, "") for name in sensors}

    def converted(name: str, readings: np.ndarray) -> np.ndarray:
        try:
            return convert(readings, given[name], wanted[name], is_difference(name))
        except InputError as error:
            raise InputError(
                f'{recording.origin} has "{name}" in another unit than the model or the other files: '
                f"{error} Export it in {wanted[name]}, or leave it out with --ignore."
            ) from None

    values, logged = recording.values, recording.logged
    if columns != list(range(len(recording.sensors))) or any(given[n] not in ("", wanted[n]) for n in given):
        pairs = list(zip(sensors, columns, strict=True))
        blank = np.full(len(recording), np.nan)
        values = np.array([blank if c is None else converted(n, values[:, c]) for n, c in pairs]).T
        if logged:
            no_times = logged.times[0][: 0 if logged.on_change else None]
            blank = np.full(len(no_times), np.nan)
            logged = replace(
                logged,
                times=tuple(no_times if c is None else logged.times[c] for c in columns),
                values=tuple(blank if c is None else converted(n, logged.values[c]) for n, c in pairs),
            )
    chosen, meters, angles = (
        tuple(names[column_name] for column_name in declared if column_name in names)
        for declared in (recording.chosen, recording.meters, recording.angles)
    )
    units = {name: unit for name, unit in wanted.items() if unit}
    recording = replace(recording, chosen=chosen, meters=meters, angles=angles, units=units)
    return replace(recording, sensors=tuple(sensors), values=values, logged=logged)


def _unit(units: Mapping[str, str], sensor: str) -> str:
    return units.get(sensor) or split_unit(sensor)[1]


def _absent(recording: Recording, sensors: Sequence[str]) -> list[str]:
    """A sensor whose column holds only words is down, not absent."""
    down = [name for name, reason in recording.left_out.items() if reason == TEXT]
    columns = match_sensors(sensors, [*recording.sensors, *down])
    return [name for name, column in zip(sensors, columns, strict=True) if column is None]


def _lacks(recording: Recording, absent: list[str], sensors: Sequence[str]) -> str:
    used = set(match_sensors(sensors, recording.sensors))
    spare = [name for column, name in enumerate(recording.sensors) if column not in used]
    others = f" It also lacks {listing(absent[1:])}." if absent[1:] else ""
    hint = closest(absent[0], spare)
    if reason := recording.left_out.get(absent[0]):
        hint = f" That column was taken for {reason}; --sensors reads it all the same."
    return f'{recording.origin} has no sensor "{absent[0]}".{hint}{others}'


def _on_step(recording: Recording, step: pd.Timedelta | None) -> Recording:
    if step is None or recording.times is None or recording.step == step:
        return recording
    if recording.step is None:
        return replace(recording, step=step)
    if recording.logged is None or recording.step > GAP_STEPS * step:
        raise InputError(
            f"{recording.origin} has a sampling step of {spell_step(recording.step)}, and the model was "
            f"trained on {spell_step(step)}. Export it so, or resample it with --step {spell_step(step)}."
        )
    times, values, _ = sensors_on_step(recording, recording.logged, step)
    events = merge_events(events_at(recording, times))
    return replace(
        recording, values=values, times=as_index(times, recording.times.tz), step=step, events=events
    )
