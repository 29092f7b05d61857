"""Random episodes of every state of a plant, as recordings."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from faultgraph.data import NORMAL, Recording
from faultgraph.data.times import duration
from faultgraph.errors import InputError
from faultgraph.plant import Plant
from faultgraph.simulation.conditions import draw_conditions
from faultgraph.simulation.faults import Fault, draw_fault, simulated_sites
from faultgraph.simulation.simulator import Simulator

LEAST_ROWS = 8
MAX_READINGS = 200_000_000  # 1.6 GB
FIRST_DAY = pd.Timestamp("2000-01-01")


def simulate(
    plant: Plant,
    episodes: int = 10,
    *,
    rows: int = 240,
    step: pd.Timedelta | str = "1min",
    seed: int = 0,
    faults: Sequence[str] | None = None,
    outdoor_c: tuple[float, float] | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> list[Recording]:
    """So many `episodes` of healthy running and of each fault, whose components take turns.

    `faults` are by default all that the plant can simulate. `outdoor_c` is the range of the weather.
    """
    step = duration(step, "--step") or pd.Timedelta("1min")
    simulator = Simulator(plant, step.total_seconds())
    meters, rng = simulator.meters, np.random.default_rng(seed)
    if not meters.sensors:
        raise InputError(f'The plant "{plant.name}" has no sensor on its network. Add some under `sensors`.')
    sites = choose_faults(simulated_sites(plant), faults)
    check_size(episodes, len(sites) + 1, rows, len(meters.sensors))
    drawn: list[Fault | None] = [None] * episodes
    for name, components in sites.items():
        turns = np.resize(rng.permutation(components), episodes).tolist()
        drawn += [draw_fault(name, at, plant.fault_modes[name], rows, simulator.step_s, rng) for at in turns]

    values: list[np.ndarray] = []
    for first in range(0, len(drawn), simulator.batch):
        if progress:
            progress("Simulating", first / len(drawn))
        batch = drawn[first : first + simulator.batch]
        conditions = draw_conditions(plant, len(batch), rows, simulator.step_s, rng, outdoor_c)
        readings = simulator.readings(conditions, batch)
        values.extend(meters.noisy(readings, rng.standard_normal(readings.shape)))
    return as_recordings("simulated", values, drawn, meters.sensors, meters.units, step)


def choose_faults(sites: Mapping[str, list], faults: Sequence[str] | None) -> dict[str, list]:
    """The sites of the wanted faults."""
    for fault in faults or ():
        if fault not in sites and fault != NORMAL:
            raise InputError(f'The fault "{fault}" cannot be made for this plant. Use: {", ".join(sites)}.')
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
    """Numbered recordings, marked as generated, which follow each other with a pause between them."""
    recordings, start = [], FIRST_DAY
    for number, (readings, fault) in enumerate(zip(values, faults, strict=True)):
        rows, times = len(readings), None
        if step is not None:
            times = pd.date_range(start, periods=rows, freq=step)
            start += step * (rows + rows // 2)
        events = (fault.event(rows),) if fault else ()
        name = f"{prefix}_{number:04}"
        recordings.append(
            Recording(name, sensors, _rounded(readings), times, step, events, units, generated=True)
        )
    return recordings


def _rounded(readings: np.ndarray) -> np.ndarray:
    """To six digits of each sensor's largest reading, which is far below noise and keeps files short."""
    largest = np.nan_to_num(np.abs(readings)).max(axis=0)
    shift = 10.0 ** np.maximum(5 - np.floor(np.log10(np.maximum(largest, 1e-12))), 0)
    return np.round(readings * shift) / shift
