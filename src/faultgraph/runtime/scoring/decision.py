"""From the scorers' votes to calibrated probabilities and each window's answer."""

from typing import NamedTuple

import numpy as np
from pydantic import FiniteFloat, PositiveFloat

from faultgraph.data import NO_DATA, UNFAMILIAR, UNKNOWN
from faultgraph.runtime.alarms.evidence import GROSS
from faultgraph.runtime.arrays import Array, filled, namespace, softmax
from faultgraph.runtime.baselines.features import Seen
from faultgraph.runtime.scoring.scorers import Votes
from faultgraph.runtime.stage import Stage

# The answers that follow a model's states, counted from their end. `normal` is always state 0.
OTHER_ANSWERS = UNKNOWN, UNFAMILIAR, NO_DATA
UNKNOWN_STATE, UNFAMILIAR_STATE, NO_DATA_STATE = -3, -2, -1

_LEAST_DOUBT = 0.1
# The most strength that scorers alone give a window, so that one window raises no alarm
_SUREST = (1 + GROSS) / 2


class Blend(Stage):
    """A weighted geometric mean of the votes, with a temperature and a bias for `normal`."""

    network_share: FiniteFloat = 0.5
    linear_share: FiniteFloat = 0.0  # the trees have the rest
    sharpness: FiniteFloat = 1.0
    normal_bias: FiniteFloat = 0.0
    least_vote: FiniteFloat = 1e-12

    def __call__(self, votes: Votes) -> Array:
        xp = namespace(votes.trees)
        network, trees, linear = (xp.log(xp.astype(vote, xp.float64) + self.least_vote) for vote in votes[:3])
        mean = trees + self.network_share * (network - trees) + self.linear_share * (linear - trees)
        logits = self.sharpness * mean
        return softmax(xp.concat([logits[:, :1] + self.normal_bias, logits[:, 1:]], axis=1))


class Profiles(Stage):
    """The centre and spread of some features in each state, to tell how unlike that state a window is."""

    watched: np.ndarray  # (watched,) places among a window's flattened features
    centre: np.ndarray  # (state, watched), in healthy spreads
    spread: np.ndarray  # (state, watched)
    farthest: int  # the features that count; a new fault moves few of them, and the rest would dilute it
    # 1 for each watched feature that does not merely tell the operating point, (watched,). Without a context
    # nothing says which operating point is right, so a new one at which the relations hold is no fault.
    relational: np.ndarray | None = None
    # 0 for each watched feature whose falling means nothing, as a calm day's swing, (watched,)
    least: np.ndarray | None = None

    def __call__(self, features: Array) -> Array:
        """Each window's distance from `normal`."""
        return self.distance(self.spreads(features))

    def distance(self, spreads: Array, state: Array | None = None, weights: Array | float = 1.0) -> Array:
        """The root mean square of each window's largest departures from `state`, by default `normal`."""
        xp = namespace(spreads)
        centre, spread = (
            table[0, :] if state is None else xp.take(table, state, axis=0)
            for table in (self.centre, self.spread)
        )
        departures = filled((spreads - centre) / spread) * weights
        if self.least is not None:
            departures = xp.maximum(departures, self.least)
        largest = xp.sort(departures * departures, axis=1, stable=False)[:, -self.farthest :]
        return xp.astype(xp.sqrt(xp.mean(largest, axis=1)), xp.float64)

    def spreads(self, features: Array) -> Array:
        """The watched features in healthy spreads again."""
        xp = namespace(features)
        flat = xp.reshape(features, (-1, features.shape[1] * features.shape[2]))
        powers = xp.exp(xp.take(flat, self.watched, axis=1))
        return (powers - 1 / powers) / 2  # NumPy's own sinh is several times slower


class Distances(NamedTuple):
    healthy: Array  # from the profile of `normal`, in all that the baseline can judge
    unjudged: Array  # the same, with all that it cannot judge taken at face value
    fault: Array  # from the profile of the likeliest fault, times the trees' doubt


