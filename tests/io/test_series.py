"""Tables that hold several series: they are told apart, or the option that does so is asked for."""

import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from faultgraph import InputError, read_recordings
from faultgraph.data import cumulative_sensors, join_histories
from faultgraph.io import NoReadings, list_sources


def devices(hours, column, names, late="0s", level=10):
    parts = [
        (hours + level * place).shift(freq=place * pd.Timedelta(late)).assign(**{column: name})
        for place, name in enumerate(names)
    ]
    return pd.concat(parts).sort_index(kind="stable")


def assert_held(read, frame):
    assert len(read) >= len(frame) - 1
    assert_allclose(read, frame.reindex(read.index, method="ffill"))


@pytest.mark.parametrize("late", ["0s", "17s", "30s"])
@pytest.mark.parametrize("column", ["Entity", "Unit", "Kreis"])
def test_devices_named_in_words(read, hours, column, late):
    frame = read(devices(hours, column, ["B1", "B2"], late).to_csv()).to_frame()
    assert list(frame) == [f"{device} {sensor}" for device in ("B1", "B2") for sensor in hours]
    assert_held(frame.iloc[:, :3], hours)
    assert_held(frame.iloc[:, 3:], (hours + 10).shift(freq=late))


@pytest.mark.parametrize("late", ["0s", "17s", "30s"])
@pytest.mark.parametrize(
    ("column", "names", "level"), [("serial", [7, 8], 0), ("x", [7101, 7102], 0), ("x", [1, 2], 10)]
)
def test_devices_named_in_numbers_are_asked_about(read, refusal, hours, column, names, level, late):
    text = devices(hours, column, names, late, level).to_csv()
    assert f'--asset "{column}"' in refusal(text)
    assert read(text, tag=column).sensors[3] == f"{names[1]} supply"


def test_a_device_that_reports_seldom_or_afterwards_is_not_merged(read, refusal, hours):
    seldom = pd.concat([hours.assign(x="B1"), hours[::30].shift(freq="7s").assign(x="B2")]).sort_index()
    assert len(read(seldom.to_csv()).sensors) == 6
    assert "--asset" in refusal(hours.assign(substation=np.repeat([4, 5], 120)).to_csv())


