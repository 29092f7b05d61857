import re

import numpy as np
import pandas as pd
import pytest

from faultgraph.data import Event
from faultgraph.errors import InputError
from faultgraph.io import read_recordings

HEADER = "recording,start,end,fault\n"
START, END = "2026-01-20 01:00", "2026-01-20 01:59"
LEAK = (Event(60, 119, "leak"),)


@pytest.mark.parametrize(
    "log",
    [
        f"{HEADER}run,{START},{END},leak",
        f"Maintenance log\nExported,2026-02-01\n\n{HEADER}\nRun.csv,{START},{END}, leak \n,,,\nEnd of log",
        "Von;Bis;Störung\r\n20.01.2026 01:00;20.01.2026 01:59;leak\r\n".encode("cp1252"),
        "Fault Type\tStart Time\tEnd Time\tRemark\nleak\t1/20/2026 1:00 AM\t1/20/2026 1:59 AM\tsee order 12",
        "Start date,Start time,End date,End time,Fault\n2026-01-20,01:00,2026-01-20,01:59,leak",
        "Date,From,To,Fault\n2026-01-20,01:00,01:59,leak",
        "start,end,fault\n1768870800,1768874340,leak",
        "start,end,fault\n46042.041667,46042.082639,leak",
        f"start,end,fault,component\n{START},{END},leak",
        f"start,end,fault\n{START},2026-01-20 01:40,leak\n2026-01-20 01:30,{END},LEAK",
        f"start,end,fault\n2026-01-20 00:00,2026-01-20 00:59,Normal\nstart,end,fault\n{START},{END},leak",
    ],
)
def test_forms(read, hours, log):
    assert read(hours.to_csv(), log).events == LEAK


def test_a_workbook_and_a_frame(hours, tmp_path):
    log = pd.DataFrame({"start": [pd.Timestamp(START)], "end": [pd.Timestamp(END)], "fault": ["leak"]})
    log.to_excel(tmp_path / "log.xlsx")
    assert (
        read_recordings(hours, log)[0].events
        == read_recordings(hours, tmp_path / "log.xlsx")[0].events
        == LEAK
    )
    assert read_recordings(hours, log[:0])[0].events == ()


def test_rows_and_whole_days(read, hours):
    assert read(hours.to_csv(index=False), f"{HEADER}run,60,119.0,leak").events == LEAK
    assert read(hours.to_csv(), f"{HEADER}run,2026-01-20,2026-01-20,leak").events == (Event(0, 239, "leak"),)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (f"rum,{START},{END},leak", 'line 2: there is no recording "rum". Closest: "run"'),
        ("run,2026-02-20 01:00,2026-02-20 02:00,leak", "matches no rows. run.csv runs from 2026-01-20"),
        (f"run,{END},{START},leak", "ends before it starts"),
        (f"run,{START},{END},leak\nrun,{START},{END},normal", "overlaps"),
        (f"run,{START},{END},", "has no fault"),
        (f"run,yesterday,{END},leak", '"yesterday" is neither'),
        (f"run,soon,later,leak\nrun,{START},{END},leak", '"soon" is neither'),
        ("run,60,119,leak", "must be a time"),
        (f"run,{START}Z,{END}Z,leak", "--timezone"),
    ],
)
def test_refusals(refusal, hours, lines, cause):
    assert cause in refusal(hours.to_csv(), HEADER + lines)


def test_times_alone_must_settle_the_recording(hours):
    log = pd.DataFrame({"start": [START], "end": [END], "fault": ["leak"]})
    early, late = read_recordings([hours[:90], hours[90:]], log)
    assert (early.events, late.events) == ((Event(60, 89, "leak"),), (Event(0, 29, "leak"),))
    with pytest.raises(InputError, match="fits both"):
        read_recordings([hours, hours], log)


def test_the_recordings_settle_day_and_month(read, refusal, hours):
    log = "start,end,fault\n01/02/2026 01:00,01/02/2026 01:59,leak"
    february, january = hours.shift(12, "D"), hours.shift(-18, "D")
    assert read(february.to_csv(), log).events == read(january.to_csv(), log).events == LEAK
    assert "--day-first" in refusal(pd.concat([january, february]).to_csv(), log)


def test_a_log_without_offsets(read, refusal, hours):
    log = f"{HEADER}run,{START},{END},leak"
    local = hours.tz_localize("Europe/Berlin")
    assert read(local.to_csv(), log).events == LEAK
    assert "--timezone" in refusal(local.tz_convert("UTC").to_csv(), log)
    assert read(local.tz_convert("UTC").to_csv(), log, timezone="Europe/Berlin").events == LEAK


def test_a_label_column(read, hours):
    states = np.repeat(["Normal", "Valve stuck", "valve_STUCK ", "", "UNKNOWN", "no data"], 40)
    recording = read(hours.assign(State=states).to_csv(), label="state")
    assert recording.events == (Event(40, 119, "Valve stuck"), Event(160, 199, "unknown"))
    assert np.isnan(recording.values[200:]).all()
    assert recording.sensors == tuple(hours)
    assert read(hours.assign(y=np.repeat([0.0, 2.0], 120)).to_csv(), label="y").events == (
        Event(120, 239, "2"),
    )


def spans(recording):
    return [(event.first, event.last, event.fault) for event in recording.events]


