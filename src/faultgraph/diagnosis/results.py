"""What a diagnosis found, as tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch

from faultgraph.data import Recording
from faultgraph.data.windows import Windows
from faultgraph.diagnosis.alarms import Alarm, Moment
from faultgraph.diagnosis.explanation import explain
from faultgraph.diagnosis.model import Answers, Model

ALARM_COLUMNS = (
    *("recording", "start", "end", "fault", "confidence", "component"),
    *("sensors", "rules", "explanation", "raised", "open"),
)
SENSOR_COLUMNS = ("recording", "sensor", "problem", "start", "end", "windows")
SEPARATOR = "; "  # between the names in one cell

_DECIMALS = 6
_TRACE_MARGIN, _TRACE_POINTS = 6, 1500  # window lengths around an alarm; points for each sensor


@dataclass(frozen=True)
class Diagnosis:
    windows: pd.DataFrame  # recording, start, end, fault, confidence, then p_<state>
    alarms: pd.DataFrame  # ALARM_COLUMNS
    sensors: pd.DataFrame  # SENSOR_COLUMNS: those that were dead or frozen, from when to when
    recordings: Sequence[Recording] = field(repr=False)  # as the model read them
    model: Model = field(repr=False)

    def traces(self, alarm: int) -> pd.DataFrame:
        """Around row `alarm` of `alarms`, its sensors against what the others imply.

        The columns are time, sensor, unit, reading and expected.
        """
        row, card = self.alarms.iloc[alarm], self.model.card
        recording = next(recording for recording in self.recordings if recording.name == row["recording"])
        first, last = (_row_of(recording, row[edge]) for edge in ("start", "end"))
        margin = _TRACE_MARGIN * card.window
        rows = np.arange(max(first - margin, 0), min(last + margin + 1, len(recording)))
        rows = rows[:: len(rows) // _TRACE_POINTS + 1]
        readings = recording.values[rows]
        expected = self.model.inputs.expectation.expected(torch.from_numpy(readings)[None])[0].numpy()
        listed = f"{SEPARATOR}{row['sensors']}{SEPARATOR}"
        named = {listed.find(f"{SEPARATOR}{sensor}{SEPARATOR}"): n for n, sensor in enumerate(card.sensors)}
        return pd.concat(
            pd.DataFrame(
                {
                    "time": moments(recording, rows),
                    "sensor": card.sensors[column],
                    "unit": card.units.get(card.sensors[column], ""),
                    "reading": readings[:, column],
                    "expected": expected[:, column],
                }
            )
            for place, column in sorted(named.items())
            if place >= 0
        ).reset_index(drop=True)


def moments(recording: Recording, rows: np.ndarray) -> pd.Index:
    """The times of these rows, or the rows themselves where the recording has no times."""
    return pd.Index(rows) if recording.times is None else recording.times[rows]


def _row_of(recording: Recording, moment: Moment) -> int:
    return int(moment if recording.times is None else recording.times.searchsorted(moment))


def window_table(model: Model, name: str, starts: pd.Index, ends: pd.Index, answers: Answers) -> pd.DataFrame:
    probabilities = answers.probabilities.round(_DECIMALS).T
    return pd.DataFrame(
        {
            "recording": name,
            "start": starts,
            "end": ends,
            "fault": answers.fault,
            "confidence": answers.confidence.round(_DECIMALS),
            **{f"p_{state}": column for state, column in zip(model.card.states, probabilities, strict=True)},
        }
    )


def alarm_row(model: Model, name: str, alarm: Alarm, is_open: bool) -> dict[str, Any]:
    why = explain(model, alarm)
    cells = (
        *(name, alarm.start, alarm.end, alarm.fault, round(alarm.confidence, _DECIMALS), why.component),
        *(SEPARATOR.join(why.sensors), SEPARATOR.join(why.rules), why.text, alarm.raised, is_open),
    )
    return dict(zip(ALARM_COLUMNS, cells, strict=True))


def sensor_rows(recording: Recording, windows: Windows, problem: str, failed: np.ndarray) -> Iterator[tuple]:
    """A row for each sensor that `failed` (window, sensor) marks anywhere."""
    for sensor in np.flatnonzero(failed.any(axis=0)):
        starts = windows.start[failed[:, sensor]]
        start, end = moments(recording, np.array([starts[0], starts[-1] + windows.length - 1]))
        yield recording.name, recording.sensors[sensor], problem, start, end, len(starts)
