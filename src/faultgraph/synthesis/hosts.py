"""Where the recordings are healthy for long enough to lay a fault on."""

import numpy as np

from faultgraph.data import Recording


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
