"""Extremely randomised trees: grown by scikit-learn, kept as tensors so that no pickle is needed."""

import numpy as np
import torch
from pydantic import BaseModel, Field
from sklearn.ensemble import ExtraTreesClassifier
from torch import Tensor, nn

_MOST_DEPTH = 40
_MOST_TRIED = 48  # features at one split; more cost time and gain nothing


class ForestShape(BaseModel, frozen=True):
    trees: int = Field(gt=0)
    nodes: int = Field(gt=0)
    leaves: int = Field(gt=0)
    depth: int = Field(ge=0, le=_MOST_DEPTH)
    classes: int = Field(gt=0)


class Forest(nn.Module):
    """The nodes of all trees in one table. Both children of a leaf are the leaf itself."""

    roots: Tensor
    feature: Tensor
    threshold: Tensor
    successors: Tensor
    leaf: Tensor
    shares: Tensor

    def __init__(self, shape: ForestShape) -> None:
        super().__init__()
        self.shape = shape
        self.register_buffer("roots", torch.zeros(shape.trees, dtype=torch.int64))
        self.register_buffer("feature", torch.zeros(shape.nodes, dtype=torch.int64))
        self.register_buffer("threshold", torch.zeros(shape.nodes, dtype=torch.float64))
        self.register_buffer("successors", torch.zeros(2 * shape.nodes, dtype=torch.int64))
        self.register_buffer("leaf", torch.zeros(shape.nodes, dtype=torch.int64))
        self.register_buffer("shares", torch.zeros(shape.leaves, shape.classes))

    def forward(self, features: Tensor) -> Tensor:
        """(batch, ...) to probabilities (batch, class)."""
        features = features.flatten(1).double()
        node = self.roots.expand(features.shape[0], -1)
        for _ in range(self.shape.depth):
            above = features.gather(1, self.feature[node]) > self.threshold[node]
            node = self.successors[2 * node + above.long()]
        return self.shares[self.leaf[node]].mean(1)

    @classmethod
    def of(cls, grown: ExtraTreesClassifier, classes: int) -> "Forest":
        """The same forest. `grown` learned class numbers, perhaps not all that lie below `classes`."""
        trees = [estimator.tree_ for estimator in grown.estimators_]
        roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
        successors = np.concatenate(
            [
                np.where(tree.children_left < 0, np.arange(tree.node_count), children).T + root
                for tree, root in zip(trees, roots, strict=True)
                for children in [np.stack([tree.children_left, tree.children_right])]
            ]
        )
        is_leaf = successors[:, 0] == successors[:, 1]
        shares = np.zeros((is_leaf.sum(), classes))
        shares[:, grown.classes_] = np.concatenate([tree.value[tree.children_left < 0, 0] for tree in trees])
        depth = max(tree.max_depth for tree in trees)
        forest = cls(
            ForestShape(
                trees=len(trees), nodes=len(is_leaf), leaves=len(shares), depth=depth, classes=classes
            )
        )
        tables = {
            "roots": roots,
            "feature": np.concatenate([tree.feature for tree in trees]).clip(0),
            "threshold": np.concatenate([tree.threshold for tree in trees]),
            "successors": successors.ravel(),
            "leaf": (is_leaf.cumsum() - 1).clip(0),
            "shares": shares,
        }
        forest.load_state_dict({name: torch.as_tensor(table) for name, table in tables.items()})
        return forest


def grow_forest(
    features: Tensor, labels: np.ndarray, weights: np.ndarray, classes: int, trees: int, seed: int
) -> Forest:
    grown = ExtraTreesClassifier(
        trees,
        max_features=int(np.clip(0.08 * features[0].numel(), 1, _MOST_TRIED)),
        min_samples_leaf=2,
        max_depth=_MOST_DEPTH,
        random_state=seed,
        n_jobs=torch.get_num_threads(),
    )
    columns = np.asfortranarray(features.flatten(1).numpy())  # a split reads one feature of many windows
    return Forest.of(grown.fit(columns, labels, sample_weight=weights), classes)
