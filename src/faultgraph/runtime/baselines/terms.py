"""The terms that a baseline's relations are linear in, and the operating mode of each row."""

from typing import Literal, NamedTuple

import numpy as np

from faultgraph.runtime.arrays import Array, anywhere, columns, filled, namespace
from faultgraph.runtime.stage import Stage

LAGS = 2  # earlier rows that a row's terms hold
WEEK_H = 168
_CURVE_LIMIT = 3.0  # standard deviations; past them a parabola would run away
_LARGEST, _JUST_PAST = 1e6, 1e-3


class Witness(NamedTuple):
    """A signal that tells as well on which side of a switch a row lies: above where it is past `level`."""

    signal: int
    level: float
    side: int  # 1 or -1


class Switch(NamedTuple):
    """Rows of mode `parent` whose term number `term` is above `threshold` form a mode of their own."""

    parent: int
    term: int
    threshold: float
    witnesses: tuple[Witness, ...] = ()  # for rows that lack its own signal, the best first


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
    step_h: float = 0.0  # 0 without times
    # (slot of the week, column): what the asset's week has beyond its hours, days and weekend
    timetable: np.ndarray | None = None
    switches: tuple[Switch, ...] = ()
    unknown: tuple[int, ...] = ()  # signals that came after the history, and that no relation may read

    @property
    def signals(self) -> int:
        return self.centre.shape[0]

    @property
    def is_context(self) -> np.ndarray:
        return np.bincount(np.array(self.context, int), minlength=self.signals) > 0

    @property
    def context_levels(self) -> list[int]:
        """The terms that are the context itself, or its trailing mean."""
        return [
            term
            for signal in self.context
            for term in self.curves_of(signal)[:: 1 + len(self.knots)].tolist()
        ]

    def curves_of(self, signal: int) -> np.ndarray:
        """The terms that are curves of a context signal."""
        first, count = (2 + LAGS) * self.signals + 1, len(self.context)
        curves = count * (1 + len(self.knots)) * (2 if self.memory else 1)
        return first + np.arange(self.context.index(signal), curves, count)

    def __call__(self, signals: Array, clock: Array, rows: int) -> tuple[Array, Array]:
        """The terms of the last `rows` rows, (window, row, term), and which signals are missing in them.

        `signals` are (window, row, signal), and `clock` is that of each window's last row, or of each of
        those `rows`. See `Sensors.clock`.
        """
        xp = namespace(signals)
        scaled = self.scaled(signals[:, -min(rows + self.memory, signals.shape[1]) :, :])
        missing = xp.isnan(scaled)
        one = xp.ones_like(scaled[:, :, :1])
        whole = scaled
        if anywhere(missing):
            whole = xp.where(missing, self._as_witnessed(self.implied(scaled), scaled), scaled)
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
        for made, (parent, term, threshold, _) in enumerate(self.switches, 1):
            mode = xp.where((mode == parent) & (terms[..., term] > threshold), made, mode)
        return mode

    def _as_witnessed(self, implied: Array, scaled: Array) -> Array:
        """What is implied leans to the mean, so it is moved to that side of each switch which others tell."""
        xp = namespace(implied)
        for _, term, threshold, witnesses in self.switches:
            if witnesses:
                side = xp.zeros_like(implied[:, :, :1])
                for signal, level, sign in witnesses[::-1]:
                    told = sign * xp.sign(scaled[:, :, signal : signal + 1] - level)
                    side = xp.where(xp.isnan(told), side, told)
                wrong = (side * (implied - threshold) < 0) & (xp.arange(self.signals) == term - self.signals)
                implied = xp.where(wrong, threshold + side * _JUST_PAST, implied)
        return implied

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

    def hours_of_week(self, clock: Array, rows: int) -> Array:
        """Of each of the last `rows` rows, (window, row). A holiday has Sunday's."""
        xp, clock = namespace(clock), filled(clock)
        before = np.arange(rows - 1, -1, -1) * self.step_h if clock.ndim == 1 else np.zeros(rows)
        clock = clock[:, None] if clock.ndim == 1 else clock
        holidays = xp.floor(clock / WEEK_H)
        last = clock - WEEK_H * holidays + 1e-6
        hours = last - xp.asarray(before)
        if anywhere(holidays > 0):
            days_back = xp.floor(last / 24) - xp.floor(hours / 24)
            is_holiday = xp.astype(xp.floor(holidays / 2.0**days_back), xp.int64) % 2 == 1
            hours = xp.where(is_holiday, hours - 24 * xp.floor(hours / 24) + 6 * 24, hours)
        return hours - WEEK_H * xp.floor(hours / WEEK_H)

    def _hours(self, clock: Array, rows: int) -> list[Array]:
        """A mark for the hour of the day; in a weekly rhythm also for the day, and for a weekend's hour."""
        xp, hours = namespace(clock), self.hours_of_week(clock, rows)
        hour = xp.astype(xp.floor(hours), xp.int64)[:, :, None]
        marks = [of_day := hour % 24 == xp.arange(24)]
        if self.rhythm == "weekly":
            marks += [hour // 24 == xp.arange(7), of_day & (hour >= 5 * 24)]
        if self.timetable is not None:
            slots, width = self.timetable.shape
            slot = xp.astype(xp.floor(xp.reshape(hours, (-1,)) * (slots / WEEK_H)), xp.int64) % slots
            marks.append(xp.reshape(xp.take(self.timetable, slot, axis=0), (-1, rows, width)))
        return marks


def earlier(rows: Array, lag: int) -> Array:
    """Each row's predecessor by `lag`, along axis 1. The first row stands in for those before it."""
    xp = namespace(rows)
    return xp.take(rows, xp.asarray(np.maximum(np.arange(rows.shape[1]) - lag, 0)), axis=1)
