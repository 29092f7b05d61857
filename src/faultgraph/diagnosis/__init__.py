"""`Diagnoser` and `GraphClassifier`: the thin public door to `training`, `runtime` and `register`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from faultgraph.diagnosis.loading import load_model
from faultgraph.diagnosis.result import Diagnosis

if TYPE_CHECKING:
    from faultgraph.diagnosis.classifier import GraphClassifier
    from faultgraph.diagnosis.diagnoser import Diagnoser
    from faultgraph.training.scoring.recipes import MODELS

__all__ = ["MODELS", "Diagnoser", "Diagnosis", "GraphClassifier", "load_model"]


def __getattr__(name: str) -> Any:
    """These are imported on first use: scikit-learn takes longer to load than a day takes to diagnose."""
    modules = {
        "Diagnoser": "diagnosis.diagnoser",
        "GraphClassifier": "diagnosis.classifier",
        "MODELS": "training.scoring.recipes",
    }
    if name not in modules:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"faultgraph.{modules[name]}"), name)
