import numpy as np
import pytest

from faultgraph.plant import load_plant
from faultgraph.simulation import Conditions, mean_demand_kw


@pytest.fixture(scope="session")
def two_buildings():
    return load_plant("two-buildings")


@pytest.fixture(scope="session")
def calm():
    """Conditions with constant weather and just the demand that goes with it."""

    def conditions(plant, rows=1, outdoor_c=0.0, episodes=1):
        weather = np.full((episodes, rows), outdoor_c)
        return Conditions(weather, mean_demand_kw(plant, weather), np.full(episodes, 300.0))

    return conditions
