"""The user's recordings as a model will read them, and the first stage, which says how."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from faultgraph.data import (
    Recording,
    closest,
    conform,
    cumulative_sensors,
    join_histories,
    leaking_columns,
    match_sensors,
    unify,
)
from faultgraph.data.heating import is_outdoor_temperature
from faultgraph.data.names import listing
from faultgraph.errors import InputError
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.settings import Settings


class Prepared(NamedTuple):
    sensors: Sensors
    recordings: list[Recording]  # with the same sensors and step, and meters as rates
    notes: list[str]


def prepare(recordings: Sequence[Recording], settings: Settings) -> Prepared:
    recordings = unify(join_histories(recordings), same_sensors=not settings.fleet)
    leaking = leaking_columns(recordings)
    notes = [
        f"{name} is left out: {reason}. Name it in --sensors to keep it." for name, reason in leaking.items()
    ]
    names = tuple(sensor for sensor in recordings[0].sensors if sensor not in leaking)
    step = next((recording.step for recording in recordings if recording.step is not None), None)
    if not names:
        raise InputError(f"No sensor is left to learn from. {' '.join(notes)}")
    recordings = [conform(recording, names, step) for recording in recordings]
    if all(recording.generated for recording in recordings):
        recordings = [replace(recording, generated=False) for recording in recordings]
        notes.append("All recordings are generated, so the figures below hold for generated data only.")
    meters = cumulative_sensors(recordings)
    notes += [f"{meter} is a cumulative meter, and is read as its rise in each step." for meter in meters]
    angles = tuple(name for name in names if name not in meters and _is_angle(name, recordings))
    notes += [f"{angle} is read as an angle that wraps at 360°." for angle in angles]
    context = _context(names, settings.context)
    if context and settings.context is None:
        notes.append(
            f"Took {listing(context)} as context: a cause from outside, whose changes are no fault. "
            "--context names others, or none."
        )
    zone = next((recording.times.tz for recording in recordings if recording.times is not None), None)
    sensors = Sensors(
        names=names,
        units=_plant_units(settings, names)
        | {name: unit for recording in recordings for name, unit in recording.units.items()},
        step_ns=step.as_unit("ns").value if step else None,
        meters=meters,
        angles=angles,
        context=context,
        timezone=str(zone) if zone else None,
        reading=dict(recordings[0].reading),
    )
    return Prepared(sensors, [sensors.with_rates(recording) for recording in recordings], notes)


def _plant_units(settings: Settings, names: tuple[str, ...]) -> dict[str, str]:
    if settings.plant is None:
        return {}
    from faultgraph.plant.recorded import units_of

    return units_of(settings.plant, names)


def _context(names: tuple[str, ...], given: str | Sequence[str] | None) -> tuple[str, ...]:
    if given is None:
        found = tuple(filter(is_outdoor_temperature, names))
        return found if len(found) < len(names) else ()
    wanted = [
        part.strip()
        for text in ([given] if isinstance(given, str) else map(str, given))
        for part in ([text] if text in names else text.split(","))
        if part.strip()
    ]
    columns = match_sensors(wanted := list(dict.fromkeys(wanted)), names)
    if columns == [None] and wanted[0].casefold() == "none":
        return ()
    for name, column in zip(wanted, columns, strict=True):
        if column is None:
            raise InputError(f'--context names "{name}", and there is no such sensor.{closest(name, names)}')
    if len(columns) == len(names):
        raise InputError(
            "--context names all the sensors, so none is left to watch. Name only outside causes."
        )
    return tuple(name for column, name in enumerate(names) if column in columns)


def _is_angle(name: str, recordings: Sequence[Recording]) -> bool:
    """Declared so, or it fills the circle, and its large jumps are small steps across the seam."""
    if any(name in recording.angles for recording in recordings):
        return True
    column = recordings[0].sensors.index(name)
    readings = np.concatenate([recording.values[:50_000, column] for recording in recordings[:20]])
    if not len(readings := readings[~np.isnan(readings)]):
        return False
    low, high = readings.min(), readings.max()
    if not any(start <= low < start + 10 and start + 350 < high <= start + 360 for start in (0, -180)):
        return False
    jumps = np.abs(np.diff(readings))
    return bool(np.count_nonzero(jumps > 300) >= 3 + 2 * np.count_nonzero((jumps > 150) & (jumps < 210)))
