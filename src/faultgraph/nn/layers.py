"""The baseline layers, on dense graphs.

Each maps x (batch, sensor, inputs) to (batch, sensor, outputs). `graph[b, i, j]` says that sensor i
hears sensor j; a graph without the batch axis serves every window.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from faultgraph.nn.kernels import Projection


class GCNLayer(nn.Module):
    """h = D^-½ (A + I) D^-½ x W + b, where D holds the row sums of A + I. A may be a mask or weights."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.project = Projection(inputs, outputs, bias=False)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor, graph: Tensor) -> Tensor:
        weights = graph.to(x.dtype) + _self_loops(x)
        scale = weights.sum(-1).rsqrt()
        return (scale[..., :, None] * weights * scale[..., None, :]) @ self.project(x) + self.bias


class SAGELayer(nn.Module):
    """h_i = W₁ x_i + W₂ · mean_{j ∈ N(i)} x_j + b"""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.own = Projection(inputs, outputs, bias=False)  # stored weights go by this name
        self.neighbours = Projection(inputs, outputs)

    def forward(self, x: Tensor, graph: Tensor) -> Tensor:
        weights = graph.to(x.dtype)
        return self.own(x) + self.neighbours((weights / weights.sum(-1, keepdim=True).clamp(min=1)) @ x)


class GATLayer(nn.Module):
    """h_i = ‖_heads Σ_{j ∈ N(i) ∪ {i}} softmax_j(LeakyReLU(t · W x_i + s · W x_j)) W x_j + b"""

    def __init__(self, inputs: int, outputs: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = Projection(inputs, outputs, bias=False)
        self.target = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, outputs // heads)))
        self.source = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, outputs // heads)))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor, graph: Tensor) -> Tensor:
        values = self.project(x).unflatten(-1, (self.heads, -1))  # (batch, sensor, head, channel)
        target, source = ((values * vector).sum(-1).transpose(1, 2) for vector in (self.target, self.source))
        scores = functional.leaky_relu(target[..., :, None] + source[..., None, :], 0.2)
        barred = torch.where(graph + _self_loops(x) > 0, 0.0, -torch.inf).unsqueeze(-3)
        return ((scores + barred).softmax(-1) @ values.transpose(1, 2)).transpose(1, 2).flatten(2) + self.bias


def _self_loops(x: Tensor) -> Tensor:
    return torch.eye(x.shape[1], dtype=x.dtype, device=x.device)
