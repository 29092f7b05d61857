"""IAGNN (Chen et al. 2021), which learns its graphs instead of being given one."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from faultgraph.nn.kernels import Dropout
from faultgraph.nn.layers import GCNLayer

EDGE_TYPES = 3
DEPTH = 2


class InteractionEncoder(nn.Module):
    """Each edge type has a graph and GCN layers of its own; a learned softmax weighs the types."""

    def __init__(self, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.outputs = 2 * width
        self.target = nn.Linear(inputs, EDGE_TYPES)
        self.source = nn.Linear(inputs, EDGE_TYPES, bias=False)
        self.branches = nn.ModuleList(
            GCNLayer(width if depth else inputs, width) for depth in range(DEPTH) for _ in range(EDGE_TYPES)
        )
        self.shares = nn.Parameter(torch.zeros(EDGE_TYPES))
        self.dropout = Dropout(dropout)

    def graphs(self, x: Tensor) -> Tensor:
        """Edge weights sparsemax_j(LeakyReLU(a · [x_i; x_j])), as (type, batch, sensor, sensor)."""
        target, source = (score(x).permute(2, 0, 1) for score in (self.target, self.source))
        return sparsemax(functional.leaky_relu(target[..., :, None] + source[..., None, :], 0.2))

    def forward(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        graphs, shares = self.graphs(x), self.shares.softmax(0)[:, None, None]
        inputs, pooled = [x] * EDGE_TYPES, []
        for first in range(0, len(self.branches), EDGE_TYPES):
            layers = [self.branches[first + kind](inputs[kind], graphs[kind]) for kind in range(EDGE_TYPES)]
            hidden = torch.stack(layers).relu()  # (type, batch, sensor, width)
            pooled.append((shares * hidden.sum(2)).sum(0))
            if len(pooled) < DEPTH:
                inputs = list(self.dropout(hidden))
        return (shares * torch.cat([hidden.mean(2), hidden.amax(2)], dim=-1)).sum(0), pooled


def sparsemax(scores: Tensor) -> Tensor:
    """The nearest point of the probability simplex, along the last axis (Martins and Astudillo 2016)."""
    count = torch.arange(1, scores.shape[-1] + 1, dtype=scores.dtype, device=scores.device)
    cuts = (scores.sort(descending=True).values.cumsum(-1) - 1) / count
    return (scores - cuts.amax(-1, keepdim=True)).relu()
