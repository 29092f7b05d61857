"""Metrics, protocols, studies."""

from faultgraph.evaluation.protocol import evaluate
from faultgraph.evaluation.result import Evaluation, ModelResult

__all__ = ["Evaluation", "ModelResult", "evaluate"]
