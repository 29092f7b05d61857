from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultgraph.data import Event, Recording
from faultgraph.data.splits import split_recordings, split_windows
from faultgraph.errors import InputError

WINDOW = 10


def recordings(*logs, rows=1000):
    """Each reading says where it comes from: 10,000 × its recording + its row."""
    return [
        Recording(
            f"r{n}", ("a",), 10_000.0 * n + np.arange(rows)[:, None], events=tuple(Event(*e) for e in log)
        )
        for n, log in enumerate(logs)
    ]


def rows_tested(fold):
    return [10_000 * place + row for place, first, stop in fold.test for row in range(first, stop)]


def rows_trained(fold, data):
    values = np.concatenate([recording.values[:, 0] for recording in fold.training(data)])
    return values[~np.isnan(values)]


LEAK, JAM, LATE_LEAK = (100, 299, "leak"), (400, 599, "jam"), (700, 899, "leak")
CASES = {
    "recordings": recordings([LEAK], [LEAK], [JAM], [JAM], [JAM], []),
    "events": recordings([LEAK, JAM, LATE_LEAK]),
    "blocks": recordings([LEAK], [JAM]),
}


@given(kind=st.sampled_from(list(CASES)), folds=st.integers(2, 8), seed=st.integers(0, 99))
def test_every_row_is_tested_once_and_never_beside_a_training_row(kind, folds, seed):
    data = CASES[kind]
    split = split_recordings(data, WINDOW, folds, seed)
    assert split.kind == kind
    everything = sorted(row for fold in split.folds for row in rows_tested(fold))
    assert everything == np.concatenate([recording.values[:, 0] for recording in data]).tolist()
    for fold in split.folds:
        near = np.add.outer(rows_tested(fold), np.arange(-2 * WINDOW, 2 * WINDOW + 1))
        assert len(near)
        assert not np.isin(rows_trained(fold, data), near).any()
        assert "leak" in {event.fault for recording in fold.training(data) for event in recording.events}


def test_one_rare_fault_does_not_weaken_the_split_for_the_rest():
    assert split_recordings(recordings([LEAK], [LEAK], [JAM]), WINDOW).kind == "recordings"


def test_the_only_healthy_recording_is_never_held_out_whole():
    data = recordings([(0, 999, "leak")], [(0, 999, "leak")], [])
    assert split_recordings(data, WINDOW).kind == "blocks"


def test_the_papers_split_keeps_a_fixed_tenth_of_each_state():
    data = CASES["blocks"]
    split = split_windows(data, WINDOW)
    assert len(split.folds) == 10
    assert len(set(split.folds)) == 1
    fold = split.folds[0]
    states = ["/".join(set(data[place].states()[first:stop])) for place, first, stop in fold.test]
    assert pd.Series(states).value_counts().to_dict() == {"normal": 16, "leak": 2, "jam": 2}
    assert not np.isin(rows_trained(fold, data), rows_tested(fold)).any()
    assert split_windows(data, WINDOW, seed=1) != split == split_windows(data, WINDOW)


def test_windows_begin_again_after_a_break_in_time():
    times = pd.to_datetime(np.r_[0:503, 900:1397], unit="s")
    data = [replace(recordings([LEAK])[0], times=times, step=pd.Timedelta("1s"))]
    for _, first, stop in split_windows(data, WINDOW).folds[0].test:
        assert (first % 10 == 0 and stop <= 503) or (first % 10 == 3 and first >= 503)


@pytest.mark.parametrize("split", [split_recordings, split_windows])
def test_generated_recordings_only_train(split):
    *data, made = recordings([LEAK], [LEAK], [LEAK])
    data.append(replace(made, generated=True))
    for fold in split(data, WINDOW).folds:
        assert all(span.recording != 2 for span in fold.test)
        assert fold.training(data)[-1] is data[2]


def test_a_simulation_alone_is_split_like_any_data():
    simulated = [replace(recording, generated=True) for recording in CASES["recordings"]]
    assert split_recordings(simulated, WINDOW) == split_recordings(CASES["recordings"], WINDOW)


@pytest.mark.parametrize(
    ("data", "folds", "cause"),
    [
        (recordings([], []), None, "No logged fault"),
        (recordings([(5, 9, "blip")]), None, "shorter --window"),
        (CASES["recordings"], 1, "at least 2"),
    ],
)
def test_what_cannot_be_split_is_refused(data, folds, cause):
    with pytest.raises(InputError, match=cause):
        split_recordings(data, WINDOW, folds)