def distances(profiles: Profiles, seen: Seen, votes: Votes, probabilities: Array) -> Distances:
    xp = namespace(probabilities)
    spreads, weights = profiles.spreads(seen.features), profiles.relational
    healthy = profiles.distance(spreads, weights=1.0 if weights is None else weights)
    sure = xp.minimum(xp.max(votes.trees, axis=1) + votes.two_at_once / 2, 1.0)  # a pair shares its vote
    doubt = xp.astype(1 + _LEAST_DOUBT - sure, xp.float64) ** 2
    return Distances(
        healthy, profiles(seen.unwidened), profiles.distance(spreads, likeliest_fault(probabilities)) * doubt
    )


class Decided(NamedTuple):
    state: Array  # (window,) a state's number, or one of the answers that follow the states
    confidence: Array
    strength: Array  # (window,) how far from healthy the window is: 1 at the limit
    probabilities: Array  # (window, state)


class Limits(Stage):
    normal_probability: FiniteFloat  # below it, the window shows a fault
    healthy_distance: PositiveFloat  # above it, the window is not healthy, whatever the scorers say
    novelty: PositiveFloat  # above it, a faulty window is unlike the likeliest fault
    # Large faults vary more, so novelty is divided by this power of the distance from healthy.
    # The default is for files that do not give it.
    leniency: FiniteFloat = 0.5
    # (state,) times the first limit, where that is the likeliest fault. Below 1 for one that health mimics.
    fault_factors: np.ndarray | None = None

    def __call__(self, probabilities: Array, distances: Distances) -> Decided:
        xp = namespace(probabilities)
        normal = self.normal(probabilities)
        faulty = normal < self.normal_probability
        abnormal = distances.healthy / self.healthy_distance
        unexplained = xp.where(faulty, self.novelty_of(distances) / self.novelty, abnormal)
        unknown = 1 - 1 / (1 + unexplained**4)  # 0.5 at the limit
        if probabilities.shape[1] == 1:
            probabilities = xp.stack([1 - unknown, unknown], axis=1)
        state = xp.where(faulty, likeliest_fault(probabilities), 0)
        confidence = xp.take_along_axis(probabilities, state[:, None], axis=1)[:, 0]
        state = xp.where(~faulty & (distances.unjudged > self.healthy_distance), UNFAMILIAR_STATE, state)
        return Decided(
            xp.where(unexplained > 1, UNKNOWN_STATE, state),
            xp.where(unexplained > 1, unknown, confidence),
            self.strength(normal, distances.healthy),
            probabilities,
        )

    def normal(self, probabilities: Array) -> Array:
        """Each window's probability of `normal`, as it counts against `normal_probability`."""
        if self.fault_factors is None:
            return probabilities[:, 0]
        xp = namespace(probabilities)
        return probabilities[:, 0] / xp.take(self.fault_factors, likeliest_fault(probabilities), axis=0)

    def novelty_of(self, distances: Distances) -> Array:
        """How much of a window that is far from healthy its likeliest fault leaves unexplained."""
        xp, size = namespace(distances.healthy), distances.healthy
        return xp.where(size > self.healthy_distance, distances.fault / size**self.leniency, 0.0)

    def strength(self, normal: Array, distance: Array) -> Array:
        xp = namespace(normal)
        named = xp.sqrt(self.normal_probability / xp.maximum(normal, 1e-12))
        return xp.maximum(xp.minimum(named, _SUREST), distance / self.healthy_distance)


class Decision(Stage):
    blend: Blend = Blend()
    profiles: Profiles | None = None
    limits: Limits | None = None  # without them the answer is the likeliest state, as in the paper

    def __call__(self, seen: Seen, votes: Votes) -> Decided:
        xp, probabilities = namespace(votes.trees), self.blend(votes)
        if self.profiles and self.limits:
            # A recorded graph forgets how many states there are, unless it is told.
            probabilities = xp.reshape(probabilities, (-1, self.profiles.centre.shape[0]))
            return self.limits(probabilities, distances(self.profiles, seen, votes, probabilities))
        state = xp.argmax(probabilities, axis=1)
        strength = 2 * xp.astype(state > 0, xp.float64)
        return Decided(state, xp.max(probabilities, axis=1), strength, probabilities)


def likeliest_fault(probabilities: Array) -> Array:
    xp = namespace(probabilities)
    return xp.argmax(
        xp.concat([xp.zeros_like(probabilities[:, :1]) - 1, probabilities[:, 1:]], axis=1), axis=1
    )
