"""The scorers: networks, trees and a regression that know what each fault does to a baseline's residuals."""

from typing import NamedTuple

import numpy as np

from faultgraph.runtime.arrays import Array, filled, namespace, softmax
from faultgraph.runtime.scoring.forest import Forest
from faultgraph.runtime.scoring.linear import Linear
from faultgraph.runtime.scoring.networks import Networks
from faultgraph.runtime.stage import Stage

# The probability from which a second fault is named, by the trees of presence and by the shared votes.
# At these, both name one wrongly in about 1.5% of held-out simulated windows.
_PRESENT, _SHARED = 0.6, 0.5


class Votes(NamedTuple):
    """Each scorer's probabilities, (window, state). Another stands in for one that the model lacks."""

    network: Array
    trees: Array
    linear: Array
    two_at_once: Array  # (window,) the probability that two faults are present


class Scorers(Stage):
    states: tuple[str, ...]  # `normal` first
    nodes: tuple[int, ...] = ()  # of a wide plant, those that they read
    networks: Networks | None = None
    forest: Forest | None = None  # its outputs are the states and, if it learned them, two faults at once
    linear: Linear | None = None
    sites: tuple[tuple[str, str], ...] = ()  # (fault, component)
    locator: Forest | None = None  # its outputs are the sites
    # For each fault, trees that tell whether it is present, with another or alone. Their output 1 says so.
    presence: tuple[Forest, ...] = ()

    def __call__(self, features: Array) -> Votes:
        xp, known, states = namespace(features), self.read(features), len(self.states)
        two_at_once, cast = xp.zeros_like(known[:, 0, 0]), []
        if self.networks:
            cast.append(xp.mean(softmax(xp.stack(self.networks.logits(known))), axis=0))
        if self.forest:
            shares = self.forest(known)
            cast.append(shares[:, :states])
            if self.forest.shares.shape[1] > states:
                two_at_once = shares[:, states]
        cast = cast or [xp.ones_like(known[:, 0, :1])]  # with no fault learned, `normal` is the only state
        return Votes(cast[0], cast[-1], self.linear(known) if self.linear else cast[-1], two_at_once)

    def read(self, features: Array) -> Array:
        """Their nodes' features, with 0 for those that are unknown."""
        xp = namespace(features)
        return filled(xp.take(features, xp.asarray(np.array(self.nodes)), axis=1) if self.nodes else features)

    def second_fault(
        self, state: np.ndarray, features: np.ndarray, votes: Votes
    ) -> tuple[np.ndarray, np.ndarray]:
        """For windows that are given a fault, the state of another that is present, or 0; and how sure."""
        faulty, present = state > 0, np.zeros_like(votes.trees)
        if not self.presence:  # in a leaf, a pair's weight is shared between its two faults
            present[:, 1:] = np.minimum(2 * votes.trees[:, 1:], votes.two_at_once[:, None])
        elif faulty.any():
            known = self.read(features[faulty])
            present[faulty, 1:] = np.column_stack([trees(known)[:, 1] for trees in self.presence])
        present[np.arange(len(state)), state.clip(0)] = 0
        named = faulty & (present.max(1) >= (_PRESENT if self.presence else _SHARED))
        return np.where(named, present.argmax(1), 0), present.max(1)

    def locate(self, features: np.ndarray) -> np.ndarray:
        """The probability of each site, (window, site)."""
        return self.locator(self.read(features)) if self.locator else np.zeros((len(features), 0), np.float32)
