"""Sensors that have stopped telling: no readings, or the same one over and over."""

import torch
from torch import Tensor

_FEWEST_ROWS = 8  # a shorter run of equal readings may be chance


def flat(rows: Tensor) -> Tensor:
    """Whether all readings along the last axis but one are the same: (..., row, sensor) to (..., sensor)."""
    missing = rows.isnan()
    highest = rows.masked_fill(missing, -torch.inf).amax(-2)
    lowest = rows.masked_fill(missing, torch.inf).amin(-2)
    return (highest == lowest) & ((~missing).sum(-2) >= max(_FEWEST_ROWS, rows.shape[-2] // 2))


def dead(rows: Tensor) -> Tensor:
    """Whether more than half the readings are missing: (batch, row, sensor) to (batch, sensor)."""
    return 2 * rows.isnan().sum(1) > rows.shape[1]


def trusted(spans: Tensor, window: int, lively: Tensor) -> Tensor:
    """The spans without frozen readings, and without any of a sensor that has failed in the last window.

    Only `lively` sensors can freeze. One that stood still in training, such as a set point or a valve
    that sticks, says something by standing still.
    """
    blocks = spans.reshape(-1, spans.shape[1] // window, window, spans.shape[2])
    frozen = flat(blocks) & lively
    failed = frozen[:, -1] | dead(blocks[:, -1])
    return blocks.masked_fill((frozen | failed[:, None])[:, :, None], torch.nan).flatten(1, 2)
