"""Layouts, numbers, formats and limits."""

import gzip
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from faultgraph.data import MAX_SENSORS, limits
from faultgraph.errors import InputError
from faultgraph.io import read_recordings

T0, T1, T2 = (f"2026-01-20 00:0{minute}:00" for minute in range(3))


@pytest.mark.parametrize(
    "text",
    [
        f"sep=;\ntime;a;b\n{T0};1,5;2\n{T1};3,5;4\n",
        f"time, a, b\n{T0}, 1.5, 2\n{T1}, 3.5, 4\n",
        f'"time", "a", "b"\n"{T0}", "1.5", "2"\n"{T1}", "3.5", "4"\n',
        f"time,a,b,\n{T0},1.5,2,\n{T1},3.5,4,\n",
        f"time,a,b\n{T0},1.5,2,\n{T1},3.5,4,\n",
        f"time,a,b,\n{T0},1.5,2\n{T1},3.5,4\n",
        f",time,a,b\n0,{T0},1.5,2\n1,{T1},3.5,4\n",
        f",a,b\n{T0},1.5,2\n{T1},3.5,4\n",
        f"b,a,time\n2,1.5,{T0}\n4,3.5,{T1}\n",
        f",Boiler,\ntime,a,b\n{T0},1.5,2\n{T1},3.5,4\n",
        f"time,a,b\n,Supply side,Return side\n,°C,bar\n{T0},1.5,2\n{T1},3.5,4\n",
        f"TOA5,site,CR1,12\nTIMESTAMP,RECORD,a,b\nTS,RN,°C,kPa\n,,Avg,Smp\n{T0},0,1.5,2\n{T1},1,3.5,4\n",
        f"time,a,b\n{T0},1.5,2\n{T1},3.5,4\nTotal,5.0,6\n",
        f"time,a,b\n{T0},1.5,2\n{T1},3.5,4\n{T2},5",
        f"time,a,b\n{T0},1.5 °C,2 bar\n{T1},3.5 °C,4 bar\n",
        f'time,a,b,remark\n{T0},1.5,2,"two\nlines"\n{T1},3.5,4,\n',
        f"time a b\n{T0} 1,5 2\n{T1}   3,5 4\n",
        "logged,a,b\n1768867200,1.5,2\n1768867260,3.5,4\n",
        "# a b\n1.5 2\n3.5 4\n",
        "Rig 3\n\na,b\n°C,bar\n1.5,2\n\na,b\n3.5,4\nTotal,6\n",
        "year,month,day,hour,minute,a,b\n2026,1,20,0,0,1.5,2\n2026,1,20,0,1,3.5,4\n",
        f"time,a,time,b\n{T0},1.5,{T0},2\n{T1},3.5,{T1},4\n",
        f"time,a,b\n{T0},1.5,\n{T0},,2\n{T1},3.5,4\n",
        f"when,what,amount\n{T0},a,1.5\n{T0},b,2\n{T1},a,3.5\n{T1},b,4\n",
        f"a,{T0},1.5\nb,{T0},2\na,{T1},3.5\nb,{T1},4\n",
    ],
)
def test_layouts(read, text):
    recording = read(text)
    assert dict(zip(recording.sensors, recording.values.T.tolist(), strict=True)) == {
        "a": [1.5, 3.5],
        "b": [2, 4],
    }


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1.234,5|0,5|1.234", [1234.5, 0.5, 1234]),
        ("1,234.5|0.5|1,234", [1234.5, 0.5, 1234]),
        ("1\xa0234,5|0,5|1,234", [1234.5, 0.5, 1.234]),
        ("−1.5|(2.5)|3.5-", [-1.5, -2.5, -3.5]),
        ("1.5|inf|approx 3", [1.5, np.nan, np.nan]),
        ("On|off|ON", [1, 0, 1]),
        ("1.5|Off|2.5", [1.5, np.nan, 2.5]),
    ],
)
def test_numbers(read, cells, values):
    rows = "".join(f"{time};{cell}\n" for time, cell in zip((T0, T1, T2), cells.split("|"), strict=True))
    assert_array_equal(read(f"time;a\n{rows}").values[:, 0], values)


