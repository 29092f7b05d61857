"""Where the recordings have events to copy, and healthy stretches long enough for an episode."""

from collections.abc import Sequence

import numpy as np

from faultgraph.data import UNKNOWN, Recording
from faultgraph.data.windows import Windows
from faultgraph.errors import InputError
from faultgraph.plant.recorded import healthy_runs
from faultgraph.runtime.baselines.summaries import LOOK_BACK
from faultgraph.synthesis.hosts import host_starts

_WINDOWS, _MOST_ROWS = 8, 720  # the default length of an episode lies between these
_FEWEST_WINDOWS = 2  # in an episode: two thirds of it must hold a whole one
_MOST_PIECES = 12  # of one event
_LEAST_READ = 0.5  # of a host's rows
_MOST_HOSTS = 20_000


def episode_rows(recordings: Sequence[Recording], window: int, rows: int | None) -> int:
    """By default room for a usual event and a healthy start, if a tenth of the healthy runs are so long."""
    runs = [
        end - first for recording in recordings for first, end in healthy_runs(recording, LOOK_BACK * window)
    ]
    least, longest = _FEWEST_WINDOWS * window, max(runs, default=0)
    if rows is not None and rows < least:
        raise InputError(f"An episode needs two windows, which is {least} rows. Ask for more --rows.")
    if longest < (rows or least):
        raise InputError(
            f"An episode needs {rows or least} healthy rows in a row, and the longest run has {longest}. "
            f"Add a healthy recording, or ask for {'fewer --rows' if rows else 'a shorter --window'}."
        )
    lengths = [event.last + 1 - event.first for recording in recordings for event in recording.events]
    usual = max(min(1.5 * np.median(lengths or [0]), _MOST_ROWS), _WINDOWS * window)
    return rows or int(max(min(usual, np.quantile(runs, 0.9, method="higher")), least))


def cut_events(
    recordings: Sequence[Recording], window: int, rows: int
) -> tuple[Windows, np.ndarray, np.ndarray]:
    """Each event in pieces of up to `rows`: the last window of each, its fault, and its event's number.

    A piece in which another event is present too is left out.
    """
    places, faults, numbers = [], [], []
    events = [(n, event) for n, recording in enumerate(recordings) for event in recording.events]
    for number, (place, event) in enumerate(events):
        recording, found = recordings[place], []
        for start, stop in recording.stretches() if event.fault != UNKNOWN else ():
            first, last = max(start, event.first), min(stop, event.last + 1)
            # A short remainder is left out: its piece would repeat the one before, without the onset.
            for end in range(min(first + rows, last), last + 1, rows) if last - first >= window else ():
                shared = sum(e.first < end and e.last >= max(first, end - rows) for e in recording.events) > 1
                if not shared and np.isfinite(recording.values[end - window : end]).any():
                    found.append((place, end - window, start))
        found = found[:: len(found) // _MOST_PIECES + 1]
        places += found
        faults += [event.fault] * len(found)
        numbers += [number] * len(found)
    windows = Windows(recordings, window, *np.array(places, int).reshape(-1, 3).T)
    return windows, np.array(faults, object), np.array(numbers, int)


def cut_healthy(recordings: Sequence[Recording], rows: int, window: int) -> Windows:
    """Healthy stretches of `rows` rows, which may overlap, and which are mostly not blank."""
    parts = []
    for number, recording in enumerate(recordings):
        starts = host_starts(recording, list(healthy_runs(recording, LOOK_BACK * window)), rows, _LEAST_READ)
        parts.append(np.stack([np.full_like(starts, number), starts, starts]))
    places = np.concatenate(parts, axis=1)
    if not places.size:
        raise InputError(f"Every healthy stretch of {rows} rows is mostly blank. Ask for fewer --rows.")
    chosen = np.random.default_rng(0).permutation(places.shape[1])[:_MOST_HOSTS]  # a stride might skip hours
    return Windows(recordings, rows, *places[:, np.sort(chosen)])
