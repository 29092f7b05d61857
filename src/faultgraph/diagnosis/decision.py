"""From the learners' votes to calibrated probabilities and an answer, all set on held-out windows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from pydantic import BaseModel
from scipy.optimize import minimize
from torch import Tensor

UNKNOWN_STATE = -1  # in place of a state's number; `normal` is always state 0

_NETWORK_SHARE = (0.2, 0.3)  # beside the trees; held-out windows are too few to be given a free hand
_LEAST_VOTE = 0.01  # so that no learner has a veto
_LEAST_DOUBT = 0.1
_KNOWN_KEPT = 0.975  # of the held-out windows given their own fault, the share that is not called unknown
_LEAST_STRANGENESS = 0.5  # so that a known fault may come stronger than any example
# On the healthy distance, whose tail is estimated from few windows. It is wider where it overrules learners.
_MARGIN_ALONE, _MARGIN = 1.1, 2.0


class Votes(NamedTuple):
    """Each learner's probabilities, (window, state). A lone learner stands in both places."""

    network: Tensor
    trees: Tensor

    def doubt(self) -> Tensor:
        return (1 + _LEAST_DOUBT - self.trees.amax(1)).square()


class Blend(BaseModel, frozen=True):
    """A weighted geometric mean of the votes, with a temperature and a bias for `normal`."""

    network_share: float = 0.5
    sharpness: float = 1.0
    normal_bias: float = 0.0
    least_vote: float = 1e-12

    def __call__(self, votes: Votes) -> Tensor:
        network, trees = ((vote.double() + self.least_vote).log() for vote in votes)
        logits = self.sharpness * (self.network_share * network + (1 - self.network_share) * trees)
        return torch.cat([logits[:, :1] + self.normal_bias, logits[:, 1:]], 1).softmax(1)


class Distances(NamedTuple):
    healthy: Tensor  # from the portrait of `normal`
    fault: Tensor  # from that of the likeliest fault, times the learners' doubt

    def strangeness(self, healthy_limit: float) -> Tensor:
        """How much the likeliest fault leaves unexplained. Large faults vary more, and are allowed to."""
        return torch.where(self.healthy > healthy_limit, self.fault / self.healthy.sqrt(), 0)


class Limits(BaseModel, frozen=True):
    normal_probability: float  # below it, the window shows a fault
    healthy_distance: float  # above it, the window is not healthy, whatever the learners say
    strangeness: float  # above it, a faulty window is unlike the likeliest fault

    def __call__(self, probabilities: Tensor, distances: Distances) -> tuple[Tensor, Tensor]:
        """Each window's state and the confidence in it."""
        faulty = probabilities[:, 0] < self.normal_probability
        strangeness = distances.strangeness(self.healthy_distance) / self.strangeness
        excess = torch.where(faulty, strangeness, distances.healthy / self.healthy_distance)
        state = torch.where(faulty, likeliest_fault(probabilities), 0)
        confidence = probabilities.gather(1, state[:, None])[:, 0]
        unfamiliar = 1 - 1 / (1 + excess.double() ** 4)  # 0.5 at the limit
        if probabilities.shape[1] == 1:
            confidence = 1 - unfamiliar
        return state.masked_fill(excess > 1, UNKNOWN_STATE), torch.where(excess > 1, unfamiliar, confidence)


def likeliest_fault(probabilities: Tensor) -> Tensor:
    return probabilities.index_fill(1, torch.tensor([0]), -1).argmax(1)


def fit_blend(votes: Votes, labels: np.ndarray, weights: np.ndarray) -> Blend:
    """The blend of greatest likelihood, drawn weakly to no correction lest few windows overdo it."""
    shares = weights / weights.sum()

    def blend(values: np.ndarray) -> Blend:
        return Blend(
            network_share=values[0], sharpness=values[1], normal_bias=values[2], least_vote=_LEAST_VOTE
        )

    def loss(values: np.ndarray) -> float:
        likelihood = blend(values)(votes).numpy()[np.arange(len(labels)), labels]
        return float(-shares @ np.log(likelihood) + (np.log(values[1]) ** 2 + values[2] ** 2) / len(labels))

    return blend(minimize(loss, [0.25, 1.0, 0.0], bounds=[_NETWORK_SHARE, (0.3, 5), (-3, 3)]).x)


class Healthy(NamedTuple):
    """The held-out healthy windows that the limits are set on."""

    rows: np.ndarray
    recording: np.ndarray  # of each, numbered from 0

    def quantile(self, values: np.ndarray, share: float, drawn: np.ndarray | None = None) -> float:
        """Every recording counts alike, so that one long and odd run does not set the limits for all."""
        sizes = np.bincount(self.recording)
        times = np.ones(len(sizes)) if drawn is None else np.bincount(drawn, minlength=len(sizes))
        weights = (times / sizes)[self.recording]
        return float(np.quantile(values[self.rows], share, weights=weights, method="inverted_cdf"))

    def low_limit(self, values: np.ndarray, rate: float, rng: np.random.Generator) -> float:
        """A value that about `rate` of new healthy windows fall below.

        Few windows understate a tail, so the share is lowered as in conformal prediction. Among few
        recordings the oddest would settle the quantile alone, so it is averaged over resampled recordings.
        """
        share, count = max(rate - (1 - rate) / len(self.rows), 1e-9), self.recording.max() + 1
        resampled = [self.quantile(values, share, drawn) for drawn in rng.integers(count, size=(200, count))]
        return min(float(np.mean(resampled)), self.quantile(values, 2 * share if share < 0.5 else 1))


def fit_limits(
    probabilities: Tensor,
    distances: Distances,
    groups: Sequence[Healthy],
    labels: np.ndarray,
    rate: float,
    rng: np.random.Generator,
) -> Limits:
    """Limits under which at most about `rate` of each group's healthy windows are not called normal.

    `labels` are the windows' states, and 0 where a window is not to be judged.
    """
    distance = distances.healthy.numpy()
    if probabilities.shape[1] == 1:
        limit = max(1, *(_MARGIN_ALONE * healthy.quantile(distance, 1 - rate) for healthy in groups))
        return Limits(normal_probability=0, healthy_distance=limit, strangeness=1)
    limit = max(1, *(_MARGIN * healthy.quantile(distance, 1 - rate / 10) for healthy in groups))
    # Those past the limit use up some of the rate.
    normal = np.where(distance > limit, 0, probabilities[:, 0])
    named = distances.strangeness(limit)[likeliest_fault(probabilities).numpy() == labels]
    return Limits(
        normal_probability=min(0.5, *(healthy.low_limit(normal, rate, rng) for healthy in groups)),
        healthy_distance=limit,
        strangeness=max(float(np.quantile(np.append(named, 0), _KNOWN_KEPT)), _LEAST_STRANGENESS),
    )
