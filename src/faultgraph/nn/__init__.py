"""Tensors in, tensors out: sensor graphs, layers, networks, the consistency loss."""

from faultgraph.nn.consistency import consistency_loss, rank_agreement
from faultgraph.nn.graphs import knn_graph, threshold_graph
from faultgraph.nn.layers import GATLayer, GCNLayer, SAGELayer
from faultgraph.nn.network import Output, SensorNetwork
from faultgraph.nn.settings import NetworkSettings
from faultgraph.nn.transformer import TransformerLayer

__all__ = [
    "GATLayer",
    "GCNLayer",
    "NetworkSettings",
    "Output",
    "SAGELayer",
    "SensorNetwork",
    "TransformerLayer",
    "consistency_loss",
    "knn_graph",
    "rank_agreement",
    "threshold_graph",
]
