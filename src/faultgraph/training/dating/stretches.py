"""Searching a trace for a stretch that stands out, and comparing such stretches."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from faultgraph.training.dating.traces import Trace

CLEAR = 6.0  # the size from which a stretch needs no other evidence
ALIKE, UNLIKE = 0.6, 0.25  # likeness
_MOST_BEGINS, _MOST_ENDS = 60, 40  # that are tried at first; the best are then refined
_SHORTEST = 3  # blocks
_NOISE = 2.5  # healthy spreads, up to which a measure adds nothing
_CHANCE_SHARE = 0.8  # of healthy searches. The rest may have met a fault that nobody logged.


class Stretch(NamedTuple):
    begin: int  # blocks, half-open
    end: int
    size: float  # in healthy spreads of a stretch so long, in the measure that shows it best
    measure: int  # which that is
    signature: np.ndarray  # (measure,) its departure, less what chance would give

    @classmethod
    def of(cls, begin: int, end: int, departure: np.ndarray, spread: np.ndarray) -> "Stretch":
        sizes = np.abs(departure) / spread
        signature = np.sign(departure) * (np.abs(departure) - spread).clip(0)
        return cls(begin, end, float(sizes.max()), int(sizes.argmax()), signature)

    @property
    def blocks(self) -> int:
        return self.end - self.begin

    def overlaps(self, other: "Stretch") -> bool:
        """For over half of the shorter."""
        shared = min(self.end, other.end) - max(self.begin, other.begin)
        return 2 * shared > min(self.blocks, other.blocks)


def likeness(signature: np.ndarray, *others: np.ndarray) -> float:
    """To the likest of the others, from -1 to 1. It is 0 if there is none."""
    cosines = (
        signature @ other / (np.linalg.norm(signature) * np.linalg.norm(other) + 1e-9) for other in others
    )
    return float(max(cosines, default=0))


def measured(trace: Trace, begin: int, end: int, flank: int) -> Stretch:
    return Stretch.of(begin, end, _departure(trace, begin, end, flank), trace.wander(end - begin))


def best_stretch(
    trace: Trace, begins: range, ends: range, flank: int, upwards: bool = False
) -> Stretch | None:
    """The one that departs most, and for longest, from the baseline and from `flank` blocks on each side.

    A season that the baseline fits badly has no such edges, and neither has a lasting step.
    """
    near_begins, near_ends = begins, ends
    while len(near_begins) and len(near_ends):
        apart = max(len(near_begins) // _MOST_BEGINS, 1), max(len(near_ends) // _MOST_ENDS, 1)
        begin, end = _tried(near_begins, apart[0])[:, None], _tried(near_ends, apart[1])[None]
        departure = _departure(trace, begin, end, flank)  # (begin, end, measure)
        excess = ((departure if upwards else np.abs(departure)) - _NOISE * trace.wander(end - begin)).clip(0)
        gain = np.einsum("bem,bem->be", excess, excess) * (end - begin) * (end - begin >= _SHORTEST)
        if not gain.max() > 0:
            break
        row, column = np.unravel_index(gain.argmax(), gain.shape)
        first, stop = int(begin[row, 0]), int(end[0, column])
        if apart == (1, 1):
            return measured(trace, first, stop, flank)
        near_begins = range(max(first - apart[0], begins.start), min(first + apart[0] + 1, begins.stop))
        near_ends = range(max(stop - apart[1], ends.start), min(stop + apart[1] + 1, ends.stop))
    return None


def chance_size(trace: Trace, blocks: int, among: int) -> float:
    """The size that a stretch of so many `blocks` reaches by chance, somewhere `among` so many healthy ones.

    Storms and stops give short stretches far heavier tails than their spread would say.
    """
    healthy = replace(trace, scores=trace.healthy)
    if len(healthy) < max(3 * among, 4 * blocks):
        return 0.0
    begin = np.arange(0, len(healthy) - blocks, blocks // 4 + 1)
    departures = _departure(healthy, begin, begin + blocks, among // 4)
    sizes = (np.abs(departures) / trace.wander(blocks)).max(axis=1)
    searches = np.array_split(sizes, min(len(healthy) // among, len(sizes)))
    return float(np.quantile([search.max() for search in searches], _CHANCE_SHARE))


def _tried(blocks: range, apart: int) -> np.ndarray:
    return np.union1d(blocks[::apart], blocks[-1:])


def _departure(trace: Trace, begin: np.ndarray | int, end: np.ndarray | int, flank: int) -> np.ndarray:
    """The least by which the mean inside differs from 0 and from both flanks, if from all the same way."""
    before, after = trace.mean(begin - flank, begin), trace.mean(end, end + flank)
    inside = trace.mean(begin, end)
    return inside - inside.clip(np.minimum(before.clip(max=0), after), np.maximum(before.clip(0), after))
