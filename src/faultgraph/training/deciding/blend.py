"""Fitting the blend of the scorers' votes on held-out windows."""

import numpy as np

from faultgraph.runtime.scoring.decision import Blend
from faultgraph.runtime.scoring.scorers import Votes

_LEAST_VOTE = 0.01  # so that no scorer has a veto


def fit_blend(votes: Votes, labels: np.ndarray, weights: np.ndarray) -> Blend:
    """The blend of greatest likelihood, drawn weakly to no correction lest few windows overdo it."""
    if votes.trees.shape[1] == 1:
        return Blend()
    from scipy.optimize import minimize

    shares, own = weights / weights.sum(), (np.arange(len(labels)), labels)
    logs = np.log(np.stack(votes[:2]).astype(float) + _LEAST_VOTE)

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient."""
        share, sharpness, bias = values
        blend = Blend(network_share=share, sharpness=sharpness, normal_bias=bias, least_vote=_LEAST_VOTE)
        excess = blend(votes)
        value = -shares @ np.log(excess[own] + 1e-300) + (np.log(sharpness) ** 2 + bias**2) / len(labels)
        excess[own] -= 1
        network, trees = np.einsum("w,ws,vws->v", shares, excess, logs)
        slope = [sharpness * (network - trees), share * network + (1 - share) * trees, shares @ excess[:, 0]]
        return value, slope + np.array([0, 2 * np.log(sharpness) / sharpness, 2 * bias]) / len(labels)

    share, sharpness, bias = minimize(loss, [0.25, 1.0, 0.0], jac=True, bounds=[(0, 1), (0.3, 5), (-3, 3)]).x
    return Blend(network_share=share, sharpness=sharpness, normal_bias=bias, least_vote=_LEAST_VOTE)
