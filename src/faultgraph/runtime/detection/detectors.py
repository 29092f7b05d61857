"""The detectors: whether something is wrong, judged on time scales from a few rows to weeks.

They need no example. Each takes the scores of one shape and signal, averages them in blocks, and fires when
most of its last few blocks are past its limit. One odd block therefore never raises an alarm. Blocks keep to
the clock, so that it does not matter where a stream began.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from faultgraph.runtime.detection.shapes import QUICK_SHAPES, SHAPES, Shape, as_means, in_spreads
from faultgraph.runtime.stage import Stage

SIDES = UP, DOWN = range(2)
_STIRRING = 0.4  # of a limit


class Scale(NamedTuple):
    rows: int  # in a block
    blocks: int
    needed: int  # of those blocks, to fire
    apart: int = 1  # blocks; a day's worth, to watch the same hours on several days

    @property
    def kept(self) -> int:
        """The earlier blocks that it remembers."""
        return (self.blocks - 1) * self.apart

    @property
    def span(self) -> int:
        return (self.kept + 1) * self.rows

    @property
    def shapes(self) -> int:
        return QUICK_SHAPES if self.rows == 1 else SHAPES


class Blocks(NamedTuple):
    """The blocks of one scale that some rows completed."""

    row: np.ndarray  # (block,) the last of each
    means: np.ndarray  # (stream, earlier block + block, shape, signal)
    # What enough of the last blocks reach upwards and downwards, each (stream, block, shape, signal)
    reached: tuple[np.ndarray, np.ndarray]


class Sign(NamedTuple):
    """What one detector saw."""

    scale: int
    shape: int
    signal: int
    side: int  # 1 or -1
    strength: float  # 1 at its limit


class Detectors(Stage):
    scales: tuple[Scale, ...] = ()
    limits: np.ndarray  # (scale, side, shape, signal), in healthy spreads
    # Without a context no level is the right one, so some hours are compared with the rest of the day.
    anchored: bool = True
    shapes: int = SHAPES  # the first so many are watched; the last ones need starts or modes

    @property
    def memory(self) -> int:
        """The rows that they look back on."""
        return max((scale.span for scale in self.scales), default=0)

    @cached_property
    def mean_limits(self) -> np.ndarray:
        return as_means(self.limits).astype(np.float32)

    @cached_property
    def stirring(self) -> np.ndarray:
        """The means from which a detector's strength can come to matter."""
        return as_means(_STIRRING * self.limits).astype(np.float32)

    def new_memory(self) -> np.ndarray:
        """For each scale, the sum and the count of its unfinished block, and then its earlier blocks."""
        rows = sum((2 + scale.kept) * min(scale.shapes, self.shapes) for scale in self.scales)
        return np.zeros((rows, self.limits.shape[-1]), np.float32)

    def __call__(self, scores: np.ndarray, memory: np.ndarray, slot: int, skipped: int) -> Iterator[Blocks]:
        """Take unbroken scores (stream, row, shape, signal), and update the streams' `memory`.

        `slot` counts the steps of the clock up to the first row, and `skipped` of them had no row.
        """
        streams, rows, _, signals = (scores := scores[:, :, : self.shapes]).shape
        both = np.empty((2, *scores.shape), np.float32)  # each score or 0, and whether it is present
        np.equal(scores, scores, out=both[1])
        np.add(np.fmax(scores, 0), np.fmin(scores, 0), out=both[0])
        last_sums = 1, both  # over blocks of so many rows, of which the next scale's may be made
        first = 0
        for scale in self.scales:
            shapes = min(scale.shapes, self.shapes)
            part = memory[:, first : (first := first + (2 + scale.kept) * shapes)]
            part = part.reshape(streams, -1, shapes, signals)
            unfinished, earlier = part[:, :2].swapaxes(0, 1), part[:, 2:]
            if passed := slot // scale.rows - (slot - skipped) // scale.rows:
                empty = np.zeros_like(earlier[:, : passed - 1])
                last = _mean(unfinished, scale.rows)[:, None]
                earlier[:] = np.concatenate([earlier, last, empty], axis=1)[:, -scale.kept :]
                unfinished[:] = 0
            ends = np.arange(scale.rows - slot % scale.rows, rows + 1, scale.rows)
            if scale.rows == 1:
                new = both[0, :, :, :shapes]
            else:
                size, finer = last_sums if scale.rows % last_sums[0] == 0 else (1, both)
                sums = _block_sums(finer, scale.rows // size, slot % scale.rows // size, len(ends))
                last_sums = scale.rows, sums.copy()
                sums[:, :, 0] += unfinished
                new, unfinished[:] = _mean(sums[:, :, :-1], scale.rows), sums[:, :, -1]
            means = np.concatenate([earlier, new], axis=1)
            earlier[:] = means[:, -scale.kept :]
            yield Blocks(ends - 1, means, self._reached(scale, means))

    def _reached(self, scale: Scale, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count = means.shape[1] - scale.kept
        if not count:
            return means[:, :0], means[:, :0]
        last = [means[:, first : first + count] for first in range(0, scale.kept + 1, scale.apart)]
        if (scale.blocks, scale.needed) in ((3, 2), (5, 3)):
            up = _median(*last)
            down = -up
        else:
            ordered = np.sort(last, axis=0)
            up, down = ordered[-scale.needed], -ordered[scale.needed - 1]
        if scale.apart > 1 and not self.anchored:
            totals = np.cumsum(means[:, :, Shape.CONTEXT_LEVEL], axis=1, dtype=float)
            level = (totals[:, scale.kept :] - totals[:, :count]) / scale.kept
            up[:, :, Shape.CONTEXT_LEVEL] -= level
            down[:, :, Shape.CONTEXT_LEVEL] += level
        return up, down


@dataclass
class Detected:
    """What the detectors made of one stream's rows."""

    detectors: Detectors
    blocks: list[Blocks]
    stream: int  # its place in `blocks`
    scores: np.ndarray  # (row, shape, signal)
    fired: bool

    @property
    def strength(self) -> np.ndarray:
        """Of each signal's strongest shape, (row, scale, signal); 0 where it is slight, or no block ends."""
        return self._strongest[0]

    @property
    def single_strength(self) -> np.ndarray:
        """The same without the joint shape, which a signal's faulty partner raises as well."""
        return self._strongest[1]

    @cached_property
    def _strongest(self) -> np.ndarray:
        strongest = np.zeros((2, len(self.scores), len(self.blocks), self.scores.shape[2]), np.float32)
        for number, blocks in enumerate(self.blocks):
            for side, reached in enumerate(blocks.reached if len(blocks.row) else ()):
                means, limits = reached[self.stream], self.detectors.limits[number, side]
                stirring = means > self.detectors.stirring[number, side, : means.shape[1]]
                block, shape, signal = np.unravel_index(np.flatnonzero(stirring), means.shape)
                strength = in_spreads(means[block, shape, signal], shape) / limits[shape, signal]
                for whole, counted in zip(
                    strongest, (strength, strength * (shape != Shape.JOINT)), strict=True
                ):
                    np.maximum.at(whole[:, number], (blocks.row[block], signal), counted)
        return strongest

    def sign(self, row: int, scale: int, signal: int) -> Sign:
        strengths = self._strengths(scale, int(self.blocks[scale].row.searchsorted(row)))[:, :, signal]
        # That several sensors are off says least of what is wrong, so any shape that has fired goes first.
        ranked = strengths.copy()
        ranked[:, Shape.JOINT] = ranked[:, Shape.JOINT].clip(max=1)
        side, shape = np.unravel_index(ranked.argmax(), ranked.shape)
        return Sign(scale, int(shape), signal, 1 if side == UP else -1, float(strengths.max()))

    def blocks_before(self, row: int, sign: Sign) -> np.ndarray:
        """The means of the blocks that a sign rests on and of those between them, turned upwards."""
        blocks = self.blocks[sign.scale]
        first = int(blocks.row.searchsorted(row))
        last = first + self.detectors.scales[sign.scale].kept
        return sign.side * blocks.means[self.stream, first : last + 1, sign.shape, sign.signal]

    def _strengths(self, scale: int, chosen: int | slice) -> np.ndarray:
        """(side, ..., shape, signal)"""
        reached = self.blocks[scale].reached
        limits = self.detectors.limits[scale, :, : reached[0].shape[2]]
        return np.stack([in_spreads(reached[side][self.stream, chosen]) / limits[side] for side in SIDES])


def detect(
    detectors: Detectors, scores: np.ndarray, memory: np.ndarray, slot: int, skipped: int
) -> list[Detected]:
    """For each of several streams of one asset that are in step. See `Detectors`."""
    blocks, fired = list(detectors(scores, memory, slot, skipped)), np.zeros(len(scores), bool)
    for completed, limits in zip(blocks, detectors.mean_limits, strict=True):
        for reached, limit in zip(completed.reached, limits, strict=True) if len(completed.row) else ():
            fired |= (reached > limit[: reached.shape[2]]).any(axis=(1, 2, 3))
    return [Detected(detectors, blocks, n, scores[n], bool(fired[n])) for n in range(len(scores))]


def _block_sums(parts: np.ndarray, size: int, passed: int, whole: int) -> np.ndarray:
    """Along axis 2, of the `whole` blocks that end among the parts, and then of the rest.

    The first block had `passed` of its `size` parts before these.
    """
    sums = np.empty((*parts.shape[:2], whole + 1, *parts.shape[3:]), np.float32)
    first, last = size - passed, whole * size - passed
    sums[:, :, 0] = parts[:, :, :first].sum(axis=2)
    if whole:
        between = parts[:, :, first:last].reshape(*parts.shape[:2], whole - 1, size, *parts.shape[3:])
        sums[:, :, 1:-1], sums[:, :, -1] = between.sum(axis=3), parts[:, :, last:].sum(axis=2)
    return sums


def _median(a: np.ndarray, b: np.ndarray, c: np.ndarray, *more: np.ndarray) -> np.ndarray:
    """Of three or five arrays, and many times quicker than `np.median`."""
    if more:  # the lowest and the highest of four are not the median of five
        a, b = (
            np.maximum(np.minimum(a, b), np.minimum(*more)),
            np.minimum(np.maximum(a, b), np.maximum(*more)),
        )
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def _mean(sums: np.ndarray, rows: int) -> np.ndarray:
    """A block with few rows that count is drawn towards 0, as it is less sure."""
    total, count = sums
    return total / np.maximum(count, rows / 2)
