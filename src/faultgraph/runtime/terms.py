"""The terms that a baseline's relations are linear in, and the operating mode of each row."""

from typing import Literal, NamedTuple

import numpy as np

from faultgraph.runtime.arrays import Array, anywhere, columns, filled, namespace
from faultgraph.runtime.stage import Stage

LAGS = 2  # earlier rows that a row's terms hold
_CURVE_LIMIT = 3.0  # standard deviations; past them a parabola would run away
_LARGEST = 1e6


class Switch(NamedTuple):
    """Rows of mode `parent` whose term number `term` is above `threshold` form a mode of their own."""

    parent: int
    term: int
    threshold: float


class Terms(Stage):
    """A row's terms, in this order: the signals' squares, the signals, 1, the signals of the two rows
    before, curves of the context, and the clock. Signals are scaled to unit variance.
    """

    centre: np.ndarray  # (signal,)
    scale: np.ndarray  # (signal,)
    fill: np.ndarray  # (signal + 1, signal): what the other signals and 1 imply for a missing one
    context: tuple[int, ...] = ()  # signals
    knots: np.ndarray  # (knot, context): where the curves of the context bend
    memory: int = 0  # rows that the context is averaged over, since a building feels yesterday's weather
    rhythm: Literal["daily", "weekly"] | None = None
    step_h: float = 0.0
    switches: tuple[Switch, ...] = ()

    @property
    def signals(self) -> int:
        return self.centre.shape[0]

    def __call__(self, signals: Array, clock: Array, rows: int) -> tuple[Array, Array]:
        """The terms of the last `rows` rows, (window, row, term), and which signals are missing in them.

        `signals` are (window, row, signal), and `clock` is the hour of the week at each window's last row.
        """
        xp = namespace(signals)
        scaled = self.scaled(signals[:, -min(rows + self.memory, signals.shape[1]) :, :])
        missing = xp.isnan(scaled)
        one = xp.ones_like(scaled[:, :, :1])
        whole = scaled
        if anywhere(missing):
            whole = xp.where(missing, self.implied(scaled), scaled)
        now = whole[:, -rows:, :]
        parts = [xp.minimum(now * now, _CURVE_LIMIT**2), now, one[:, -rows:, :]]
        parts += [earlier(whole, lag)[:, -rows:, :] for lag in range(1, LAGS + 1)]
        if self.context:
            levels = [columns(now, self.context)]
            if self.memory:
                levels.append(self._trailing_mean(columns(scaled, self.context))[:, -rows:, :])
            parts += [curve for level in levels for curve in self._curves(level)]
        if self.rhythm:
            parts += [xp.astype(hours, now.dtype) for hours in self._hours(clock, rows)]
        return xp.concat(parts, axis=-1), missing[:, -rows:, :]

    def scaled(self, signals: Array) -> Array:
        xp = namespace(signals)
        scaled = xp.astype((signals - self.centre) / self.scale, self.fill.dtype)
        if anywhere(wild := xp.abs(scaled) > _LARGEST):
            scaled = xp.where(wild, xp.sign(scaled) * _LARGEST, scaled)
        return scaled

    def implied(self, scaled: Array) -> Array:
        """What the other scaled signals imply for each, in all modes alike."""
        return filled(scaled) @ self.fill[:-1, :] + self.fill[-1, :]

    def modes(self, terms: Array) -> Array:
        """The mode of each row, (..., term) to (...). Switch number n makes mode n + 1."""
        xp = namespace(terms)
        mode = xp.zeros_like(terms[..., 0], dtype=xp.int64)
        for made, (parent, term, threshold) in enumerate(self.switches, 1):
            mode = xp.where((mode == parent) & (terms[..., term] > threshold), made, mode)
        return mode

    def _curves(self, level: Array) -> list[Array]:
        xp = namespace(level)
        return [level, *(xp.maximum(level - self.knots[n, :], 0.0) for n in range(self.knots.shape[0]))]

    def _trailing_mean(self, context: Array) -> Array:
        xp = namespace(context)
        total, present = (
            xp.cumulative_sum(xp.astype(part, xp.float64), axis=1, include_initial=True)
            for part in (filled(context), ~xp.isnan(context))
        )
        first = xp.asarray(np.maximum(np.arange(context.shape[1]) + 1 - self.memory, 0))
        total, present = (sums[:, 1:, :] - xp.take(sums, first, axis=1) for sums in (total, present))
        return xp.astype(total / xp.maximum(present, 1.0), context.dtype)

    def _hours(self, clock: Array, rows: int) -> list[Array]:
        """A mark for the hour of the day; in a weekly rhythm also for the day, and for a weekend's hour."""
        xp = namespace(clock)
        before = xp.asarray(np.arange(rows - 1, -1, -1) * self.step_h)
        hour = xp.astype(xp.floor(filled(clock)[:, None] - before + 1e-6), xp.int64)[:, :, None] % 168
        of_day = hour % 24 == xp.arange(24)
        if self.rhythm == "daily":
            return [of_day]
        return [of_day, hour // 24 == xp.arange(7), of_day & (hour >= 5 * 24)]


def earlier(rows: Array, lag: int) -> Array:
    """Each row's predecessor by `lag`, along axis 1. The first row stands in for those before it."""
    xp = namespace(rows)
    return xp.take(rows, xp.asarray(np.maximum(np.arange(rows.shape[1]) - lag, 0)), axis=1)