def test_a_mark_that_reads_two_ways_is_asked_for(read, refusal):
    text = f"time;a\n{T0};1,234\n{T1};2,345\n"
    assert 'line 2: "1,234"' in refusal(text)
    assert read(text, decimal=",").values[0, 0] == 1.234
    assert read(text, decimal=".").values[0, 0] == 1234


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Rücklauf °C", "cp1252"),
        ("Температура подачи", "cp1251"),
        ("供水温度传感器", "gbk"),
        ("débit", "utf-16-be"),
    ],
)
def test_encodings(read, name, encoding):
    assert read(f"time;{name}\n{T0};1,5\n{T1};2,5\n".encode(encoding)).sensors == (name,)


def test_the_encoding_is_judged_on_the_whole_file(read):
    tags = "Температура подачи", "Температура обрата"
    rows = "".join(f"{T0};{'x' * 1000};1\n" for _ in range(1100)) + "".join(
        f"{t};{tag};2\n" for t in (T1, T2) for tag in tags
    )
    assert read(f"time;tag;value\n{rows}".encode("cp1251")).sensors[1:] == tags


def test_repeated_names_take_their_group(read):
    assert read(f",B1,,B2,\ntime,T,F,T,F\n{T0},1,2,3,4\n{T1},5,6,7,8\n").sensors == (
        "B1 T",
        "B1 F",
        "B2 T",
        "B2 F",
    )


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "run.csv", "is empty"),
        ("time,a,b\n", "run.csv", "no rows"),
        ("time,a\n2601200800,1\n2601200801,2\n", "run.csv", "--date-format"),
        (f"time,a,b\n{T0},1,2\n{T1},1,5,2\n{T2},1,2\n", "run.csv", "line 3 has 4 cells"),
        (f"time,aa,bb\n{T0},1,2\ntime,bb,aa\n{T1},2,1\n", "run.csv", "second header"),
        (f'time,a,b\n{T0},1,2\n{T1},"1,2\n{T2},1,2\n', "run.csv", "never closed"),
        (f"time,a\n{T0},1 kW\n{T1},2 bar\n", "run.csv", "mixes units"),
        ("a b c\n1.5 2 3\n1.5 2\n1.5 2 3\n", "run.txt", "line 3 has 2 cells"),
        (np.random.default_rng(0).bytes(5000), "run.csv", "run.csv"),
        (gzip.compress(b"a,b\n1.5,2\n", mtime=0), "run.csv", "is not text"),
        (gzip.compress(b"a,b\n" + b"1.5,2\n" * 99)[:-9], "run.csv.gz", "damaged"),
        *[(b"no such thing", f"run.{suffix}", "damaged") for suffix in ("xlsx", "parquet", "mat")],
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_refusals_name_the_cause(refusal, content, name, cause):
    assert cause in refusal(content, name=name)


@pytest.mark.parametrize("marks", [{}, {"sep": ";", "decimal": ","}])
def test_words_line_breaks_and_a_footer_among_the_numbers(read, hours, marks):
    frame = hours.assign(remark="two\nlines").reset_index()
    frame.insert(0, "state", np.repeat([0, 2], 120))
    text = frame.to_csv(index=False, **marks).replace(f"70{marks.get('decimal', '.')}0", "Bad")
    recording = read(f"{text}End of file\n", label="state")
    assert_array_equal(recording.values, hours.replace({"supply": {70.0: np.nan}}))
    assert [(event.first, event.fault) for event in recording.events] == [(120, "2")]


@pytest.mark.parametrize("spoilt", [False, True])
def test_a_file_of_several_blocks(read, spoilt):
    times = pd.date_range("2026-01-20", periods=50_000, freq="s", name="time")
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50_000, 2)).round(3), times, ["a [°C]", "b"])
    if spoilt:
        frame.iloc[-9, 0] = np.nan
    recording = read("\ufeff" + frame.to_csv(na_rep="Bad") + "End of file" * spoilt)
    assert (recording.sensors, recording.times[-1]) == (tuple(frame), times[-1])
    assert_array_equal(recording.values, frame)


