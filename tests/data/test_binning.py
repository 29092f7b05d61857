"""Means over even bins, against pandas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultgraph.data.binning import Bins, by_day_and_hour, daily_means
from faultgraph.data.heating import heat_sensor, return_sensor


def gappy(seed, step, zone):
    """Readings across the night on which clocks go back, with blanks and a gap."""
    rng = np.random.default_rng(seed)
    times = pd.date_range("2025-10-25 19:00", periods=900, freq=step, tz=zone)
    readings = pd.Series(np.where(rng.random(900) < 0.1, np.nan, rng.normal(size=900)), times)
    first = rng.integers(1, 600)
    return readings.drop(times[first : first + rng.integers(1, 250)])


@given(
    st.integers(0, 99),
    st.sampled_from(["1min", "7min", "1h"]),
    st.sampled_from([None, "Europe/Oslo"]),
    st.integers(2, 1000),
)
def test_bins_agree_with_resampling(seed, step, zone, most):
    readings = gappy(seed, step, zone)
    bins = Bins.over(readings.index, pd.Timedelta(step), most)
    groups = readings.groupby(
        (readings.index - readings.index[0] + pd.Timedelta(step) / 2) // pd.Timedelta(bins.width)
    )
    wanted = groups.agg(["mean", "min", "max"]).reindex(range(bins.size))
    found = np.transpose([bins.means(readings.to_numpy()), *bins.extremes(readings.to_numpy())])
    np.testing.assert_allclose(found, wanted, atol=1e-12)
    assert bins.size <= most + 1


def test_days_and_hours_keep_to_the_recordings_own_clock():
    readings = gappy(0, "1h", "Europe/Oslo")
    wanted = readings.groupby([readings.index.date, readings.index.hour]).mean().unstack()
    grid = by_day_and_hour(readings.index, readings.to_numpy())
    np.testing.assert_allclose(grid[np.isfinite(grid).any(axis=1)], wanted.dropna(how="all"))
    assert np.isnan(daily_means(grid)[0])  # five hours are no day


@pytest.mark.parametrize(
    ("names", "heat", "returning"),
    [
        (["T_heating_return", "T_return", "heat", "T_heating_set"], "heat", "T_return"),
        (["t_ret_sec", "t_ret_prim", "secret"], None, "t_ret_prim"),
        (["Rücklauftemperatur", "Leistung", "return pressure"], "Leistung", "Rücklauftemperatur"),
        (["return flow", "power 1", "power 2"], None, None),
    ],
)
def test_a_heating_plants_sensors_are_told_by_name(names, heat, returning):
    assert (heat_sensor(names, {}, ()), return_sensor(names, {})) == (heat, returning)
