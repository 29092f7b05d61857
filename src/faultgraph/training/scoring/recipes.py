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
    linear: bool = False
    # True: a sensor hears its partners in the baseline. False: its nearest in each window.
    related: bool = False
    balanced: bool = True  # whether all states count alike, however many windows they have
    raw: bool = False  # whether the inputs are the readings, in place of summaries of their residuals


_SHAPE = {"width": 48, "layers": 2, "heads": 1, "dropout": 0, "residual": True}
ONE_NETWORK = Recipe(
    _SHAPE,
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
# Beside trees, more depth, width or epochs and the consistency loss cost time for no gain.
_DEFAULT = Recipe(
    _SHAPE | {"width": 32, "layers": 1},
    replace(ONE_NETWORK.schedule, epochs=7, learning_rate=1e-2, consistency=0),
    trees=True,
    linear=True,
    related=True,
)


def recipe_for(model: str, epochs: int | None = None, base: Recipe | None = None) -> Recipe:
    if model not in MODELS:
        raise InputError(f'There is no model "{model}". Use one of {", ".join(MODELS)}.')
    if epochs is not None and epochs < 1:
        raise InputError(f"Training needs at least 1 epoch, not {epochs}.")
    base = base or (_DEFAULT if model == "default" else ONE_NETWORK)
    assert base.network is not None
    schedule = replace(base.schedule, epochs=epochs or base.schedule.epochs)
    network = base.network | {"layer": _LAYER_OF[model]} if model in _LAYER_OF else None
    if model not in ("default", "congt"):
        schedule = replace(schedule, consistency=0)
    return replace(base, network=network, schedule=schedule, trees=base.trees or not network)
