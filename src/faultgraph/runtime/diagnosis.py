"""What a diagnosis found, as tables."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from faultgraph.data import Recording
from faultgraph.data.names import counted, listing
from faultgraph.runtime.expected import against_baseline
from faultgraph.runtime.fleet_events import merge_fleet_events
from faultgraph.runtime.follow import Followed
from faultgraph.runtime.model import Model
from faultgraph.runtime.ranking import Volumes, rank
from faultgraph.runtime.statement import PROBLEMS, is_suspect
from faultgraph.runtime.tables import (
    ALARM_COLUMNS,
    ALARM_TYPES,
    SENSOR_TYPES,
    named_columns,
    typed,
)

_TRACE_MARGIN = 6  # window lengths around an alarm, or a third of its own length if that is more
_TRACE_COLUMNS = ["time", "sensor", "unit", "reading", "expected", "low", "high"]
# Beside each alarm: its history's name, its urgency, and the baseline, relation and window that explain it
_DETAIL_TYPES = {
    "asset": "str",
    "urgency": "float64",
    "baseline": "int64",
    "channel": "object",
    "explained": ALARM_TYPES["end"],
}


@dataclass(frozen=True)
class Diagnosis:
    windows: pd.DataFrame  # recording, start, end, fault, confidence, then p_<state>
    alarms: pd.DataFrame
    sensors: pd.DataFrame  # each spell in which one was dead or frozen
    notes: tuple[str, ...]  # what could not be judged, and why
    errors: tuple[str, ...]  # a fleet's files that could not be read
    recordings: Sequence[Recording] = field(
        repr=False
    )  # as the model read them; files that follow on are one
    model: Model = field(repr=False)
    details: pd.DataFrame = field(repr=False)  # a line beside each of `alarms`
    metered: Mapping[str, Volumes | None] = field(repr=False)  # for each history
    # A line beside each of `windows`: its history's name as `asset`, and its `strength`, above 1 if faulty
    window_details: pd.DataFrame = field(repr=False)
    pending: tuple[str, ...] = field(repr=False)  # histories that end in too few faulty windows for an alarm

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """A line for each asset, the most urgent first, as things stand at the end of the data."""
        return rank(self.model, self.alarms.join(self.details), self.metered)

    @cached_property
    def by_name(self) -> dict[str, Recording]:
        return {recording.name: recording for recording in self.recordings}

    @cached_property
    def worst_first(self) -> pd.Index:
        """The rows of `alarms`: open faults by urgency, open sensor alarms, then the others, latest first."""
        table = self.alarms.assign(
            of_plant=self.alarms["open"] & ~self.alarms["fault"].isin(PROBLEMS),
            urgency=self.details["urgency"].where(self.alarms["open"], 0),
        )
        return table.sort_values(["open", "of_plant", "urgency", "end"], ascending=False, kind="stable").index

    def traces(self, alarm: int) -> pd.DataFrame:
        """Around row `alarm` of `alarms`, its sensors against the baseline.

        The columns are time, sensor, unit, reading, expected, and the band of healthy readings: low and high.
        """
        line, detail, model = self.alarms.iloc[alarm], self.details.iloc[alarm], self.model
        names, columns = model.sensors.names, named_columns(model, line["sensors"])
        recording = self.by_name.get(detail["asset"])
        if recording is None:  # an open alarm of an earlier run, whose asset sent nothing
            return pd.DataFrame(columns=_TRACE_COLUMNS)
        times = pd.RangeIndex(len(recording)) if recording.times is None else recording.times
        step = 1 if recording.times is None else recording.step or pd.Timedelta(0)
        margin = max(_TRACE_MARGIN * model.window * step, (line["end"] - line["start"]) // 3)
        begin = int(times.searchsorted(line["start"] - margin))
        end = int(times.searchsorted(line["end"] + margin, "right"))
        if begin == end:
            return pd.DataFrame(columns=_TRACE_COLUMNS)
        readings, value, band = against_baseline(model, recording, begin, end, detail["baseline"])
        channels = [model.asset(recording.name).baselines[0].relations.best] * len(columns)
        if detail["channel"] is not None:
            channels[0] = detail["channel"]
        middle, width = (part[:, channels, columns].T.ravel() for part in (value, band))
        cells = (
            times[np.tile(np.arange(begin, end), len(columns))],
            pd.array([names[column] for column in columns], "str").repeat(end - begin),
            pd.array([model.sensors.unit(names[column]) for column in columns], "str").repeat(end - begin),
            *(readings[:, columns].T.ravel(), middle, middle - width, middle + width),
        )
        return pd.DataFrame(dict(zip(_TRACE_COLUMNS, cells, strict=True)))


def assemble(model: Model, followed: Sequence[Followed], errors: Sequence[str], stride: int) -> Diagnosis:
    columns = {name: [own.windows[name] for own in followed] for name in followed[0].windows}
    windows = pd.DataFrame(
        {
            name: parts[0].append(parts[1:]) if isinstance(parts[0], pd.Index) else np.concatenate(parts)
            for name, parts in columns.items()
        }
    ).astype({"recording": "str", "fault": "str"})
    moments = windows["start"].dtype
    alarms = typed(
        [line | {"asset": own.stream.name} for own in followed for line in own.alarms],
        ALARM_TYPES | _DETAIL_TYPES,
        moments,
    )
    if model.fleet:
        alarms = merge_fleet_events(model, alarms, len(followed))
    return Diagnosis(
        windows,
        alarms[list(ALARM_COLUMNS)],
        typed([spell for own in followed for spell in own.failures], SENSOR_TYPES, moments),
        tuple(_notes(model, followed, stride)),
        tuple(errors),
        [own.recording for own in followed if own.recording is not None],
        model,
        alarms[list(_DETAIL_TYPES)],
        {own.stream.name: own.volumes for own in followed},
        pd.DataFrame(
            {
                "asset": pd.Categorical([own.stream.name for own in followed]).repeat(
                    [len(own.strength) for own in followed]
                ),
                "strength": np.concatenate([own.strength for own in followed]),
            }
        ),
        _pending(followed),
    )


def _pending(followed: Sequence[Followed]) -> tuple[str, ...]:
    return tuple(history.stream.name for history in followed if is_suspect(history.stream))


def _notes(model: Model, followed: Sequence[Followed], stride: int) -> Iterator[str]:
    def lasting(windows: float) -> str:
        step = (followed[0].stream.step or 0) / 1e9
        return spell_time(windows * stride * step) if step else counted(round(windows * stride), "row")

    total, unfamiliar = (
        sum(len(own.windows["fault"]) for own in followed),
        sum((own.unfamiliar for own in followed), Counter()),
    )
    causes = {
        True: f"{listing(model.sensors.context)} lay outside what training covered",
        False: "the plant ran at an operating point that training never saw",
    }
    for by_context, windows in unfamiliar.most_common():
        yield (
            f"{lasting(windows)} ({max(windows / total, 0.01):.0%} of the time) could not be judged, as "
            f"{causes[by_context]}. "
            "If the plant was well, `faultgraph adapt` learns it."
        )
    needed = (model.persistence.raise_after - 1) * max(model.window / stride, 1) + 1
    if short := [own.stream.name for own in followed if own.stream.windows < needed]:
        yield (
            f"{listing(short)} {'is' if len(short) == 1 else 'are'} too short to raise an "
            "alarm for any but a plain "
            f"fault: a slight one takes {lasting(needed - 1 + model.window / stride)}."
        )
    if pending := _pending(followed):
        yield f"{listing(pending)} ended with faulty windows, too few as yet for an alarm."
    if model.fleet and (
        new := [own.stream.name for own in followed if model.asset(own.stream.asset).history == "none"]
    ):
        yield (
            f"The model has no history of {listing(new)}, and judges by the other assets, which shows only "
            "gross faults. `faultgraph adapt` adds an asset from a few healthy days."
        )


def spell_time(seconds: float) -> str:
    """Roughly, in the largest unit that it has two of."""
    units = {"day": 86_400, "hour": 3600, "minute": 60}
    noun, size = next(((noun, size) for noun, size in units.items() if seconds >= 2 * size), ("second", 1))
    return counted(round(seconds / size), noun)
