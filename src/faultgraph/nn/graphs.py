"""Sensor graphs, one for each window: (batch, sensor, feature) to bool (batch, sensor, sensor).

Every graph is symmetric, has no self loops, and depends on its own window alone.
"""

import torch
from torch import Tensor

from faultgraph.errors import InputError
from faultgraph.nn.kernels import kth_smallest

DEFAULT_QUANTILE = 0.75


def knn_graph(x: Tensor, k: int) -> Tensor:
    """Join two sensors if either is among the other's `k` nearest.

    Sensors that tie for the last place are all joined, so the order of the columns cannot matter.
    """
    others = _others(x)
    if k < 1:
        raise InputError(f"k is {k}. It must be 1 or more.")
    squares = _squared_distances(x).masked_fill(~others, torch.inf)
    near = squares <= kth_smallest(squares, min(k, x.shape[1]))
    return (near | near.transpose(1, 2)) & others


def threshold_graph(x: Tensor, theta: float | None = None, quantile: float | None = None) -> Tensor:
    """Join two sensors if their similarity, 1 / (1 + distance), is above `theta`.

    With `quantile` instead, each window joins its pairs at or above that quantile of its similarities.
    """
    if theta is not None and quantile is not None:
        raise InputError("theta and quantile both set the graph's threshold. Give only one.")
    others = _others(x)
    squares = _squared_distances(x).masked_fill(~others, torch.inf)
    if theta is not None:
        return (1 / (1 + squares.sqrt()) > theta) & others
    pairs = x.shape[1] * (x.shape[1] - 1)
    left_out = int(pairs * (DEFAULT_QUANTILE if quantile is None else quantile))
    return (squares <= kth_smallest(squares.flatten(1), max(pairs - left_out, 1))[:, None]) & others


def _others(x: Tensor) -> Tensor:
    sensor = torch.arange(x.shape[1], device=x.device)
    return sensor[:, None] != sensor


def _squared_distances(x: Tensor) -> Tensor:
    # A matrix product is far quicker than differences, and in double precision its cancellation is harmless.
    precise = x.detach().double()
    products = torch.einsum("bif,bjf->bij", precise, precise)  # older ONNX Runtimes fail on `@` with doubles
    lengths = (products * ~_others(x)).sum(2, keepdim=True)  # the diagonal
    halves = lengths - products
    squares = halves + halves.transpose(1, 2)
    return (squares * (squares > 1e-14 * lengths)).float()  # equal sensors are exactly 0 apart
