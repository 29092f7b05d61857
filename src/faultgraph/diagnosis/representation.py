"""What a model sees inside, for figures of its feature space and its sensor graphs."""

from dataclasses import dataclass

import numpy as np
import torch

from faultgraph.data.windows import Windows
from faultgraph.diagnosis.model import Model


@dataclass(frozen=True)
class Representation:
    """A row for each window. Of several networks, the first is shown; `trees` has none."""

    nodes: tuple[str, ...]  # the sensors, then the rules
    inputs: np.ndarray  # (window, node, feature)
    pooled: list[np.ndarray]  # for each layer, (window, width); the last is the embedding
    graphs: np.ndarray | None  # bool (window, node, node)


@torch.no_grad()
def represent(model: Model, windows: Windows) -> Representation:
    batches = [model.inputs_of(spans).nan_to_num() for spans in windows.batches(model.span)]
    nodes, inputs = model.card.sensors + model.card.rules, torch.cat(batches).numpy()
    if not model.networks:
        return Representation(nodes, inputs, [], None)
    network = model.networks[0]
    layers = zip(*(network(batch).pooled for batch in batches), strict=True)
    graphs = torch.cat([network.graph(batch) for batch in batches])  # type: ignore[operator]
    return Representation(nodes, inputs, [torch.cat(layer).numpy() for layer in layers], graphs.numpy())
