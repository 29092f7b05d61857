"""Fitting the blend of the scorers' votes on held-out windows."""

import numpy as np

from faultgraph.runtime.scoring.decision import Blend
from faultgraph.runtime.scoring.scorers import Votes

_LEAST_VOTE = 0.01  # so that no scorer has a veto
_EQUAL_SHARES = 10.0  # the strength of the prior, in events


def fit_blend(votes: Votes, labels: np.ndarray, weights: np.ndarray, events: int) -> Blend:
    """The blend of greatest likelihood, drawn weakly to no correction lest few windows overdo it.

    Which scorer suits the next run shows only from run to run, so few `events` leave the shares nearly equal.
    """
    if votes.trees.shape[1] == 1:
        return Blend()
    from scipy.optimize import minimize

    weights, truth = weights / weights.sum(), (np.arange(len(labels)), labels)
    logs = np.log(np.stack(votes[:3]).astype(float) + _LEAST_VOTE)

    def blend_of(values: np.ndarray) -> Blend:
        *powers, bias = values
        network, _, linear = np.array(powers) / sum(powers)
        return Blend(
            network_share=network,
            linear_share=linear,
            sharpness=sum(powers),
            normal_bias=bias,
            least_vote=_LEAST_VOTE,
        )

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient, in each vote's power and the bias."""
        powers, bias, excess = values[:3], values[3], blend_of(values)(votes)
        uneven, sharpness = powers - powers.mean(), np.log(powers.sum())
        value = -weights @ np.log(excess[truth] + 1e-300)
        value += (sharpness**2 + bias**2) / len(labels) + _EQUAL_SHARES * uneven @ uneven / events
        excess[truth] -= 1
        slope = np.einsum("w,ws,vws->v", weights, excess, logs)
        slope += 2 * sharpness / powers.sum() / len(labels) + 2 * _EQUAL_SHARES * uneven / events
        return value, np.append(slope, weights @ excess[:, 0] + 2 * bias / len(labels))

    bounds = [(0.01, 3)] * 3 + [(-3, 3)]
    return blend_of(minimize(loss, [1 / 3] * 3 + [0], jac=True, bounds=bounds).x)
