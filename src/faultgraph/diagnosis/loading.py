"""Opening a model file of any released format."""

from pathlib import Path
from typing import Any

import numpy as np

from faultgraph.runtime import model_file
from faultgraph.runtime.model import Model


def load_model(path: str | Path) -> Model:
    return model_file.load_model(path, _migrate)


def _migrate(content: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    from faultgraph.training.migration import migrate  # for networks it needs torch, which diagnosis does not

    return migrate(content, arrays)
