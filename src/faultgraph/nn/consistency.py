"""How well two layers agree on which windows resemble which (Eqs. 9 to 13), in O(m² log m).

For one anchor, let `a` hold its distances in the later layer and `b` those in the earlier.
The cross-entropies of its triplets sum to

    Σ_{i≠j} log(2·cosh((a_i − a_j) / 2))  −  Σ_i a_i · (#{j: b_j < b_i} − #{j: b_j > b_i})

The second sum needs one sort. In the first, a polynomial stands in for log cosh, and the
binomial theorem turns the sum over pairs into products of the power sums of `a`.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

DEGREE = 14  # within 2e-9 of log cosh(z / 2) on [-2, 2], where differences of cosine distances lie


def consistency_loss(earlier: Tensor, later: Tensor) -> Tensor:
    """The mean cross-entropy over all m·m·(m − 1) triplets of two (m, width) embeddings.

    The earlier layer is the target and gets no gradient. Fewer than two rows give zero.
    """
    m = len(later)
    if m < 2:
        return later.sum() * 0
    distances = _cosine_distances(later)
    ranks = _centred_ranks(_comparable_distances(earlier)).to(distances.dtype)
    centred = distances - distances.mean(1, keepdim=True)
    total = _PairwiseLogCosh.apply(centred) - (centred * ranks).sum()
    return total / (m * m * (m - 1)) + math.log(2)


@torch.no_grad()
def rank_agreement(earlier: Tensor, later: Tensor) -> float:
    """Spearman's correlation between a row's distances to the others in each layer, averaged over rows.

    1 means the same order and 0 no relation. NaN if there is no order to compare, as with two rows.
    """
    m = len(later)
    if m < 3:
        return math.nan
    others = ~torch.eye(m, dtype=torch.bool, device=later.device)
    distances = _comparable_distances(earlier), _comparable_distances(later)
    a, b = (_centred_ranks(d[others].view(m, m - 1)).double() for d in distances)
    return float(((a * b).sum(1) / (a.norm(dim=1) * b.norm(dim=1))).nanmean())


def _cosine_distances(embeddings: Tensor) -> Tensor:
    directions = functional.normalize(embeddings, dim=1)
    return 1 - directions @ directions.T


def _comparable_distances(embeddings: Tensor) -> Tensor:
    """Distances in steps of 1e-12, so that equal rows tie however the matrix product rounds."""
    return _cosine_distances(embeddings.detach().double()).mul_(1e12).round_()


def _centred_ranks(values: Tensor) -> Tensor:
    """For each entry, how many in its row are smaller, less how many are larger."""
    # NumPy's vectorised sort is ten times as quick as PyTorch's on a CPU.
    order = torch.from_numpy(values.numpy().argsort()) if values.is_cpu else values.argsort()
    ordered = values.gather(1, order)
    count = values.shape[1]
    place = torch.arange(count, device=values.device)
    rises = ordered[:, 1:] != ordered[:, :-1]
    smaller = (functional.pad(rises, (1, 0)) * place).cummax(1).values
    larger = (functional.pad(rises.flip(1), (1, 0)) * place).cummax(1).values.flip(1)
    return torch.empty_like(order).scatter_(1, order, smaller - larger)


def _pair_coefficients() -> Tensor:
    """The matrix C with log cosh((x − y) / 2) ≈ Σ_pq C[p, q] · x^p · y^q."""
    fit = np.polynomial.Chebyshev.interpolate(lambda z: np.log(np.cosh(z / 2)), DEGREE, domain=[-2, 2])
    series = fit.convert(kind=np.polynomial.Polynomial).coef
    matrix = np.zeros((DEGREE + 1, DEGREE + 1))
    for power in range(2, DEGREE + 1, 2):
        for q in range(power + 1):
            matrix[power - q, q] = series[power] * math.comb(power, q) * (-1) ** q
    return torch.from_numpy(matrix)


_COEFFICIENTS = _pair_coefficients()


class _PairwiseLogCosh(torch.autograd.Function):
    """Σ_k Σ_ij log cosh((a_ki − a_kj) / 2), without keeping a matrix for each power."""

    @staticmethod
    def forward(ctx: Any, a: Tensor) -> Tensor:
        power = torch.ones_like(a)
        sums = torch.stack([power.sum(1)] + [power.mul_(a).sum(1) for _ in range(DEGREE)])  # (power, anchor)
        weights = _COEFFICIENTS.to(a) @ sums
        ctx.save_for_backward(a, weights)
        return (weights * sums).sum()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        a, weights = ctx.saved_tensors
        slope = torch.zeros_like(a)
        for power in range(DEGREE, 0, -1):  # Horner's rule
            slope.mul_(a).add_(weights[power, :, None], alpha=power)
        return slope * (2 * grad)
