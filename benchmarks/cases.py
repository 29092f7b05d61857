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
from scipy import stats
from sklearn.metrics import f1_score

import faultgraph as fg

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
