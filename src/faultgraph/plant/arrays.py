"""What lets one formula serve NumPy arrays and torch tensors, without importing torch."""

import sys
from types import ModuleType
from typing import Any

import numpy as np

Array = Any  # a NumPy array or a torch tensor


def namespace(array: Array) -> ModuleType:
    """The library that `array` belongs to."""
    torch = sys.modules.get("torch")
    return torch if torch is not None and isinstance(array, torch.Tensor) else np
