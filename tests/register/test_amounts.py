"""The energy of an interval is not made up, whether the rows come in a file or bit by bit."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import faultgraph as fg
from faultgraph.data.clock import LOCAL
from faultgraph.register.entries import AssetEntry
from faultgraph.register.follower import Stepper
from faultgraph.register.rows import Columns, RawReadings

COLUMNS = Columns(("heat", "meter", "supply"), ("kWh", "kWh", "°C"))


@pytest.mark.parametrize("form", ["rows", "tags"])
@pytest.mark.parametrize("step", ["15min", "5min"])
@given(lost=st.sets(st.integers(6, 40), max_size=4), cuts=st.sets(st.integers(1, 50), max_size=20))
def test_rows_in_batches_are_those_of_a_file(form, step, lost, cuts):
    heat = 5.0 + np.arange(60) * 2 % 3
    table = pd.DataFrame({"heat [kWh]": heat, "meter [kWh]": heat.cumsum(), "supply [°C]": 60 + heat})
    table = table.set_axis(pd.date_range("2026-01-01", periods=60, freq="15min", unit="ns"))
    logged = table.drop(table.index[list(lost)])
    stepper = Stepper.new(AssetEntry("a", LOCAL, form, pd.Timedelta(step).value, 10**13), COLUMNS)
    parts = []
    for rows in np.split(np.arange(len(logged)), sorted(cuts)):
        readings = RawReadings(logged.index.asi8[rows], logged.to_numpy()[rows])
        readings = readings.as_tags() if form == "tags" else readings
        parts.append(stepper.push(readings, silent=rows[-1] == len(logged) - 1).values)
    (from_a_file,) = fg.read_recordings(logged, step=step, max_gap="10000s")
    np.testing.assert_array_equal(values := np.concatenate(parts), from_a_file.values)
    rows_a_reading = pd.Timedelta("15min") // pd.Timedelta(step)
    assert np.isnan(values).sum(axis=0).tolist() == [len(lost) * rows_a_reading, 0, 0]
