"""Dates, zones, repeated rows and uneven steps."""

import datetime as dt

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from faultgraph.data import Event, conform
from faultgraph.errors import InputError
from faultgraph.io import read_recordings

MINUTE = pd.Timedelta("1min")


def table(times):
    return "time;a\n" + "".join(f"{time};{row}.5\n" for row, time in enumerate(times))


def on_change(frame):
    long = frame.where(frame.diff() != 0).stack().dropna()
    return long.rename_axis(["time", "tag"]).rename("value").reset_index()


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("07.01.2026 13:05", "2026-01-07 13:05"),
        ("7.1.26 13.05.00", "2026-01-07 13:05"),
        ("1/13/2026 12:05 AM", "2026-01-13 00:05"),
        ("02/02/2026 1:05 p.m.", "2026-02-02 13:05"),
        ("07-JAN-26 13:05:00.250", "2026-01-07 13:05:00.25"),
        ("7. Mär 2026 13:05", "2026-03-07 13:05"),
        ("January 7, 2026 1:05 PM", "2026-01-07 13:05"),
        ("Wed Jan 7 13:05:00 2026", "2026-01-07 13:05"),
        ("Wed, 07 Jan 2026 13:05:00 GMT", "2026-01-07 13:05Z"),
        ("2026年1月7日 13:05", "2026-01-07 13:05"),
        ("2026-01-07 24:00", "2026-01-08"),
        ("2026-01-07 13:05:00,5", "2026-01-07 13:05:00.5"),
        ("2026-01-07T13:05:00+0530", "2026-01-07 13:05+05:30"),
        ("2026-01-07 13:05 CET", "2026-01-07 13:05"),
        ("20260107T130500Z", "2026-01-07 13:05Z"),
        ("20260107130500", "2026-01-07 13:05"),
        ("46029.5", "2026-01-07 12:00"),
    ],
)
def test_spellings(read, written, meant):
    assert read(table([written])).times[0].isoformat() == pd.Timestamp(meant).isoformat()


def test_day_and_month_are_settled_or_asked_for(read, refusal):
    open_ended = table(["01/02/2026 10:00", "01/02/2026 10:01"])
    assert "--day-first" in refusal(open_ended)
    assert read(open_ended, day_first=True).times[0].month == 2
    assert read(open_ended, day_first=False).times[0].month == 1
    assert read(table(["01/02/2026 23:59", "02/02/2026 00:00"])).times[0].month == 2
    assert read(table(["01/02/2026 23:59", "01/03/2026 00:00"])).times[0].month == 1
    assert "line 3" in refusal(table(["2026-02-28 10:00", "2026-02-30 10:00"]))


def test_seconds_since_the_start_are_no_dates_and_no_sensor(read):
    recording = read(table(range(30_000, 30_020)))
    assert (recording.times, recording.sensors) == (None, ("a",))


@pytest.mark.parametrize("step", ["1min", "15min", "1h"])
@pytest.mark.parametrize("order", ["as logged", "newest first", "sorted"])
def test_the_hour_that_comes_twice(read, refusal, step, order):
    times = pd.date_range("2026-10-25 00:00", "2026-10-25 06:00", freq=step, tz="Europe/Berlin")
    frame = pd.DataFrame({"a": np.arange(len(times)) + 0.5}, times.tz_localize(None))
    text = {"as logged": frame, "newest first": frame[::-1], "sorted": frame.sort_index(kind="stable")}[
        order
    ].to_csv()
    assert "--timezone" in refusal(text)
    for recording in read(text, timezone="Europe/Berlin"), read(frame.set_axis(times).to_csv()):
        assert list(recording.times) == list(times)
        assert_array_equal(recording.values, frame)


def test_the_hour_that_is_skipped(read):
    text = table(
        pd.date_range("2026-03-29 01:00", periods=120, freq="min", tz="Europe/Berlin").tz_localize(None)
    )
    assert read(text).stretches() == [(0, 60), (60, 120)]
    assert read(text, timezone="Europe/Berlin").stretches() == [(0, 120)]


def test_repeated_rows(read, refusal, hours):
    assert_array_equal(read(pd.concat([hours[:150], hours[90:]]).to_csv()).values, hours)
    corrected = read(pd.concat([hours, hours[5:6] + 1]).to_csv())
    assert_array_equal(corrected.values, hours)
    assert "differ" in corrected.notes[0]
    assert "repeat a time" in refusal(pd.concat([hours, hours + 1]).to_csv())


def test_short_gaps_are_held_and_long_ones_break(read, hours):
    kept = hours.drop(hours.index[[10, 11, *range(100, 130)]])
    recording = read(kept.to_csv())
    assert recording.stretches() == [(0, 100), (100, 210)]
    assert_array_equal(recording.values, kept.reindex(recording.times, method="ffill"))
    assert len(read(kept.to_csv(), max_gap="1h")) == 240


def test_jitter_keeps_every_reading(read, hours):
    late = pd.to_timedelta(np.random.default_rng(0).integers(-4000, 4000, 240), "ms")
    recording = read(hours.set_axis(hours.index + late).to_csv())
    assert recording.step == MINUTE
    assert_array_equal(recording.values, hours)


def test_another_step_is_refused_until_asked_for(read, hours):
    with pytest.raises(InputError, match="--step 5min"):
        conform(read(hours.to_csv()), hours.columns, 5 * MINUTE)
    assert_array_equal(read(hours.to_csv(), step="5min").values, hours[::5])
    assert_array_equal(read(hours[::10].to_csv(), step="1min").values, hours[::10].asfreq("min", "ffill"))


