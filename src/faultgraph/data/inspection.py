"""What was read, in figures, and what in it will hurt training."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from faultgraph.data.kinds import Kind
from faultgraph.data.leakage import leaking_columns
from faultgraph.data.names import counted, listing, similar_pairs
from faultgraph.data.recording import NORMAL, UNKNOWN, Recording

FEW_EVENTS = 3
SHORT_ROWS = 20


@dataclass(frozen=True)
class SpellSummary:
    """A stretch in which some sensors could not be believed."""

    recording: Recording
    first: int  # rows, both inclusive
    last: int
    sensors: tuple[str, ...]
    problem: str  # missing, dead, frozen or implausible
    trouble: str  # in words
    sentence: str  # with its recording and dates

    @property
    def rows(self) -> int:
        return self.last - self.first + 1


@dataclass(frozen=True)
class Screening:
    """What training's screen made of the recordings."""

    believed: Sequence[Recording]  # as they were read, with NaN for each reading that is not believed
    kinds: Mapping[str, Kind]  # of the sensors that training reads, and of ids
    context: Sequence[str]
    spells: Sequence[SpellSummary]
    notes: Sequence[str]
    obstacle: str  # why they cannot be trained on together, if so


@dataclass(frozen=True)
class SensorSummary:
    """The figures are those of its believed readings."""

    name: str
    unit: str
    kind: Kind | None  # None if training leaves it out for another reason than its kind
    is_context: bool
    low: float
    mean: float
    high: float
    missing: float  # the share of rows without a believed reading
    spells: Mapping[str, int]  # for each problem

    @property
    def cumulative(self) -> bool:
        return self.kind == Kind.COUNTER

    @property
    def constant(self) -> bool:
        return bool(self.low == self.high)

    @property
    def role(self) -> str:
        if self.kind is None:
            return "left out"
        words = "set point" if self.kind == Kind.SET_POINT else str(self.kind)
        return f"{words}, context" if self.is_context else words

    @property
    def remark(self) -> str:
        times = {1: "once", 2: "twice"}
        remarks = [f"{problem} {times.get(n, f'{n:,} times')}" for problem, n in self.spells.items()]
        return ", ".join(["constant"] * self.constant + remarks)


@dataclass(frozen=True)
class FaultSummary:
    name: str
    events: int
    recordings: int
    rows: int
    shortest: int  # rows
    example: str


@dataclass(frozen=True)
class Inspection:
    sensors: list[SensorSummary]
    faults: list[FaultSummary]
    healthy_rows: int
    concerns: list[str]  # each says what is wrong and what to do
    screening: Screening


def inspect_recordings(recordings: Sequence[Recording], screening: Screening) -> Inspection:
    names = dict.fromkeys(name for recording in screening.believed for name in recording.sensors)
    spells: dict[str, Counter[str]] = defaultdict(Counter)
    for spell in screening.spells:
        for name in spell.sensors:
            spells[name][spell.problem] += 1
    sensors = [_sensor(name, screening, dict(spells[name].most_common())) for name in names]
    faults = _faults(recordings)
    healthy = sum(map(len, recordings)) - sum(fault.rows for fault in faults)
    concerns = [
        *filter(None, [screening.obstacle]),
        *_recording_concerns(recordings, screening.kinds),
        *_sensor_concerns(sensors, screening.spells),
        *_fault_concerns(faults, healthy),
    ]
    return Inspection(sensors, faults, healthy, concerns, screening)


def _sensor(name: str, screening: Screening, spells: Mapping[str, int]) -> SensorSummary:
    having = [recording for recording in screening.believed if name in recording.sensors]
    columns = [recording.values[:, recording.sensors.index(name)] for recording in having]
    readings = np.concatenate([column[~np.isnan(column)] for column in columns])
    low, mean, high = (readings.min(), readings.mean(), readings.max()) if len(readings) else [np.nan] * 3
    return SensorSummary(
        name,
        next((recording.units[name] for recording in having if name in recording.units), ""),
        screening.kinds.get(name),
        name in screening.context,
        low,
        mean,
        high,
        1 - len(readings) / sum(map(len, columns)),
        spells,
    )


def _faults(recordings: Sequence[Recording]) -> list[FaultSummary]:
    found = defaultdict(list)
    for recording in recordings:
        for event in recording.events:
            found[event.fault].append((recording, event))
    summaries = []
    for name, events in sorted(found.items()):
        lengths = [event.last - event.first + 1 for _, event in events]
        recording, event = events[0]
        start = f"row {event.first}" if recording.times is None else recording.times[event.first]
        sources = len({recording.name for recording, _ in events})
        example = f"{recording.name} from {start}"
        summaries.append(FaultSummary(name, len(events), sources, sum(lengths), min(lengths), example))
    return summaries


def _recording_concerns(recordings: Sequence[Recording], kinds: Mapping[str, Kind]) -> Iterator[str]:
    short = [r.origin for r in recordings if max(end - first for first, end in r.stretches()) < SHORT_ROWS]
    if short:
        yield (
            f"Fewer than {SHORT_ROWS} rows in one stretch, too few for most windows: {listing(short)}. "
            "Export more, or hold readings over short gaps with --max-gap."
        )
    for name, reason in leaking_columns(recordings).items():
        if name not in kinds:
            yield f'"{name}" is no sensor: {reason}. Training leaves it out, unless --sensors names it.'


def _sensor_concerns(sensors: list[SensorSummary], spells: Sequence[SpellSummary]) -> Iterator[str]:
    if blank := [sensor.name for sensor in sensors if sensor.missing > 0.2]:
        yield (
            f"Over a fifth of the readings are missing or dead: {listing(blank)}. "
            "Export again, or use --ignore."
        )
    if constant := [sensor.name for sensor in sensors if sensor.constant and sensor.kind == Kind.MEASUREMENT]:
        yield f"Constant, so of no help: {listing(constant)}. Check that they are live, or use --ignore."
    if unbelieved := [spell for spell in spells if spell.problem != "missing"]:
        names = dict.fromkeys(name for spell in unbelieved for name in spell.sensors)
        yield (
            f"Dead, frozen or implausible in {counted(len(unbelieved), 'spell')}: {listing(names)}. Training "
            "leaves those readings out. If one may rightly stand still, say so with --kind NAME=command."
        )


def _fault_concerns(faults: list[FaultSummary], healthy_rows: int) -> Iterator[str]:
    known = [fault for fault in faults if fault.name != UNKNOWN]
    if not known:
        yield (
            "No fault is logged, so training takes all unlogged time for healthy. "
            "To teach it faults, give a fault log (--events) or a label column (--label)."
        )
        return
    if not healthy_rows:
        yield f"No row is {NORMAL}, so a model cannot learn what health looks like. Add healthy recordings."
    if few := [fault.name for fault in known if fault.events < FEW_EVENTS]:
        yield (
            f"Fewer than {FEW_EVENTS} events: {listing(few)}. A model may learn the day, not the fault. "
            "Add events, or a plant file (--plant)."
        )
    if short := [fault.name for fault in known if fault.shortest < SHORT_ROWS]:
        yield f"Events of under {SHORT_ROWS} rows: {listing(short)}. Check them, or use a short --window."
    for one, other in similar_pairs([fault.name for fault in known]):
        yield f'"{one}" and "{other}" count as two faults. If they are one, spell them alike in the log.'
