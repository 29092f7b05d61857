"""Each state's profile, by which a window is told to be unlike it."""

import numpy as np

from faultgraph.runtime.arrays import filled, mean_of_present
from faultgraph.runtime.baselines.baseline import Layout
from faultgraph.runtime.baselines.features import Features
from faultgraph.runtime.baselines.relations import CHANNELS, CONTEXT, DYNAMIC
from faultgraph.runtime.baselines.summaries import IN_WINDOW, LEVEL, TRIMMED_LEVEL, TRIMMED_SPREAD
from faultgraph.runtime.scoring.decision import Profiles

_LEAST_SPREAD = 0.8  # added to a state's own, since a few examples show only part of what it can look like
_FARTHEST, _FARTHEST_SEASONAL = 10, 3  # features
_SWING_ALLOWANCE = 3  # one day swings more than another, so swings count for less than levels


def fit_profiles(
    stage: Features, layout: Layout, features: np.ndarray, labels: np.ndarray, states: int
) -> Profiles:
    """A seasonal history is watched by what lasts through the look-back. Another is watched by the window
    alone, since its look-back still shows a fault that has ended.
    """
    allowance, relational = np.zeros(features.shape[1:], np.float32), np.ones(features.shape[1:], np.float32)
    signals = layout.terms.signals
    if layout.seasonal:  # its rules apply only at times, and are watched by their own tolerances
        allowance[:signals, [stage.place(channel, TRIMMED_LEVEL) for channel in (CONTEXT, DYNAMIC)]] = 1
        allowance[:signals, stage.place(DYNAMIC, TRIMMED_SPREAD)] = _SWING_ALLOWANCE
    else:
        allowance[:] = [name not in IN_WINDOW for name in stage.summaries] * len(CHANNELS)
    relational[:signals, stage.place(CONTEXT, TRIMMED_LEVEL if layout.seasonal else LEVEL)] = 0
    watched = np.flatnonzero(allowance)
    allowance = allowance.ravel()[watched]
    centre, spread = np.zeros((states, len(watched)), np.float32), np.ones((states, len(watched)), np.float32)
    profiles = Profiles(
        watched=watched,
        centre=centre,
        spread=spread,
        farthest=min(_FARTHEST_SEASONAL if layout.seasonal else _FARTHEST, len(watched)),
        least=np.where(allowance > 1, 0, -1e9).astype(np.float32) if layout.seasonal else None,
        relational=None if layout.terms.context else relational.ravel()[watched],
    )
    spreads = profiles.spreads(features)
    for state in np.unique(labels):
        of_state = spreads[None, labels == state]
        centre[state] = filled(mean_of_present(of_state))
        spread[state] = np.sqrt(filled(mean_of_present((of_state - centre[state]) ** 2)) + _LEAST_SPREAD**2)
    if layout.seasonal:  # its features are scaled by their tails already
        centre[0], spread[0] = 0, allowance
    return profiles
