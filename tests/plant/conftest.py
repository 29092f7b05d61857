from dataclasses import replace

import numpy as np
import pytest
import yaml

from faultgraph.data import Recording
from faultgraph.plant import built_in_text, load_plant, plant_from
from faultgraph.simulation import simulate


@pytest.fixture(scope="session")
def plant():
    return load_plant("two-buildings")


@pytest.fixture(scope="session")
def edited():
    """A built-in plant with keys of its entries changed: edited(pipes={"main": {"length_m": 1}})."""

    def edit(name="two-buildings", **sections):
        content = yaml.safe_load(built_in_text(name))
        for section, entries in sections.items():
            for entry, keys in entries.items():
                own = content.setdefault(section, {})
                own[entry] = own.get(entry, {}) | keys
        return plant_from(content)

    return edit


@pytest.fixture(scope="session")
def episodes(plant):
    return simulate(plant, 4, seed=0)


@pytest.fixture(scope="session")
def aged(edited):
    return edited(pipes={"main": {"resistance_factor": 1.5}}, pumps={"pump": {"head_factor": 0.9}})


@pytest.fixture(scope="session")
def aged_episodes(aged):
    return simulate(aged, 4, seed=1)


@pytest.fixture(scope="session")
def unlogged():
    return lambda recording: replace(recording, events=())


@pytest.fixture(scope="session")
def recorded():
    def record(**columns):
        return Recording("made", tuple(columns), np.column_stack(list(columns.values())).astype(float))

    return record
