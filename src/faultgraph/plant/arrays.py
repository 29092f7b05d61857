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


def plain(array: Array) -> np.ndarray:
    """The numbers alone, for finding rows: nothing done with them is differentiated."""
    return array if namespace(array) is np else array.detach().cpu().numpy()


def like(numbers: np.ndarray, array: Array) -> Array:
    """`numbers` with the library, type and device of `array`."""
    return numbers.astype(array.dtype) if namespace(array) is np else array.new_tensor(numbers)


def as_type(array: Array, other: Array) -> Array:
    return array.astype(other.dtype) if namespace(array) is np else array.to(other.dtype)


def take(array: Array, rows: np.ndarray) -> Array:
    """`array` (..., row) at the `rows` of the same shape."""
    if namespace(array) is np:
        return np.take_along_axis(array, rows, axis=-1)
    return array.gather(-1, namespace(array).as_tensor(rows, device=array.device))
