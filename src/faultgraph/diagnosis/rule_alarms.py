"""Alarms from the user's own rules alone, with no trained model."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from faultgraph.data import Recording, concatenate, join_histories
from faultgraph.data.clock import clock_of
from faultgraph.data.histories import chains
from faultgraph.data.times import SECOND
from faultgraph.plant import Plant, derive_rules
from faultgraph.plant.recorded import readings_of, recorded_sensors
from faultgraph.plant.rules import Rule, residuals, tolerances
from faultgraph.plant.signals.signal import UNTIMED_STEP_S
from faultgraph.register.alarm import Alarm
from faultgraph.register.lines import ALARM_TYPES, alarm_line, typed
from faultgraph.runtime.alarms.statement import RULE_BROKEN, Statement

_ROWS = 3  # tested ones in a row that break a rule without a `for_min`, and that mend any


def rule_alarms(plant: Plant, recordings: Sequence[Recording]) -> pd.DataFrame:
    """The lines of alarms.csv. Files that follow on from each other are one, and logged faults count too."""
    sensors, lines = recorded_sensors(plant, recordings), list[dict]()
    rules = [rule for rule in derive_rules(plant, sensors) if rule.kind == "relation"]
    for recording in map(concatenate, chains(join_histories(recordings))) if rules else ():
        values, clock = readings_of(plant, recording, sensors), clock_of(recording.times)
        step_s = recording.step.total_seconds() if recording.step else None
        parts = [values[first:end] for first, end in recording.stretches()]
        missed = np.concatenate([residuals(rules, part, step_s, skip_start=True) for part in parts])
        allowed = np.concatenate([tolerances(rules, part, step_s) for part in parts])
        said = [
            statement
            for place, rule in enumerate(rules)
            for statement in _statements(rule, recording, missed[:, place], allowed[:, place])
        ]
        for statement in sorted(said, key=lambda statement: statement.raised):
            lines.append(
                alarm_line(Alarm(id=len(lines) + 1, asset=recording.name, statement=statement), clock)
            )
    return typed(lines, ALARM_TYPES, pd.Index([line["start"] for line in lines]).dtype)


def _statements(
    rule: Rule, recording: Recording, missed: np.ndarray, allowed: np.ndarray
) -> Iterator[Statement]:
    """Rows that do not test the rule count neither way, so a pump that stops at night mends nothing."""
    tested = np.isfinite(missed + allowed)
    ticks, missed, allowed = recording.ticks()[tested], missed[tested], allowed[tested]
    broken, needed = np.flatnonzero(abs(missed) > allowed), 1 if rule.duration_s else _ROWS
    tick_s = UNTIMED_STEP_S if recording.times is None else 1 / SECOND
    for rows in np.split(broken, np.flatnonzero(np.diff(broken) > _ROWS) + 1):
        signs = np.zeros(np.ptp(rows) + 1 if len(rows) else 0)
        signs[rows - rows[:1]] = np.sign(missed[rows])
        lasted = np.flatnonzero(abs(pd.Series(signs).rolling(needed).sum()) == needed)
        if not len(lasted):
            continue
        raised = rows[0] + lasted[0]
        # Of the side on which it was first broken: the median of both would be no miss at all.
        size = float(np.median(missed[rows][np.sign(missed[rows]) == np.sign(missed[raised])]))
        yield Statement(
            number=0,
            fault=RULE_BROKEN,
            component=next(iter(rule.components), None),
            sensors=rule.sensors,
            rules=(rule.name,),
            start=int(ticks[raised - needed + 1]) - round(rule.duration_s / tick_s),
            raised=int(ticks[raised]),
            end=int(ticks[rows[-1]]),
            open=bool(len(ticks) - rows[-1] <= _ROWS),
            confidence=1,
            severity=float(f"{size:.4g}"),
            unit=rule.unit,
            findings=(rule.sentence(size),),
        )