@pytest.mark.parametrize("shape", ["long", "wide"])
def test_tags_logged_on_change_equal_the_full_table(read, hours, shape):
    hours = hours.assign(setpoint=np.repeat([70.0, 75.0], 120))
    text = (
        on_change(hours).to_csv(index=False) if shape == "long" else hours.where(hours.diff() != 0).to_csv()
    )
    assert_array_equal(conform(read(text), hours.columns, MINUTE).values, hours)


def test_uneven_tags_go_on_the_models_step_with_their_events():
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2026-01-20") + pd.to_timedelta(rng.integers(1, 20, 900).cumsum(), "s")
    long = pd.DataFrame({"time": times, "tag": rng.choice(["a", "b"], 900), "value": rng.normal(size=900)})
    log = pd.DataFrame({"start": ["2026-01-20 01:00"], "end": ["2026-01-20 01:30"], "fault": ["leak"]})
    recording = conform(read_recordings(long, log)[0], ["a", "b"], MINUTE)
    expected = (
        long.pivot(index="time", columns="tag", values="value")
        .ffill()
        .reindex(recording.times, method="ffill")
    )
    assert_array_equal(recording.values, expected)
    assert recording.events == (Event(59, 89, "leak"),)


def test_silence_is_not_bridged(read, hours):
    long = hours.stack().rename_axis(["time", "tag"]).rename("value").reset_index()
    outage = long.time.between("2026-01-20 01:00", "2026-01-20 02:59")
    assert read(long[~outage].to_csv(index=False)).stretches() == [(0, 60), (60, 120)]
    values = read(long[~outage | (long.tag != "flow")].to_csv(index=False)).values
    assert np.isnan(values[70:180, 1]).all()
    assert_array_equal(values[:, 0], hours.supply)


@pytest.mark.parametrize(
    ("origin", "unit", "name"),
    [("1904-01-01", 1, "labview"), ("0001-01-01", 1e-7, "ticks"), ("1601-01-01", 1e-7, "filetime")],
)
def test_other_epochs(read, origin, unit, name):
    times = [dt.datetime(2026, 1, 20, 8, minute, 1) for minute in range(3)]
    seconds = [(time - dt.datetime.fromisoformat(origin)) // dt.timedelta(seconds=1) for time in times]
    recording = read(table(count * round(1 / unit) for count in seconds))
    assert (list(recording.times), name in recording.notes[0]) == (times, True)


def test_a_stated_epoch_or_format_wins(read, refusal):
    assert read(table([3851740800]), date_format="unix").times[0].year == 2092
    assert read(table([46042, 46043]), date_format="excel").times[1] == pd.Timestamp("2026-01-21")
    assert read(table(["2026 020 0830"]), date_format="%Y %j %H%M").times[0] == pd.Timestamp(
        "2026-01-20 08:30"
    )
    assert "line 3" in refusal(table(["2026-01-20 08:30", "20.01.2026 08:31"]), date_format="%Y-%m-%d %H:%M")
    assert "no format" in refusal(table(["2026-01-20 08:30"]), date_format="%H%Q")


@pytest.mark.parametrize("mark", "-/.")
def test_a_year_of_two_digits_that_may_come_first(read, refusal, mark):
    text, form = (
        table(mark.join(["24", "01", f"20 08:0{n}"]) for n in range(3)),
        mark.join(["%y", "%m", "%d"]),
    )
    assert f'--date-format "{form}"' in refusal(text)
    assert read(text, date_format=form).times[0] == pd.Timestamp("2024-01-20 08:00")
    assert read(text, day_first=True).times[0] == pd.Timestamp("2020-01-24 08:00")


def test_the_time_of_day_before_the_date(read):
    assert read(table(["08:30 01/20/2026"])).times[0] == pd.Timestamp("2026-01-20 08:30")


@pytest.mark.parametrize("shown_as", ["h:mm", "[h]:mm"])
def test_24_o_clock_in_a_workbook(tmp_path, shown_as):
    book = openpyxl.Workbook()
    book.active.append(["Date", "Time", "a"])
    for hour in range(1, 25):
        book.active.append([dt.date(2026, 1, 20), hour / 24, hour + 0.5])
        book.active.cell(hour + 1, 2).number_format = shown_as
    book.save(tmp_path / "run.xlsx")
    (recording,) = read_recordings(tmp_path / "run.xlsx")
    assert list(recording.times) == list(pd.date_range("2026-01-20 01:00", "2026-01-21", freq="h"))


def test_matlab_structs_and_datenums(tmp_path, hours):
    days = dt.date(2026, 1, 20).toordinal() + 366 + np.arange(240) / 1440
    content = {"run": {"t": days, "site": "north", **hours}, "matrix": np.column_stack([days, hours])}
    savemat(tmp_path / "rig.mat", content)
    struct, matrix = read_recordings(tmp_path / "rig.mat")
    assert (struct.sensors, list(struct.times), list(matrix.times)) == (
        tuple(hours),
        *[list(hours.index)] * 2,
    )
    assert_array_equal(matrix.values, struct.values)


def test_times_centuries_apart_lose_no_row(read):
    recording = read(table(["2200-01-01 00:00", "1700-01-01 00:00", "2200-01-01 00:01", "2200-01-01 00:02"]))
    assert_array_equal(recording.values[:, 0], [1.5, 0.5, 2.5, 3.5])
    assert recording.stretches() == [(0, 1), (1, 4)]


def test_a_step_far_too_fine_is_refused(refusal, hours):
    assert "longer --step" in refusal(hours.to_csv(), step="1ms")
