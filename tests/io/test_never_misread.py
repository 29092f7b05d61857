"""Random recordings in random forms: read right with their options, and right or refused without."""

import gzip
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from faultgraph import InputError, read_recordings

STEP = pd.Timedelta("10min")
TIMES = {  # by their --date-format, with a function where that is no strftime pattern
    "%Y-%m-%d %H:%M:%S": None,
    "%d.%m.%Y %H:%M": None,
    "%y-%m-%d %H:%M": None,
    "%H:%M %m/%d/%Y": None,
    "%y%m%d%H%M": None,
    "labview": lambda times: (times - pd.Timestamp("1904-01-01")) // pd.Timedelta("1s"),
    "ticks": lambda times: times.as_unit("us").asi8 * 10 + 621_355_968_000_000_000,
    "datenum": lambda times: times.to_julian_date() - 1_721_058.5,
}
QUALITIES = [("Quality", 137, 28), ("StatusCode", 0, 2**31), ("Status", "{ok}", "{stale}"), ("Quality", 0, 3)]
DEVICES = [("Entity", ["B1", "B2"]), ("Kreis", ["Nord", "Süd"]), ("serial", [4, 9]), ("x", [7101, 7102])]


@st.composite
def exports(draw):
    """A table, the options that read it, and each series that it holds by the words of its name."""
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    start = pd.Timestamp(2024, draw(st.integers(1, 12)), draw(st.integers(1, 23)), draw(st.integers(0, 23)))
    times = pd.date_range(start, periods=draw(st.integers(30, 50)), freq=STEP, name="time")
    column, devices = draw(st.sampled_from([(None, [None]), *DEVICES]))
    late, sensors = draw(st.sampled_from([0, 3, 5])), ["supply", "flow"][: draw(st.integers(1, 2))]
    quality = draw(st.sampled_from([None, *QUALITIES]))
    parts, truth, options = [], {}, {"tag": [column] if column else []}
    for place, device in enumerate(devices):
        own = times + pd.Timedelta(minutes=late * place)
        part = pd.DataFrame(rng.uniform(5, 8, (len(own), len(sensors))).round(2) + 20 * place, own, sensors)
        bad = (rng.random(len(own)) < 0.1) & bool(quality)
        truth |= {(str(device or ""), sensor): part[sensor].mask(bad) for sensor in sensors}
        part.loc[bad] = 0
        part = part.assign(**{column: device}) if column else part
        parts.append(part.assign(**{quality[0]: np.where(bad, quality[2], quality[1])}) if quality else part)
    table = pd.concat(parts)
    if draw(st.booleans()):
        table = table.melt([c for c in table if c not in sensors], var_name="point", ignore_index=False)
        options["tag"].append("point")
    if draw(st.booleans()):
        table = table.sort_index(kind="stable")[:: draw(st.sampled_from([1, -1]))]
    if draw(st.booleans()):
        table = table.assign(crew=np.where(table.index < times[15], "early", "late"))
    if quality and quality[2] == 3:
        options["good_quality"] = [0]
    options["date_format"] = form = draw(st.sampled_from(list(TIMES)))
    table.insert(0, "time", TIMES[form](table.index) if TIMES[form] else table.index.strftime(form))
    return table, options, truth


def save(table, path):
    if path.suffix == ".parquet":
        return table.to_parquet(path, index=False)
    text = table.to_csv(index=False, **{"sep": ";", "decimal": ","} if path.stem == "de" else {}).encode(
        "cp1252"
    )
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            return archive.writestr("run.csv", text)
    return path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)


def assert_holds(recording, truth):
    frame = recording.to_frame()
    assert frame.shape[1] == len(truth)
    for (device, sensor), series in truth.items():
        names = [name for name in frame if device in name]
        (name,) = [name for name in names if sensor in name] if names[1:] else names
        assert len(frame) >= len(series) - 1
        assert_allclose(frame[name], series.reindex(frame.index, method="ffill"))


@settings(max_examples=250)
@given(exports(), st.sampled_from(["run.csv", "de.csv", "run.csv.gz", "run.zip", "run.parquet"]))
def test_exports(export, name):
    table, options, truth = export
    with tempfile.TemporaryDirectory() as folder:
        save(table, path := Path(folder, name))
        (recording,) = read_recordings(path, **options)
        assert_holds(recording, truth)
        assert_holds(*read_recordings(path, remembered=recording.reading), truth)
        try:
            (recording,) = read_recordings(path)
        except InputError as error:
            assert name in str(error)
            assert any(f"--{option.replace('_', '-')}" in str(error) for option in [*options, "day_first"])
        else:
            assert_holds(recording, truth)


@settings(max_examples=60)
@given(
    st.lists(st.integers(0, 99), min_size=2, max_size=8, unique=True).map(sorted),
    st.sampled_from(["ends", "durations", "changes", "came and went"]),
    st.sampled_from(["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M %p"]),
    st.booleans(),
)
def test_logs(rows, kind, form, newest_first):
    times = pd.date_range("2024-03-19 20:00", periods=101, freq=STEP)
    events = [(first, end - 1, f"fault {first}") for first, end in zip(rows[::2], rows[1::2], strict=False)]
    at, lines = times.strftime(form), []
    for first, last, fault in [(0, 0, "old"), *events]:
        start, end, after = at[first], at[last], at[last + 1]
        if fault == "old":  # the log is longer than the export
            start, end, after = (times[:3] - pd.Timedelta(days=400)).strftime(form)
        lines += {
            "ends": [(start, end, fault)],
            "durations": [(start, (last - first) * 10, fault)],
            "changes": [(start, fault), (after, "OK")],
            "came and went": [(start, fault, "Came"), (after, fault, "Went")],
        }[kind]
    headings = {"ends": "From,To,Fault", "durations": "Start,Duration (min),Fault"}.get(
        kind, "Time,Message,State"
    )
    log = pd.DataFrame(lines[:: -1 if newest_first else 1], columns=headings.split(",")[: len(lines[0])])
    (recording,) = read_recordings(pd.DataFrame({"flow": np.arange(101) / 7}, times), log)
    assert [(event.first, event.last, event.fault) for event in recording.events] == events