@pytest.mark.parametrize("uneven", [False, True])
def test_states_and_coarse_sensors_part_nothing(read, hours, uneven):
    rng, rows = np.random.default_rng(0), np.arange(240)
    extras = {"stage": rng.integers(1, 4, 240), "cycle": rows % 5, "pump": rng.choice(["On", "Off"], 240)}
    frame = hours.assign(**extras, crew=np.where(rows // 50 % 2, "early", "late"))
    frame = (
        frame.shift(freq="1s")
        if not uneven
        else frame.set_axis(hours.index + pd.to_timedelta(rng.integers(0, 59, 240), "s"))
    )
    assert read(frame.to_csv()).sensors == (*hours, *extras)
    assert read(frame[["flow", "pump"]].to_csv()).sensors == ("flow", "pump")
    assert read(frame[["flow", "crew"]].to_csv()).sensors == ("flow",)


def test_the_ways_out_that_are_offered_work(read, hours):
    text = hours.assign(serial=np.repeat([4, 5], 120)).to_csv()
    assert read(text, sensors="*,serial").sensors == (*hours, "serial")
    assert read(text, ignore="serial").sensors == tuple(hours)


def test_a_point_on_several_units(read, hours):
    long = devices(hours, "serving", ["AHU1", "AHU2"], "20s").melt(
        "serving", ignore_index=False, var_name="point"
    )
    for options in {}, {"tag": "serving,point", "value": "value"}:
        frame = read(long.to_csv(), **options).to_frame()
        assert_held(frame["AHU2 flow"], (hours.flow + 10).shift(freq="20s"))
        assert frame.shape[1] == 6


def test_series_stacked_without_a_name_are_refused(refusal, hours):
    blocks = hours.supply.rename("Value"), hours.flow.rename("Value").shift(freq="20s")
    assert "one below the other" in refusal(
        "".join(f"Trend {n}\n{block.to_csv()}" for n, block in enumerate(blocks))
    )


def test_a_tag_in_two_units_is_converted(read):
    rows = "00,heat,1.5,kW", "01,heat,900,W", "00,flow,2,m3/h", "01,flow,500,l/h"
    for header, lines in ("value,unit", rows), ("value", [" ".join(row.rsplit(",", 1)) for row in rows]):
        recording = read(f"time,tag,{header}\n" + "".join(f"2026-01-20 00:{row}\n" for row in lines))
        assert_allclose(recording.values, [[1.5, 2], [0.9, 0.5]])
        assert recording.units == {"heat": "kW", "flow": "m3/h"}


def test_old_and_new_value(read, hours):
    both = pd.concat([hours.shift().dropna(), hours]).sort_index(kind="stable")
    assert_array_equal(read(both.to_csv()).values, hours)


@pytest.mark.parametrize("remark", [",,,,Logged", ",Power on,,,"])
def test_a_loggers_remarks_between_its_readings(read, hours, remark):
    remarks = [
        f"{time}{remark}" for time in ("2026-01-19 23:59:10", "2026-01-20 00:00:07", "2026-01-20 01:10:55")
    ]
    header, *lines = hours.assign(Event="").to_csv().splitlines()
    frame = read("\n".join([header, *sorted(lines + remarks)])).to_frame()
    assert frame[list(hours)].equals(read(hours.to_csv()).to_frame())


def test_an_asset_column(save, hours):
    fleet = devices(hours, "id", [11, 12, 13])
    log = pd.DataFrame({"asset": [12], "start": hours.index[100], "end": hours.index[139], "fault": "leak"})
    files = save(fleet[:360].to_csv(), "a.csv"), save(fleet[360:].to_csv(), "b.csv")
    parts = read_recordings(files, log, asset="id")
    assert [(part.name, part.asset) for part in parts[::3]] == [("11 a", "11"), ("11 b", "11")]
    histories = join_histories(parts)
    assert [(e.first, e.last) for history in histories for e in history.events] == [(100, 139)]
    assert_allclose(histories[2].values, hours + 20)
    assert [recording.name for recording in read_recordings(fleet, asset="id")] == ["11", "12", "13"]


def test_many_devices_under_an_unusual_heading_are_asked_about(refusal, hours):
    assert '--asset "x"' in refusal(devices(hours[:30], "x", [f"S{n}" for n in range(12)]).to_csv())


def test_a_partitioned_parquet_folder(tmp_path, hours):
    fleet = devices(hours, "site", ["a/b", "c"]).reset_index().assign(hour=lambda frame: frame.time.dt.hour)
    root = tmp_path / "plants"
    fleet.to_parquet(root, partition_cols=["hour", "site"])
    fleet[:9].to_parquet(root / "_temporary", partition_cols=["site"])
    (root / "_SUCCESS").touch()
    sources = pickle.loads(pickle.dumps(list_sources(root, asset="site")))
    one, other = (read_recordings(source, asset="site")[0] for source in sources)
    assert (one.name, other.asset, other.sensors) == ("a/b", "c", tuple(hours))
    assert_allclose(other.values, hours + 10)
    (whole,) = read_recordings(root)
    assert (whole.name, whole.sensors[3]) == ("plants", "c supply")


def test_parquet_as_spark_writes_it(tmp_path, hours):
    long = hours.tz_localize("UTC").melt(ignore_index=False, var_name="tag").reset_index()
    table = pa.table({"time": long.time, "tag": pa.array(long.tag).cast(pa.binary()), "value": long.value})
    pq.write_table(table, tmp_path / "run.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    (recording,) = read_recordings(tmp_path / "run.parquet", timezone="Europe/Berlin")
    assert (recording.sensors, str(recording.times[0])) == (tuple(hours), "2026-01-20 01:00:00+01:00")


def test_archives_and_other_files_in_a_folder(save, tmp_path, hours):
    with zipfile.ZipFile(tmp_path / "week.zip", "w") as archive:
        archive.writestr("exports/monday.csv", hours.to_csv())
        archive.writestr("__MACOSX/monday.csv", "x")
    save("x", "older.7z")
    (recording,) = read_recordings(tmp_path)
    assert (recording.name, "older.7z" in recording.notes[0]) == ("monday", True)
    save("Ask the night shift.\n", "readme.txt")
    readme, monday = list_sources(tmp_path)
    assert_array_equal(read_recordings(monday)[0].values, hours)
    with pytest.raises(NoReadings):
        read_recordings(readme)


@pytest.mark.parametrize("heading", ["Value [°C]", None])
def test_a_file_for_each_sensor(save, hours, heading):
    late = {"supply": "0s", "flow": "20s"}
    files = [save(hours[n].rename(heading or n).shift(freq=late[n]).to_csv(), f"ahu/{n}.csv") for n in late]
    with pytest.raises(InputError, match="--join"):
        read_recordings(files)
    assert len(read_recordings(files, join=False)) == 2
    (recording,) = read_recordings(files, join=True)
    assert (recording.name, recording.sensors) == ("ahu", ("supply", "flow"))
    assert_held(recording.to_frame().flow, hours.flow.shift(freq="20s"))
    assert read_recordings(files, remembered=recording.reading)[0].sensors == recording.sensors


def test_a_period_and_declared_sensors(read, refusal, hours):
    text = hours.to_csv()
    part = read(text, since="2026-01-20 00:59:30", until="2026-01-20 02:00", meters="FLOW", angles="out*")
    assert_array_equal(part.values, hours[60:121])
    assert (part.meters, part.angles, "since" in part.reading) == (("flow",), ("outdoor",), False)
    assert len(read(text, until="2026-01-20")) == 240
    assert "--since" in refusal(text, since="2026-02")
    assert 'Closest: "flow"' in refusal(text, meters="flwo")


def test_what_one_export_settles_is_remembered_for_the_next(read, refusal, hours):
    def export(frame, codes):
        long = frame.round(3).melt(ignore_index=False, var_name="Was").assign(Quality=codes)
        return long.to_csv(sep=";", decimal=",", date_format="%m/%d/%Y %H:%M")

    first = read(export(hours, np.where(np.arange(720) == 5, 0x80000000, 0)), step=pd.Timedelta("1min"))
    reading, later = (
        json.loads(json.dumps(first.reading)),
        export((hours.abs() + 1.001).shift(13, "D").shift(1, "D"), 0),
    )
    assert "ambiguous" in refusal(later)
    for recording in read(later, remembered=reading), read(later, **reading):
        assert recording.times[0] == pd.Timestamp("2026-02-03")
        assert_allclose(recording.values, hours.abs() + 1.001)
    assert read(later, remembered=reading, day_first=True).times[0].month == 3


def test_what_is_remembered_gives_way_to_another_export(save, hours):
    remembered = {
        "time": "Zeit",
        "tag": ["Was"],
        "value": ["Wert"],
        "asset": "id",
        "join": True,
        "sheet": "A",
    }
    remembered |= {"date_format": "%y-%m-%d %H:%M", "day_first": False, "decimal": ",", "encoding": "cp1251"}
    remembered |= {"good_quality": ["0"], "sensors": ["x"], "meters": ["x"], "ignore": ["y"], "newer": 1}
    hours = hours.rename(columns={"flow": "débit"})
    text = hours.assign(Quality=192).to_csv(date_format="%d.%m.%Y %H:%M")
    for data in hours, [save(text, "a.csv"), save(text, "b.csv")]:
        recording = read_recordings(data, remembered=remembered)[-1]
        assert recording.to_frame().equals(read_recordings(hours)[0].to_frame())


def test_a_real_substation(shared_data):
    path = shared_data / "substations" / "L4.csv.gz"
    (recording,), raw = read_recordings(path), pd.read_csv(path, index_col=0, parse_dates=True).sort_index()
    assert_array_equal(recording.values, raw.replace(-39.9, np.nan).reindex(recording.times, method="ffill"))
    assert (recording.step, recording.reading) == (pd.Timedelta("1h"), {"missing": [-39.9]})
    assert cumulative_sensors([recording]) == ("e",)


def test_each_sensor_with_its_own_time_and_quality(read, hours):
    parts = [
        hours[[name]].shift(freq=late).assign(Quality=192)
        for name, late in {"supply": "0s", "flow": "20s"}.items()
    ]
    frame = read(pd.concat([part.reset_index() for part in parts], axis=1).to_csv(index=False)).to_frame()
    assert list(frame) == ["supply", "flow"]
    assert_held(frame.flow, parts[1].flow)


def test_the_times_of_peaks_are_not_those_of_the_next_sensor(read, hours):
    frame = hours[["supply"]].assign(supply_TMx=hours.index - pd.Timedelta("20s"), flow=hours.flow)
    assert_array_equal(read(frame.to_csv()).values, hours[["supply", "flow"]])
