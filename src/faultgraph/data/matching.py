"""Making recordings agree with a model, or with each other, in sensors and step."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import mode

import numpy as np
import pandas as pd

from faultgraph.data.names import closest, listing, name_key, spell_step, split_unit
from faultgraph.data.recording import TEXT, Recording
from faultgraph.data.sampling import GAP_STEPS, on_grid
from faultgraph.data.times import as_index, nanoseconds
from faultgraph.errors import InputError


def conform(
    recording: Recording, sensors: Sequence[str], step: pd.Timedelta | None, *, allow_missing: bool = False
) -> Recording:
    """The recording with a model's sensors, in the model's order and on the model's step."""
    columns = _columns(recording, sensors)
    absent = _absent(recording, sensors, columns)
    if absent and (not allow_missing or len(absent) == len(sensors)):
        way_out = "Rename it, retrain without it, or pass --allow-missing to go on without it."
        if len(absent) == len(sensors):
            way_out = f"It has none of the model's sensors, but {listing(recording.sensors)}."
        raise InputError(f"{_lacks(recording, absent, columns)} {way_out}")
    return _select(_on_step(recording, step), tuple(sensors), columns)


def unify(recordings: Sequence[Recording]) -> list[Recording]:
    """The recordings with the same sensors, order and step in all, as training needs them."""
    if not recordings:
        raise InputError("There are no recordings to learn from.")
    widest = max(recordings, key=lambda recording: len(recording.sensors))
    for recording in recordings:
        columns = _columns(recording, widest.sensors)
        if absent := _absent(recording, widest.sensors, columns):
            raise InputError(
                f"{_lacks(recording, absent, columns)} {widest.origin} has it, and all recordings need "
                "the same sensors. Rename it, or leave it out with --ignore."
            )
    even = {r.step: r.origin for r in reversed(recordings) if r.step is not None and r.logged is None}
    if len(even) > 1:
        finest, coarsest = min(even), max(even)
        raise InputError(
            f"{even[finest]} has a sampling step of {spell_step(finest)} and {even[coarsest]} of "
            f"{spell_step(coarsest)}. Put all on one step with --step {spell_step(coarsest)}."
        )
    steps = list(even) or [recording.step for recording in recordings if recording.step is not None]
    step = mode(steps) if steps else None
    return [conform(recording, widest.sensors, step) for recording in recordings]


def _columns(recording: Recording, sensors: Sequence[str]) -> list[int | None]:
    """Where each sensor is: by its exact name, else but for case and spacing, else but for a unit."""
    exact = {name: column for column, name in enumerate(recording.sensors)}
    wanted = set(sensors)
    spare = {name: column for name, column in exact.items() if name not in wanted}
    loose = {name_key(split_unit(name)[0]): column for name, column in spare.items()}
    loose |= {name_key(name): column for name, column in spare.items()}
    unitless = {name_key(name): column for name, column in spare.items() if not split_unit(name)[1]}
    return [
        exact[name]
        if name in exact
        else loose.get(name_key(name), unitless.get(name_key(split_unit(name)[0])))
        for name in sensors
    ]


def _absent(recording: Recording, sensors: Sequence[str], columns: list[int | None]) -> list[str]:
    """A sensor whose column holds only words is down, not absent."""
    down = {name_key(name) for name, reason in recording.left_out.items() if reason == TEXT}
    return [
        name
        for name, column in zip(sensors, columns, strict=True)
        if column is None and name_key(name) not in down
    ]


def _lacks(recording: Recording, absent: list[str], columns: list[int | None]) -> str:
    spare = [name for column, name in enumerate(recording.sensors) if column not in columns]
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
    logged = recording.logged
    ticks, values = on_grid(logged, step, recording.origin) or (logged.times[0], np.stack(logged.values).T)
    before = nanoseconds(recording.times)
    events = []
    for event in recording.events:
        first, end = np.searchsorted(ticks, [before[event.first], before[event.last] + recording.step.value])
        if first < end:
            events.append(replace(event, first=int(first), last=int(end) - 1))
    return replace(
        recording, values=values, times=as_index(ticks, recording.times.tz), step=step, events=tuple(events)
    )


def _select(recording: Recording, sensors: tuple[str, ...], columns: list[int | None]) -> Recording:
    if sensors == recording.sensors:
        return recording
    values = recording.values
    if columns != list(range(len(recording.sensors))):
        values = values[:, [column or 0 for column in columns]]
        values[:, [column is None for column in columns]] = np.nan
    renamed = {recording.sensors[c]: name for name, c in zip(sensors, columns, strict=True) if c is not None}
    units = {renamed[name]: unit for name, unit in recording.units.items() if name in renamed}
    return replace(recording, sensors=sensors, values=values, units=units, logged=None)
