"""What became of a fault log's lines, for the report on data."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from faultgraph.data import Recording
from faultgraph.data.findings import LogFinding, Outcome
from faultgraph.report.timeline import Bar

_ORDER = Outcome.LEFT_OUT, Outcome.CORRECTED, Outcome.FOUND, Outcome.REPEATED, Outcome.AS_LOGGED


class ShownLine(NamedTuple):
    finding: LogFinding
    start: pd.Timestamp | int
    end: pd.Timestamp | int


def shown_lines(log: Sequence[LogFinding]) -> list[ShownLine]:
    """Those most in need of a look come first. A log that the readings simply agree with gives none."""
    if all(finding.outcome == Outcome.AS_LOGGED for finding in log):
        return []
    lines = [ShownLine(f, _moment(f.start), _moment(f.end)) for f in log if f.outcome in _ORDER]
    return sorted(lines, key=lambda line: _ORDER.index(line.finding.outcome))


def found_bars(recording: Recording, log: Sequence[LogFinding]) -> list[Bar]:
    """Its events as training learns them, unless that is just as they are logged."""
    findings = [finding for finding in log if finding.recording == recording.name]
    if all(finding.outcome == Outcome.AS_LOGGED for finding in findings):
        return []
    rows: pd.Index = pd.RangeIndex(len(recording)) if recording.times is None else recording.times
    return [
        Bar(
            int(rows.searchsorted(_moment(f.start))), int(rows.searchsorted(_moment(f.end), "right")), f.fault
        )
        for f in findings
    ]


def _moment(text: str) -> pd.Timestamp | int:
    return int(text) if text.isdecimal() else pd.Timestamp(text)
