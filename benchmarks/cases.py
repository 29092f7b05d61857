"""The public cases that the diagnoser is scored on, and how they are scored.

Windows are cut from a recording's first row without overlap, and those that lie wholly in one state
count. `unknown` is wrong, and on a healthy window it is a false alarm.
"""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import f1_score

import faultgraph as fg
from faultgraph.runtime.baselines.features import Seen
from faultgraph.training.baselines.assets import see
from faultgraph.training.examples import label_windows

DATA = Path(os.environ.get("FAULTGRAPH_DATA", Path(__file__).parents[2] / "shared" / "data"))


class Case(NamedTuple):
    folds: list[tuple[list[fg.Recording], list[fg.Recording]]]
    window: int | None


def cranfield():
    """Three folds, which hold out the first, second and third run of every fault."""
    runs = fg.read_recordings(sorted(DATA.glob("cranfield/*.mat")), DATA / "cranfield/events.csv")
    return Case(
        [([r for r in runs if r.name[-1] != k], [r for r in runs if r.name[-1] == k]) for k in "123"], 50
    )


def tennessee_eastman(without=None):
    """The published training and test runs of all 21 faults, with one fault kept out of training if asked."""

    def run(number, suffix, onset):
        values = np.loadtxt(DATA / f"tennessee-eastman/d{number:02}{suffix}.dat")
        values = values if values.shape[1] == 52 else values.T
        events = (fg.Event(onset, len(values) - 1, f"idv{number:02}"),) if number else ()
        return fg.Recording(
            f"d{number:02}{suffix}", tuple(f"column{n}" for n in range(1, 53)), values, events=events
        )

    train = [run(number, "", 0) for number in range(22) if f"idv{number:02}" != without]
    return Case([(train, [run(number, "_te", 160) for number in range(22)])], 20)


def heating(examples=5):
    """All healthy episodes and the first few of each fault, whose components are not told."""
    train, test = (
        fg.read_recordings(DATA / "heating" / part / "recordings", DATA / "heating" / part / "events.csv")
        for part in ("train", "test")
    )
    seen, kept = Counter(), []
    for recording in train:
        seen[state := recording.states()[-1]] += 1
        if state == "normal" or seen[state] <= examples:
            kept.append(
                replace(recording, events=tuple(replace(e, component=None) for e in recording.events))
            )
    return Case([(kept, test)], 30)


def fleet():
    """A year of 80 substations with four events of each fault, and the half year after it."""
    rows = pd.read_parquet(DATA / "fleet/readings.parquet").set_index("time")
    earlier = rows.index < "2025-09-01"
    history, watched = (
        fg.read_recordings(
            {name: own.drop(columns="substation") for name, own in part.groupby("substation")},
            DATA / "fleet" / log,
        )
        for part, log in [(rows[earlier], "history-events.csv"), (rows[~earlier], "watched-events.csv")]
    )
    return Case([(history, watched)], None)


def watched_windows(watched, shared, assets):
    """What baselines see in a fleet's windows with one fault and in 5,000 healthy ones, and their states."""
    window = shared.features.window
    new = label_windows([shared.sensors.conform(own, True) for own in watched], window, window, True)
    healthy = np.flatnonzero(new.real_healthy() & ~new.column("recovering"))
    faulty = np.flatnonzero((new.column("state") != "normal") & (new.column("second") == "normal"))
    new = new[np.union1d(np.random.default_rng(0).permutation(healthy)[:5000], faulty)]
    parts = [(*see(shared, assets[name], own), own.column("state")) for name, _, own in new.by_asset()]
    *seen, truth = map(np.concatenate, zip(*parts, strict=True))
    return Seen(*seen), truth


def whole_windows(recordings, window, stride=None):
    """The readings (window, sensor, time) and states of all windows, and which lie wholly in one state."""
    readings, states = [], []
    for recording in recordings:
        starts = np.arange(0, len(recording) - window + 1, stride or window)
        rows = starts[:, None] + np.arange(window)
        readings.append(recording.values[rows].transpose(0, 2, 1))
        states.append(recording.states()[rows])
    states = np.concatenate(states)
    return np.concatenate(readings), states[:, 0], (states == states[:, :1]).all(axis=1)


def score(truth, answers):
    truth, answers = np.asarray(truth, str), np.asarray(answers, str)
    return {
        "accuracy": np.mean(truth == answers),
        "macro_f1": f1_score(truth, answers, labels=np.unique(truth), average="macro"),
        "false_alarms": np.mean(answers[truth == "normal"] != "normal"),
    }


def difference(scores, others):
    """The mean of the paired differences, and the half width of its 95% interval."""
    paired = scores - others
    return paired.mean(), stats.t.ppf(0.975, len(paired) - 1) * paired.sem()
