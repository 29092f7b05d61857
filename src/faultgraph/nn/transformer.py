"""The gated graph transformer layer (Eqs. 1 to 7)."""

import torch
from torch import Tensor, nn

from faultgraph.nn.kernels import Projection, attend


class TransformerLayer(nn.Module):
    """h_i = (1 − β_i)·m_i + β_i·r_i, where

        m_i = ‖_heads Σ_{j ∈ N(i)} softmax_j(q_i · k_j / √D) v_j, or zero if N(i) is empty
        β_i = sigmoid(g · [m_i; r_i; m_i − r_i])

    and q, k, v and r are affine maps of x, stacked in that order in `project`.
    """

    def __init__(self, inputs: int, outputs: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = Projection(inputs, 4 * outputs)
        self.gate = nn.Linear(3 * outputs, 1, bias=False)

    def forward(self, x: Tensor, graph: Tensor) -> Tensor:
        heads, width = self.heads, self.gate.in_features // 3
        # Head by head, the products read their slices in place; all heads at once would need copies.
        *parts, residual = self.project(x).split([width // heads] * 3 * heads + [width], dim=-1)
        triples, joined = [parts[head::heads] for head in range(heads)], graph.to(residual.dtype)
        message = torch.cat([attend(query, key, value, joined) for query, key, value in triples], dim=-1)
        # As columns, since ONNX Runtime multiplies by a vector ten times more slowly.
        of_message, of_residual, of_difference = self.gate.weight.view(3, width, 1)
        gate = message @ (of_message + of_difference) + residual @ (of_residual - of_difference)
        return torch.lerp(message, residual, gate.sigmoid())
