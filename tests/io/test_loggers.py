"""What loggers, meters and data lakes do to their files."""

import io
import shutil
import zipfile
import zoneinfo
from importlib.resources import files

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from faultgraph.data import Event, concatenate
from faultgraph.io import list_sources, read_recordings, read_value

DEAD = np.arange(240) % 12 == 7


@pytest.mark.parametrize("code", [-3276.8, -39.9, -999.9])
@pytest.mark.parametrize("named", [False, True])
def test_a_dropout_code_in_single_precision(read, hours, code, named):
    table = hours.assign(supply=hours.supply.mask(DEAD, code)).astype("float32")
    options = {"missing": [code]} if named else {}
    for recording in *read_recordings(table, **options), read(table.to_csv(float_format="%.7f"), **options):
        assert_array_equal(np.isnan(recording.values[:, 0]), DEAD)
        assert recording.reading["missing"] == [code]
    assert np.isnan(read_value(float(np.float32(code)), [code]))


@pytest.fixture
def aveva(hours):
    long = hours.melt(ignore_index=False, var_name="TagName", value_name="Value")
    return long.assign(Quality=133 * ~long.TagName.duplicated())


def test_codes_that_would_erase_most_readings_are_asked_about(read, refusal, hours, aveva):
    assert "--good-quality" in refusal(aveva.to_csv())
    assert "--good-quality" in refusal(aveva.groupby("TagName").head(3).to_csv())
    assert "--good-quality" in refusal(hours.assign(Quality=[192] + [0] * 239).to_csv())
    named = read(aveva.to_csv(), good_quality="0,133")
    assert_array_equal(named.values, hours)
    assert_array_equal(read(aveva.to_csv(), remembered={"good_quality": ["0"]}).values[1:], hours[1:])


@pytest.mark.parametrize(
    "options", [{}, {"remembered": {"good_quality": ["opc"]}}, {"good_quality": "0,133"}]
)
def test_of_two_schemes_the_one_that_fits_is_heeded(read, hours, aveva, options):
    bad = np.tile(DEAD, 3)
    both = aveva.assign(Quality=aveva.Quality.mask(bad, 1), OPCQuality=np.where(bad, 24, 192))
    assert_array_equal(read(both.to_csv(), **options).values, np.where(DEAD[:, None], np.nan, hours))


def test_one_sensor_may_be_bad_throughout(read, hours):
    table = hours.assign(**{"supply quality": 0, "flow quality": 192, "outdoor quality": 192})
    assert_array_equal(read(table.to_csv()).values, hours.assign(supply=np.nan))


@pytest.mark.parametrize(
    "above",
    [
        "site,Roof,type,Daily,start time,morning\n",
        "site,Roof,type,Daily\n\n",
        "Plant,North,Serial,4711,Block,B\n",
        "Date:,2026-01-20,Operator:,Kim\n",
        "Export time,2026-01-21 06:00,Logger,L7\n",
        "Time zone,CET,Logger,L7\n,,,\n",
    ],
)
@pytest.mark.parametrize("time", ["time", "Tid", ""])
def test_keys_and_values_above_the_header(read, hours, above, time):
    assert read(above + hours.to_csv(index_label=time)).to_frame().equals(read(hours.to_csv()).to_frame())


@pytest.mark.parametrize(
    ("head", "unit"),
    [(",supply\nTime,°C\n", "°C"), ("Time,supply\n,°C\n", "°C"), (",supply\nTime,[NTU]\n", "NTU")],
)
def test_a_lone_sensor_keeps_its_name_and_unit(read, hours, head, unit):
    recording = read(head + hours.supply.to_csv(header=False))
    assert (recording.sensors, recording.units) == (("supply",), {"supply": unit})


@pytest.mark.parametrize("line", [0, 1])
def test_a_row_of_divisors_is_applied(read, hours, line):
    lines = (hours * [10, 100, 10]).round().astype(int).to_csv(sep="\t").splitlines(True)
    lines.insert(line, "Divisors\t10\t100\t10\n")
    assert_allclose(read("".join(lines)).values, hours)


def test_another_row_of_factors_is_told(read, hours):
    recording = read("Scale factor,0.1,0.1,1\n" + hours.to_csv())
    assert_array_equal(recording.values, hours)
    assert any('"Scale factor"' in note for note in recording.notes)


