"""The labelled windows that training learns from, each in a fold that can be held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from faultgraph.data import NORMAL, UNKNOWN, Recording
from faultgraph.data.windows import Windows, cut_windows
from faultgraph.diagnosis.summaries import CONTEXT

FOLDS = 5
_MOST_WINDOWS = 12_000  # more cost time and teach little, since neighbours overlap


@dataclass(frozen=True)
class Examples:
    """Windows that lie wholly in one state. `table` has a row for each.

    Its columns: `state`, `component` ("" if none was logged), `recording` and `event` (numbers),
    `generated`, `recovering` (it looks back on an event), `fold`, and `judged`, which is false where a
    window shares rows with another fold.
    """

    windows: Windows
    table: pd.DataFrame

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, chosen: np.ndarray) -> "Examples":
        return Examples(self.windows[chosen], self.table.iloc[chosen].reset_index(drop=True))

    def column(self, name: str) -> np.ndarray:
        return self.table[name].to_numpy(copy=True)

    def weights(self) -> np.ndarray:
        """Weights under which all states count alike, and within one, real and generated windows do."""
        size = self.table.groupby(["state", "generated"])["state"].transform("size")
        kinds = self.table.groupby("state")["generated"].transform("nunique")
        return (1 / (size * kinds)).to_numpy()

    def with_short_memory(self, rows: int, rng: np.random.Generator) -> "Examples":
        """The same examples, with a fifth of them cut off from some of the `rows` rows before them.

        Otherwise a short past would mark the start of a recording, where most plants are healthy.
        """
        windows = self.windows
        kept = np.where(
            rng.random(len(self)) < 0.2, rng.integers(-rows // 3, rows + 1, len(self)).clip(0), rows
        )
        earliest = np.maximum(windows.earliest, windows.start - kept)
        return Examples(replace(windows, earliest=earliest), self.table)


def label_windows(
    recordings: Sequence[Recording], window: int, stride: int, rng: np.random.Generator
) -> Examples:
    """Examples without folds. Windows with a blank row, or in an event of unknown kind, are left out."""
    windows = cut_windows(recordings, window, stride)
    starts = np.split(windows.start, np.flatnonzero(np.diff(windows.recording)) + 1)
    table = pd.concat(
        [_labels(*pair, window) for pair in zip(recordings, starts, strict=True)], ignore_index=True
    )
    table["recording"] = windows.recording
    table["event"] = table.groupby(["recording", "event"]).ngroup()
    examples = Examples(windows, table)[np.flatnonzero(table.pop("usable") & (table["state"] != UNKNOWN))]
    return examples[_thinned(examples.table, rng)]


def _labels(recording: Recording, starts: np.ndarray, window: int) -> pd.DataFrame:
    event_of_row = np.full(len(recording), -1)
    for number, event in enumerate(recording.events):
        event_of_row[event.first : event.last + 1] = number
    states = np.array([*(event.fault for event in recording.events), NORMAL])
    components = np.array([*(event.component or "" for event in recording.events), ""])
    state_of_row = np.unique(states, return_inverse=True)[1][event_of_row]
    changes = np.cumsum(np.diff(state_of_row, prepend=-1) != 0)
    blanks = np.append(0, np.cumsum(np.isnan(recording.values).all(axis=1)))
    logged = np.append(0, np.cumsum(event_of_row >= 0))
    ends = starts + window
    events = event_of_row[starts]
    return pd.DataFrame(
        {
            "state": states[events],
            "component": components[events],
            "event": events,
            "generated": recording.generated,
            "recovering": logged[starts] > logged[(ends - CONTEXT * window).clip(0)],
            "usable": (changes[starts] == changes[ends - 1]) & (blanks[starts] == blanks[ends]),
        }
    )


def _thinned(table: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """At most _MOST_WINDOWS rows, taken from the largest groups so that rare faults keep all theirs.

    A fault's components split its share. Healthy time, which every fault is told from, has two shares.
    """
    shuffled = table.iloc[order := rng.permutation(len(table))]
    components = shuffled.groupby(["state", "generated"])["component"].transform("nunique")
    rank = shuffled.groupby(["state", "component", "generated"]).cumcount() * components
    rank = rank / np.where(shuffled["state"] == NORMAL, 2, 1)
    return np.sort(order[np.argsort(rank.to_numpy(), kind="stable")[:_MOST_WINDOWS]])


def fold_of_recordings(recordings: Sequence[Recording]) -> np.ndarray:
    """Deal the recordings out to the folds, so that those of one fault land in different ones."""
    order = sorted(range(len(recordings)), key=lambda n: sorted({e.fault for e in recordings[n].events}))
    return np.argsort(order) % FOLDS


def in_folds(examples: Examples, fold_of_recording: np.ndarray) -> Examples:
    """Hold out whole recordings. A state that would then lie in one fold is cut into blocks of time."""
    windows = examples.windows
    fold, judged = fold_of_recording[windows.recording], np.ones(len(examples), bool)
    for members in map(np.asarray, examples.table.groupby(["state", "generated"]).indices.values()):
        if len(set(fold[members])) == 1:
            fold[members] = np.arange(len(members)) * FOLDS // len(members)
            judged[members] = _apart_from_other_folds(windows[members], fold[members])
    return Examples(windows, examples.table.assign(fold=fold, judged=judged))


def _apart_from_other_folds(windows: Windows, fold: np.ndarray) -> np.ndarray:
    place = windows.recording * 2**40 + windows.start  # rising, and far apart between recordings
    first_overlap = np.searchsorted(place, place - windows.length, side="right")
    last_overlap = np.searchsorted(place, place + windows.length) - 1
    return fold[first_overlap] == fold[last_overlap]


def random_fifth(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Marks every fifth window of each state, drawn at random: the paper's validation set."""
    order = rng.permutation(len(labels))
    held = np.zeros(len(labels), bool)
    held[order[np.argsort(labels[order], kind="stable")][min(4, len(labels) - 1) :: 5]] = True
    return held
