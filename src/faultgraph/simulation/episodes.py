"""Random episodes of every state of a plant, as recordings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from faultgraph.data import NORMAL, Recording, closest
from faultgraph.data.times import duration
from faultgraph.errors import InputError
from faultgraph.plant import Plant
from faultgraph.plant.recorded import hour_of_week
from faultgraph.simulation.conditions import Conditions, draw_conditions
from faultgraph.simulation.devices import Devices
from faultgraph.simulation.faults import Fault, draw_fault, simulated_sites
from faultgraph.simulation.meters import Meters
from faultgraph.simulation.simulator import Simulator
from faultgraph.simulation.substation.weather import MeasuredWeather

LEAST_ROWS = 8
MAX_READINGS = 200_000_000  # 1.6 GB
FIRST_DAY = pd.Timestamp("2000-01-01")


def simulate(
    plant: Plant,
    episodes: int = 10,
    *,
    rows: int | None = None,
    step: pd.Timedelta | str | None = None,
    seed: int = 0,
    faults: Sequence[str] | None = None,
    outdoor_c: tuple[float, float] | None = None,
    weather: Recording | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> list[Recording]:
    """So many `episodes` of healthy running and of each fault, whose components take turns.

    They last 240 minutes; for substations that stand alone, three weeks of hours. `faults` are by default all
    that the plant can simulate. `outdoor_c` is the range of the weather. Given a recording as the `weather`,
    substations that stand alone run on its outdoor and supply temperatures instead, by default for all of it.
    """
    usual_rows, usual_step = (504, "1h") if plant.stands_alone else (240, "1min")
    step = duration(step, "--step") or (weather and weather.step) or pd.Timedelta(usual_step)
    rows = rows or (usual_rows if weather is None else len(weather))
    rng = np.random.default_rng(seed)
    step_s = step.total_seconds()
    simulator = Simulator(plant, step_s)
    devices = Devices(plant, simulator.meters.sensors)
    meters = Meters(plant, [*simulator.meters.sensors, *devices.sensors])
    if not meters.sensors:
        raise InputError(
            f'The plant "{plant.name}" has no sensor on a network, a substation or a device to simulate. '
            "Add some under `sensors`."
        )
    measured = None if weather is None else MeasuredWeather(plant, weather, step, rows)
    sites = choose_faults(simulated_sites(plant), faults)
    check_size(episodes, len(sites) + 1, rows, len(meters.sensors))
    drawn: list[Fault | None] = [None] * episodes
    for name, components in sites.items():
        turns = np.resize(rng.permutation(components), episodes).tolist()
        drawn += [draw_fault(name, at, plant.fault_modes[name], rows, step_s, rng) for at in turns]

    values: list[np.ndarray] = []
    times: list[pd.DatetimeIndex] = []
    for first in range(0, len(drawn), simulator.batch(rows)):
        if progress:
            progress("Simulating", first / len(drawn))
        batch = drawn[first : first + simulator.batch(rows)]
        clocks = [episode_times(first + number, rows, step) for number in range(len(batch))]
        if measured:
            conditions, clocks = measured.draw(clocks, rng)
        elif simulator.meters.sensors:
            # Only a substation's schedule reads the clock.
            hours = np.array([hour_of_week(clock, rows) for clock in clocks]) if plant.substations else None
            conditions = draw_conditions(plant, len(batch), rows, step_s, rng, outdoor_c, hours)
        else:  # devices alone, which know no weather
            conditions = Conditions(
                np.zeros((len(batch), rows)), np.zeros((len(batch), rows, 0)), np.zeros(len(batch))
            )
        true_values = devices.run(simulator.true_values(conditions, batch), step_s, rng)
        readings = meters.to_readings(simulator.damage(batch, rows).misread(meters.sensors, true_values))
        values.extend(meters.noisy(readings, rng.standard_normal(readings.shape)))
        times += clocks
    recordings = as_recordings("simulated", values, drawn, meters.sensors, meters.units, step)
    return [replace(recording, times=clock) for recording, clock in zip(recordings, times, strict=True)]


def choose_faults(sites: Mapping[str, list], faults: Sequence[str] | None) -> dict[str, list]:
    """The sites of the wanted faults."""
    for fault in faults or ():
        if fault not in sites and fault != NORMAL:
            raise InputError(
                f'The fault "{fault}" cannot be made here. Use: {", ".join(sites)}.{closest(fault, sites)}'
            )
    return {fault: at for fault, at in sites.items() if faults is None or fault in faults}


def check_size(episodes: int, states: int, rows: int, sensors: int) -> None:
    if episodes < 1 or rows < LEAST_ROWS:
        raise InputError(f"Ask for at least one episode, of at least {LEAST_ROWS} rows.")
    if (readings := episodes * states * rows * sensors) > MAX_READINGS:
        raise InputError(
            f"That would be {readings:,} readings, and the limit is {MAX_READINGS:,}. "
            "Ask for fewer episodes or rows."
        )


def as_recordings(
    prefix: str,
    values: Sequence[np.ndarray],
    faults: Sequence[Fault | None],
    sensors: tuple[str, ...],
    units: Mapping[str, str],
    step: pd.Timedelta | None,
) -> list[Recording]:
    """Numbered recordings, marked as generated."""
    recordings, longest = [], max(map(len, values), default=0)
    for number, (readings, fault) in enumerate(zip(values, faults, strict=True)):
        rows = len(readings)
        times = None if step is None else episode_times(number, longest, step)[:rows]
        events = (fault.event(rows),) if fault else ()
        name = f"{prefix}_{number:04}"
        recordings.append(
            Recording(name, sensors, rounded(readings), times, step, events, units, generated=True)
        )
    return recordings


def episode_times(number: int, rows: int, step: pd.Timedelta) -> pd.DatetimeIndex:
    """Episodes follow each other, with a pause between them."""
    try:
        return pd.date_range(FIRST_DAY + number * (rows + rows // 2) * step, periods=rows, freq=step).as_unit(
            "ns"
        )
    except (OverflowError, ValueError):
        raise InputError(
            "The episodes would run past the year 2262. Ask for fewer or shorter ones."
        ) from None


def rounded(readings: np.ndarray) -> np.ndarray:
    """To six digits of each sensor's largest reading, which is far below noise and keeps files short."""
    largest = np.nan_to_num(np.abs(readings)).max(axis=0)
    shift = 10.0 ** np.maximum(5 - np.floor(np.log10(np.maximum(largest, 1e-12))), 0)
    return np.round(readings * shift) / shift
