"""Telling when a generator gives nearly the same episode whatever it is asked."""

from collections.abc import Sequence

import numpy as np

LEAST_VARIETY = 0.3  # of that in what the generator learned from


def variety(samples: np.ndarray) -> float:
    """The root mean square distance of (sample, feature) rows from their centre."""
    return float(np.sqrt(samples.var(axis=0).sum()))


def collapsed_states(states: Sequence[str], generated: np.ndarray, learned_from: np.ndarray) -> list[str]:
    """The states whose generated samples vary far less than they should, or are no numbers at all."""
    of = np.array(states)
    return [
        state
        for state in dict.fromkeys(states)
        if not variety(generated[of == state]) >= LEAST_VARIETY * variety(learned_from[of == state])
    ]
