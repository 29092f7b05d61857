"""The models on offer: which inputs, which learners, and how they are trained."""

from dataclasses import dataclass, replace
from typing import Any

from faultgraph.errors import InputError

_LAYER_OF = {
    "default": "gtransformer",
    "congt": "gtransformer",
    "gtransformer": "gtransformer",
    "gcn": "gcn",
    "gat": "gat",
    "sage": "sage",
    "iagnn": "iagnn",
}
MODELS = (*_LAYER_OF, "trees")


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    patience: int | None = None  # epochs without a better validation loss before training stops
    consistency: float = 0.2  # λ
    batch: int = 128
    # Batches to draw in each epoch by the samples' weights, at a falling rate. With 0, each comes once.
    drawn: int = 0
    weight_decay: float = 0.0
    smoothing: float = 0.0
    noise: float = 0.0
    sensor_dropout: float = 0.0


@dataclass(frozen=True)
class Recipe:
    network: dict[str, Any] | None  # the fields of `NetworkSettings`, whose import would load torch
    schedule: Schedule
    trees: bool = False
    # Whether a sensor hears its partners in the baseline, or its nearest in each window.
    related: bool = False
    # The paper's way: raw readings in, one random split for early stopping, the likeliest state out.
    as_in_paper: bool = False


_OURS = Recipe(
    {"width": 48, "layers": 2, "heads": 1, "dropout": 0.1, "residual": True},
    Schedule(
        epochs=10,
        learning_rate=5e-3,
        batch=64,
        drawn=30,
        weight_decay=0.05,
        smoothing=0.05,
        noise=0.7,
        sensor_dropout=0.15,
    ),
)
_PAPER = Recipe({"identity": False}, Schedule(epochs=200, patience=40, learning_rate=1e-3), as_in_paper=True)


def recipe_for(model: str, preset: str | None = None, epochs: int | None = None) -> Recipe:
    if model not in MODELS:
        raise InputError(f'There is no model "{model}". Use one of {", ".join(MODELS)}.')
    if preset not in (None, "paper"):
        raise InputError(f'There is no preset "{preset}". The only one is paper.')
    if epochs is not None and epochs < 1:
        raise InputError(f"Training needs at least 1 epoch, not {epochs}.")
    base = _PAPER if preset else _OURS
    assert base.network is not None
    schedule = replace(base.schedule, epochs=epochs or base.schedule.epochs)
    network = base.network | {"layer": _LAYER_OF[model]} if model in _LAYER_OF else None
    if network and model == "default" and not preset:
        # A second layer, the consistency loss and a graph for each window cost twice the time for no gain.
        return Recipe(network | {"layers": 1}, replace(schedule, consistency=0), trees=True, related=True)
    if model not in ("default", "congt"):
        schedule = replace(schedule, consistency=0)
    return Recipe(network, schedule, trees=not network, as_in_paper=base.as_in_paper)
