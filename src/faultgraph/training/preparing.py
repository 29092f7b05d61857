"""The user's recordings as a model will read them, and the first stage, which says how."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from faultgraph.data import (
    Recording,
    closest,
    conform,
    join_histories,
    leaking_columns,
    match_sensors,
    unify,
)
from faultgraph.data.heating import weather_sensors
from faultgraph.data.holidays import holiday_days
from faultgraph.data.kinds import Kind, governed_sensors, kind_notes, signal_kinds
from faultgraph.data.names import listing
from faultgraph.errors import InputError
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.pace import Pace, choose_pace
from faultgraph.training.screening.screen import ScreenedHistory, screen_history
from faultgraph.training.settings import Settings


class Prepared(NamedTuple):
    sensors: Sensors
    recordings: list[Recording]  # with the same sensors and step, and meters as rates
    notes: list[str]


def prepare(recordings: Sequence[Recording], settings: Settings) -> Prepared:
    recordings = unify(join_histories(recordings), same_sensors=not settings.fleet)
    kinds = signal_kinds(recordings, settings.kinds)
    overruled = match_sensors(list(settings.kinds or ()), recordings[0].sensors)
    leaking = leaking_columns(recordings)
    leaking = {
        name: leaking[name]
        for n, name in enumerate(recordings[0].sensors)
        if name in leaking and n not in overruled
    }
    notes = [
        f"{name} is left out: {reason}. Name it in --sensors to keep it." for name, reason in leaking.items()
    ]
    names = tuple(
        sensor for sensor in recordings[0].sensors if sensor not in leaking and kinds[sensor] != Kind.ID
    )
    notes += kind_notes({name: kind for name, kind in kinds.items() if name not in leaking})
    step = next((recording.step for recording in recordings if recording.step is not None), None)
    if not names:
        raise InputError(f"No sensor is left to learn from. {' '.join(notes)}")
    recordings = [conform(recording, names, step) for recording in recordings]
    if all(recording.generated for recording in recordings):
        recordings = [replace(recording, generated=False) for recording in recordings]
        notes.append("All recordings are generated, so the figures below hold for generated data only.")
    meters = tuple(name for name in names if kinds[name] == Kind.COUNTER)
    angles = tuple(name for name in names if kinds[name] == Kind.MEASUREMENT and _is_angle(name, recordings))
    notes += [f"{angle} is read as an angle that wraps at 360°." for angle in angles]
    context = _context(recordings[0], settings.context)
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
        kinds={name: kinds[name] for name in names if kinds[name] not in (Kind.MEASUREMENT, Kind.COUNTER)},
        follows=governed_sensors(recordings, kinds),
        holidays=_holidays(recordings, settings),
        timezone=str(zone) if zone else None,
        reading=dict(recordings[0].reading),
    )
    return Prepared(sensors, [sensors.with_rates(recording) for recording in recordings], notes)


def screened_at_pace(
    sensors: Sensors, recordings: Sequence[Recording], settings: Settings
) -> tuple[Pace, ScreenedHistory]:
    """Dead time is no history, so the pace is chosen from what the screen leaves."""
    history = screen_history(
        sensors, recordings, choose_pace(recordings, sensors.step, settings).window, settings.fleet
    )
    return choose_pace(history.recordings, sensors.step, settings), history


def _holidays(recordings: Sequence[Recording], settings: Settings) -> np.ndarray | None:
    if settings.holidays is None:
        return None
    years = [recording.times[0].year for recording in recordings if recording.times is not None]
    if not years:
        raise InputError("--holidays needs recordings with times.")
    return holiday_days(settings.holidays, min(years))


def _plant_units(settings: Settings, names: tuple[str, ...]) -> dict[str, str]:
    if settings.plant is None:
        return {}
    from faultgraph.plant.recorded import units_of

    return units_of(settings.plant, names)


def _context(recording: Recording, given: str | Sequence[str] | None) -> tuple[str, ...]:
    names = recording.sensors
    if given is None:
        found = weather_sensors(recording)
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
