"""A multinomial logistic regression on each feature and its size.

Trees stop at the largest example that they saw. This goes on, and so carries over to a new operating point.
"""

import numpy as np

from faultgraph.runtime.arrays import Array, namespace, softmax
from faultgraph.runtime.stage import Stage


class Linear(Stage):
    weights: np.ndarray  # (2 × node × feature, state)
    bias: np.ndarray  # (state,)

    def __call__(self, features: Array) -> Array:
        """(window, node, feature) to the probabilities (window, state)."""
        return softmax(with_sizes(features) @ self.weights + self.bias)


def with_sizes(features: Array) -> Array:
    """Flattened. A fault may move a sensor either way, which only its size tells."""
    xp = namespace(features)
    flat = xp.reshape(features, (-1, features.shape[1] * features.shape[2]))
    return xp.concat([flat, xp.abs(flat)], axis=1)
