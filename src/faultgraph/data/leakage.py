"""Numeric columns that are no sensors, and would let a model read the answer instead of learning it."""

import re
from collections.abc import Sequence

import numpy as np

from faultgraph.data.names import name_key
from faultgraph.data.recording import NORMAL, Recording

_ANSWER = re.compile(
    r"fault|label|class|target|truth|anomal|flag|fail|scenario|attack|fehler|störung|alarm|severity|health|"
    r"normal|(?<![a-z])ok(?![a-z])",
    re.IGNORECASE,
)
_STATE = re.compile("status|state|condition|zustand")
_MOST_CODES = 100


def leaking_columns(recordings: Sequence[Recording]) -> dict[str, str]:
    """Row counters and copies of the label, each with its reason. Names in `chosen` are left alone."""
    if not recordings:
        return {}
    shared = [name for name in recordings[0].sensors if all(name in other.sensors for other in recordings)]
    found = {}
    for name in shared:
        if any(name in recording.chosen + recording.meters for recording in recordings):
            continue
        columns = [recording.values[:, recording.sensors.index(name)] for recording in recordings]
        if all(counts_rows(column) for column in columns):
            found[name] = "it counts the rows"
        elif _copies_label(name, columns, recordings):
            found[name] = "it is a flag that gives the label away"
    return found


def counts_rows(column: np.ndarray) -> bool:
    """Whether a column of whole numbers goes up, or down, by the same amount in every row but a rare jump."""
    if len(column) < 10 or column[0] % 1 or not abs(rise := column[1] - column[0]) >= 1 or rise % 1:
        return False
    if column[2] - column[1] != rise:
        return False
    rises = np.diff(column) / rise
    return bool((rises >= 0).all() and (rises == 1).mean() > 0.95)


def _copies_label(name: str, columns: list[np.ndarray], recordings: Sequence[Recording]) -> bool:
    """A flag holds one code while healthy, and other codes in the faults.

    So does a pump's status where the pump's trip is the only fault. Unless the name tells, a flag must
    therefore follow every logged fault to the row, and not simply fall to 0 in all of them.
    """
    named = bool(_ANSWER.search(name))
    if not named and any((column[:1000] % 1 > 0).any() for column in columns):
        return False
    readings = np.concatenate(columns)
    known = ~np.isnan(readings)
    faulty = np.concatenate([recording.states() != NORMAL for recording in recordings])[known]
    readings = readings[known]
    codes, counts = np.unique(readings[~faulty], return_counts=True)
    if not len(codes) or not faulty.any() or (not named and len(np.unique(readings)) > _MOST_CODES):
        return False
    healthy_code = codes[counts.argmax()]
    raised = readings != healthy_code
    faults = {name_key(event.fault) for recording in recordings for event in recording.events}
    if named or any(len(fault) > 3 and fault in name_key(name) for fault in faults):
        return bool(raised[faulty].mean() > 0.8 and raised[~faulty].mean() < 0.1)
    stops = healthy_code != 0 and not readings[raised].any() and not _STATE.fullmatch(name_key(name))
    return bool(not stops and (raised == faulty).all() and _steady_in_events(name, recordings))


def _steady_in_events(name: str, recordings: Sequence[Recording]) -> bool:
    """A code keeps its value through an event, where a measured response varies."""
    for recording in recordings:
        column = recording.values[:, recording.sensors.index(name)]
        for event in recording.events:
            during = column[event.first : event.last + 1]
            if len(np.unique(during[~np.isnan(during)])) > 1:
                return False
    return True
