"""A file is one long batch: however its rows are cut, the engine finds the same."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import faultgraph as fg
from faultgraph.runtime.alarms.statement import statements
from faultgraph.runtime.streams.checkpoint import dump_checkpoint, load_checkpoint
from faultgraph.runtime.streams.follow import joined
from faultgraph.runtime.streams.stream import Stream, answer


@pytest.fixture(scope="module", params=["runs", "seasons"])
def case(request, loop, loop_history, building, changed):
    if request.param == "runs":
        return fg.Diagnoser(10, model="trees").fit(loop_history), loop("new", "blockage", seed=20)

    def metered(recording):
        values = np.c_[recording.values, 100 + recording.values[:, 4].cumsum()]
        return replace(recording, sensors=(*recording.sensors, "energy meter"), values=values)

    new = changed(building(start="2026-01-01", days=13), "2026-01-05", "2026-01-10", T_tap=lambda t: t - 3)
    return fg.Diagnoser().fit(metered(building(start="2024-12-01", days=60))), metered(new)


@given(
    seed=st.integers(0, 2**16),
    cuts=st.sets(st.integers(1, 299), max_size=12),
    stride=st.sampled_from([None, 4, 25]),
)
def test_any_cutting_gives_the_windows_and_alarms_of_diagnose(case, seed, cuts, stride):
    (diagnoser, recording), rng = case, np.random.default_rng(seed)
    values, rows = recording.values.copy(), np.arange(len(recording))
    values[rng.random(values.shape) < 0.02] = rng.choice([np.nan, np.inf, 9.9e37])
    dead, gap = rng.integers(0, 260, 2)
    values[dead : dead + 40, rng.integers(values.shape[1])] = np.nan
    kept = (rows < gap) | (rows >= gap + rng.choice([0, 8, 80]))
    recording = replace(recording, values=values[kept], times=recording.times[kept], events=())
    whole, model = diagnoser.diagnose(recording, stride), diagnoser.fitted

    stream, findings = Stream.of(model, recording, stride), []
    for batch in np.split(np.arange(len(recording)), sorted(cuts)):
        findings += answer(model, stream.take(model, recording.ticks()[batch], recording.values[batch]))
        stream = load_checkpoint(dump_checkpoint(stream))
    windows = pd.DataFrame(joined(model, findings).columns(model)).iloc[:, 2:-1].astype({"fault": "str"})
    pd.testing.assert_frame_equal(windows, whole.windows.iloc[:, 3:], atol=2e-6)
    found = statements(model, stream, [alarm for finding in findings for alarm in finding.ended])
    pd.testing.assert_frame_equal(
        pd.DataFrame(map(dict, found)),
        pd.DataFrame(dict(alarm.statement) for alarm in whole.records),
        atol=2e-6,
    )


def test_threads_and_shared_batches_change_nothing(case):
    diagnoser, recording = case
    model, streams = diagnoser.fitted, [Stream.of(diagnoser.fitted, recording, 1) for _ in range(40)]
    due = (
        windows for stream in streams for windows in stream.take(model, recording.ticks(), recording.values)
    )
    faults = np.concatenate([finding.answers.fault for finding in answer(model, due, threads=2)])
    assert list(faults) == list(diagnoser.diagnose(recording, 1).windows["fault"]) * 40
