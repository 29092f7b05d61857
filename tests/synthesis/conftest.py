from dataclasses import replace

import numpy as np
import pytest

from faultgraph.plant import load_plant
from faultgraph.simulation import simulate


@pytest.fixture(scope="session")
def plant():
    return load_plant("two-buildings")


@pytest.fixture(scope="session")
def real(plant):
    """Three episodes of each state from a plant whose main flow meter reads 2% high."""
    recordings = simulate(plant, 3, rows=60, step="2min", faults=["leak", "valve_stuck"], outdoor_c=(-3, 5))
    gain = np.where(np.array(recordings[0].sensors) == "F_main", 1.02, 1.0)
    return [replace(recording, values=recording.values * gain, generated=False) for recording in recordings]
