import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from faultgraph.data import Event, Recording
from faultgraph.data.splits import RowRange
from faultgraph.evaluation.events import RaisedAlarm, operator_counts

EVENTS = Event(100, 199, "leak"), Event(400, 499, "jam"), Event(700, 779, "leak")
TIMES = pd.date_range("2026-01-01", periods=1000, freq="min")
RUN = Recording("run", ("a",), np.zeros((1000, 1)), TIMES, pd.Timedelta("1min"), EVENTS)
WHOLE = [RowRange(0, 0, 1000)]


def test_a_day_counted_by_hand():
    alarms = [
        RaisedAlarm(0, 30, 50, "jam"),  # false
        RaisedAlarm(0, 110, 220, "leak"),  # 10 minutes late, and stands on while the plant recovers
        RaisedAlarm(0, 430, 440, "jam"),  # 30 minutes late, and outlasted by a wrong name
        RaisedAlarm(0, 441, 499, "leak"),
        RaisedAlarm(0, 785, 790, "leak"),  # too late to catch its event, but its window holds some of it
    ]
    counts = operator_counts([RUN], WHOLE, alarms, window=10)
    assert [counts[f"events_{what}"] for what in ("caught", "missed", "named")] == [2, 1, 1]
    assert (counts["median_delay_s"], counts["longest_delay_rows"]) == (1200, 30)
    assert (counts["false_alarms"], counts["healthy_days"], counts["false_alarms_per_day"]) == (1, 0.5, 2)


def test_an_alarm_that_never_stops_is_still_false():
    assert operator_counts([RUN], WHOLE, [RaisedAlarm(0, 19, 999, "leak")], 10)["false_alarms"] == 1


def test_false_alarms_for_failed_sensors_are_also_counted_apart():
    alarms = [RaisedAlarm(0, 30, 50, "unknown"), RaisedAlarm(0, 300, 350, "sensor_dead")]
    counts = operator_counts([RUN], WHOLE, alarms, 10)
    assert (counts["false_alarms"], counts["sensor_alarms"]) == (2, 1)


def test_only_tested_rows_count():
    counts = operator_counts([RUN, RUN], [RowRange(1, 0, 300)], [], 10)
    assert (counts["events"], counts["events_missed"], counts["healthy_rows"]) == (1, 1, 200)


def test_without_times_delays_are_in_rows():
    counts = operator_counts(
        [replace(RUN, times=None, step=None)], WHOLE, [RaisedAlarm(0, 107, 150, "leak")], 10
    )
    assert counts["median_delay_rows"] == pytest.approx(7)
    assert math.isnan(counts["median_delay_s"])
    assert math.isnan(counts["false_alarms_per_day"])
