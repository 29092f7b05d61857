"""What was read, in figures, and what in it will hurt training."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from faultgraph.data.leakage import leaking_columns
from faultgraph.data.matching import unify
from faultgraph.data.meters import cumulative_sensors
from faultgraph.data.names import listing, similar_pairs
from faultgraph.data.recording import NORMAL, UNKNOWN, Recording
from faultgraph.errors import InputError

FROZEN_ROWS = 60
FEW_EVENTS = 3
SHORT_ROWS = 20
_STAND_INS = -39.9, -99.0, -99.9, -999.0, -999.9, -9999.0, 9999.0, -32768.0, 32767.0, 65535.0


@dataclass(frozen=True)
class SensorSummary:
    name: str
    unit: str
    low: float
    mean: float
    high: float
    missing: float  # share of rows
    cumulative: bool
    frozen: tuple[str, int] | None  # the recording, and for how many rows
    stand_in: float | None  # a number that loggers write for no reading

    @property
    def constant(self) -> bool:
        return self.low == self.high

    @property
    def remark(self) -> str:
        if self.frozen:
            return f"frozen for {self.frozen[1]:,} rows in {self.frozen[0]}"
        return "cumulative" if self.cumulative else "constant" if self.constant else ""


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


def inspect_recordings(recordings: Sequence[Recording]) -> Inspection:
    meters = cumulative_sensors(recordings)
    names = dict.fromkeys(name for recording in recordings for name in recording.sensors)
    sensors = [_sensor(name, recordings, name in meters) for name in names]
    faults = _faults(recordings)
    healthy = sum(map(len, recordings)) - sum(fault.rows for fault in faults)
    concerns = [
        *_recording_concerns(recordings),
        *_sensor_concerns(sensors),
        *_fault_concerns(faults, healthy),
    ]
    return Inspection(sensors, faults, healthy, concerns)


def _sensor(name: str, recordings: Sequence[Recording], cumulative: bool) -> SensorSummary:
    having = [recording for recording in recordings if name in recording.sensors]
    columns = [recording.values[:, recording.sensors.index(name)] for recording in having]
    readings = np.concatenate([column[~np.isnan(column)] for column in columns])
    low, mean, high = (readings.min(), readings.mean(), readings.max()) if len(readings) else [np.nan] * 3
    rows, origin = max((_frozen_rows(column), r.origin) for column, r in zip(columns, having, strict=True))
    return SensorSummary(
        name,
        next((recording.units[name] for recording in having if name in recording.units), ""),
        low,
        mean,
        high,
        1 - len(readings) / sum(map(len, columns)),
        cumulative,
        (origin, rows) if rows and not cumulative else None,
        next((value for value in (low, high) if value in _STAND_INS), None),
    )


def _frozen_rows(column: np.ndarray) -> int:
    """The longest standstill of a sensor that otherwise moves. Rest at 0, 1 or 100 is none."""
    edges = np.flatnonzero(np.diff(column, prepend=np.nan, append=np.nan) != 0)
    lengths, values = np.diff(edges), column[edges[:-1]]
    if lengths[(lengths <= 5) & ~np.isnan(values)].sum() < len(column) / 5:  # a set point or a switch
        return 0
    longest = lengths[~np.isin(values, (0, 1, 100))].max(initial=0)
    return int(longest) if longest >= max(FROZEN_ROWS, 10 * np.quantile(lengths, 0.95, method="lower")) else 0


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


def _recording_concerns(recordings: Sequence[Recording]) -> Iterator[str]:
    try:
        unify(recordings)
    except InputError as error:
        yield str(error)
    short = [r.origin for r in recordings if max(end - first for first, end in r.stretches()) < SHORT_ROWS]
    if short:
        yield (
            f"Fewer than {SHORT_ROWS} rows in one stretch, too few for most windows: {listing(short)}. "
            "Export more, or hold readings over short gaps with --max-gap."
        )
    for name, reason in leaking_columns(recordings).items():
        yield f'"{name}" is no sensor: {reason}. Training leaves it out, unless --sensors names it.'


def _sensor_concerns(sensors: list[SensorSummary]) -> Iterator[str]:
    if blank := [sensor.name for sensor in sensors if sensor.missing > 0.2]:
        yield f"Over a fifth of the readings are missing: {listing(blank)}. Export again, or use --ignore."
    if constant := [sensor.name for sensor in sensors if sensor.constant]:
        yield f"Constant, so of no help: {listing(constant)}. Check that they are live, or use --ignore."
    if frozen := [sensor.name for sensor in sensors if sensor.frozen]:
        yield (
            f"Frozen for a while: {listing(frozen)}. If the sensor failed, log that time as a fault, "
            "or as no_data; otherwise it is learned as it stands."
        )
    for sensor in sensors:
        if sensor.stand_in is not None:
            yield (
                f'"{sensor.name}" reads {sensor.stand_in:g}, as dead sensors do. '
                f"If that is no reading, pass --missing {sensor.stand_in:g}."
            )
    if meters := [sensor.name for sensor in sensors if sensor.cumulative]:
        yield f"Cumulative meters: {listing(meters)}. Training turns them into rates; nothing to do."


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
