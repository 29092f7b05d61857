"""The gated graph transformer layer (Eqs. 1 to 7)."""

import torch
from torch import Tensor, nn


class TransformerLayer(nn.Module):
    """h_i = (1 − β_i)·m_i + β_i·r_i, where

        m_i = ‖_heads Σ_{j ∈ N(i)} softmax_j(q_i · k_j / √D) v_j, or zero if N(i) is empty
        β_i = sigmoid(g · [m_i; r_i; m_i − r_i])

    and q, k, v and r are affine maps of x, stacked in that order in `project`.
    """

    def __init__(self, inputs: int, outputs: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(inputs, 4 * outputs)
        self.gate = nn.Linear(3 * outputs, 1, bias=False)

    def forward(self, x: Tensor, graph: Tensor) -> Tensor:
        *parts, residual = self.project(x).chunk(4, dim=-1)
        query, key, value = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in parts)
        scores = query @ key.transpose(2, 3) * query.shape[-1] ** -0.5
        heard = graph.unsqueeze(-3)
        attention = scores.masked_fill(~heard, -1e30).softmax(-1) * heard
        message = (attention @ value).transpose(1, 2).flatten(2)
        beta = self.gate(torch.cat([message, residual, message - residual], dim=-1)).sigmoid()
        return message + beta * (residual - message)
