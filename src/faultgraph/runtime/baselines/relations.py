"""How each signal follows its context and the other signals in healthy time, and what that leaves over."""

from functools import cached_property

import numpy as np

from faultgraph.runtime.arrays import Array, anywhere, blanked, namespace
from faultgraph.runtime.baselines.terms import LAGS, Terms, earlier
from faultgraph.runtime.stage import Stage

CHANNELS = ("context", "sparse", "dense", "dynamic")
CONTEXT, SPARSE, DENSE, DYNAMIC = range(len(CHANNELS))


def terms_read(signals: int) -> tuple[slice, ...]:
    """The terms that each channel's weights apply to."""
    return (
        slice(signals, None),
        slice(0, 2 * signals + 1),
        slice(signals, 2 * signals + 1),
        slice(signals, None),
    )


class Relations(Stage):
    """Four relations for each signal, whose residuals are its channels.

    Context: from the context and the clock alone, in all modes alike, so that a wrong mode shows.
    Without either, it is the reading less its healthy mean.
    Sparse: a parabola in up to three other signals, so that a fault stays in few residuals.
    Dense: linear in all other signals.
    Dynamic: linear in those, the two rows before, the context and the clock.
    """

    terms: Terms
    weights: tuple[np.ndarray, ...]  # for each channel (mode, term, signal), giving the residual itself
    spread: np.ndarray  # (mode, channel, signal): of the residual, relative to its spread in all modes
    needs: np.ndarray  # (signal, channel × signal): 1 where a residual is unknown without that signal
    best: int = DENSE  # the channel that gives a signal's expected value
    groups: tuple[tuple[int, ...], ...] = ()  # of a wide plant's signals; weights between groups are 0

    def __call__(self, signals: Array, clock: Array, rows: int) -> Array:
        """The residuals of the last `rows` rows in their mode's spread, (window, row, channel × signal)."""
        xp = namespace(signals)
        terms, missing = self.terms(signals, clock, rows)
        mode = self.terms.modes(terms)
        residuals = self.of_terms(terms, mode)
        if self.spread.shape[0] > 1:
            residuals = residuals / self._spread_in(mode)
        if anywhere(missing):
            unknown = xp.astype(missing, self.needs.dtype) @ self.needs > 0
            never = xp.zeros_like(missing)
            lagged = earlier(missing, 1) | earlier(missing, LAGS)
            residuals = blanked(residuals, unknown | xp.concat([never, never, never, lagged], axis=-1))
        if self.terms.rhythm:
            timed = np.repeat([channel in (CONTEXT, DYNAMIC) for channel in range(4)], self.terms.signals)
            residuals = blanked(residuals, xp.isnan(clock)[:, None, None] & xp.asarray(timed))
        return residuals

    def passed_on(self, variance: np.ndarray, mode: np.ndarray) -> np.ndarray:
        """What errors add to the variance of those residuals, (..., signal).

        `variance` is that of each signal's error now, and then in the rows before: (..., 2 × signal).
        """
        passed = np.zeros((*mode.shape, self.terms.signals), np.float32)
        for number, leaning in enumerate(self._leaning):
            chosen = (mode == number) & variance.any(axis=-1)
            passed[chosen] = variance[chosen] @ leaning
        return passed

    def blur(self, variance: Array) -> Array:
        """The same at its worst in any mode, from the present row alone: (window, channel, signal)."""
        xp, count, parts = namespace(variance), self.terms.signals, []
        for weights, read in zip(self.weights, terms_read(count), strict=True):
            present = weights[:, count - read.start : 2 * count - read.start, :]
            parts.append(variance @ xp.max(present * present, axis=0))
        return xp.stack(parts, axis=1)

    @cached_property
    def _leaning(self) -> np.ndarray:
        """Each residual's squared weights on each signal, now and before: (mode, 2 × signal, signal)."""
        squares, count = self.weights[self.best] ** 2, self.terms.signals
        leaning = np.concatenate([squares[:, :count], 0 * squares[:, :count]], axis=1)
        if squares.shape[1] > count + 1:
            lags = squares[:, count + 1 : (1 + LAGS) * count + 1]
            leaning[:, count:] = lags.reshape(len(squares), LAGS, count, count).sum(axis=1)
            for signal in self.terms.context:
                leaning[:, signal] += squares[:, self.terms.curves_of(signal) - count].sum(axis=1)
        return leaning

    def of_terms(self, terms: Array, mode: Array) -> Array:
        """The residuals of rows' terms (window, row, term), in the signals' standard deviations."""
        xp, channels = namespace(terms), []
        for channel, weights in enumerate(self.weights):
            residual = self.weighed(terms, channel, 0)
            for other in range(1, weights.shape[0]):
                residual = xp.where(mode[:, :, None] == other, self.weighed(terms, channel, other), residual)
            channels.append(residual)
        return xp.concat(channels, axis=-1)

    def weighed(self, terms: Array, channel: int, mode: int) -> Array:
        """One channel's residuals (..., signal), of the terms (..., term) of rows in that mode."""
        # Terms past the last weight have none: most plants' context channel reads few.
        weights, first = self.weights[channel], terms_read(self.terms.signals)[channel].start
        if not self.groups or namespace(terms) is not np:
            return terms[..., first : first + weights.shape[1]] @ weights[mode, :, :]
        rows = terms.reshape(-1, terms.shape[-1])
        parts = [rows.take(first + read, axis=1) @ block[mode] for read, block in self._by_group[channel]]
        return np.hstack(parts).take(self._ungrouped, axis=1).reshape(*terms.shape[:-1], self.terms.signals)

    @cached_property
    def _by_group(self) -> list[list[tuple[np.ndarray, np.ndarray]]]:
        """For each channel and group, the terms that it reads and their weights."""

        def packed(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            read = np.flatnonzero(weights.any(axis=(0, 2)))
            return read, weights.take(read, axis=1)

        return [[packed(weights.take(group, axis=2)) for group in self.groups] for weights in self.weights]

    @cached_property
    def _ungrouped(self) -> np.ndarray:
        return np.concatenate(self.groups).argsort()

    def _spread_in(self, mode: Array) -> Array:
        xp = namespace(mode)
        table = xp.reshape(self.spread, (self.spread.shape[0], -1))
        return xp.reshape(
            xp.take(table, xp.reshape(mode, (-1,)), axis=0), (-1, mode.shape[1], table.shape[1])
        )
