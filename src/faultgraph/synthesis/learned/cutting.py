"""Where the recordings have events to copy, and healthy stretches long enough for an episode."""

from collections.abc import Iterator, Sequence

import numpy as np

from faultgraph.data import UNKNOWN, Recording
from faultgraph.data.windows import Windows
from faultgraph.errors import InputError
from faultgraph.runtime.summaries import LOOK_BACK

_WINDOWS, _MOST_ROWS = 8, 720  # the default length of an episode lies between these
_FEWEST_WINDOWS = 2  # in an episode: two thirds of it must hold a whole one
_MOST_PIECES = 12  # of one event
_MOST_HOSTS = 20_000


def episode_rows(recordings: Sequence[Recording], window: int, rows: int | None) -> int:
    """By default room for a usual event and a healthy start, if a tenth of the healthy runs are so long."""
    runs = [end - first for recording in recordings for first, end in _healthy_runs(recording, window)]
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
        blanks = np.append(0, np.cumsum(np.isnan(recording.values).all(1)))
        for first, end in _healthy_runs(recording, window):
            starts = np.arange(first, end - rows + 1)
            starts = starts[2 * (blanks[starts + rows] - blanks[starts]) < rows]
            parts.append(np.stack([np.full_like(starts, number), starts, starts]))
    places = np.concatenate(parts, axis=1)
    if not places.size:
        raise InputError(f"Every healthy stretch of {rows} rows is mostly blank. Ask for fewer --rows.")
    chosen = np.random.default_rng(0).permutation(places.shape[1])[:_MOST_HOSTS]  # a stride might skip hours
    return Windows(recordings, rows, *places[:, np.sort(chosen)])


def _healthy_runs(recording: Recording, window: int) -> Iterator[tuple[int, int]]:
    """Half-open ranges of rows, without those in which the plant recovers from an event."""
    healthy = recording.healthy()
    for event in recording.events:
        healthy[event.last : event.last + 1 + LOOK_BACK * window] = False
    for start, stop in recording.stretches():
        edges = start + np.flatnonzero(np.diff(healthy[start:stop], prepend=False, append=False))
        yield from zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True)
