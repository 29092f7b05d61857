import numpy as np
import pandas as pd
import pytest

from faultgraph.data import Event, Recording


@pytest.fixture(scope="session")
def rig():
    """Two runs with a leak and two with a jam, each plain to see from row 100 on."""
    times, recordings = pd.date_range("2026-03-01", periods=200, freq="min"), []
    for number, fault in enumerate(["leak", "leak", "jam", "jam"]):
        values = np.random.default_rng(number).normal(size=(200, 3))
        values[100:, number // 2] += 8
        events = (Event(100, 199, fault),)
        recordings.append(
            Recording(f"run{number}", ("a", "b", "c"), values, times, pd.Timedelta("1min"), events)
        )
    return recordings
