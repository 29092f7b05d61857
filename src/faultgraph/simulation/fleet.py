"""A made-up fleet of substations in one town, hour by hour through the seasons."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import yaml

from faultgraph.data import Event, Recording
from faultgraph.plant import Plant, built_in_text, plant_from
from faultgraph.plant.recorded import hour_of_week
from faultgraph.simulation.conditions import SPELL_K, SPELL_S, draw_conditions, wander
from faultgraph.simulation.faults import Fault, simulated_sites
from faultgraph.simulation.simulator import Simulator

_STEP = pd.Timedelta(hours=1)
_MEAN_C, _SEASON_K, _DAY_K, _COLDEST_DAY = 9.0, 10.0, 3.0, 20


class Planned(NamedTuple):
    """A fault of the built-in substation. Without an `end` it is never mended."""

    asset: int
    fault: str
    severity: float
    start: str
    end: str | None = None
    growth_days: float = 0.0


def simulate_fleet(
    assets: int, start: str, end: str, faults: Sequence[Planned] = (), seed: int = 0
) -> list[Recording]:
    """Substations of 40 to 500 kW under the same weather, with their faults logged."""
    rng, times = np.random.default_rng(seed), pd.date_range(start, end, freq=_STEP, inclusive="left")
    outdoor_c = (
        _MEAN_C
        - _SEASON_K * np.cos(2 * np.pi * (times.day_of_year.to_numpy() - _COLDEST_DAY) / 365)
        - _DAY_K * np.cos(2 * np.pi * (times.hour.to_numpy() - 4) / 24)
        + SPELL_K * wander((1, len(times)), SPELL_S, _STEP.total_seconds(), rng)
    )
    return [
        replace(
            _run(
                _random_substation(rng), times, outdoor_c, [plan for plan in faults if plan.asset == n], rng
            ),
            name=f"S{n + 1:02}",
        )
        for n in range(assets)
    ]


def _random_substation(rng: np.random.Generator) -> Plant:
    kw, warmer = float(np.exp(rng.uniform(np.log(40), np.log(500)))), rng.uniform(-2, 2)
    circuit = {
        "design_kw": kw,
        "design_drop_k": 18,
        "curve": [[-20, 76 + warmer], [0, 55 + warmer], [12, 39 + warmer], [20, 26 + warmer]],
        "outdoor_lag_h": 2,
        "setback_k": rng.uniform(3, 7),
        "setback_hours": [22, 5],
        "summer_stop_c": 16,
        "ua_kw_k": kw * rng.uniform(0.07, 0.08),
        "max_flow_kg_h": 30 * kw,
    }
    heater = {"set_point_c": 57, "mean_kw": kw / 12, "circulation_share": 0.2, "ua_kw_k": kw / 80}
    return plant_from(
        yaml.safe_load(built_in_text("substation"))
        | {
            "name": "substation",
            "substations": {"substation": {"supply_curve": [[-16, 104], [12, 72]]}},
            "circuits": {"heating": circuit},
            "water_heaters": {"hot_water": heater},
        }
    )


def _run(
    plant: Plant,
    times: pd.DatetimeIndex,
    outdoor_c: np.ndarray,
    planned: list[Planned],
    rng: np.random.Generator,
) -> Recording:
    """A substation settles within a row, so each fault is run by itself, and cut in until it is mended."""
    rows, step_s, sites = len(times), _STEP.total_seconds(), simulated_sites(plant) if planned else {}
    simulator, hours = Simulator(plant, step_s), hour_of_week(times, rows)[None]
    conditions = replace(
        draw_conditions(plant, 1, rows, step_s, rng, hour_of_week=hours), outdoor_c=outdoor_c
    )
    faults = [
        Fault(
            plan.fault,
            sites[plan.fault][0],
            plan.severity,
            int(times.searchsorted(plan.start)),
            24 * plan.growth_days,
        )
        for plan in planned
    ]
    meters = simulator.meters
    values = simulator.readings(conditions[np.zeros(len(faults) + 1, dtype=int)], [None, *faults])
    events = []
    for plan, fault, episode in zip(planned, faults, values[1:], strict=True):
        stop = rows if plan.end is None else int(times.searchsorted(plan.end))
        values[0, fault.onset : stop] = episode[fault.onset : stop]
        events.append(Event(fault.onset, stop - 1, fault.name, fault.component))
    readings = meters.noisy(values[0], rng.standard_normal(values[0].shape)).round(2)
    return Recording("", meters.sensors, readings, times, _STEP, tuple(events), meters.units, generated=True)
