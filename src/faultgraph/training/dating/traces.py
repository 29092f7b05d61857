"""A history as departures from healthy, block by block, and how far healthy time wanders."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from faultgraph.runtime.detection.shapes import in_spreads, softened
from faultgraph.training.baselines.samples import quantiles

_LEAST_WANDER = 0.4  # of a block's scatter: means over weeks are no steadier than this
_MOVED = 2.5  # healthy spreads


@dataclass(frozen=True, eq=False)
class Trace:
    """A history in blocks. Its measures are the levels and the spreads of some residuals."""

    first: np.ndarray  # (block,) ticks
    last: np.ndarray
    scores: np.ndarray  # (block, measure) in healthy spreads, softened, and 0 where unknown
    healthy: np.ndarray  # the same of all the asset's trusted blocks
    # (block, measure): how much of a lasting offset shows, as one at rest or with few rows counts for less
    weight: np.ndarray
    anchored: bool = False  # to a model's baseline, so that 0 is what was normal before the history

    def __len__(self) -> int:
        return len(self.first)

    def along(self, direction: np.ndarray) -> "Trace":
        """With one measure, which says how far the scores go that way."""
        scores, healthy = self.scores @ direction[:, None], self.healthy @ direction[:, None]
        spread = np.maximum(healthy_spread(healthy), np.linalg.norm(direction) / 2 + 1e-9)
        return replace(self, scores=scores / spread, healthy=healthy / spread, weight=np.ones_like(scores))

    def from_level_of(self, blocks: slice) -> "Trace":
        """Measured from the level in those blocks, where that is plainly not the rest of the history's."""
        if not (moved := np.abs(np.median(self.scores[blocks], axis=0)) > _MOVED).any():
            return self
        scores = unsoftened(self.scores)
        level = offset(scores[blocks], self.weight[blocks])
        return replace(self, scores=softened(scores - level * moved * self.weight))

    @cached_property
    def _totals(self) -> np.ndarray:
        return _running_totals(self.scores)

    def mean(self, begin: np.ndarray | int, end: np.ndarray | int) -> np.ndarray:
        """Of the blocks from each `begin` up to its `end`; 0 where there are none."""
        begin, end = np.clip(begin, 0, len(self)), np.clip(end, 0, len(self))
        count = np.maximum(end - begin, 1)[..., None].astype(np.float32)
        return (self._totals[end] - self._totals[begin]) / count

    def wander(self, blocks: np.ndarray | int) -> np.ndarray:
        """The healthy spread of a mean over so many blocks."""
        table = self._wander
        place = np.log2(np.maximum(blocks, 1)).clip(max=len(table) - 1)
        share = (place % 1)[..., None].astype(np.float32)
        return table[place.astype(int)] * (1 - share) + table[np.ceil(place).astype(int)] * share

    @cached_property
    def _wander(self) -> np.ndarray:
        """For 1, 2, 4… blocks, as far as the history holds several such stretches."""
        totals = _running_totals(self.healthy)
        table, blocks = [np.ones(totals.shape[1], np.float32)], 2
        while 8 * blocks < len(totals):
            means = (totals[blocks :: blocks // 2] - totals[: -blocks : blocks // 2]) / blocks
            table.append(healthy_spread(means).clip(_LEAST_WANDER))
            blocks *= 2
        return np.array(table, np.float32)


def healthy_spread(departures: np.ndarray) -> np.ndarray:
    """By the tail, unless that lies so far beyond the bulk that it must be a fault's."""
    if not len(departures):
        return np.ones(departures.shape[1:], np.float32)
    bulk, tail = quantiles(np.abs(departures), [0.68, 0.95])
    return np.minimum(tail / 2, 2 * bulk)


def unsoftened(scores: np.ndarray) -> np.ndarray:
    return in_spreads(scores[..., None, :])[..., 0, :]


def _running_totals(scores: np.ndarray) -> np.ndarray:
    return np.vstack([np.zeros(scores.shape[1]), scores.cumsum(axis=0, dtype=float)]).astype(np.float32)


def offset(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The lasting one that would give those values, judged by the blocks that show most of it."""
    showing = weight >= quantiles(weight, [0.5])[0].clip(1e-6)
    return quantiles(np.where(showing, values / weight, np.nan), [0.5])[0]
