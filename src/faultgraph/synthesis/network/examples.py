"""The departure from health that a real example shows, for faults that the plant has no model of."""

import numpy as np

from faultgraph.data import Recording
from faultgraph.synthesis.stretches import LEAST_ROWS, ShortHistory

MARGIN = 2.0  # a direction counts once it holds this many times the variance that it has in health


def example_departure(example: Recording, history: ShortHistory) -> np.ndarray:
    """(row since onset, sensor): the change since the onset, less what healthy running could explain.

    Nobody recorded how the plant would have run without the fault. So the change is split along the
    directions in which healthy readings vary, and each part is shrunk as by a Wiener filter.
    """
    onset = example.events[0].first
    healthy = [_scaled(episode.values, history) for episode in history.healthy]
    change = _scaled(example.values[onset:], history)
    if onset >= LEAST_ROWS:
        change = change - _scaled(example.values[:onset], history)[-LEAST_ROWS:].mean(axis=0)
        healthy = [stretch - stretch[0] for stretch in healthy]
    usual, change = np.nan_to_num(np.concatenate(healthy)), np.nan_to_num(change)
    variance, directions = np.linalg.eigh(usual.T @ usual / len(usual))
    parts = change @ directions
    kept = (1 - MARGIN * variance / (np.mean(parts**2, axis=0) + 1e-12)).clip(0, 1)
    return (parts * np.sqrt(kept)) @ directions.T * history.spread


def _scaled(values: np.ndarray, history: ShortHistory) -> np.ndarray:
    return (history.smoothed(values) - history.mean) / history.spread
