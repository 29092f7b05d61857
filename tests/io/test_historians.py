"""The same hours as historians, loggers and maintenance staff write them down."""

import datetime as dt

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from faultgraph.errors import InputError
from faultgraph.io import read_counts, read_recordings

SPOILT = slice(100, 103)  # rows in which the flow is not to be trusted


@pytest.fixture
def noon(hours):
    return hours.shift(freq="10h")


@pytest.fixture
def spoilt(hours):
    expected = hours.copy()
    expected.iloc[SPOILT, 1] = np.nan
    return expected


def wide(frame, header, line, good="", bad=""):
    rows = (
        line.format(*values, t=time, g=good, q=bad if SPOILT.start <= row < SPOILT.stop else good)
        for row, (time, *values) in enumerate(frame.itertuples())
    )
    return "\n".join([header, *rows, ""])


def long(frame, header, line, good="", bad=""):
    marks = {"supply": "{g}", "flow": "{q}", "outdoor": "{g}"}
    lines = [
        line.replace("TAG", tag).replace("VALUE", f"{{{place}}}").replace("MARK", mark)
        for place, (tag, mark) in enumerate(marks.items())
    ]
    return wide(frame, header, "\n".join(lines), good, bad)


def assert_same(recording, frame):
    assert_array_equal(recording.values, frame)
    assert list(recording.times) == list(frame.index)


@pytest.mark.parametrize(
    ("header", "spelling", "halves"),
    [
        ("Aika", "%d.%m.%Y klo %H.%M", ()),
        ("Heure", "%d/%m/%Y %Hh%M", ()),
        ("Heure", "%d janvier %Y %H:%M", ()),
        ("Fecha", "%d/%m/%Y %I:%M:%S %p", ("a.\xa0m.", "p.\xa0m.")),
        ("时间", "%Y/%m/%d %p %I:%M:%S", ("上午", "下午")),
        ("时间", "%Y年%m月%d日 %H时%M分%S秒", ()),
        ("time", "%b %d, %Y @ %H:%M:%S.000", ()),
        ("time", "%Y-%m-%d %H-%M-%S", ()),
        ("Pvm;Aika", "%d.%m.%Y;%H.%M.%S", ()),
        ("Date;Time", "%Y-%m-%d;%H%M%S", ()),
        ("Date;Hour;Minute", "%Y-%m-%d;%H;%M", ()),
        ("Date;Time;AM/PM", "%m/%d/%Y;%I:%M:%S;%p", ()),
        ("Date;Time;Millitm", "%m/%d/%Y;%H:%M:%S;0", ()),
    ],
)
def test_times_of_day(read, noon, header, spelling, halves):
    text = wide(noon, f"{header};supply;flow;outdoor", f"{{t:{spelling}}};{{0}};{{1}};{{2}}")
    for english, local in zip(("AM", "PM"), halves, strict=False):
        text = text.replace(english, local)
    assert_same(read(text), noon)


def test_a_12_hour_clock_needs_its_halves(refusal, noon):
    assert "12-hour clock" in refusal(noon.to_csv(date_format="%Y-%m-%d %I:%M"))


def test_an_offset_column_settles_the_clock_change(read, hours):
    frame = hours.set_axis(pd.date_range("2025-10-26 01:00", periods=240, freq="min", tz="Europe/Berlin"))
    assert_same(read(wide(frame, "time,UTC offset,a,b,c", "{t:%Y-%m-%d %H:%M,%z},{0},{1},{2}")), frame)


def test_dates_and_tags_that_are_printed_once(read, hours):
    text = wide(hours, "Date,Time,supply,flow,outdoor", ",{t:%H:%M},{0},{1},{2}")
    assert_same(read(text.replace("\n,", "\n2026-01-20,", 1)), hours)
    blocks = (tag + "".join(f",{time},{value}\n" for time, value in hours[tag].items()) for tag in hours)
    assert_same(read("Tag,Time,Value\n" + "".join(blocks)), hours)


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("Questionable", "False", "True"),
        ("Good,Questionable,Substituted", "True,False,False", "True,True,False"),
        ("IsGood", "True", "False"),
        ("Valid", "1", "0"),
        ("Trend Flags,Status", "{ },{ok}", "{ },{fault}"),
        ("Quality", "192 (Good)", "0 (Bad)"),
        ("Calidad", "Buena", "Mala"),
        ("Flag", "Good", "Bad"),
        ("Laatu", "192", "0"),
        ("Status", "", "Bad"),
    ],
)
def test_quality_in_long_tables(read, hours, spoilt, header, good, bad):
    assert_same(read(long(hours, f"Time,Tag,Value,{header}", "{t},TAG,VALUE,MARK", good, bad)), spoilt)


def test_a_code_beside_a_bad_word_is_still_ambiguous(refusal, hours):
    assert "--good-quality" in refusal(
        long(hours, "Time,Tag,Value,Quality", "{t},TAG,VALUE,MARK", "0", "Bad")
    )


def test_a_label_is_no_quality(read, hours):
    assert_same(read(long(hours, "Time,Tag,Value,Condition", "{t},TAG,VALUE,MARK", "normal", "leak")), hours)


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("supply,Quality,flow,Quality,outdoor,Quality", "192", "0"),
        ("supply,Status,flow,Status,outdoor,Status", "Good", "Bad"),
        ("supply,Q_supply,flow,Q_flow,outdoor,Q_outdoor", "192", "0"),
        ("a (Value),a (Quality),b (Value),b (Quality),c (Value),c (Quality)", "192", "0"),
    ],
)
def test_quality_in_wide_tables(read, hours, spoilt, header, good, bad):
    assert_same(read(wide(hours, f"time,{header}", "{t},{0},{g},{1},{q},{2},{g}", good, bad)), spoilt)