@pytest.mark.parametrize(
    ("head", "names"),
    [
        ("time,T,flow,T\n", ("T (1)", "flow", "T (2)")),
        ("time,T [°C],flow,T [°C]\n", ("T (1) [°C]", "flow", "T (2) [°C]")),
        ("time,pump,pump,T\n,%,m³/h,°C\n", ("pump [%]", "pump [m³/h]", "T")),
    ],
)
def test_columns_with_one_heading_are_all_kept(read, hours, head, names):
    recording = read(text := head + hours.to_csv(header=False))
    assert recording.sensors == names
    assert_array_equal(recording.values, hours)
    assert read(text, ignore=[names[0]]).sensors == names[1:]


def test_phases_are_no_units(read, hours):
    assert read("time,Pump (A),Pump (B),Pump (C)\n" + hours.to_csv(header=False)).units == {}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(1, 240), st.integers(0, 30), st.binary(max_size=40), st.sampled_from(["utf-8", "cp1252"]))
def test_a_garbled_line_costs_that_line_alone(save, hours, line, kept, noise, encoding):
    lines = hours.rename(columns={"supply": "Rücklauf [°C]"}).to_csv().encode(encoding).splitlines()
    lines[line] = lines[line][:kept] + b"\x93\0" + noise
    (recording,) = read_recordings(save(b"\r\n".join(lines), "days/day.csv").parent)
    assert recording.sensors[0] == "Rücklauf [°C]"
    others = hours.drop(hours.index[line - 1])
    assert_array_equal(recording.to_frame().loc[others.index], others)
    assert f"first line {line + 1}." in " ".join(recording.notes)


def test_zeros_after_a_power_cut(read, hours):
    text = hours[:100].to_csv() + "\0" * 4096 + hours[100:].to_csv(header=False) + "\0" * 512
    assert_array_equal(read(text).values, hours)


@pytest.fixture
def quarters():
    times = pd.date_range("2026-01-20", periods=96, freq="15min")
    energy = np.random.default_rng(0).integers(10, 300, 96)
    return pd.DataFrame({"From": times, "To": times + pd.Timedelta("15min"), "Energy [Wh]": energy})


@pytest.mark.parametrize("beside", [{"Description": ""}, {"Type": "Import"}, {"Status": "Measured"}])
def test_readings_over_intervals_are_no_fault_log(read, quarters, beside):
    assert_array_equal(read(quarters.assign(**beside).to_csv(index=False)).values[:, 0], quarters.iloc[:, 2])


def test_an_option_says_that_a_table_holds_readings(read, refusal, quarters):
    text = quarters.assign(Fault="none").to_csv(index=False)
    assert "is a fault log" in refusal(text)
    assert len(read(text, value="Energy [Wh]")) == len(read(text, time="From")) == 96


def test_an_intervals_energy_is_not_held_across_a_gap(quarters):
    table = quarters.assign(T=np.arange(96) % 7, count=quarters["Energy [Wh]"].cumsum())
    table = table.rename(columns={"count": "Meter [Wh]"}).drop(columns="To").drop([20, 21, 22, 50])
    long = table.melt("From", var_name="tag")
    parts = read_recordings([table[:20], table[20:]])
    for recording in *read_recordings(table), *read_recordings(long), concatenate(parts):
        frame = recording.to_frame()
        assert frame["Energy [Wh]"].sum() == table["Energy [Wh]"].sum()
        assert frame.isna().sum().tolist() == [4, 0, 0]


@pytest.mark.parametrize(
    "head",
    ["TimeOn,TimeOff,StationNr,Alarmcode", "Set time,Reset time,Turbine,Error no", "Start,End,Site,EventID"],
)
def test_a_turbines_log_of_codes(save, hours, head):
    for name in "1", "2":
        folder = save(hours.to_csv(), f"farm/{name}.csv").parent
    lines = "2026-01-20 01:00:00,2026-01-20 01:30:00,2,5110\n" * 120
    one, two = read_recordings(folder, save(f"{head}\n{lines}", "farm/log.csv"))
    assert (one.events, two.events) == ((), (Event(60, 90, "5110"),))
    assert len(read_recordings(folder)) == 2


@pytest.mark.parametrize("form", ["0%", "0.0%", "#,##0.00 %;[Red]-0.00 %"])
def test_a_per_cent_cell_reads_as_it_shows(read, hours, form):
    book = openpyxl.Workbook()
    book.active.append(["time", "valve", "load"])
    for row, (time, flow) in enumerate(hours.flow.items(), 2):
        book.active.append([time, flow / 4, flow])
        book.active[f"B{row}"].number_format, book.active[f"C{row}"].number_format = form, '0.0" %"'
    book.save(content := io.BytesIO())
    recording = read(content.getvalue(), name="run.xlsx")
    assert_allclose(recording.values, np.outer(hours.flow, [25, 1]))
    assert recording.units == {"valve": "%"}


