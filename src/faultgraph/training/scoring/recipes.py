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
    # True: a sensor hears its partners in the baseline. False: its nearest in each window.
    related: bool = False
    # The paper's protocol: no window overlaps another, a random fifth validates, the likeliest state is the
    # answer. It prepares for more of the same runs, and not for a new one.
    as_in_paper: bool = False
    raw: bool = False  # whether the inputs are the readings, in place of summaries of their residuals


_SHAPE = {"width": 48, "layers": 2, "heads": 1, "dropout": 0, "residual": True}
_OURS = Recipe(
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
    replace(_OURS.schedule, epochs=7, learning_rate=1e-2, consistency=0),
    trees=True,
    related=True,
)
PRESETS = {
    "paper": Recipe(
        {"identity": False}, Schedule(epochs=200, patience=40, learning_rate=1e-3), as_in_paper=True, raw=True
    ),
    "paper-protocol": replace(
        _OURS, schedule=replace(_OURS.schedule, epochs=40, noise=0.1, sensor_dropout=0), as_in_paper=True
    ),
}


def recipe_for(model: str, preset: str | None = None, epochs: int | None = None) -> Recipe:
    if model not in MODELS:
        raise InputError(f'There is no model "{model}". Use one of {", ".join(MODELS)}.')
    if preset not in (None, *PRESETS):
        raise InputError(f'There is no preset "{preset}". Use {" or ".join(PRESETS)}.')
    if epochs is not None and epochs < 1:
        raise InputError(f"Training needs at least 1 epoch, not {epochs}.")
    base = PRESETS[preset] if preset else _DEFAULT if model == "default" else _OURS
    assert base.network is not None
    schedule = replace(base.schedule, epochs=epochs or base.schedule.epochs)
    network = base.network | {"layer": _LAYER_OF[model]} if model in _LAYER_OF else None
    if model not in ("default", "congt"):
        schedule = replace(schedule, consistency=0)
    return replace(base, network=network, schedule=schedule, trees=base.trees or not network)
