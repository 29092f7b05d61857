"""Recordings screened as training screens them, for `inspect`. Nothing is fitted but the screen."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from faultgraph.data import Recording, join_histories, leaking_columns, match_sensors, unify
from faultgraph.data.inspection import Screening, SpellSummary
from faultgraph.data.kinds import Kind, kind_notes, signal_kinds
from faultgraph.errors import InputError
from faultgraph.runtime.alarms.alarm import PROBLEM_OF
from faultgraph.runtime.screening.screen import Trouble
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.notes import spell_in_words, stray_notes, trouble_of_spell
from faultgraph.training.pace import Pace
from faultgraph.training.preparing import prepare, screened_at_pace
from faultgraph.training.screening.screen import ScreenedHistory
from faultgraph.training.settings import Settings


class Trainable(NamedTuple):
    """What training has once it has screened its recordings."""

    sensors: Sensors
    pace: Pace
    history: ScreenedHistory


def screen_recordings(
    histories: Sequence[Recording], settings: Settings
) -> tuple[Screening, Trainable | None]:
    """Those that cannot be trained on together most need a look, and are screened one by one."""
    try:
        return _screen(histories, settings)
    except InputError as error:
        obstacle = str(error)
    kinds = signal_kinds(histories, settings.kinds)
    parts = [_screen_alone(recording, settings, kinds) for recording in histories]
    kinds = {name: kind for part in parts for name, kind in part.kinds.items()}
    screening = Screening(
        [recording for part in parts for recording in part.believed],
        kinds,
        [name for part in parts for name in part.context],
        [spell for part in parts for spell in part.spells],
        kind_notes(kinds),
        obstacle,
    )
    return screening, None


def _screen_alone(recording: Recording, settings: Settings, kinds: dict[str, Kind]) -> Screening:
    given = settings.kinds or {}
    columns = match_sensors(list(given), recording.sensors)
    given = {name: given[name] for name, column in zip(given, columns, strict=True) if column is not None}
    with suppress(InputError):
        return _screen([recording], Settings(kinds=given))[0]
    return Screening([recording], {name: kinds[name] for name in recording.sensors}, (), (), (), "")


def _screen(histories: Sequence[Recording], settings: Settings) -> tuple[Screening, Trainable]:
    unified = unify(join_histories(histories), same_sensors=not settings.fleet)
    with np.errstate(all="ignore"):
        sensors, prepared, _ = prepare(unified, settings)
        pace, history = screened_at_pace(sensors, prepared, settings)
    believed = [
        _believed(*versions)
        for versions in zip(histories, unified, prepared, history.recordings, strict=True)
    ]
    left_out = [name for name in unified[0].sensors if name not in sensors.names]
    leaking = leaking_columns(unified) if left_out else {}
    kinds = {
        name: Kind.COUNTER if name in sensors.meters else sensors.kinds.get(name, Kind.MEASUREMENT)
        for name in sensors.names
    } | {name: Kind.ID for name in left_out if name not in leaking}
    notes = [*kind_notes(kinds), *stray_notes(sensors, history)]
    spells = list(_spells(sensors, prepared, history))
    return Screening(believed, kinds, sensors.context, spells, notes, ""), Trainable(sensors, pace, history)


def _believed(read: Recording, unified: Recording, prepared: Recording, screened: Recording) -> Recording:
    """With its meters as they were read, and without the columns that only other assets have."""
    values = unified.values.copy()
    for column, name in enumerate(prepared.sensors):
        readings = values[:, unified.sensors.index(name)]
        # A meter has no rise in the first row after a gap either, though its reading there is good.
        was_judged = ~np.isnan(prepared.values[:, column]) | (readings == 0)
        # The screen passes nothing of a sensor with too few healthy readings, and finds no fault with it.
        if not np.isnan(screened.values[:, column]).all():
            readings[was_judged & np.isnan(screened.values[:, column])] = np.nan
    had = [n for n, column in enumerate(match_sensors(unified.sensors, read.sensors)) if column is not None]
    return replace(
        unified,
        sensors=tuple(unified.sensors[n] for n in had),
        values=values if len(had) == len(unified.sensors) else values[:, had],
        logged=None,
    )


def _spells(
    sensors: Sensors, prepared: Sequence[Recording], history: ScreenedHistory
) -> Iterator[SpellSummary]:
    for recording, spells in zip(prepared, history.spells, strict=True):
        for spell in spells:
            problem = PROBLEM_OF[spell.trouble].removeprefix("sensor_")
            yield SpellSummary(
                recording,
                spell.first,
                spell.last,
                tuple(sensors.names[sensor] for sensor in spell.sensors),
                "missing" if spell.trouble == Trouble.MISSING else problem,
                trouble_of_spell(sensors, recording, spell),
                spell_in_words(sensors, recording, spell),
            )
