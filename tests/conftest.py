import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

from faultgraph.data import Event, Recording

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("FAULTGRAPH_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the benchmark data: set FAULTGRAPH_DATA to its folder")
    return folder


def _loop(name, fault=None, *, seed, rows=300, onset=120):
    """A made-up loop of six sensors driven by one load, with a fault planted in a known sensor."""
    rng = np.random.default_rng(seed)
    load = rng.uniform(4, 6) + np.sin(np.arange(rows) / 23 + rng.uniform(0, 6))
    values = np.column_stack([load, 2 * load, 10 - load, 50 + 3 * load, 20 + load, np.full(rows, 8.0)])
    values += rng.normal(0, 0.05, values.shape)
    if fault == "blockage":
        values[onset:, 1] += 0.8
    if fault == "cavitation":
        values[onset:, 2] += rng.normal(0, 0.5, rows - onset)
    if fault == "fouling":
        values[onset:, 3] -= 3
    sensors, step = ("flow", "inlet", "outlet", "supply", "return", "level"), pd.Timedelta("1min")
    times = pd.date_range(pd.Timestamp("2026-03-01") + pd.Timedelta(days=seed), periods=rows, freq=step)
    events = (Event(onset, rows - 1, fault),) if fault else ()
    return Recording(name, sensors, values.round(4), times, step, events, {"inlet": "bar"})


@pytest.fixture(scope="session")
def loop():
    """Makes recordings: blockage lifts `inlet`, cavitation shakes `outlet`, fouling cools `supply`."""
    return _loop


@pytest.fixture(scope="session")
def loop_history():
    faults = [None, "blockage", "cavitation"] * 3
    return [_loop(f"run{number}", fault, seed=number) for number, fault in enumerate(faults)]


@pytest.fixture(scope="session")
def substation():
    """Makes the built-in substation with all its numbers given, and with keys of its entries changed."""
    import yaml

    from faultgraph.plant import built_in_text, plant_from

    numbers = {
        "substations": {"substation": {"supply_curve": [[-16, 104], [12, 72]]}},
        "circuits": {
            "heating": {
                "design_kw": 240,
                "design_drop_k": 18,
                "curve": [[-20, 76], [0, 55], [12, 39], [20, 26]],
                "outdoor_lag_h": 2,
                "setback_k": 6,
                "setback_hours": [21, 5],
                "summer_stop_c": 16,
                "ua_kw_k": 18,
                "max_flow_kg_h": 7000,
            }
        },
        "water_heaters": {
            "hot_water": {"set_point_c": 57, "mean_kw": 20, "circulation_share": 0.2, "ua_kw_k": 3}
        },
    }

    def make(**sections):
        content = yaml.safe_load(built_in_text("substation")) | {"name": "substation"}
        for section, entries in (*numbers.items(), *sections.items()):
            for entry, keys in entries.items():
                own = content.setdefault(section, {})
                own[entry] = own.get(entry, {}) | keys
        return plant_from(content)

    return make


def _building(name="site", *, seed=0, start="2024-09-01", days=365, size=1.0, hot_water=True):
    """A made-up heated building, by the hour. It stops at night and on warm days; all share the weather."""
    rng, times = np.random.default_rng(seed), pd.date_range(start, periods=24 * days, freq="h")
    hours = ((times - pd.Timestamp("2024-01-15")) / pd.Timedelta("1h")).to_numpy()
    daily = 10 - 11 * np.cos(2 * np.pi * hours / 8766) + 3 * np.sin(hours / 41) + 2 * np.sin(hours / 97)
    outdoor = daily - 3 * np.cos(2 * np.pi * (hours - 3) / 24)
    running = (daily < 15) & (times.hour >= 5) & (times.hour < 22)
    heat = running * size * 5 * (24 - outdoor) * rng.normal(1, 0.03, len(times))
    supply = np.where(running, 60 - 1.2 * outdoor + seed % 5 - 2, 22)
    back = np.where(running, 0.45 * supply + 12, 21)
    columns = {"T_outdoor": outdoor, "T_supply": supply, "T_return": back, "T_tap": np.full(len(times), 55.0)}
    table = pd.DataFrame(columns, times) + rng.normal(0, 0.2, (len(times), 4))
    table = table.assign(heat=heat, flow=heat / (1.16 * np.maximum(supply - back, 1))).round(2)
    table = table if hot_water else table.drop(columns="T_tap")
    units = {"T_supply": "°C", "T_return": "°C", "heat": "kW", "flow": "m³/h"}
    return Recording(name, tuple(table), table.to_numpy(), times, pd.Timedelta("1h"), units=units)


def _changed(recording, start, end, fault=None, **changes):
    """The recording with each named sensor changed by a function in that time; a `fault` is logged."""
    rows, values = (
        np.flatnonzero((recording.times >= start) & (recording.times < end)),
        recording.values.copy(),
    )
    for sensor, change in changes.items():
        column = recording.sensors.index(sensor)
        values[rows, column] = change(values[rows, column])
    events = (*recording.events, Event(int(rows[0]), int(rows[-1]), fault)) if fault else recording.events
    return replace(recording, values=values, events=events)


@pytest.fixture(scope="session")
def building():
    return _building


@pytest.fixture(scope="session")
def changed():
    return _changed
