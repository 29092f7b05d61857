"""The shapes that a fault can take, as a score for each row, shape and signal. Healthy scores are near 0."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from faultgraph.runtime.baselines.bands import FROM_OTHERS, Expected, Gate
from faultgraph.runtime.stage import Stage

MOST_MODES = 4
_SOFT = 3.0  # healthy spreads, past which a score grows as a logarithm, so that a spike weighs little
_MOST_SURPRISE = 7.6  # that of one chance in 2,000; a history cannot bear out less
_STARTS_SPREAD = 0.5  # of their rate
_HALF_NORMAL = 0.8, 0.6  # the mean and standard deviation of a normal variable's size


class Shape(IntEnum):
    """Those that come in pairs read the residual from the context, and then that from the other signals."""

    CONTEXT_LEVEL = 0
    LEVEL = 1
    ON_OFF = 2  # on when it should be off, or below 0 the reverse
    RANGE = 3  # how far it is outside all its healthy readings
    JOINT = 4  # the size of its own and its partners' residuals together
    CONTEXT_ROUGHNESS = 5  # from row to row
    ROUGHNESS = 6
    CONTEXT_SWING = 7  # over half a window
    SWING = 8
    STARTS = 9  # and stops
    MODE_LEVEL = 10  # in the first mode alone; those in the others follow


SHAPES = Shape.MODE_LEVEL + MOST_MODES
QUICK_SHAPES = Shape.JOINT + 1  # the first so many can show in a few rows


class Scored(NamedTuple):
    scores: np.ndarray  # (stream, row, shape, signal), NaN where a row cannot show that shape
    expected: Expected


class Shapes(Stage):
    lag: int  # rows that a swing is measured over
    movement: np.ndarray  # (mode, 4, signal): the healthy mean of each roughness and swing
    ends: np.ndarray  # (2, signal): the lowest and the highest healthy reading, scaled
    taper: np.ndarray  # (2, signal): over what distance healthy readings thin out towards those
    gates: tuple[Gate, ...]
    off: np.ndarray  # (gate,) what each reads when it is off, scaled
    # (gate,) from 1 up. What keeps its state for days, as a summer stop does, is seldom seen to change it.
    doubt: np.ndarray
    usual_starts: np.ndarray  # (gate,) in a row
    partners: np.ndarray  # (partner, signal), each signal itself first; -1 where it has no more

    def __call__(self, expected: Expected) -> Scored:
        """The scores of all but the first `lag` rows."""
        lag, level = self.lag, expected.residual / expected.spread
        streams, rows, _, count = level.shape
        scores = np.full((streams, rows - lag, SHAPES, count), np.nan, np.float32)
        mode, (mean, deviation) = expected.mode[:, lag:], _HALF_NORMAL
        scores[:, :, : Shape.ON_OFF] = level[:, lag:]
        signals, error = expected.signals[:, lag:], expected.error[:, lag:]
        low, high, (below, above) = self.ends[0] - error, self.ends[1] + error, self.taper
        scores[:, :, Shape.RANGE] = (signals - signals.clip(low, high)) / np.where(
            signals < low, below, above
        )
        scores[:, :, Shape.JOINT] = self._joint(level[:, lag:, FROM_OTHERS])
        moved = self.movements(expected) / self.movement[mode]
        scores[:, :, Shape.CONTEXT_ROUGHNESS : Shape.STARTS] = (moved - 1) * (mean / deviation)
        scores[:, :, : Shape.STARTS] = softened(scores[:, :, : Shape.STARTS])
        if self.gates:
            self._score_gates(expected, scores)
        if len(self.movement) > 1:
            stream, row = np.arange(streams)[:, None], np.arange(rows - lag)
            scores[stream, row, Shape.MODE_LEVEL + mode] = scores[:, :, Shape.LEVEL]
        return Scored(scores, Expected(*(part[:, lag:] for part in expected)))

    def movements(self, expected: Expected) -> np.ndarray:
        """How far the residuals moved within a mode, in one row and in `lag` rows: (stream, row, 4,
        signal).
        """
        now, parts = slice(self.lag, None), []
        for rows in 1, self.lag:
            before = slice(self.lag - rows, -rows)
            moved = np.abs(expected.residual[:, now] - expected.residual[:, before]) / expected.spread[:, now]
            moved[expected.mode[:, now] != expected.mode[:, before]] = np.nan
            parts.append(moved)
        return np.concatenate(parts, axis=2)

    def _joint(self, level: np.ndarray) -> np.ndarray:
        squares = np.nan_to_num(level) ** 2
        squares = np.concatenate([squares, np.zeros_like(squares[..., :1])], axis=-1)
        size = np.sqrt(squares[..., self.partners].sum(axis=-2) / (self.partners >= 0).sum(axis=0))
        return np.where(np.isnan(level), np.nan, size - _HALF_NORMAL[0])

    def _score_gates(self, expected: Expected, scores: np.ndarray) -> None:
        signals, levels = (list(part) for part in zip(*self.gates, strict=True))
        readings, lag = expected.signals[:, self.lag - 1 :, signals], self.lag
        side = np.sign(readings - np.array(levels, np.float32))
        # The surprise of a state is minus the logarithm of its probability.
        surprise = np.logaddexp(0, -side[:, 1:] * expected.odds[:, lag:]).clip(max=_MOST_SURPRISE)
        doubt = expected.doubt[:, lag:, None]
        scores[:, :, Shape.ON_OFF, signals] = softened(side[:, 1:] * surprise / (doubt * self.doubt))
        switched, chance = np.abs(np.diff(side, axis=1)) / 2, expected.starts[:, lag:].clip(0, 1)
        usual = _STARTS_SPREAD * np.maximum(chance, self.usual_starts)
        scores[:, :, Shape.STARTS, signals] = (switched - chance) / (usual * doubt)


def softened(scores: np.ndarray) -> np.ndarray:
    """An inverse hyperbolic sine. Written out, it is several times quicker than NumPy's."""
    size = np.abs(scores) / _SOFT
    size += np.sqrt(size * size + 1)
    return np.copysign(_SOFT * np.log(size), scores)


def in_spreads(means: np.ndarray, shape: np.ndarray | None = None) -> np.ndarray:
    """Mean scores (..., shape, signal), or each of its own `shape`, in healthy spreads again.

    Starts are counted, and never softened.
    """
    counted = (np.arange(means.shape[-2])[:, None] if shape is None else shape) == Shape.STARTS
    return np.where(counted, means, _SOFT * np.sinh(means.clip(-100, 100) / _SOFT))


def as_means(spreads: np.ndarray) -> np.ndarray:
    """The inverse of `in_spreads`."""
    return np.where(np.arange(spreads.shape[-2])[:, None] == Shape.STARTS, spreads, softened(spreads))
