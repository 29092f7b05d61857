"""A history as departures from healthy, block by block, and how far healthy time wanders."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from faultgraph.runtime.baselines.relations import CONTEXT, DENSE, DYNAMIC
from faultgraph.runtime.detection.shapes import in_spreads, softened
from faultgraph.training.baselines.samples import quantiles

# A trace's measures: each signal's mean residual in the first channels, and then its scatter in the second.
LEVEL_CHANNELS, SCATTER_CHANNELS = (CONTEXT, DENSE, DYNAMIC), (CONTEXT, DYNAMIC)

_LEAST_WANDER = 0.4  # of a block's scatter: means over weeks are no steadier than this
_MOVED = 2.5  # healthy spreads
_TELLING = 0.6  # of the weight of a block in which the plant is at work


@dataclass(frozen=True, eq=False)
class Trace:
    """Recordings in blocks of a window's length, with a score for each measure."""

    recording: np.ndarray  # (block,) the number of the one that it lies in
    first: np.ndarray  # (block,) ticks
    last: np.ndarray
    scores: np.ndarray  # (block, measure) in healthy spreads, softened, and 0 where unknown
    # (block, measure): how much of a lasting offset shows. Little does at rest, or in a few rows.
    weight: np.ndarray
    healthy: np.ndarray  # the scores of all the asset's trusted blocks, each from its period's level
    anchored: bool = False  # to a model's baseline, so that 0 is what was normal before the history

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, blocks: np.ndarray) -> "Trace":
        parts = self.recording, self.first, self.last, self.scores, self.weight
        recording, first, last, scores, weight = (part[blocks] for part in parts)
        return Trace(recording, first, last, scores, weight, self.healthy, self.anchored)

    def along(self, direction: np.ndarray) -> "Trace":
        """With one measure, which says how far the scores go that way."""
        scores, healthy = self.scores @ direction[:, None], self.healthy @ direction[:, None]
        spread = np.maximum(healthy_spread(healthy), np.linalg.norm(direction) / 2 + 1e-9)
        return replace(self, scores=scores / spread, healthy=healthy / spread, weight=np.ones_like(scores))

    def from_level_of(self, blocks: slice) -> "Trace":
        """Measured from the level in those blocks, where that is plainly not the rest of the history's."""
        weight = self.weight[blocks]
        if not (moved := np.abs(_telling_median(self.scores[blocks], weight)) > _MOVED).any():
            return self
        scores = unsoftened(self.scores)
        return replace(self, scores=softened(scores - offset(scores[blocks], weight) * moved * self.weight))

    def at_work(self) -> np.ndarray:
        """The numbers of the blocks in which a change of level would show."""
        channels = len(LEVEL_CHANNELS) + len(SCATTER_CHANNELS)
        levels = self.weight.reshape(len(self), channels, -1)[:, : len(LEVEL_CHANNELS)]
        return np.flatnonzero(_telling(levels.mean(axis=(1, 2))))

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
    def _totals(self) -> np.ndarray:
        return _running_totals(self.scores)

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


def periods_of(trusted: np.ndarray) -> np.ndarray:
    """Numbers the times between the lines of the log. A repair may move the levels from one to the next."""
    return np.cumsum(trusted & ~np.roll(trusted, 1))


def centred_in_periods(
    values: np.ndarray, weight: np.ndarray, period: np.ndarray, trusted: np.ndarray
) -> np.ndarray:
    """Each period's values, less the offset of its trusted ones."""
    centred = values.copy()
    for number in np.unique(period[trusted]):
        inside = period == number
        centred[inside] -= weight[inside] * offset(values[inside & trusted], weight[inside & trusted])
    return centred


def offset(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The lasting one that would give those values."""
    return _telling_median(values / weight, weight)


def unsoftened(scores: np.ndarray) -> np.ndarray:
    return in_spreads(scores[..., None, :])[..., 0, :]


def _telling(weight: np.ndarray) -> np.ndarray:
    return weight >= _TELLING * quantiles(weight, [0.9])[0].clip(1e-6)


def _telling_median(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """A plant that stands all summer would otherwise outvote its winter."""
    return quantiles(np.where(_telling(weight), values, np.nan), [0.5])[0]


def _running_totals(scores: np.ndarray) -> np.ndarray:
    return np.vstack([np.zeros(scores.shape[1]), scores.cumsum(axis=0, dtype=float)]).astype(np.float32)
