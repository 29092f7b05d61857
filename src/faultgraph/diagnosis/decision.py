"""From the learners' votes to calibrated probabilities and an answer, all set on held-out windows."""

from typing import NamedTuple

import numpy as np
import torch
from pydantic import BaseModel
from scipy.optimize import minimize
from torch import Tensor

UNKNOWN_STATE = -1  # in place of a state's number; `normal` is always state 0

_NETWORK_SHARE = (0.15, 0.5)  # beside the trees; held-out windows are too few to be given a free hand
_LEAST_VOTE = 0.01  # so that no learner has a veto
_LEAST_DOUBT = 0.1
_KNOWN_KEPT = 0.99  # of held-out windows of known faults, the share that is not called unknown
_MARGIN = 1.1  # on the healthy distance, whose tail is estimated from few windows


class Votes(NamedTuple):
    """Each learner's probabilities, (window, state). A lone learner stands in both places."""

    network: Tensor
    trees: Tensor

    def doubt(self) -> Tensor:
        return 1 + _LEAST_DOUBT - self.trees.amax(1)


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
    strange: Tensor  # from that of the likeliest fault, times the learners' doubt


class Limits(BaseModel, frozen=True):
    normal_probability: float  # below it, the window shows a fault
    healthy_distance: float  # above it, the window is not healthy, whatever the learners say
    strangeness: float  # above it, a faulty window is unlike the likeliest fault

    def __call__(self, probabilities: Tensor, distances: Distances) -> tuple[Tensor, Tensor]:
        """Each window's state and the confidence in it."""
        faulty = probabilities[:, 0] < self.normal_probability
        excess = torch.where(
            faulty, distances.strange / self.strangeness, distances.healthy / self.healthy_distance
        )
        state = torch.where(faulty, likeliest_fault(probabilities), 0)
        confidence = probabilities.gather(1, state[:, None])[:, 0]
        unfamiliar = 1 - 1 / (1 + excess.double() ** 4)  # 0.5 at the limit
        if probabilities.shape[1] == 1:
            confidence = 1 - unfamiliar
        return state.masked_fill(excess > 1, UNKNOWN_STATE), torch.where(excess > 1, unfamiliar, confidence)


def likeliest_fault(probabilities: Tensor) -> Tensor:
    return probabilities.index_fill(1, torch.tensor([0]), -1).argmax(1)


def fit_blend(votes: Votes, labels: np.ndarray, weights: np.ndarray) -> Blend:
    """The blend of greatest likelihood, drawn weakly to no correction so that few windows cannot overdo it."""
    shares = weights / weights.sum()

    def blend(values: np.ndarray) -> Blend:
        return Blend(
            network_share=values[0], sharpness=values[1], normal_bias=values[2], least_vote=_LEAST_VOTE
        )

    def loss(values: np.ndarray) -> float:
        likelihood = blend(values)(votes).numpy()[np.arange(len(labels)), labels]
        return float(-shares @ np.log(likelihood) + (np.log(values[1]) ** 2 + values[2] ** 2) / len(labels))

    return blend(minimize(loss, [0.3, 1.0, 0.0], bounds=[_NETWORK_SHARE, (0.3, 5), (-3, 3)]).x)


def fit_limits(
    probabilities: Tensor, distances: Distances, healthy: np.ndarray, faulty: np.ndarray, rate: float
) -> Limits:
    """Limits under which at most `rate` of the healthy windows are not called normal.

    `healthy` weighs the real healthy windows, and is 0 for all others. `faulty` marks the faults' windows.
    """

    def quantile(values: np.ndarray, share: float) -> float:
        return float(np.quantile(values, share, weights=healthy, method="inverted_cdf"))

    distance = distances.healthy.numpy()
    if probabilities.shape[1] == 1:
        limit = max(_MARGIN * quantile(distance, 1 - rate), 1)
        return Limits(normal_probability=0, healthy_distance=limit, strangeness=1)
    limit = max(_MARGIN * quantile(distance, 1 - rate / 10), 1)
    normal = np.where(
        distance > limit, 0, probabilities[:, 0]
    )  # those past the limit use up some of the rate
    return Limits(
        normal_probability=min(quantile(normal, rate), 0.5),
        healthy_distance=limit,
        strangeness=max(float(np.quantile(distances.strange[faulty], _KNOWN_KEPT)), 0.5),
    )
