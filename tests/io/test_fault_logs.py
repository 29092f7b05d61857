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
        (f"run,{START},{END},leak\nrun,{END},2026-01-20 03:00,fouling", 'line 3: the event "fouling"'),
        (f"run,{START},{END},leak\nrun,{START},{END},normal", "overlaps"),
        (f"run,{START},,leak", "has no end"),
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
