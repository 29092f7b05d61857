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

    @property
    def memory(self) -> int:
        """The rows that they look back on."""
        return max((scale.span for scale in self.scales), default=0)

    @cached_property
    def mean_limits(self) -> np.ndarray:
        return as_means(self.limits).astype(np.float32)

    def new_memory(self) -> np.ndarray:
        """For each scale, the sum and the count of its unfinished block, and then its earlier blocks."""
        rows = sum((2 + scale.kept) * scale.shapes for scale in self.scales)
        return np.zeros((rows, self.limits.shape[-1]), np.float32)

    def __call__(self, scores: np.ndarray, memory: np.ndarray, slot: int, skipped: int) -> Iterator[Blocks]:
        """Take unbroken scores (stream, row, shape, signal), and update the streams' `memory`.

        `slot` counts the steps of the clock up to the first row, and `skipped` of them had no row.
        """
        streams, rows, _, signals = scores.shape
        present = ~np.isnan(scores)
        known = np.where(present, scores, np.float32(0))
        totals = np.zeros((2, streams, rows + 1, SHAPES, signals))
        np.cumsum(known, axis=1, out=totals[0, :, 1:])
        np.cumsum(present, axis=1, out=totals[1, :, 1:])
        first = 0
        for scale in self.scales:
            part = memory[:, first : (first := first + (2 + scale.kept) * scale.shapes)]
            part = part.reshape(streams, -1, scale.shapes, signals)
            unfinished, earlier = part[:, :2].swapaxes(0, 1), part[:, 2:]
            if passed := slot // scale.rows - (slot - skipped) // scale.rows:
                empty = np.zeros_like(earlier[:, : passed - 1])
                last = _mean(unfinished, scale.rows)[:, None]
                earlier[:] = np.concatenate([earlier, last, empty], axis=1)[:, -scale.kept :]
                unfinished[:] = 0
            ends = np.arange(scale.rows - slot % scale.rows, rows + 1, scale.rows)
            if scale.rows == 1:
                new = known[:, :, : scale.shapes]
            else:
                sums = np.diff(totals[:, :, np.r_[0, ends, rows]], axis=2)
                sums[:, :, 0] += unfinished
                new, unfinished[:] = _mean(sums[:, :, :-1], scale.rows), sums[:, :, -1]
            means = np.concatenate([earlier, new], axis=1)
            earlier[:] = means[:, -scale.kept :]
            yield Blocks(ends - 1, means, self._reached(scale, means))

    def _reached(self, scale: Scale, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        count = means.shape[1] - scale.kept
        if not count:
            return means[:, :0], means[:, :0]
        ordered = [means[:, first : first + count] for first in range(0, scale.kept + 1, scale.apart)]
        for turn in range(scale.blocks):  # a sorting network, which is many times quicker than `np.sort`
            for left in range(turn % 2, scale.blocks - 1, 2):
                pair = ordered[left : left + 2]
                ordered[left : left + 2] = np.minimum(*pair), np.maximum(*pair)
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
        """Of each signal's strongest shape, (row, scale, signal); 0 in a row that completes no block."""
        return self._strongest[0]

    @property
    def single_strength(self) -> np.ndarray:
        """The same without the joint shape, which a signal's faulty partner raises as well."""
        return self._strongest[1]

    @cached_property
    def _strongest(self) -> np.ndarray:
        strongest = np.zeros((2, len(self.scores), len(self.blocks), self.scores.shape[2]), np.float32)
        for number, blocks in enumerate(self.blocks):
            if len(blocks.row):
                strengths = self._strengths(number, slice(None)).max(axis=0)
                strongest[0, blocks.row, number] = strengths.max(axis=1)
                strengths[:, Shape.JOINT] = 0
                strongest[1, blocks.row, number] = strengths.max(axis=1)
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


def _mean(sums: np.ndarray, rows: int) -> np.ndarray:
    """A block with few rows that count is drawn towards 0, as it is less sure."""
    total, count = sums
    return (total / np.maximum(count, rows / 2)).astype(np.float32)