@pytest.mark.parametrize(
    "name", ["lake/part.{}.parquet", "lake.parquet/data_{}.parquet", "lake/0000000{}.pq"]
)
def test_the_parts_of_a_parquet_table_are_one_recording(tmp_path, hours, name):
    table = hours.reset_index().assign(__null_dask_index__=np.arange(240) * 7 % 31)
    (tmp_path / name).parent.mkdir()
    for part in range(12):
        table[part * 20 : part * 20 + 20].to_parquet(tmp_path / name.format(part), index=False)
    (recording,) = read_recordings(tmp_path)
    assert (recording.name, recording.sensors) == ("lake", tuple(hours))
    assert_array_equal(recording.values, hours)


@pytest.mark.parametrize("ending", ["parquet", "csv"])
@pytest.mark.parametrize("zipped", [False, True])
def test_folders_keep_their_keys(tmp_path, hours, ending, zipped):
    for number, site in enumerate(["north", "south"]):
        (folder := tmp_path / "lake" / f"site={site}" / "year=2026").mkdir(parents=True)
        getattr(hours + number, f"to_{ending}")(folder / f"part-0.{ending}")
    data = shutil.make_archive(tmp_path / "lake", "zip", tmp_path / "lake") if zipped else tmp_path / "lake"
    north, south = read_recordings(data, asset="site")
    assert (north.name, south.name, south.sensors) == ("north", "south", tuple(hours))
    assert_allclose(south.values, hours + 1)
    assert [source.asset("site") for source in list_sources(data, asset="site")] == ["north", "south"]


def test_an_open_end_in_sparks_times(tmp_path, hours):
    ends = {"start": ["2026-01-20T03:00"], "end": ["9999-12-31T23:59:59"]}
    log = pa.table(
        {**{name: np.array(own, "datetime64[us]") for name, own in ends.items()}, "fault": ["leak"]}
    )
    pq.write_table(log, tmp_path / "log.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_recordings(hours.tz_localize("UTC"), tmp_path / "log.parquet")[0].events == (
        Event(180, 239, "leak"),
    )


def test_a_zone_that_arrow_does_not_know(tmp_path, hours):
    """On Windows it may know none."""
    (tmp_path / "Plant").mkdir()
    (tmp_path / "Plant/Local").write_bytes(files("tzdata").joinpath("zoneinfo/Europe/Berlin").read_bytes())
    zoneinfo.reset_tzpath([str(tmp_path)])
    try:
        local = hours.tz_localize("Plant/Local")
        log = pd.DataFrame({"start": local.index[[60]], "end": local.index[[90]], "fault": "leak"})
        (recording,) = read_recordings(local.assign(received=local.index), log)
    finally:
        zoneinfo.reset_tzpath()
    assert recording.times.equals(local.index)
    assert recording.events == (Event(60, 90, "leak"),)


def test_a_per_cent_cell_in_an_open_document(read, hours):
    cell = '<table:table-cell office:value-type="{}" office:{}="{}"/>'
    rows = [cell.format("string", "string-value", "time") + cell.format("string", "string-value", "valve")]
    for time, flow in hours.flow.items():
        rows.append(
            cell.format("date", "date-value", time.isoformat()) + cell.format("percentage", "value", flow)
        )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", f'<body><table:table table:name="S">{body}</table:table></body>')
    assert_allclose(read(content.getvalue(), name="run.ods").values[:, 0], hours.flow * 100)


def test_zeros_that_pad_a_name_are_no_noise(read, hours):
    long = hours.melt(ignore_index=False, var_name="tag").to_csv()
    assert_array_equal(read(long.replace("flow,", "flow\0\0,", 20)).values, hours)


def test_a_log_of_other_stations_is_not_laid_on_one(read, refusal, hours):
    log = "TimeOn,TimeOff,StationNr,Alarmcode\n"
    log += "".join(f"2026-01-20 0{n}:00,2026-01-20 0{n}:30,{n},5110\n" for n in (1, 2))
    assert "no recording is named so" in refusal(hours.to_csv(), log)
    assert len(read(hours.to_csv(), log, log_columns="component=StationNr").events) == 2
