"""What a model sees inside, for figures of its feature space and its sensor graphs."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from faultgraph.runtime.model import Model, Spans


@dataclass(frozen=True)
class Representation:
    """A row for each window. Of several networks, the first is shown; `trees` has none."""

    nodes: tuple[str, ...]  # the signals, then the rules; of a wide plant, those that the scorers read
    inputs: np.ndarray  # (window, node, feature)
    pooled: list[np.ndarray]  # for each layer, (window, width); the last is the embedding
    graphs: np.ndarray | None  # bool (window, node, node)


def represent(model: Model, batches: Iterable[Spans]) -> Representation:
    names, networks = model.sensors.signal_names + model.rules, model.scorers.networks
    nodes = tuple(names[node] for node in model.scorers.nodes) or names
    inputs = np.concatenate([model.scorers.read(model.see(spans).features) for spans in batches])
    if not networks:
        return Representation(nodes, inputs, [], None)
    return Representation(
        nodes, inputs, list(networks.run(inputs, "pooled").transpose(1, 0, 2)), networks.run(inputs, "edges")
    )
