"""The examples that a model keeps, so that it can learn more faults without the old data."""

import numpy as np

from faultgraph.runtime.stage import Stage


class KeptExamples(Stage):
    """A sample of the windows that the scorers learned from. Diagnosis does not read it."""

    features: np.ndarray  # int8 (window, node, feature)
    columns: dict[str, np.ndarray]  # of their table, with names as places in `names`
    names: tuple[str, ...]
    edges: np.ndarray | None = None  # of the networks' graph