@pytest.mark.parametrize(
    ("header", "line", "footer"),
    [
        ("Tidpunkt;Signalnamn;Värde;Enhet;Kvalitet", "{t};TAG;VALUE;°C;192", ""),
        ("Время;Тег;Значение;Качество", "{t};TAG;VALUE;192", ""),
        ("", "TAG,{t},VALUE,192", ""),
        ("time,site,description,value", "{t},North,TAG,VALUE", ""),
        ("name,time,sensor,value", "plant,{t},TAG,VALUE", ""),
        ("VarName;TimeString;VarValue;Validity", "TAG;{t};VALUE;1", "$RT_OFF$;2026-01-20 03:59:20;0;2\n"),
    ],
)
def test_long_layouts(read, hours, header, line, footer):
    recording = read(long(hours, header, line) + footer)
    assert recording.sensors == tuple(hours)
    assert_same(recording, hours)


def test_a_value_column_for_each_type(read, hours):
    lines = "supply,,{0},{t}\nflow,,{1},{t}\noutdoor,{2:.0f},,{t}"
    whole = hours.round({"outdoor": 0})
    assert_same(read(wide(whole, "tagpath,intvalue,floatvalue,t_stamp", lines)), whole)


def test_a_row_for_each_device(read, hours):
    recording = read(wide(hours, "time,building,temp,flow", "{t},B1,{0},{1}\n{t},B2,{2},{1}"))
    assert recording.sensors == ("B1 temp", "B1 flow", "B2 temp", "B2 flow")
    assert_same(recording, hours[["supply", "flow", "outdoor", "flow"]])


def test_a_sensor_that_is_logged_less_often_is_held(read, spoilt):
    seldom = spoilt["outdoor"].iloc[::10]
    held = seldom.reindex(spoilt.index).ffill()
    assert_same(read(spoilt.assign(outdoor=seldom).to_csv()), spoilt.assign(outdoor=held))


@pytest.mark.parametrize("cell", ["{} °F {{ok}}", "{} inH2O", '="{}"'])
def test_dressed_numbers(read, hours, cell):
    assert_same(read(wide(hours, "time,a,b,c", ",".join(["{t}", cell, cell, cell]))), hours)


def test_overloads_and_a_first_row_of_words(read):
    values = read("supply,flow,outdoor\nn/a,n/a,1\n3.4028235E+38,2,3\n4,9.9e37,5\n6,7,8\n").values
    assert_array_equal(values, [[np.nan, np.nan, 1], [np.nan, 2, 3], [4, np.nan, 5], [6, 7, 8]])


def test_lines_in_one_quoted_cell(refusal, hours):
    assert "one quoted cell" in refusal(wide(hours, '"time,a,b,c"', '"{t},{0},{1},{2}"'))


def test_readings_over_intervals_are_no_fault_log(read, hours):
    assert_same(read(wide(hours, "From,To,a,b,c,State", "{t},{t},{0},{1},{2},auto")), hours)


@pytest.mark.parametrize(
    ("header", "line", "noted"),
    [
        ("Störungsbeginn,Störungsende,Fehlerart", "{0},{1},leak", False),
        ("Date de début,Date de fin,Panne", "{0},{1},leak", False),
        ("Reported,Start of fault,End of fault,Issue", "2026-01-21 09:00,{0},{1},leak", False),
        ("Start,End,Type,Problem", "{0},{1},Corrective,leak", False),
        ("Opened,Closed,State,Description", "{0},{1},Done,leak", True),
        ("Start,End,Fault", "{0},01:00,leak", False),
        ("Start,Time,End,Time,Fault", "2026-01-20,00:30,2026-01-20,01:00,leak", False),
        ("Start,,End,,Fault\nDate,Time,Date,Time,", "2026-01-20,00:30,2026-01-20,01:00,leak", False),
    ],
)
def test_maintenance_logs(read, hours, header, line, noted):
    recording = read(hours.to_csv(), f"{header}\n{line.format(hours.index[30], hours.index[60])}\n")
    assert [(event.first, event.last, event.fault) for event in recording.events] == [(30, 60, "leak")]
    assert any("names of the faults" in note for note in recording.notes) == noted


def test_times_that_drifted_in_a_workbook(hours, tmp_path):
    book, drift = openpyxl.Workbook(), dt.timedelta(milliseconds=3)
    book.active.append(["Start", "End", "Fault"])
    book.active.append([hours.index[30] + drift, hours.index[60] - drift, "leak"])
    book.save(tmp_path / "log.xlsx")
    (event,) = read_recordings(hours, tmp_path / "log.xlsx")[0].events
    assert (event.first, event.last) == (30, 60)


@pytest.mark.parametrize(
    "text",
    [
        "rule,matched,total\nbalance,950,1200\n",
        "Verdicts\n\nTotal;Rule;Matched\n1.200;balance;950,0\n\n1.200;Sum;950\n".encode("utf-16"),
        "rule\tmatched\ttotal\nbalance\t9.50E+02\t1,200\n",
    ],
)
def test_tallies(save, text):
    assert [line[1:] for line in read_counts(save(text), "rule", ["matched", "total"])] == [
        ("balance", [950, 1200])
    ]


@pytest.mark.parametrize("cell", ["n/a", "", "-1", "0.5"])
def test_a_tally_that_is_no_count_is_refused(save, cell):
    with pytest.raises(InputError, match=r"line 2: .* is no count"):
        read_counts(save(f"rule,matched,total\nbalance,{cell},9\ncurve,1,9\n"), "rule", ["matched", "total"])
