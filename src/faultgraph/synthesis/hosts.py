"""Where the recordings are healthy for long enough to lay a fault on."""

from collections.abc import Iterator

import numpy as np

from faultgraph.data import Recording


def healthy_runs(recording: Recording, recovery: int, *, unbroken: bool = True) -> Iterator[tuple[int, int]]:
    """Half-open ranges of rows, without the `recovery` rows after an event, and by default unbroken."""
    healthy = recording.healthy()
    for event in recording.events:
        healthy[event.last : event.last + 1 + recovery] = False
    for start, stop in recording.stretches() if unbroken else [(0, len(recording))]:
        edges = start + np.flatnonzero(np.diff(healthy[start:stop], prepend=False, append=False))
        yield from zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True)


def host_starts(
    recording: Recording, runs: list[tuple[int, int]], rows: int, least_read: float
) -> np.ndarray:
    """The rows from which so many lie within one run, with readings in at least that share of them."""
    starts = np.concatenate([np.zeros(0, int), *(np.arange(first, end - rows + 1) for first, end in runs)])
    return starts[share_marked(np.isfinite(recording.values).any(1), starts, rows) >= least_read]


def share_marked(marked: np.ndarray, starts: np.ndarray, rows: int) -> np.ndarray:
    """Of the `rows` rows from each start."""
    sums = np.cumsum(np.r_[0, marked])
    return (sums[starts + rows] - sums[starts]) / rows
