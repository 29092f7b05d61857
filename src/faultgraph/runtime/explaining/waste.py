"""The energy and water that an asset used during an alarm beyond what its baseline expects."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from faultgraph.data import Recording
from faultgraph.data.heating import flow_sensor, heat_sensor, role_of
from faultgraph.data.times import DAY
from faultgraph.data.units import convert
from faultgraph.errors import InputError
from faultgraph.runtime.alarms.statement import PROBLEMS, Statement
from faultgraph.runtime.baselines.expected import BY_TIMETABLE, against_baseline
from faultgraph.runtime.model import Model
from faultgraph.runtime.sensors import Sensors

ENERGY, WATER = "kWh", "m³"

# What an amount and a rate are converted to. A tonne of water is taken for a cubic metre.
_ALIKE = {ENERGY: [("kWh", "kW")], WATER: [("m³", "m³/h"), ("t", "t/h")]}
_PARTS = 16  # of an alarm, whose scatter tells how sure their mean is
_BIAS = 0.02  # of the expected value: a baseline's error that does not average out
_SHORT_SHARE = 0.85  # of the expected heat, which leaves rooms about 3 K colder on a day of frost
_SHORT_K = 5.0  # below a supply's expected temperature
_ROWS_AT_ONCE = 50_000


class Counted(NamedTuple):
    """A sensor whose readings add up to an amount."""

    sensor: str
    factor: float  # from one row's reading to the amount
    unit: str  # of the amount


class Wasted(NamedTuple):
    so_far: float = np.nan
    a_day: float = np.nan  # in the last week


class Waste(NamedTuple):
    """NaN for what is not metered, and 0 for what lies within the baseline's error."""

    energy: Wasted = Wasted()
    water: Wasted = Wasted()
    supply_lost: bool = False


def metered(sensors: Sensors) -> dict[str, Counted]:
    """By ENERGY and WATER, as far as just one sensor gives each. A flow without a heat need not be water."""
    heat, flow = (find(sensors.names, sensors.units, sensors.meters) for find in (heat_sensor, flow_sensor))
    if not (heat and sensors.step_s):
        return {}
    found = {ENERGY: heat, WATER: flow}
    return {
        kind: _counted(sensors, sensor, kind, sensors.step_s / 3600)
        for kind, sensor in found.items()
        if sensor
    }


def waste(model: Model, recording: Recording, said: Statement) -> Waste:
    """Of the alarm's rows that the recording has. It needs a span of rows before them."""
    sensors, ticks = model.sensors, recording.ticks()
    rows = range(*ticks.searchsorted([said.start, said.end + 1]))
    if said.fault in PROBLEMS or recording.times is None:
        return Waste()
    counted, found, lost = metered(sensors), {}, _runs_cold(sensors, said)
    if not (counted and rows):
        return Waste(supply_lost=lost)
    last_week, last_day = (ticks[rows.start : rows.stop] > ticks[rows[-1]] - days * DAY for days in (7, 1))
    compared = _compared(model, recording, rows, [one.sensor for one in counted.values()])
    for (kind, (sensor, factor, _)), (read, expected) in zip(counted.items(), compared, strict=True):
        whole, lately, now = (
            _mean_excess(read[part], expected[part]) for part in (slice(None), last_week, last_day)
        )
        a_day = lately * DAY / (sensors.step_ns or 1)
        found[kind] = Wasted(*(factor * np.maximum([whole * len(rows), a_day], 0)).tolist())
        if role_of(sensor, sensors.names, sensors.units) == "heat":
            for excess, part in (lately, last_week), (now, last_day):
                lost |= bool(excess < 0 and excess < (_SHORT_SHARE - 1) * np.nanmean(expected[part]))
    return Waste(found[ENERGY], found.get(WATER, Wasted()), lost)


def _counted(sensors: Sensors, sensor: str, kind: str, step_h: float) -> Counted:
    """Without a unit that converts, the amount is in the sensor's own."""
    unit, is_meter = sensors.units.get(sensor, ""), sensor in sensors.meters
    for amount, rate in _ALIKE[kind] if unit.strip(" -1") else ():
        for wanted, hours in (amount, 1), (rate, step_h):
            with suppress(InputError):
                return Counted(sensor, convert(1.0, unit, wanted) * hours, kind)
    if is_meter:
        return Counted(sensor, 1, unit or f"units of {sensor}")
    return Counted(sensor, step_h, f"{unit or sensor} × h")


def _compared(model: Model, recording: Recording, rows: range, sensors: list[str]) -> np.ndarray:
    """(sensor, 2, row): the believed reading and the expected value.

    The value is the timetable's, since the other sensors and the operating mode follow the fault.
    """
    columns, parts = [model.sensors.names.index(sensor) for sensor in sensors], []
    for first in rows[::_ROWS_AT_ONCE]:
        stop = min(first + _ROWS_AT_ONCE, rows.stop)
        _, value, _ = against_baseline(model, recording, first, stop)
        read = model.believed(recording[max(first - model.span, 0) : stop]).values[first - stop :]
        parts.append(np.stack([read, value[:, BY_TIMETABLE]])[..., columns])
    return np.concatenate(parts, axis=1).transpose(2, 0, 1)


def _mean_excess(read: np.ndarray, expected: np.ndarray) -> float:
    """0 unless it is beyond doubt. The baseline's band cannot tell that, as it widens with the fault."""
    if not (known := np.isfinite(read - expected)).any():
        return np.nan
    excess = (read - expected)[known]
    parts = [part.mean() for part in np.array_split(excess, min(_PARTS, len(excess)))]
    doubt = max(2 * np.std(parts) / np.sqrt(len(parts)), _BIAS * abs(expected[known].mean()))
    return float(excess.mean()) if abs(excess.mean()) > doubt else 0.0


def _runs_cold(sensors: Sensors, said: Statement) -> bool:
    if not said.sensors or said.severity is None or said.sensors[0] not in sensors.names:
        return False
    kelvins = said.severity / (1.8 if "F" in said.unit else 1)
    return kelvins <= -_SHORT_K and role_of(said.sensors[0], sensors.names, sensors.units) in (
        "supply",
        "hot_water",
    )
