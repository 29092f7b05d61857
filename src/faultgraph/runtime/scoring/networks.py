"""The trained graph networks, run by ONNX Runtime."""

from functools import lru_cache
from typing import Any

import numpy as np

from faultgraph.runtime.scoring.operators import check_operators
from faultgraph.runtime.stage import Stage

_PAIRS_AT_ONCE = 50_000  # of nodes; more would leave the processor's cache


class Networks(Stage):
    """Several networks of one shape. Their graph takes `features` and one network's weights."""

    graph: np.ndarray  # the bytes of an ONNX file, whose outputs are `logits`, `edges` and `pooled`
    weights: tuple[dict[str, np.ndarray], ...]

    def logits(self, features: np.ndarray) -> list[np.ndarray]:
        """Each network's, (window, state)."""
        return [self.run(features, "logits", number) for number in range(len(self.weights))]

    def run(self, features: np.ndarray, output: str, network: int = 0) -> np.ndarray:
        session, size = _session(self.graph.tobytes()), _PAIRS_AT_ONCE // features.shape[1] ** 2 + 1
        parts = [
            session.run([output], {"features": features[first : first + size], **self.weights[network]})[0]
            for first in range(0, len(features), size)
        ]
        return np.concatenate(parts)


@lru_cache(maxsize=8)
def _session(graph: bytes) -> Any:
    import onnxruntime

    check_operators(graph)
    onnxruntime.disable_telemetry_events()  # those of Windows, which heed no variable of the environment
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.load_model_format", "ONNX")  # the one that was checked
    # Batches run side by side instead. A pool's threads spin while they wait, and stall on a busy machine.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # failures are raised, and need no second telling
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
