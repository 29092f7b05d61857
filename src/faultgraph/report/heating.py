"""The plots that the heating trade reads: signatures against the weather, and a carpet of hour by day."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from faultgraph.data import NORMAL, Recording
from faultgraph.data.binning import by_day_and_hour, daily_means
from faultgraph.data.heating import heat_sensor, is_outdoor_temperature, return_sensor
from faultgraph.report.charts import Chart, on_axis, packed
from faultgraph.report.theme import plain
from faultgraph.report.timeline import Bar
from faultgraph.report.words import spoken, with_unit
from faultgraph.runtime.model import ANY_ASSET, Model

if TYPE_CHECKING:
    from faultgraph.plant import Plant

_FEWEST_DAYS, _DAY_MS = 5, 86_400_000
_HOUR_S = 3600


class HeatingSensors(NamedTuple):
    outdoor: str | None
    heat: str | None
    returning: str | None


class HeatingPlots(NamedTuple):
    signatures: dict[str, Chart]  # by title
    carpets: dict[str, Chart]
    states: list[str]  # that colour the signatures' days
    last_days: int | None  # where the recording is longer


def heating_sensors(
    names: Sequence[str], units: Mapping[str, str], meters: Collection[str], plant: "Plant | None" = None
) -> HeatingSensors:
    """By the plant file where it says so, and else by their names."""
    measured: dict[str, str] = {}
    if plant:
        from faultgraph.plant.recorded import columns_of

        columns, whole = columns_of(plant, names), {*plant.substations, *plant.sources}
        for name in sorted(columns, key=lambda name: plant.sensors[name].at not in whole):
            measured.setdefault(plant.sensors[name].measures, names[columns[name]])
    outdoor = measured.get("outdoor_temperature") or next(filter(is_outdoor_temperature, names), None)
    returning = measured.get("return_temperature") or return_sensor(names, units)
    rates = [name for name in names if name not in meters]
    heat = measured.get("heat") or heat_sensor(rates, units, ()) or heat_sensor(names, units, meters)
    if not heat and returning and len(meters) == 1:  # a heating plant that has one meter meters its heat
        (heat,) = meters
    return HeatingSensors(outdoor, heat, returning)


def heating_sensors_of(model: Model) -> HeatingSensors:
    sensors, plant = model.sensors, model.assets[ANY_ASSET].plant
    return heating_sensors(sensors.names, sensors.units, sensors.meters, plant.plant if plant else None)


def heating_plots(
    recording: Recording,
    sensors: HeatingSensors,
    units: Mapping[str, str],
    faulty: Iterable[Bar],
    colours: Mapping[str, str],
    most_days: int,
) -> HeatingPlots | None:
    """None without an outdoor temperature, or with only a few days. Its meters are rates already.

    A day that several states touch has the colour of the last.
    """
    times, step = recording.times, recording.step
    if times is None or step is None or sensors.outdoor not in recording.sensors or not len(times):
        return None
    first, last = (moment // _DAY_MS for moment in on_axis(times[[0, -1]]))
    days = min(last - first + 1, most_days)

    def hourly(readings: np.ndarray) -> np.ndarray:
        return by_day_and_hour(times, readings)[-days:]

    columns = {
        name: recording.values[:, recording.sensors.index(name)]
        for name in sensors
        if name in recording.sensors
    }
    grids = {name: grid for name, own in columns.items() if np.isfinite(grid := hourly(own)).any()}
    if sensors.outdoor not in grids or len(grids) < 2:
        return None
    outdoor = daily_means(grids.pop(sensors.outdoor))
    if np.isfinite(outdoor).sum() < _FEWEST_DAYS:
        return None
    faulty, state_of_day = list(faulty), np.zeros(days)
    states = [NORMAL, *dict.fromkeys(bar.state for bar in faulty)][:255]
    for number, state in enumerate(states[1:], 1):
        rows = np.zeros(len(recording))
        for bar in faulty:
            rows[bar.first : bar.stop] += bar.state == state
        state_of_day[(hourly(rows) > 0).any(axis=1)] = number
    calendar = {"first_day": (last - days + 1) * _DAY_MS}
    shared = calendar | {
        "kind": "signature",
        "height": 280,
        "outdoor": packed(outdoor),
        "x_title": plain(with_unit(str(sensors.outdoor), units)),
        "states": [[plain(spoken(state)), colours[state]] for state in states],
        "state_of_day": packed(state_of_day, 1),
    }
    signatures = {
        with_unit(str(name), units): shared | {"readings": packed(daily_means(grid))}
        for name, grid in grids.items()
    }
    carpets = {
        with_unit(str(name), units): calendar
        | {"kind": "carpet", "height": 220, "readings": packed(_clipped(grid), 1)}
        for name, grid in list(grids.items())[:1]
        if step.total_seconds() <= _HOUR_S
    }
    shown = [states[int(number)] for number in np.unique(np.append(0, state_of_day[np.isfinite(outdoor)]))]
    return HeatingPlots(signatures, carpets, shown, days if days <= last - first else None)


def _clipped(grid: np.ndarray) -> np.ndarray:
    """One spike must not take the whole colour scale."""
    return grid.clip(*np.quantile(grid[np.isfinite(grid)], [0.002, 0.998]))
