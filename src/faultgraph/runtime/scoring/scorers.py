"""The scorers: networks, trees and a regression that know what each fault does to a baseline's residuals."""

from typing import NamedTuple

import numpy as np

from faultgraph.runtime.arrays import Array, filled, namespace, softmax
from faultgraph.runtime.scoring.forest import Forest
from faultgraph.runtime.scoring.linear import Linear
from faultgraph.runtime.scoring.networks import Networks
from faultgraph.runtime.stage import Stage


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

    def locate(self, features: np.ndarray) -> np.ndarray:
        """The probability of each site, (window, site)."""
        return self.locator(self.read(features)) if self.locator else np.zeros((len(features), 0), np.float32)
