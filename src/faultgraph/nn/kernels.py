"""Quicker CPU forms of the four operations that take most of a training step.

On a GPU, and while a model is exported, each is PyTorch's plain operation.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

SAFE_EXPONENT = 60  # float32 holds 2 to this power, its inverse and their ratio


def _eager_on_cpu(x: Tensor) -> bool:
    return x.is_cpu and x.numel() > 0 and not (torch.compiler.is_compiling() or torch.jit.is_tracing())


class Projection(nn.Linear):
    """`nn.Linear` on (batch, sensor, feature), run as a 1 × 1 convolution.

    PyTorch hands convolutions to oneDNN and matrix products to MKL, which runs at half the speed on
    AMD processors. The views below are oneDNN's own channels-last layout, so nothing is copied.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not _eager_on_cpu(x):
            return super().forward(x)
        # Long rows of pixels are quickest, but under 16 images PyTorch goes back to MKL.
        images = 16 if x.shape[:-1].numel() % 16 == 0 else len(x)
        pixels = x.reshape(images, 1, -1, self.in_features).permute(0, 3, 1, 2)
        projected = functional.conv2d(pixels, self.weight[:, :, None, None], self.bias)
        return projected.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class Dropout(nn.Dropout):
    """`nn.Dropout` with four 16-bit draws cut from each random number, instead of a number for each."""

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p and _eager_on_cpu(x)):
            return super().forward(x)
        bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape).float()
        return x * draws.ge_(self.p * 2**16 - 2**15).mul_(1 / (1 - self.p)).to(x.dtype)


def kth_smallest(values: Tensor, k: int) -> Tensor:
    """The k-th smallest along the last axis, which is kept. NumPy's sort is vectorised; PyTorch's is not."""
    if _eager_on_cpu(values):
        return torch.from_numpy(np.sort(values.numpy())[..., k - 1 : k])
    return values.topk(k, largest=False).values[..., -1:]


def attend(query: Tensor, key: Tensor, value: Tensor, joined: Tensor) -> Tensor:
    """One head's Σ_j softmax_j(q_i · k_j / √D) v_j over the j with `joined[i, j]` = 1; zero if none."""
    if _eager_on_cpu(query):
        return _Attention.apply(query, key, value, joined)
    return _plain_weights(query, key, joined) @ value


def _plain_weights(query: Tensor, key: Tensor, joined: Tensor) -> Tensor:
    scores = query @ key.transpose(1, 2) * query.shape[-1] ** -0.5
    return (scores + (joined - 1) * 1e30).softmax(-1) * joined


class _Attention(torch.autograd.Function):
    """On short rows, softmax spends most of its time finding each row's maximum. Small scores need none."""

    @staticmethod
    def forward(ctx: Any, query: Tensor, key: Tensor, value: Tensor, joined: Tensor) -> Tensor:
        scale = query.shape[-1] ** -0.5 * math.log2(math.e)
        exponents = query.new_empty(len(query), *joined.shape[-2:]).baddbmm_(
            query, key.mT, beta=0, alpha=scale
        )
        if all(abs(float(bound)) < SAFE_EXPONENT for bound in exponents.aminmax()):
            weights = exponents.exp2_().mul_(joined)
            weights.mul_(weights.sum(-1, keepdim=True).clamp_(min=2.0**-SAFE_EXPONENT).reciprocal_())
        else:
            weights = _plain_weights(query, key, joined)
        ctx.save_for_backward(query, key, value, weights)
        return weights.bmm(value)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        query, key, value, weights = ctx.saved_tensors
        scale = query.shape[-1] ** -0.5
        of_scores = torch.empty_like(weights).baddbmm_(grad, value.mT, beta=0, alpha=scale).mul_(weights)
        of_scores.addcmul_(weights, of_scores.sum(-1, keepdim=True), value=-1)
        return of_scores.bmm(key), of_scores.mT.bmm(query), weights.mT.bmm(grad), None
