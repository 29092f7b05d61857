"""Slicing recordings, matching their sensors and units, and joining them into histories."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from faultgraph import InputError, read_recordings
from faultgraph.data import (
    Event,
    Recording,
    concatenate,
    conform,
    cumulative_sensors,
    follows,
    join_histories,
    match_sensors,
    unify,
)

HOUR = pd.Timedelta("1h")


@pytest.fixture
def quarter():
    times = pd.date_range("2024-01-01", "2024-03-31 23:00", freq=HOUR)
    values = np.random.default_rng(0).normal(size=(len(times), 2))
    events = Event(700, 800, "leak"), Event(750, 760, "fouling")
    return Recording("plant", ("p", "t"), values, times, HOUR, events, {"p": "bar", "t": "°C"})


def test_slices_by_time_are_those_of_pandas(quarter):
    for zone in None, "Europe/Berlin":
        recording = replace(quarter, times=pd.date_range("2024", periods=len(quarter), freq=HOUR, tz=zone))
        for chosen in slice("2024-02", "2024-02"), slice(None, "2024-01-09"), slice("2024-03-01 12:00", None):
            assert recording[chosen].to_frame().equals(recording.to_frame().loc[chosen])
    assert quarter.between("2024-02").events == (Event(0, 56, "leak"), Event(6, 16, "fouling"))
    assert quarter[:700].events == ()
    with pytest.raises(InputError, match="no time"):
        quarter.between("01/02/2024")


def test_of_two_faults_at_once_the_later_is_the_state(quarter):
    states = replace(quarter, events=quarter.events[::-1]).states()
    assert list(states[[699, 700, 755, 761]]) == ["normal", "leak", "fouling", "leak"]


def test_each_name_matches_once():
    available = ["T supply [°F]", "flow", "FLOW", "p [bar]", "p [kPa]"]
    wanted = ["t_supply [°C]", "FLOW", "Flow", "P [kPa]", "level"]
    assert match_sensors(wanted, available) == [0, 2, 1, 4, None]
    assert match_sensors(["p"], available) == [None]


def test_conform_and_unify_convert(quarter):
    other = replace(quarter, sensors=("p [kPa]", "t"), units={"t": "°F"}, meters=("p [kPa]",))
    other = replace(other, values=quarter.values * [100, 1.8] + [0, 32])
    for converted in conform(other, quarter.sensors, HOUR, quarter.units), unify([quarter, other])[1]:
        assert_allclose(converted.values, quarter.values, atol=1e-9)
        assert (converted.units, cumulative_sensors([converted])) == (quarter.units, ("p",))
    with pytest.raises(InputError, match=r'plant has "p" in another unit.*bar cannot be converted to kW'):
        conform(quarter, ["p"], HOUR, {"p": "kW"})
    spread = Recording("plant", ("dT [K]",), np.array([[30.0]]))
    assert conform(spread, ["dT [°F]"], None).values[0, 0] == pytest.approx(54)


def test_a_fleet_has_the_sensors_of_all(quarter):
    one, other = unify([quarter, replace(quarter, sensors=("T", "hot water"), units={})], same_sensors=False)
    assert one.sensors == other.sensors == ("p", "t", "hot water")
    assert np.isnan(one.values[:, 2]).all()
    assert_array_equal(other.values[:, 1:], quarter.values)


def test_the_parts_of_an_asset_make_its_history_again(quarter):
    parts = [replace(quarter[rows], asset="S1") for rows in (slice(755, None), slice(300), slice(290, 755))]
    history, other = join_histories([*parts, quarter])
    assert (history.name, history.events, other.name) == ("S1", quarter.events, "plant")
    assert history.to_frame().equals(quarter.to_frame())


def test_following_on(quarter):
    assert follows(quarter[:100], quarter[100:])
    assert follows(quarter[:100], quarter[104:])
    assert concatenate([quarter[:100], quarter[104:]]).stretches() == [(0, len(quarter))]
    assert not follows(quarter[:100], quarter[105:])
    assert not follows(quarter[100:], quarter[:100])
    assert not follows(quarter[:100], replace(quarter[100:], sensors=("p", "q")))


def test_a_tag_is_held_from_one_file_into_the_next():
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2026-01-20") + pd.to_timedelta(rng.integers(1, 90, 400).cumsum(), "s")
    long = pd.DataFrame({"time": times, "tag": ["set point", *["flow"] * 399], "value": rng.normal(size=400)})
    (whole,), parts = read_recordings(long), read_recordings([long[:200], long[200:]])
    assert conform(concatenate(parts), whole.sensors, whole.step).to_frame().equals(whole.to_frame())
