"""What a network makes of held-out windows: the numbers behind the paper's Figs. 8 and 9."""

import numpy as np
from pydantic import BaseModel

from faultgraph.diagnosis.representation import Representation
from faultgraph.evaluation.metrics import ordered_states

_FEWEST_WINDOWS = 8  # for t-SNE
_LINKS_PER_NODE, _MOST_LINKS = 3, 200  # drawn for each state


class Views(BaseModel):
    states: list[str]  # of each window
    inputs: list[tuple[float, float]]
    embeddings: list[tuple[float, float]]
    nodes: list[str]
    graphs: dict[str, list[tuple[int, int, float]]]  # two nodes, and the share of windows that join them


def look_inside(inside: Representation, states: np.ndarray) -> Views:
    graphs = inside.graphs
    return Views(
        states=states.tolist(),
        inputs=_on_a_plane(inside.inputs),
        embeddings=_on_a_plane(inside.pooled[-1]) if inside.pooled else [],
        nodes=list(inside.nodes),
        graphs={}
        if graphs is None
        else {s: _commonest_links(graphs[states == s]) for s in ordered_states(states.tolist())},
    )


def _on_a_plane(points: np.ndarray) -> list[tuple[float, float]]:
    flat = points.reshape(len(points), -1)
    if len(flat) < _FEWEST_WINDOWS or not flat.std(0).any():
        return []
    from sklearn.manifold import TSNE

    tsne = TSNE(perplexity=min(30, len(flat) // 4), max_iter=500, random_state=0)
    return tsne.fit_transform(flat).astype(float).round(2).tolist()


def _commonest_links(graphs: np.ndarray) -> list[tuple[int, int, float]]:
    shares = np.triu((graphs | graphs.transpose(0, 2, 1)).mean(0), 1)
    commonest = np.argsort(-shares, axis=None, kind="stable")[
        : min(_LINKS_PER_NODE * len(shares), _MOST_LINKS)
    ]
    pairs = zip(*np.unravel_index(commonest, shares.shape), strict=True)
    return [(int(i), int(j), round(shares[i, j], 2)) for i, j in pairs if shares[i, j]]
