"""A few numbers that describe a signal over a window and over the rows that led up to it."""

import torch
from torch import Tensor

CONTEXT = 4  # window lengths that an answer reads, its own included
SUMMARIES = ("level", "spread", "slope", "roughness", "context level", "context spread")
OF_WINDOW = 4  # the first so many read the window alone

_FLOOR = 2e-3  # keeps the logarithm of a flat signal finite


def summarise(signals: Tensor, window: int) -> Tensor:
    """(batch, row, ...) to (batch, ..., summary), of the last rows. Gaps are skipped."""
    context, rows = signals[:, -CONTEXT * window :], signals[:, -window:]
    level, spread = _level_and_spread(rows)
    slope = mean_of_present(rows[:, window // 2 :]) - mean_of_present(rows[:, : window // 2])
    roughness = (mean_of_present((rows[:, 1:] - rows[:, :-1]).abs()) + _FLOOR).log()
    summaries = torch.stack([level, spread, slope, roughness, *_level_and_spread(context)], -1)
    return summaries.masked_fill(level.isnan()[..., None], torch.nan)


def mean_of_present(rows: Tensor) -> Tensor:
    """The mean over axis 1 of all that is not NaN."""
    missing = rows.isnan()
    return rows.masked_fill(missing, 0).sum(1) / (rows.shape[1] - missing.sum(1))


def _level_and_spread(rows: Tensor) -> tuple[Tensor, Tensor]:
    missing = rows.isnan()
    count, known = rows.shape[1] - missing.sum(1), rows.masked_fill(missing, 0)
    level = known.sum(1) / count
    variance = (known.square().sum(1) / count - level.square()).clamp(min=0)
    return level, (variance.sqrt() + _FLOOR).log()