@pytest.mark.parametrize(
    ("log", "columns"),
    [
        (f"start,duration (h),fault\n{START},0.99,leak", None),
        (f"Beginn;Dauer [min];Störung\n{START};59;leak", None),
        (f"start,DowntimeMinutes,fault\n{START},59,leak", None),
        *[
            (f"start,duration,fault\n{START},{cell},leak", None)
            for cell in ("0:59", "00:59:00", "59 min", "PT59M")
        ],
        (f"start,lasted,fault\n{START},3540,leak", "duration=lasted,unit=s"),
        (f"no,a,b,text\n7,{START},{END},leak", "start=a,end=b,fault=text"),
        ("w;a;b;c;d\nleak;20.01.2026;01:00:00;20.01.2026;01:59:00", "start=a+b, end=c+d, fault=w"),
        (
            "w;a;b;c;d\nleak;20260120;010000;20260120;015900",
            {"start": ["a", "b"], "end": ["c", "d"], "fault": "w"},
        ),
        (f"Time,State\n2026-01-20 00:00,Running\n{START},leak\n2026-01-20 02:00,System OK", None),
        (f"at,is\n2026-01-20 02:00,OK\n{START},leak\n2026-01-19 02:00,OK", "start=at,fault=is"),
        (f"Time,Alarm,State\n{START},leak,Came\n{END},leak,Acknowledged\n2026-01-20 02:00,leak,Went", None),
        (f"start,end,fault\n2025-01-01 00:00,2025-01-02 00:00,fouling\n{START},{END},leak", None),
        (f"{HEADER}other,{START},{END},fouling\nrun,{START},{END},leak", None),
        ("start,end,fault\n26-01-20 01:00,26-01-20 01:59,leak", None),
    ],
)
def test_logs_as_maintenance_systems_write_them(read, hours, log, columns):
    assert read(hours.to_csv(), log, log_columns=columns).events == LEAK


@pytest.mark.parametrize(
    "log",
    [
        f"code,came,went,text\n7,{START},{END},leak",
        "fault;start;Start Malfn (T);end;Malfunction end\nleak;20.01.2026;01:00:00;20.01.2026;01:59:00",
        f"start,duration,fault\n{START},59,leak",
        f"start,over,fault\n{START},{END},leak",
    ],
)
def test_the_option_that_a_refusal_offers_reads_the_log(read, refusal, hours, log):
    offered = re.search('--log-columns "(.*?)"', refusal(hours.to_csv(), log))[1]
    assert read(hours.to_csv(), log, log_columns=offered).events == LEAK


@pytest.mark.parametrize("end", ["", "open", "-", "9999-12-31 23:59:59", "00.00.0000"])
def test_an_open_event_lasts_to_the_end(read, hours, end):
    recording = read(hours.to_csv(), f"start,end,fault\n{START},{end},leak\n{START},{END},fouling")
    assert spans(recording) == [(60, 239, "leak"), (60, 119, "fouling")]
    assert "1 open event" in recording.notes[0]


def test_events_back_to_back_between_rows_and_overnight(read, hours):
    lines = (
        f"{START},{END},leak",
        f"{END},2026-01-20 03:00,fouling",
        "2026-01-20 00:10:05,2026-01-20 00:10:09,trip",
    )
    log = "\n".join(["start,end,fault", *lines, "2026-01-19 23:00,00:05,cold"])
    assert spans(read(hours.to_csv(), log)) == [
        (0, 5, "cold"),
        (11, 11, "trip"),
        (60, 118, "leak"),
        (119, 180, "fouling"),
    ]


def test_a_first_line_without_times_is_not_skipped(refusal, hours):
    assert "line 2: the event has no start" in refusal(
        hours.to_csv(), f"start,end,fault\n,,fouling\n{START},{END},leak"
    )


def test_choosing_among_many_codes(read, refusal, hours):
    log = "Time,Message\n" + "".join(f"{time},E{100 + n}\n" for n, time in enumerate(hours.index[::5]))
    assert "--log-faults" in refusal(hours.to_csv(), log)
    assert spans(read(hours.to_csv(), log, log_faults="E11*=leak,E130")) == [
        (50, 99, "leak"),
        (150, 154, "E130"),
    ]
    assert 'no "F1"' in refusal(hours.to_csv(), log, log_faults="F1")


def test_events_outside_the_export_are_counted(read, hours):
    log = f"start,end,fault\n2025-01-01,2025-01-02,leak\n2027-01-01,2027-01-02,leak\n{START},{END},leak"
    assert "Left out 2 events" in read(hours.to_csv(), log).notes[0]


def test_a_log_without_lines_has_no_events(read, hours):
    assert read(hours.to_csv(), "start,end,fault\n").events == ()


@pytest.mark.parametrize(
    ("log", "options", "rows"),
    [
        ("date,fault\n2026-01-20,leak", {}, (0, 239)),
        ("turbine,date,fault,remarks\nrun,2026-01-20 01:00,leak,Seal changed", {}, (60, 60)),
        ("Closed;Problem\n20.01.2026 01:00;leak", {}, (60, 60)),
        ("Reported on,Failure\n2026-01-20 01:00,leak", {}, (60, 60)),
        (
            "Order date,Fault\n2026-01-20 01:00,leak\n2026-01-20 02:00,service",
            {"log_faults": "leak"},
            (60, 60),
        ),
        ("When,Message\n2026-01-20 01:00,leak", {"log_columns": "date=When"}, (60, 60)),
        ("start,end,fault\n2026-01-20 01:00,2026-01-20 01:00,leak", {}, (60, 60)),
        ("date,fault\n2026-01-23,leak", {}, (239, 239)),
    ],
)
def test_work_orders_give_dates(read, hours, log, options, rows):
    (event,) = read(hours.to_csv(), log, **options).events
    assert (event.first, event.last, event.fault) == (*rows, "leak")
    assert event.date.strftime("%Y-%m") == "2026-01"


def test_a_log_with_a_further_date_is_not_taken_for_work_orders(refusal, hours):
    log = "start,Wiederanlauf,fault\n2026-01-20 01:00,2026-01-20 02:00,leak"
    assert 'no column "end"' in refusal(hours.to_csv(), log)