def test_workbooks(tmp_path, hours):
    path = tmp_path / "run.xlsx"
    hours = hours.assign(flow=hours.flow.add(0.001).round(3))
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["Exported by the night shift"]}).to_excel(
            book, sheet_name="Notes", index=False
        )
        hours.to_excel(book, sheet_name="Monday")
    assert_array_equal(read_recordings(path)[0].values, hours)
    with pd.ExcelWriter(path, mode="a") as book:
        hours[:9].to_excel(book, sheet_name="Tuesday")
    with pytest.raises(InputError, match="--sheet"):
        read_recordings(path)
    assert len(read_recordings(path, sheet="tuesday")[0]) == 9


def test_matlab_matrices_are_recordings_and_single_columns_are_not(tmp_path):
    values = np.random.default_rng(0).normal(size=(30, 3))
    savemat(tmp_path / "rig.mat", {"Set1_1": values, "T1": values, "EvoFault1_1": values[:, :1]})
    first, second = read_recordings(tmp_path / "rig.mat")
    assert (first.name, second.name, first.sensors, first.times) == ("Set1_1", "T1", ("1", "2", "3"), None)
    assert_array_equal(first.values, values)


def test_frames_are_read_and_left_as_they_were(hours):
    before = hours[::-1].copy()
    given = {"index": before, "column": hours.reset_index(), "text": hours.reset_index().astype(str)}
    for recording in read_recordings(given):
        assert_array_equal(recording.values, hours)
        assert recording.step == pd.Timedelta("1min")
    assert before.equals(hours[::-1])
    assert read_recordings(hours.reset_index(drop=True))[0].times is None


def test_a_folder_gives_its_recordings_only(save, hours, tmp_path):
    save(hours.to_csv(), "week/monday.CSV")
    save("start,end,fault\n0,1,leak\n", "faults.csv")
    save("Exports of 2026.\nAsk the night shift.\n", "readme.txt")
    save("x", "~$open.xlsx")
    (recording,) = read_recordings([tmp_path, tmp_path / "week" / "monday.CSV"])
    assert "readme.txt" in " ".join(recording.notes)
    save(hours.to_csv(), "monday.csv")
    with pytest.raises(InputError, match='Two recordings are named "monday"'):
        read_recordings(tmp_path)


def test_limits(read, refusal, monkeypatch, tmp_path):
    wide = pd.DataFrame(np.full((2, MAX_SENSORS + 1), 0.5)).add_prefix("s").to_csv(index=False)
    assert "limit is 2,000" in refusal(wide)
    assert read(wide, sensors="s1,s2").sensors == ("s1", "s2")
    monkeypatch.setattr(limits, "SMALL_BYTES", 2**20)
    assert "unpacks to more than" in refusal(gzip.compress(b"0,0\n" * 2**22), name="run.csv.gz")
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match="unpacks to more than"):
        read_recordings(tmp_path / "far.xlsx")


def test_plain_files_are_read_without_heavy_imports(save, hours, tmp_path):
    save(hours.rename(columns={"supply": "supply [°C]"}).to_csv())
    hours.to_parquet(tmp_path / "other.parquet")
    program = "import sys, faultgraph as fg; fg.read_recordings(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True).split()
    assert not {"torch", "scipy", "chardet", "pint", "python_calamine"} & {*loaded}


def test_one_episode_in_several_exports(shared_data):
    recordings = {recording.name: recording for recording in read_recordings(shared_data.parent / "exports")}
    assert len(recordings) >= 8
    for name, recording in recordings.items():
        expected = pd.read_csv(
            shared_data.parent / "exports" / ("gaps.csv" if "gaps" in name else "clean.csv"), index_col=0
        )
        assert recording.sensors == tuple(expected)
        assert_array_equal(recording.values, expected)
        assert list(recording.times.strftime("%Y-%m-%d %H:%M:%S")) == list(expected.index)


def test_files_without_a_header(shared_data):
    path = shared_data / "tennessee-eastman" / "d01_te.dat"
    assert_array_equal(read_recordings(path)[0].values, np.loadtxt(path))


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_stray_quotes_in_an_uneven_row_are_refused_by_line(refusal):
    rows = [f"{row % 7}.5,{row % 5}.5" for row in range(3000)]
    rows[2800] = '1.5, "a,"b\nc"'
    assert "line 2802 has a stray quote" in refusal("\n".join(["supply,flow", *rows]))
