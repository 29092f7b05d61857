"""The labelled windows that training learns from, each in a fold that can be held out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from faultgraph.data import NORMAL, UNKNOWN, Recording
from faultgraph.data.splits import deal
from faultgraph.data.windows import Windows, cut_windows
from faultgraph.runtime.baselines.summaries import LOOK_BACK
from faultgraph.runtime.model import Spans, asset_of, spans_of
from faultgraph.runtime.sensors import Sensors

FOLDS = 5
EVERY_FOLD = -1
_LONGEST_BLOCK = pd.Timedelta(days=28)  # held out whole; a shorter one would be too like its neighbours


@dataclass(frozen=True)
class Examples:
    """Windows in which no event begins or ends. `table` has a row for each, with these columns:

    state, second   its fault or `normal`, and a further fault or `normal`
    component       that of its event, or ""
    asset           whose baseline it is measured against
    recording, event   numbers
    generated       whether its recording is
    recovering      whether it looks back on an event
    in_step         whether `diagnose` would cut this window; the others overlap those
    fold            held out together when the scorers are trained
    also            another fold whose real data it was made from, EVERY_FOLD, or else the same
    block           held out together when the baseline is fitted
    judged          false where it shares rows with another fold
    """

    windows: Windows
    table: pd.DataFrame

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, chosen: np.ndarray) -> "Examples":
        return Examples(self.windows[chosen], self.table.iloc[chosen].reset_index(drop=True))

    def column(self, name: str) -> np.ndarray:
        return self.table[name].to_numpy(copy=True)

    def real_healthy(self) -> np.ndarray:
        return (self.column("state") == NORMAL) & ~self.column("generated")

    def spans(self, sensors: Sensors, rows: int) -> Iterator[Spans]:
        """The windows of one asset with the rows before them, a batch at a time."""
        return spans_of(self.windows, self.table["asset"].iloc[0], sensors, rows)

    def by_asset(self, names: Sequence[str] | None = None) -> Iterator[tuple[str, np.ndarray, "Examples"]]:
        """Each of those assets or of all, its places, and its examples with its own recordings alone."""
        groups = {
            str(asset): places for asset, places in self.table.groupby("asset", sort=False).indices.items()
        }
        for asset in groups if names is None else names:
            places = groups[asset]
            chosen = self[np.asarray(places)]
            numbers, recording = np.unique(chosen.windows.recording, return_inverse=True)
            recordings = [chosen.windows.recordings[number] for number in numbers]
            windows = replace(chosen.windows, recordings=recordings, recording=recording)
            yield asset, np.asarray(places), Examples(windows, chosen.table)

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


def label_windows(recordings: Sequence[Recording], window: int, stride: int, fleet: bool) -> Examples:
    """Examples without folds. Windows with a blank row, or in an event of unknown kind, are left out."""
    windows = cut_windows(recordings, window, stride)
    starts = np.split(windows.start, np.flatnonzero(np.diff(windows.recording)) + 1)
    parts = [_labels(*pair, window) for pair in zip(recordings, starts, strict=True)]
    table = pd.DataFrame({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
    assets = [asset_of(recording, fleet) for recording in recordings]
    table["asset"] = np.array(assets, object)[windows.recording]
    table["recording"] = windows.recording
    table["generated"] = np.array([recording.generated for recording in recordings])[windows.recording]
    table["event"] = table.groupby(["recording", "event"]).ngroup()
    table["in_step"] = (windows.start - windows.earliest) % window < stride
    known = (table["state"] != UNKNOWN) & (table["second"] != UNKNOWN)
    return Examples(windows, table)[np.flatnonzero(table.pop("usable") & known)]


def _labels(recording: Recording, starts: np.ndarray, window: int) -> dict[str, np.ndarray]:
    ends = starts + window
    blanks = np.append(0, np.cumsum(np.isnan(recording.values).all(axis=1)))
    logged = np.append(0, np.cumsum(~recording.healthy()))
    event, other = np.full((2, len(starts)), -1)
    usable = blanks[starts] == blanks[ends]
    for number, entry in enumerate(recording.events):
        touched = slice(
            np.searchsorted(ends, entry.first, "right"), np.searchsorted(starts, entry.last, "right")
        )
        usable[touched] &= (starts[touched] >= entry.first) & (ends[touched] <= entry.last + 1)
        other[touched], event[touched] = event[touched], number
    states = np.array([*(entry.fault for entry in recording.events), NORMAL], object)
    components = np.array([*(entry.component or "" for entry in recording.events), ""], object)
    return {
        "state": states[event],
        "second": states[other],
        "component": components[event],
        "event": event,
        "recovering": logged[starts] > logged[(ends - LOOK_BACK * window).clip(0)],
        "usable": usable,
    }


def states_in(table: pd.DataFrame) -> tuple[str, ...]:
    return (NORMAL, *sorted({*table["state"], *table["second"]} - {NORMAL}))


def thinned(table: pd.DataFrame, most: int, rng: np.random.Generator) -> np.ndarray:
    """The places of at most so many rows, taken from the largest groups so that rare faults keep all theirs.

    A fault's components split its share. Healthy time, which every fault is told from, has two shares.
    """
    shuffled = table.iloc[order := rng.permutation(len(table))]
    components = shuffled.groupby(["state", "generated"])["component"].transform("nunique")
    rank = shuffled.groupby(["state", "component", "generated"]).cumcount() * components
    rank = rank / np.where(shuffled["state"] == NORMAL, 2, 1)
    return np.sort(order[np.argsort(rank.to_numpy(), kind="stable")[:most]])


def balanced(table: pd.DataFrame) -> np.ndarray:
    """Weights under which all states count alike, and within one, real and generated windows do."""
    size = table.groupby(["state", "generated"])["state"].transform("size")
    kinds = table.groupby("state")["generated"].transform("nunique")
    return (1 / (size * kinds)).to_numpy()


def in_folds(examples: Examples, seasonal: bool, seed: int) -> Examples:
    """Hold out whole recordings. A state that would then lie in one fold is held out by its events, and
    failing that in blocks of time. So is a single plant's healthy time where there are weeks of it.
    """
    table, windows = examples.table, examples.windows
    fold = _dealt(table, "recording", seed)
    block = _time_blocks(examples) if seasonal else None
    judged = np.ones(len(examples), bool)
    for state, places in table.groupby("state").indices.items():
        places = np.asarray(places)
        if state == NORMAL and block is not None and table["asset"].nunique() == 1:
            fold[places] = block[places]
        elif len(set(fold[places])) > 1:
            continue
        elif state != NORMAL and table["event"].iloc[places].nunique() > 1:
            fold[places] = (fold[places] + _dealt(table.iloc[places], "event", seed)) % FOLDS
        else:
            fold[places] = np.arange(len(places)) * FOLDS // len(places)
            judged[places] = _apart_from_other_folds(windows[places], fold[places])
    block = fold if block is None else block
    return Examples(windows, table.assign(fold=fold, also=fold, block=block, judged=judged))


def with_generated(real: Examples, generated: Examples, origins: Mapping[str, tuple[str, ...]]) -> Examples:
    """A generated recording is held out together with the real ones that it was built on: the healthy one
    that it was laid on, and then any whose event it copies.
    """
    if not len(generated):
        return real
    recordings = real.windows.recordings
    number_of = {recording.name: number for number, recording in enumerate(recordings)}
    folds = real.table.groupby(["recording", "state"])["fold"].unique().to_dict()
    fold, also = np.zeros((2, len(recordings)), int)
    for number in np.unique(generated.windows.recording):
        host, *copied = (*(number_of.get(name) for name in origins.get(recordings[number].name, ())),) or (
            None,
        )
        hosts = folds.get((host, NORMAL), range(FOLDS))
        fold[number] = hosts[number % len(hosts)]
        sources = {
            n
            for source in copied
            for event in recordings[number].events
            for n in folds.get((source, event.fault), ())
        }
        also[number] = EVERY_FOLD if len(sources) > 1 else sources.pop() if sources else fold[number]
    source = generated.windows.recording
    table = generated.table.assign(fold=fold[source], also=also[source], block=fold[source], judged=True)
    parts = [
        np.append(getattr(real.windows, name), getattr(generated.windows, name))
        for name in ("recording", "start", "earliest")
    ]
    return Examples(
        Windows(recordings, real.windows.length, *parts), pd.concat([real.table, table], ignore_index=True)
    )


def _dealt(table: pd.DataFrame, unit: str, seed: int) -> np.ndarray:
    """Each row's fold, when whole recordings or events are dealt out."""
    states = table.groupby(unit)["state"].agg(set).to_dict()
    hands = deal({int(str(part)): held for part, held in states.items()}, FOLDS, seed)
    return (
        table[unit].map({part: fold for fold, hand in enumerate(hands) for part in hand}).to_numpy(copy=True)
    )


def _time_blocks(examples: Examples) -> np.ndarray:
    """Each asset's windows in stretches of up to four weeks, which go to the folds in turn."""
    block, recordings = np.zeros(len(examples), int), examples.windows.recordings
    step = next(recording.step for recording in recordings if recording.step is not None)
    longest = max(_LONGEST_BLOCK // (step * examples.windows.length), 1)
    counted = examples.column("in_step") & examples.real_healthy()
    for places in examples.table.groupby("asset").indices.values():
        before = (np.cumsum(counted[places]) - 1).clip(0)
        blocks = max(-(-(before[-1] + 1) // longest), FOLDS)
        block[places] = before * blocks // (before[-1] + 1) % FOLDS
    return block


def _apart_from_other_folds(windows: Windows, fold: np.ndarray) -> np.ndarray:
    place = windows.recording * 2**40 + windows.start  # rising, and far apart between recordings
    first_overlap = np.searchsorted(place, place - windows.length, side="right")
    last_overlap = np.searchsorted(place, place + windows.length) - 1
    return fold[first_overlap] == fold[last_overlap]
