"""A forest of decision trees as plain arrays, so that no pickle is needed and it loads at once."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from faultgraph.runtime.arrays import Array, namespace
from faultgraph.runtime.stage import Stage

MOST_DEPTH = 40
_STEPS_BETWEEN_CHECKS = 4


class Forest(Stage):
    """The nodes of all trees in one table. Both successors of a leaf are the leaf itself."""

    roots: np.ndarray  # (tree,)
    feature: np.ndarray  # (node,)
    threshold: np.ndarray  # (node,)
    successors: np.ndarray  # (node × 2,): for a feature at or below the threshold, then above it
    leaf: np.ndarray  # (node,) its row in `shares`
    shares: np.ndarray  # (leaf, output)
    depth: int = Field(ge=0, le=MOST_DEPTH)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        nodes = len(self.feature)
        sizes = len(self.threshold) == len(self.leaf) == len(self.successors) / 2 == nodes
        links = (self.roots, nodes), (self.successors, nodes), (self.leaf, len(self.shares))
        if not sizes or not all(link.min() >= 0 and link.max() < size for link, size in links):
            raise ValueError("the trees' tables do not fit together")
        return self

    def __call__(self, features: Array) -> Array:
        """The mean shares of the leaves reached: (window, node, feature) to (window, output)."""
        xp, width = namespace(features), features.shape[1] * features.shape[2]
        flat = xp.reshape(features, (-1,))
        first = xp.cumulative_sum(xp.ones_like(features[:, 0, 0], dtype=xp.int64)) * width - width
        node = xp.reshape(xp.zeros_like(first)[:, None] + self.roots, (-1,))
        first = xp.reshape(first[:, None] + xp.zeros_like(self.roots), (-1,))
        reached = xp.take(
            self.shares, xp.take(self.leaf, self._descend(flat, first, node, self.depth)), axis=0
        )
        return xp.mean(xp.reshape(reached, (-1, self.roots.shape[0], self.shares.shape[1])), axis=1)

    def _descend(self, flat: Array, first: Array, node: Array, steps: int) -> Array:
        """Walk `steps` down from each `node`, reading features from `flat` after the place `first`."""
        xp = namespace(flat)
        for step in range(1, steps + 1):
            above = xp.take(flat, first + xp.take(self.feature, node)) > xp.take(self.threshold, node)
            before, node = node, xp.take(self.successors, 2 * node + xp.astype(above, node.dtype))
            if xp is np and step == _STEPS_BETWEEN_CHECKS:  # most walks end long before the deepest
                if len(going := np.flatnonzero(node != before)):
                    node[going] = self._descend(flat, first[going], node[going], steps - step)
                break
        return node
