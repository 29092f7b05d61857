"""Sensors under other names, where a plant has renamed its tags."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from faultgraph.data.names import is_difference, match_sensors, split_unit
from faultgraph.data.recording import Logged
from faultgraph.data.units import convert
from faultgraph.io.options import under_new_names
from faultgraph.io.series import Draft


def renamed(draft: Draft, pairs: dict[str, str]) -> Draft:
    """A sensor that is there under both names becomes one. Of two readings at a time, the renamed counts."""
    recording, logged = draft.recording, draft.logged
    olds = [*recording.sensors, *recording.left_out]
    news = {old: new for old, new in zip(olds, under_new_names(olds, pairs), strict=True) if new != old}
    if not news:
        return draft
    staying = [name for name in recording.sensors if name not in news]
    for old, new in news.items():  # as it is spelled, where the file has it too
        news[old] = next((staying[at] for at in match_sensors([new], staying) if at is not None), new)
    columns: dict[str, list[int]] = defaultdict(list)
    for column, name in enumerate(recording.sensors):
        columns[news.get(name, name)].insert(0 if name in news else len(olds), column)
    units, times, values = {}, [], []
    for name, merged in columns.items():
        written = [
            recording.units.get(old) or split_unit(old)[1] for old in (recording.sensors[c] for c in merged)
        ]
        units[name] = next(filter(None, written), "")
        parts = [logged.values[column] if logged else recording.values[:, column] for column in merged]
        readings = np.concatenate(
            [
                convert(part, unit, units[name], is_difference(name))
                for part, unit in zip(parts, written, strict=True)
            ]
        )
        ticks = np.concatenate([logged.times[column] if logged else recording.ticks() for column in merged])
        blanks_last = np.argsort(np.isnan(readings), kind="stable")
        ticks, firsts = np.unique(ticks[blanks_last], return_index=True)
        times.append(ticks)
        values.append(readings[blanks_last][firsts])
    recording = replace(
        recording,
        sensors=tuple(columns),
        units={name: unit for name, unit in units.items() if unit},
        left_out={news.get(name, name): reason for name, reason in recording.left_out.items()},
    )
    if logged is None:
        return replace(draft, recording=replace(recording, values=np.stack(values).T, logged=None))
    times = times if logged.on_change else times[:1] * len(times)
    return replace(
        draft, recording=recording, logged=Logged(tuple(times), tuple(values), logged.on_change), whole=None
    )
