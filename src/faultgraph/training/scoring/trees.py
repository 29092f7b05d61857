"""Extremely randomised trees, grown by scikit-learn and kept as plain arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.tree import ExtraTreeClassifier

from faultgraph.runtime.scoring.forest import MOST_DEPTH, Forest

_MOST_TRIED = 48  # features at one split; more cost time and gain nothing


class TreeRows(NamedTuple):
    """Windows laid out once for all forests. One with two faults has a row for each."""

    values: np.ndarray  # (row, feature), stored by feature, since a split reads one feature of many rows
    window: np.ndarray  # (row,)
    label: np.ndarray
    paired: np.ndarray  # bool (row,)

    @classmethod
    def of(cls, features: np.ndarray, labels: np.ndarray, second: np.ndarray) -> "TreeRows":
        """`second` is each window's further fault, or 0."""
        window = np.append(np.arange(len(labels)), np.flatnonzero(second))
        values = np.asfortranarray(features.reshape(len(features), -1)[window], np.float32)
        return cls(values, window, np.append(labels, second[second > 0]), second[window] > 0)


def grow_forest(rows: TreeRows, weights: np.ndarray, classes: int, trees: int, seed: int) -> Forest:
    """From the windows whose weight is above 0. One with two faults counts half for each, and the forest then
    gets one more output: the share of a leaf's weight that has two.
    """
    weights = weights[rows.window] / (1 + rows.paired)
    tried = int(np.clip(0.08 * rows.values.shape[1], 1, _MOST_TRIED))
    # Tree by tree, since scikit-learn's forests wreck the filters of warnings when they grow side by side.
    grown = [
        ExtraTreeClassifier(
            max_features=tried, min_samples_leaf=2, max_depth=MOST_DEPTH, random_state=state
        ).fit(rows.values, rows.label, weights, check_input=False)
        for state in np.random.default_rng(seed).integers(2**32, size=trees)
    ]
    forest = as_arrays(grown, classes)
    if not rows.paired.any():
        return forest
    leaves = forest.leaf[
        np.column_stack([tree.tree_.apply(rows.values) for tree in grown]) + forest.roots
    ].ravel()
    two, whole = (np.bincount(leaves, np.repeat(part, trees)) for part in (weights * rows.paired, weights))
    return forest.but(shares=np.column_stack([forest.shares, two / whole]).astype(np.float32))


def as_arrays(grown: Sequence[ExtraTreeClassifier], classes: int) -> Forest:
    """Those trees as a forest. All learned the same class numbers, perhaps not all below `classes`."""
    trees = [estimator.tree_ for estimator in grown]
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
    successors = np.concatenate(
        [
            np.where(tree.children_left < 0, np.arange(tree.node_count), children).T + root
            for tree, root in zip(trees, roots, strict=True)
            for children in [np.stack([tree.children_left, tree.children_right])]
        ]
    )
    is_leaf = successors[:, 0] == successors[:, 1]
    shares = np.zeros((is_leaf.sum(), classes), np.float32)
    shares[:, grown[0].classes_] = np.concatenate([tree.value[tree.children_left < 0, 0] for tree in trees])
    return Forest(
        roots=roots.astype(np.int64),
        feature=np.concatenate([tree.feature for tree in trees]).clip(0).astype(np.int64),
        threshold=np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
        successors=successors.ravel().astype(np.int64),
        leaf=(is_leaf.cumsum() - 1).clip(0).astype(np.int64),
        shares=shares,
        depth=max(tree.max_depth for tree in trees),
    )


def joined(forests: Sequence[Forest]) -> Forest:
    """All their trees as one forest."""
    nodes = np.cumsum([0, *(len(forest.feature) for forest in forests)])
    leaves = np.cumsum([0, *(len(forest.shares) for forest in forests)])

    def stacked(name: str, first: np.ndarray | None = None) -> np.ndarray:
        parts = [getattr(forest, name) for forest in forests]
        return np.concatenate(parts if first is None else list(map(np.add, parts, first)))

    return Forest(
        roots=stacked("roots", nodes),
        feature=stacked("feature"),
        threshold=stacked("threshold"),
        successors=stacked("successors", nodes),
        leaf=stacked("leaf", leaves),
        shares=stacked("shares"),
        depth=max(forest.depth for forest in forests),
    )
