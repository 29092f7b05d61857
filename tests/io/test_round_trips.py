"""Random readings, saved in random combinations of the usual forms, come back as they were."""

import gzip
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from faultgraph.data import Event, Recording, conform
from faultgraph.io import read_recordings, write_recordings

NAMES = ["T_supply", "Rücklauf", "PT-312", "AHU: Fan Speed", "flow", "B2.valve", "FIC101.PV"]
WORDS = ["", "Bad", "I/O Timeout", "#VALUE!", "Calc Failed", "-", "Störung"]
CLOCKS = ["%H:%M:%S", "%I:%M:%S %p", "%H:%M:%S.%f"]
DAYS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%b-%y",
    "%d %B %Y",
    "%b %d %Y",
    "%Y%m%d",
]
NUMBERS = {
    "seconds": lambda time: f"{time.value // 10**9}",
    "milliseconds": lambda time: f"{time.value // 10**6}",
    "nanoseconds": lambda time: f"{time.value}",
    "serial": lambda time: f"{(time - pd.Timestamp('1899-12-30')) / pd.Timedelta('1D'):.8f}",
}


@st.composite
def frames(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=5, unique=True))
    rows = draw(st.integers(30, 60))
    values = rng.normal(0, draw(st.sampled_from([1, 3000])), (rows, len(names))).round(
        draw(st.integers(1, 2))
    )
    values[rng.random(values.shape) < 0.02] = np.nan
    start = pd.Timestamp(2026, draw(st.integers(1, 12)), draw(st.integers(13, 25)), draw(st.integers(0, 23)))
    times = pd.date_range(start, periods=rows, freq=draw(st.sampled_from(["1s", "10s", "1min", "15min"])))
    return pd.DataFrame(values, times, names)


@st.composite
def exports(draw, frame):
    separator, decimal = draw(st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|.", ",,"]))
    spelling = draw(st.sampled_from([*DAYS, *NUMBERS]))
    clock, word = draw(st.sampled_from(CLOCKS)), draw(st.sampled_from(WORDS))
    apart = spelling in DAYS and draw(st.booleans())

    def when(time):
        if spelling in NUMBERS:
            return [NUMBERS[spelling](time).replace(".", decimal)]
        return [f"{time:{spelling}}", f"{time:{clock}}"] if apart else [f"{time:{spelling} {clock}}"]

    def number(value):
        return word if np.isnan(value) else str(value).replace(".", decimal)

    header = (
        ["Date", "Time"] if apart else [draw(st.sampled_from(["time", "Timestamp", " DATETIME", "Zeit"]))]
    )
    above, units = (
        draw(st.sampled_from([[], [["Plant export"], []], [["Site", "North"], ["Exported", "2026-12-31"]]])),
        [],
    )
    if draw(st.booleans()):
        header += ["TagName", "Value", "Quality"]
        body = [[*when(t), name, number(v), "192"] for name in frame for t, v in frame[name].items()]
    else:
        units = draw(st.sampled_from([[], [[""] * len(header) + ["°C"] * frame.shape[1]]]))
        header += list(frame)
        body = [[*when(t), *map(number, row)] for t, *row in frame.itertuples()]
        body = body[:: draw(st.sampled_from([1, -1]))]
    body[20:20] = draw(st.sampled_from([[], [[]], [header], [[""] * len(header)], body[18:20]]))
    below = draw(st.sampled_from([[], [[], ["End of report"]], [["Rows", "60"]]]))
    quote = '"' if separator == decimal or draw(st.booleans()) else ""
    lines = [
        separator.join(f"{quote}{cell}{quote}" for cell in row)
        for row in [*above, header, *units, *body, *below]
    ]
    text = draw(st.sampled_from(["\n", "\r\n", "\r"])).join(lines)
    return text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))


def read_back(content, name="run.csv", **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        content(path) if callable(content) else path.write_bytes(content)
        (recording,) = read_recordings(path, **options)
    return recording


def assert_holds(recording, frame):
    assert recording.name == "run"
    assert recording.sensors == tuple(frame)
    assert_array_equal(recording.values, frame.to_numpy())
    assert list(recording.times) == list(frame.index)


@settings(max_examples=200)
@given(frames(), st.data(), st.booleans())
def test_text_exports(frame, data, packed):
    content = data.draw(exports(frame))
    assert_holds(read_back(gzip.compress(content), "run.csv.gz") if packed else read_back(content), frame)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "txt"])
@settings(max_examples=10)
@given(frame=frames())
def test_other_formats(suffix, frame):
    frame = frame.rename(columns=lambda name: name.replace(" ", "_"))
    writers = {
        "parquet": frame.to_parquet,
        "xlsx": lambda path: frame.to_excel(path, startrow=2, startcol=1, index_label="time"),
        "txt": lambda path: path.write_text(frame.reset_index(names="time").to_string(index=False), "utf-8"),
    }
    assert_holds(read_back(writers[suffix], f"run.{suffix}"), frame)


@given(
    frames(),
    st.lists(st.sampled_from(["=1+1", "+A", "-B", "@c", "'=d", "a,b", 'say "x"']), min_size=5, unique=True),
    st.booleans(),
    st.booleans(),
)
def test_our_own_files(frame, names, timed, generated):
    values = frame.to_numpy(copy=True)
    values[7] = np.nan
    times, step = (frame.index, frame.index[1] - frame.index[0]) if timed else (None, None)
    events = (Event(3, 9, names[0], names[1]), Event(12, 20, names[2]))
    written = Recording(
        names[3], tuple(names[: frame.shape[1]]), values, times, step, events, generated=generated
    )
    with tempfile.TemporaryDirectory() as folder:
        write_recordings([written], folder)
        (back,) = read_recordings(folder, Path(folder, "events.csv"))
    assert (back.name, back.sensors, back.events, back.step) == (written.name, written.sensors, events, step)
    assert (back.generated, back.notes) == (generated, ())
    assert_array_equal(back.values, values)


@settings(max_examples=60)
@given(st.integers(0, 2**16), st.sampled_from(["jitter", "uneven", "on change"]), st.integers(40, 190))
def test_later_rows_never_change_earlier_ones(seed, kind, cut):
    rng = np.random.default_rng(seed)
    seconds = rng.integers(57, 64, 200) if kind == "jitter" else rng.integers(1, 100, 200)
    seconds[rng.random(200) < 0.02] = rng.choice([20, 130, 5000])
    times = pd.Timestamp("2026-01-20") + pd.to_timedelta(seconds.cumsum(), "s")
    frame = pd.DataFrame({"time": times, "value": rng.normal(size=200).round(1)})
    if kind == "on change":
        frame["tag"] = ["a", "b", *rng.choice(["a", "b"], 198)]
    whole, part = (read_recordings(rows, step="1min")[0] for rows in (frame, frame[:cut]))
    part = conform(part, whole.sensors, whole.step)
    assert list(part.times) == list(whole.times[: len(part)])
    assert_array_equal(part.values, whole.values[: len(part)])
