"""Recordings as the plant sees them: under its sensors' names, in its units, and by asset."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from faultgraph.data import closest, match_sensors
from faultgraph.errors import InputError
from faultgraph.plant.components.units import spelled
from faultgraph.plant.schema import Plant

if TYPE_CHECKING:
    import pandas as pd

    from faultgraph.data import Recording


def columns_of(plant: Plant, sensors: Sequence[str]) -> dict[str, int]:
    """The column of each of the plant's sensors that is among `sensors`."""
    found = zip(plant.sensors, match_sensors(list(plant.sensors), sensors), strict=True)
    return {name: column for name, column in found if column is not None}


def plant_names(plant: Plant, sensors: Sequence[str]) -> tuple[str, ...]:
    """The columns as the plant spells them. Those that it does not know keep their names."""
    names = {column: name for name, column in columns_of(plant, sensors).items()}
    return tuple(names.get(column, name) for column, name in enumerate(sensors))


def units_of(plant: Plant, sensors: Sequence[str]) -> dict[str, str]:
    """The unit that the plant file gives each of those columns."""
    units = {sensors[column]: plant.sensors[name].unit for name, column in columns_of(plant, sensors).items()}
    return {name: unit for name, unit in units.items() if unit not in ("", "fraction")}


def recorded_sensors(plant: Plant, recordings: Sequence[Recording]) -> list[str]:
    """The plant's sensors that any of the recordings has."""
    found = {name for sensors in {one.sensors for one in recordings} for name in columns_of(plant, sensors)}
    if recordings and plant.sensors and not found:
        first = next(iter(plant.sensors))
        raise InputError(
            f'{recordings[0].origin} has none of the plant\'s sensors, such as "{first}".'
            f"{closest(first, recordings[0].sensors)} Name the plant's sensors as the columns are named."
        )
    return [name for name in plant.sensors if name in found]


def in_recorded_units(plant: Plant, recordings: Sequence[Recording]) -> Plant:
    """The plant with each sensor in the unit that the first recording to state one gives it."""
    units: dict[str, str] = {}
    for recording in (one for one in recordings if one.units):
        for name, column in columns_of(plant, recording.sensors).items():
            with suppress(KeyError, ValueError):  # no unit given, or none that a plant file could hold
                given = recording.units[recording.sensors[column]]
                units.setdefault(name, spelled(given, str(plant.sensors[name].dimension)))
    changed = {
        name: plant.sensors[name].in_unit(unit, plant.water)
        for name, unit in units.items()
        if unit != plant.sensors[name].unit
    }
    return plant.model_copy(update={"sensors": plant.sensors | changed}) if changed else plant


def readings_of(plant: Plant, recording: Recording, sensors: Sequence[str]) -> np.ndarray:
    """(row, sensor) for these of the plant's sensors, in the plant's units; NaN for those that it lacks."""
    from faultgraph.data.units import convert  # loads pandas, which a plant without recordings does without

    values, columns = np.full((len(recording), len(sensors)), np.nan), columns_of(plant, recording.sensors)
    for number, name in enumerate(sensors):
        if name in columns:
            values[:, number] = recording.values[:, columns[name]]
            unit, sensor = recording.units.get(recording.sensors[columns[name]], ""), plant.sensors[name]
            try:
                if sensor.dimension and unit != sensor.unit:
                    values[:, number] = convert(values[:, number], unit, sensor.unit.replace("fraction", ""))
            except InputError:
                raise InputError(
                    f'{recording.origin} gives "{name}" in {unit}, but the plant file has it in '
                    f"{sensor.unit}. Set the sensor's `measures` and `unit` there."
                ) from None
    return values


def by_asset(recordings: Sequence[Recording]) -> dict[str, list[Recording]]:
    """Recordings that name no asset are one asset's, unless they overlap in time: then each is its own."""
    unnamed = [one.times for one in recordings if one.asset is None and one.times is not None and len(one)]
    spans = sorted((times[0].value, times[-1].value) for times in unnamed)
    several = any(later[0] < earlier[1] for earlier, later in pairwise(spans))
    assets: dict[str, list[Recording]] = {}
    for one in recordings:
        assets.setdefault(one.asset or (one.name if several else ""), []).append(one)
    return assets


def healthy_runs(
    recording: Recording, recovery: int = 0, *, unbroken: bool = True
) -> Iterator[tuple[int, int]]:
    """Half-open ranges of rows, without the `recovery` rows after an event, and by default unbroken."""
    healthy = recording.healthy()
    for event in recording.events:
        healthy[event.last : event.last + 1 + recovery] = False
    for start, stop in recording.stretches() if unbroken else [(0, len(recording))]:
        edges = start + np.flatnonzero(np.diff(healthy[start:stop], prepend=False, append=False))
        yield from zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True)


def hour_of_week(times: pd.DatetimeIndex | None, rows: int) -> np.ndarray:
    """For each row, the hours since Monday at midnight on their own clock; NaN without times."""
    if times is None:
        return np.full(rows, np.nan)
    hours = times.tz_localize(None).to_numpy("datetime64[s]").astype(float) / 3600
    return (hours + 72) % 168  # 1970 began on a Thursday
