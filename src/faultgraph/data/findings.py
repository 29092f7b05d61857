"""What the readings made of a fault log's lines."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

import pandas as pd

from faultgraph.data.recording import Recording
from faultgraph.errors import InputError


class Outcome(StrEnum):
    AS_LOGGED = "as logged"
    FOUND = "found"  # from a date
    CORRECTED = "corrected"  # a span whose ends were moved
    REPEATED = "repeated"  # another line has the same event
    LEFT_OUT = "left out"
    UNSURE = "unsure"  # time beside an event, which is learned as neither faulty nor healthy


class LogFinding(NamedTuple):
    """A line of the log as training learns it. The first six fields are those of any fault log."""

    recording: str
    start: str  # a time, or a row from 0
    end: str
    fault: str
    component: str
    remark: str
    outcome: Outcome
    logged: str  # what the user's line said
    reason: str


def log_table(findings: Iterable[LogFinding]) -> pd.DataFrame:
    return pd.DataFrame(list(findings), columns=list(LogFinding._fields)).astype(str)


def require_spans(recordings: Sequence[Recording], purpose: str) -> None:
    if any(event.date is not None for recording in recordings for event in recording.events):
        raise InputError(
            f"The fault log gives dates, and {purpose} needs to know when each fault began and ended. "
            "`faultgraph inspect --write-log FILE` finds that. Check the file, and give it as --events."
        )
