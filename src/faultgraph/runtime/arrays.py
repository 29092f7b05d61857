"""Array operations that skip missing readings, which are NaN.

The stages are written to the array API standard. NumPy runs them, and ndonnx records the same code as an
ONNX file.
"""

from typing import Any

import numpy as np

Array = Any  # of NumPy or ndonnx


def namespace(array: Array) -> Any:
    return array.__array_namespace__()


def anywhere(mask: Array) -> bool:
    """Whether work on the marked places is needed. In a recorded graph it always may be."""
    return bool(mask.any()) if isinstance(mask, np.ndarray) else True


def filled(array: Array, value: float = 0.0) -> Array:
    xp = namespace(array)
    missing = xp.isnan(array)
    return xp.where(missing, value, array) if anywhere(missing) else array


def blanked(array: Array, mask: Array) -> Array:
    return namespace(array).where(mask, np.nan, array) if anywhere(mask) else array


def count(mask: Array, axis: int) -> Array:
    xp = namespace(mask)
    if xp is np and 0 < mask.shape[axis] < 256:  # bytes add up many times quicker
        return np.einsum("...r->...", np.moveaxis(mask.view(np.uint8), axis, -1)).astype(np.int32)
    return xp.sum(xp.astype(mask, xp.int32), axis=axis, dtype=xp.int32)


def mean_of_present(rows: Array) -> Array:
    """(window, row, column) to (window, column)."""
    xp = namespace(rows)
    total = xp.sum(rows, axis=1)
    if not anywhere(xp.isnan(total)):
        return total / rows.shape[1]
    present = xp.astype(~xp.isnan(rows), rows.dtype)
    return xp.sum(filled(rows), axis=1) / xp.sum(present, axis=1)


def trimmed_mean(rows: Array, share: float = 0.25) -> Array:
    """The mean without that share at each end: (window, row, column) to (window, column).

    NaN where under a third of the rows are present.
    """
    xp = namespace(rows)
    present = xp.astype(count(~xp.isnan(rows), 1), rows.dtype)[:, None, :]
    cut, rank = xp.floor(share * present), xp.astype(xp.arange(rows.shape[1]), rows.dtype)[:, None]
    ordered = xp.sort(filled(rows, np.inf), axis=1, stable=False)
    kept = xp.where((rank >= cut) & (rank < present - cut), ordered, 0.0)
    return blanked(xp.sum(kept, axis=1, keepdims=True) / (present - 2 * cut), 3 * present < rows.shape[1])[
        :, 0, :
    ]


def highest_present(rows: Array, axis: int) -> Array:
    """Minus infinity where none is present."""
    xp = namespace(rows)
    return (
        np.fmax.reduce(rows, axis, initial=-np.inf) if xp is np else xp.max(filled(rows, -np.inf), axis=axis)
    )


def lowest_present(rows: Array, axis: int) -> Array:
    """Infinity where none is present."""
    xp = namespace(rows)
    return np.fmin.reduce(rows, axis, initial=np.inf) if xp is np else xp.min(filled(rows, np.inf), axis=axis)


def columns(array: Array, chosen: tuple[int, ...] | list[int]) -> Array:
    """Those places of the last axis."""
    xp = namespace(array)
    return xp.take(array, xp.asarray(np.array(chosen, np.int64)), axis=array.ndim - 1)


def softmax(logits: Array) -> Array:
    xp = namespace(logits)
    powers = xp.exp(logits - xp.max(logits, axis=-1, keepdims=True))
    return powers / xp.sum(powers, axis=-1, keepdims=True)


def last_marked(marked: Array) -> Array:
    """In each row along axis 1, the number of the last marked row up to it, or 0."""
    xp = namespace(marked)
    if xp is np:
        return np.maximum.accumulate(marked * np.arange(marked.shape[1])[:, None], axis=1)
    # ONNX has no running maximum. Its sort is stable, and so puts the marked rows first and in order.
    marks = xp.astype(marked, xp.int64)
    so_far, order = xp.cumulative_sum(marks, axis=1), xp.argsort(1 - marks, axis=1)
    return xp.where(so_far > 0, xp.take_along_axis(order, xp.maximum(so_far - 1, 0), axis=1), 0)
