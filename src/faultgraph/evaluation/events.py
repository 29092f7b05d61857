"""What an operator counts: events caught and missed, the wait for an alarm, and false alarms."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import NORMAL, Event, Recording
from faultgraph.data.splits import RowRange, rows_in
from faultgraph.runtime.alarms.alarm import PROBLEM_OF


class RaisedAlarm(NamedTuple):
    recording: int
    raised: int  # the row at which an operator would have heard it
    last: int
    fault: str


class EventOutcome(NamedTuple):
    recording: str
    first: int
    fault: str
    answer: str | None  # the alarm that stood for most of the event; None if the event was missed
    delay_rows: float
    delay_s: float


def event_outcomes(
    recordings: Sequence[Recording], tested: Collection[RowRange], alarms: Sequence[RaisedAlarm]
) -> pd.DataFrame:
    """One row for each event with tested rows. It is caught if an alarm stands at any of its rows."""
    outcomes = []
    for place, rows in rows_in(recordings, tested).items():
        own = [alarm for alarm in alarms if alarm.recording == place]
        events = (event for event in recordings[place].events if rows[event.first : event.last + 1].any())
        outcomes += [_outcome(recordings[place], event, own) for event in events]
    return pd.DataFrame(outcomes, columns=list(EventOutcome._fields))


def operator_counts(
    recordings: Sequence[Recording], tested: Collection[RowRange], alarms: Sequence[RaisedAlarm], window: int
) -> dict[str, Any]:
    """An alarm is false if no event touches the window that raised it, however long it then stands."""
    outcomes = event_outcomes(recordings, tested, alarms)
    unlogged: list[str] = []  # the faults that false alarms gave
    healthy_rows, healthy_days = 0, 0.0
    for place, rows in rows_in(recordings, tested).items():
        recording = recordings[place]
        healthy = recording.states() == NORMAL
        unlogged += [
            alarm.fault
            for alarm in alarms
            if alarm.recording == place
            and healthy[max(alarm.raised + 1 - window, 0) : alarm.raised + 1].all()
        ]
        count = int((healthy & rows).sum())
        healthy_rows += count
        healthy_days += np.nan if recording.step is None else count * (recording.step / pd.Timedelta(days=1))
    false_alarms = len(unlogged)
    return {
        "events": len(outcomes),
        "events_caught": int(outcomes.answer.notna().sum()),
        "events_missed": int(outcomes.answer.isna().sum()),
        "events_named": int((outcomes.answer == outcomes.fault).sum()),
        "median_delay_rows": outcomes.delay_rows.dropna().median(),
        "longest_delay_rows": outcomes.delay_rows.max(),
        "median_delay_s": outcomes.delay_s.dropna().median(),
        "longest_delay_s": outcomes.delay_s.max(),
        "false_alarms": false_alarms,
        "sensor_alarms": sum(fault in PROBLEM_OF.values() for fault in unlogged),
        "healthy_rows": healthy_rows,
        "healthy_days": healthy_days,
        "false_alarms_per_day": false_alarms / healthy_days if healthy_days else np.nan,
        "false_alarms_per_year": 365.25 * false_alarms / healthy_days if healthy_days else np.nan,
    }


def _outcome(recording: Recording, event: Event, alarms: list[RaisedAlarm]) -> EventOutcome:
    during = [alarm for alarm in alarms if alarm.raised <= event.last and alarm.last >= event.first]
    if not during:
        return EventOutcome(recording.name, event.first, event.fault, None, np.nan, np.nan)
    rows: Counter[str] = Counter()
    for alarm in during:
        rows[alarm.fault] += min(alarm.last, event.last) - max(alarm.raised, event.first) + 1
    heard = max(min(alarm.raised for alarm in during), event.first)
    times = recording.times
    delay_s = np.nan if times is None else (times[heard] - times[event.first]).total_seconds()
    return EventOutcome(
        recording.name, event.first, event.fault, rows.most_common(1)[0][0], heard - event.first, delay_s
    )
