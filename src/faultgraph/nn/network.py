"""The backbone that every graph model shares: sensor identity, layers, pooling and a classifier."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from faultgraph.nn.graphs import knn_graph, threshold_graph
from faultgraph.nn.interaction import InteractionEncoder
from faultgraph.nn.kernels import Dropout
from faultgraph.nn.layers import GATLayer, GCNLayer, SAGELayer
from faultgraph.nn.settings import NetworkSettings
from faultgraph.nn.transformer import TransformerLayer


class Output(NamedTuple):
    logits: Tensor  # (batch, state)
    pooled: list[Tensor]  # for each layer, the sum over sensors: (batch, width)


class SensorNetwork(nn.Module):
    """Classifies windows given as (batch, sensor, feature).

    `edges`, a bool (sensor, sensor) topology, takes the place of the graphs built from each window.
    IAGNN learns its own graphs and uses neither.
    """

    edges: Tensor | None

    def __init__(
        self, sensors: int, features: int, states: int, settings: NetworkSettings, edges: Tensor | None = None
    ) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("edges", None if edges is None else torch.as_tensor(edges).bool().contiguous())
        width = settings.width
        self.identify = SensorIdentity(sensors, features, width) if settings.identity else nn.Identity()
        inputs = width if settings.identity else features
        self.encoder: InteractionEncoder | LayerStack
        if settings.layer == "iagnn":
            self.encoder = InteractionEncoder(inputs, width, settings.dropout)
        else:
            self.encoder = LayerStack(inputs, settings)
        self.classify = nn.Sequential(
            nn.Linear(self.encoder.outputs, width),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
            nn.Linear(width, states),
        )

    def graph(self, x: Tensor) -> Tensor:
        """Which sensor hears which in each window: bool (batch, sensor, sensor)."""
        if isinstance(self.encoder, InteractionEncoder):
            learned = self.encoder.graphs(self.identify(x)).sum(0) > 0
            return learned & (torch.eye(x.shape[1], device=x.device) == 0)
        if self.edges is not None:
            return self.edges.expand(x.shape[0], -1, -1)
        if self.settings.graph == "knn":
            return knn_graph(x, self.settings.neighbours)
        return threshold_graph(x, self.settings.theta, self.settings.quantile)

    def forward(self, x: Tensor, graph: Tensor | None = None) -> Output:
        if isinstance(self.encoder, InteractionEncoder):
            summary, pooled = self.encoder(self.identify(x))
        else:
            summary, pooled = self.encoder(self.identify(x), self.graph(x) if graph is None else graph)
        return Output(self.classify(summary), pooled)


class SensorIdentity(nn.Module):
    """h_i = W_i x_i + e_i: a projection and an embedding for each sensor, so that layers tell them apart."""

    def __init__(self, sensors: int, features: int, width: int) -> None:
        super().__init__()
        bound = features**-0.5
        self.projection = nn.Parameter(torch.empty(sensors, features, width).uniform_(-bound, bound))
        self.embedding = nn.Parameter(torch.empty(sensors, 1, width).normal_(std=0.1))

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.embedding, x.transpose(0, 1), self.projection).transpose(0, 1).contiguous()


class LayerStack(nn.Module):
    """h ← ReLU(LayerNorm(layer(h))) at each depth (Eq. 8), with dropout between layers.

    With `residual`, h ← h + ReLU(LayerNorm(layer(h))), and the summary is the sensors' mean and maximum.
    """

    def __init__(self, inputs: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.residual = settings.residual
        self.outputs = settings.width * (2 if settings.residual else 1)
        sizes = [inputs] + [settings.width] * (settings.layers - 1)
        self.layers = nn.ModuleList(_layer(size, settings) for size in sizes)
        self.norms = nn.ModuleList(nn.LayerNorm(settings.width) for _ in sizes)
        self.dropout = Dropout(settings.dropout)

    def forward(self, x: Tensor, graph: Tensor) -> tuple[Tensor, list[Tensor]]:
        pooled: list[Tensor] = []
        graph, x = graph.to(x.dtype), x.relu() if self.residual else x
        for layer, norm in zip(self.layers, self.norms, strict=True):
            update = norm(layer(self.dropout(x) if pooled else x, graph)).relu_()
            x = x + update if self.residual else update
            pooled.append(x.sum(1))
        return torch.cat([x.mean(1), x.amax(1)], 1) if self.residual else pooled[-1], pooled


def _layer(inputs: int, settings: NetworkSettings) -> nn.Module:
    match settings.layer:
        case "gcn":
            return GCNLayer(inputs, settings.width)
        case "sage":
            return SAGELayer(inputs, settings.width)
        case "gat":
            return GATLayer(inputs, settings.width, settings.heads)
        case _:
            return TransformerLayer(inputs, settings.width, settings.heads)
