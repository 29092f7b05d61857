"""What a diagnosis found, as tables."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress, count, groupby
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from faultgraph.data import Recording
from faultgraph.data.clock import Clock
from faultgraph.data.names import counted, listing, spell_time
from faultgraph.diagnosis import costs
from faultgraph.diagnosis.expected import TRACE_COLUMNS, expected_table
from faultgraph.diagnosis.past import Past, around
from faultgraph.diagnosis.ranking import rank
from faultgraph.diagnosis.tally import Tallied, tally_table
from faultgraph.register.alarm import ALL_ASSETS, Alarm, Status
from faultgraph.register.fleet_events import find_events, summed_up
from faultgraph.register.lines import ALARM_TYPES, MOMENT, alarm_line, typed
from faultgraph.register.silence import reached_by, why_unseen
from faultgraph.runtime.alarms.statement import PROBLEMS
from faultgraph.runtime.baselines.expected import BY_TIMETABLE
from faultgraph.runtime.explaining.waste import Waste
from faultgraph.runtime.model import Model
from faultgraph.runtime.streams.follow import Followed

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_SENSOR_TYPES = {
    "recording": "str",
    "sensor": "str",
    "problem": "str",
    "start": MOMENT,
    "end": MOMENT,
    "windows": "int64",
}


@dataclass(frozen=True)
class Diagnosis:
    windows: pd.DataFrame  # recording, start, end, fault, confidence, then p_<state>
    alarms: pd.DataFrame
    sensors: pd.DataFrame  # each spell in which one was dead or frozen
    notes: tuple[str, ...]  # what could not be judged, and why
    errors: tuple[str, ...]  # a fleet's files that could not be read
    model: Model = field(repr=False)
    records: Sequence[Alarm] = field(repr=False)  # one for each line of `alarms`
    assets: Sequence[Followed] = field(repr=False)  # or chains of recordings; their windows are in `windows`
    unseen: Mapping[str, str] = field(repr=False)  # the assets whose present state is not known, and why
    # A line beside each of `windows`: its `asset`, and its `strength`, above 1 if it is faulty
    window_details: pd.DataFrame = field(repr=False)
    # For each recording and answer: how many `windows`, from when to when. It stays where those are not kept.
    tally: pd.DataFrame = field(repr=False)
    daily: bool = field(default=False, repr=False)  # whether it is a daily job's
    lost: tuple[str, ...] = field(default=(), repr=False)  # a sentence on assets that are silent for days
    # A daily job's recordings again, with the weeks before them
    pasts: Mapping[str, Past] = field(default_factory=dict, repr=False)

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """A line for each asset, the most urgent first, as things stand at the end of the data."""
        alarms = [self.records[row] for row in self.by_urgency]
        open_costs = costs.by_asset(self.records, self._costs)
        return rank(self.model, self.assets, alarms, open_costs, self.unseen, self.windows["start"].dtype)

    @cached_property
    def _costs(self) -> list[dict]:
        return self.alarms[list(costs.COST_TYPES)].to_dict("records")

    @cached_property
    def recordings(self) -> list[Recording]:
        """As the model read them. Files that follow on from each other are one."""
        return [asset.recording for asset in self.assets if asset.recording is not None]

    @cached_property
    def by_name(self) -> dict[str, Recording]:
        return {recording.name: recording for recording in self.recordings}

    @cached_property
    def pending(self) -> tuple[str, ...]:
        """The assets that end in too few faulty windows for an alarm."""
        return tuple(asset.name for asset in self.assets if asset.suspect)

    @cached_property
    def by_urgency(self) -> list[int]:
        """The rows of `alarms`, the most urgent first."""
        return costs.by_urgency(self.records, self._costs)

    @cached_property
    def worst_first(self) -> list[int]:
        """The same, with a fleet event in the place of its members."""
        listed = {record.id for record in self.records}
        return [row for row in self.by_urgency if self.records[row].event not in listed]

    def clock_of(self, alarm: Alarm) -> Clock:
        """A fleet event is told on the clock of the first asset with times."""
        return self._clocks.get(alarm.asset) or next(a.clock for a in self.assets if a.clock.timed)

    @cached_property
    def _clocks(self) -> dict[str, Clock]:
        return {asset.name: asset.clock for asset in self.assets}

    def traces(self, alarm: int, beside: Sequence[str] = ()) -> pd.DataFrame:
        """Around row `alarm` of `alarms`, its sensors and any `beside` them against the baseline.

        The columns are time, sensor, unit, reading, expected, and the band of healthy readings: low and high.
        Readings that the model did not believe are blank, unless the alarm is about them.
        """
        record, model, names = self.records[alarm], self.model, self.model.sensors.names
        if members := [member for member in self.records if member.event == record.id]:
            typical = record.statement.severity  # the member that the event's findings are of
            record = min(members, key=lambda member: (member.statement.severity != typical, member.rank))
        said, recording = record.statement, self._with_past(record.asset)
        sensors = [sensor for sensor in said.sensors if sensor in names]
        if recording is None or not sensors:
            return pd.DataFrame(columns=TRACE_COLUMNS)
        step = 1 if recording.times is None else recording.step.value if recording.step else 0
        first, last = around(model, record, step)
        rows = range(*recording.ticks().searchsorted([first, last + 1]))
        # The other sensors follow a fault, so they cannot say what those beside it should have read.
        ways = dict.fromkeys(beside, BY_TIMETABLE) | dict(zip(said.sensors, said.ways, strict=False))
        sensors = list(dict.fromkeys([*sensors, *beside]))
        return expected_table(model, recording, rows, sensors, ways, screened=said.fault not in PROBLEMS)

    @cached_property
    def expected(self) -> pd.DataFrame:
        """A line for each recording, sensor and row: `recording`, and then the columns of `traces`."""
        tables = []
        for asset in self.assets:
            if asset.recording is not None:
                table = self._expected(asset.recording, sensors := self.sensors_of(asset.name))
                files = np.tile(asset.file_at(asset.recording.ticks()), len(sensors))
                table.insert(0, "recording", pd.Index(files, dtype="str"))
                tables.append(table)
        return (
            pd.concat(tables, ignore_index=True)
            if tables
            else pd.DataFrame(columns=["recording", *TRACE_COLUMNS])
        )

    def expected_of(self, asset: str, sensors: Sequence[str]) -> pd.DataFrame:
        """A part of `expected`, without the work for the rest."""
        return self._expected(self.by_name[asset], sensors)

    def sensors_of(self, asset: str) -> list[str]:
        """Those that its baseline knows."""
        return list(compress(self.model.sensors.names, self.model.asset(asset).screen.used))

    def plot(
        self, asset: str | None = None, *, alarm: int | None = None, sensors: Sequence[str] | None = None
    ) -> "Figure":
        """Readings against their healthy band, with the alarms shaded, as a Plotly figure.

        It draws the most urgent asset or the one that is named, or the time around the alarm with that id.
        """
        from faultgraph.report.notebook import plot

        return plot(self, asset, alarm, sensors)

    def _repr_html_(self) -> str:
        from faultgraph.report.notebook import diagnosis_html

        return diagnosis_html(self)

    def _expected(self, recording: Recording, sensors: Sequence[str]) -> pd.DataFrame:
        longer = self._with_past(recording.name) or recording
        first = int(longer.ticks().searchsorted(recording.ticks()[:1]).sum())
        return expected_table(self.model, longer, range(first, first + len(recording)), sensors)

    def _with_past(self, asset: str) -> Recording | None:
        return self.pasts[asset].recording if asset in self.pasts else self.by_name.get(asset)


def from_followed(
    model: Model,
    tallied: Sequence[Tallied],
    stride: int,
    errors: Sequence[str] = (),
    tariff: costs.Tariff | None = None,
) -> Diagnosis:
    """Without a register every alarm is new, and ids count from 1."""
    assets = [found.asset for found in tallied]
    ids, timed = count(1), {asset.name for asset in assets if asset.clock.timed}
    alarms = {
        (number := next(ids)): Alarm(id=number, asset=asset.name, statement=said)
        for asset in assets
        for said in asset.statements
    }
    wastes = dict(zip(alarms, (waste for asset in assets for waste in asset.wastes), strict=True))
    for members in find_events(model, (a for a in alarms.values() if a.asset in timed), len(assets)):
        event = summed_up(next(ids), members, len(assets))
        alarms |= {member.id: member.but(event=event.id) for member in members} | {event.id: event}
    # Recordings of one plant need not be of one time.
    now = reached_by(a.last_seen for a in assets if a.name in timed and a.last_seen) if model.fleet else None
    reasons = ((a.name, why_unseen(model, stride, a.clock, a.last_seen, a.latest, now)) for a in assets)
    unseen = {name: reason for name, reason in reasons if reason}
    news: list[tuple[Alarm, Status]] = [(alarm, "new") for alarm in alarms.values()]
    return assemble(
        model, tallied, news, wastes, tariff or costs.Tariff.of(model.sensors), stride, errors, unseen
    )


def assemble(
    model: Model,
    tallied: Sequence[Tallied],
    alarms: Sequence[tuple[Alarm, Status]],
    wastes: Mapping[int, Waste],
    tariff: costs.Tariff,
    stride: int,
    errors: Sequence[str],
    unseen: Mapping[str, str],
    notes: Sequence[str] = (),
    daily: bool = False,
) -> Diagnosis:
    """Fleet events come first, and then each asset's alarms. `wastes` are by an alarm's id."""
    assets = [found.asset for found in tallied]
    places = {asset.name: place for place, asset in enumerate(assets)}
    alarms = sorted(alarms, key=lambda pair: (places.get(pair[0].asset, -1), pair[0].id))
    windows, lines = _windows(assets), []
    for alarm, status in alarms:
        if alarm.asset == ALL_ASSETS and alarm.asset not in places:
            lines.append(alarm_line(alarm, next(a.clock for a in assets if a.clock.timed), status))
        else:
            asset = assets[places[alarm.asset]]
            lines.append(
                alarm_line(alarm, asset.clock, status) | {"recording": asset.file_at(alarm.statement.start)}
            )
        lines[-1] |= tariff.line(wastes.get(alarm.id, Waste()))
    spells = [
        (
            asset.file_at(failure.start),
            failure.sensor,
            failure.problem,
            asset.clock.moment(failure.start),
            asset.clock.moment(failure.end),
            failure.windows,
        )
        for asset in assets
        for failure in asset.failures
    ]
    owners = pd.Categorical([asset.name for asset in assets]).repeat([len(a.windows["end"]) for a in assets])
    return Diagnosis(
        windows.drop(columns="strength"),
        typed(lines, ALARM_TYPES | costs.COST_TYPES, windows["start"].dtype),
        typed(spells, _SENSOR_TYPES, windows["start"].dtype),
        (*_notes(model, tallied, stride, unseen, daily), *notes),
        tuple(errors),
        model,
        [alarm for alarm, _ in alarms],
        [asset._replace(windows={}) for asset in assets],
        unseen,
        pd.DataFrame({"asset": owners, "strength": windows["strength"]}),
        tally_table(tallied, windows["start"].dtype),
        daily,
    )


def _windows(assets: Sequence[Followed]) -> pd.DataFrame:
    columns: dict = {"recording": np.concatenate([a.file_at(a.windows["start"]) for a in assets])}
    for name in assets[0].windows:
        if name in ("start", "end"):
            first, *others = (
                clock.moments(np.concatenate([asset.windows[name] for asset in alike]))
                for clock, alike in groupby(assets, lambda asset: asset.clock)
            )
            columns[name] = first.append(others)
        else:
            columns[name] = np.concatenate([asset.windows[name] for asset in assets])
    return pd.DataFrame(columns).astype({"recording": "str", "fault": "str"})


def _notes(
    model: Model, tallied: Sequence[Tallied], stride: int, unseen: Mapping[str, str], daily: bool
) -> Iterator[str]:
    assets = [found.asset for found in tallied]

    def lasting(windows: float) -> str:
        recording = assets[0].recording
        step = model.sensors.step or (recording.step if recording else None)
        if step and assets[0].clock.timed:
            return spell_time(windows * stride * step.total_seconds())
        return counted(round(windows * stride), "row")

    if unseen and (daily or model.fleet):
        yield f"Nothing is known of how {counted(len(unseen), 'asset')} stood at the end: {listing(unseen)}."
    total = sum(found.windows for found in tallied)
    causes = {
        True: f"{listing(model.sensors.context)} lay outside what training covered",
        False: "the plant ran at an operating point that training never saw",
    }
    for by_context, windows in sum((asset.unfamiliar for asset in assets), Counter()).most_common():
        share = f"{windows / total:.0%}" if windows >= total / 100 else "under 1%"
        yield (
            f"{lasting(windows)} ({share} of the time) could not be judged, as "
            f"{causes[by_context]}. "
            "If the plant was well, `faultgraph adapt` learns it."
        )
    needed = (model.persistence.raise_after - 1) * max(model.window / stride, 1) + 1
    if not daily and (short := [found.asset.name for found in tallied if found.windows < needed]):
        yield (
            f"{listing(short)} {'is' if len(short) == 1 else 'are'} too short to raise an "
            "alarm for any but a plain "
            f"fault: a slight one takes {lasting(needed - 1 + model.window / stride)}."
        )
    if pending := [asset.name for asset in assets if asset.suspect]:
        yield f"{listing(pending)} ended with faulty windows, too few as yet for an alarm."
    if model.fleet and (new := [a.name for a in assets if model.asset(a.name).history == "none"]):
        yield (
            f"The model has no history of {listing(new)}, and judges by the other assets, which shows only "
            "gross faults. `faultgraph adapt` adds an asset from a few healthy days."
        )
