"""How each signal follows its context and the other signals in healthy time, and what that leaves over."""

import numpy as np

from faultgraph.runtime.arrays import Array, anywhere, blanked, namespace
from faultgraph.runtime.stage import Stage
from faultgraph.runtime.terms import LAGS, Terms, earlier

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
            own = xp.zeros_like(missing)
            lagged = earlier(missing, 1) | earlier(missing, LAGS)
            residuals = blanked(residuals, unknown | xp.concat([own, own, own, lagged], axis=-1))
        if self.terms.rhythm:
            timed = np.repeat([channel in (CONTEXT, DYNAMIC) for channel in range(4)], self.terms.signals)
            residuals = blanked(residuals, xp.isnan(clock)[:, None, None] & xp.asarray(timed))
        return residuals

    def expected(self, signals: np.ndarray, clock: np.ndarray, rows: int) -> tuple[np.ndarray, np.ndarray]:
        """What each relation expects, and the relative spread around it: (window, row, channel, signal)."""
        terms, _ = self.terms(signals, clock, rows)
        mode, count = self.terms.modes(terms), self.terms.signals
        residuals = self.of_terms(terms, mode).reshape(len(terms), rows, len(CHANNELS), count)
        expected = (terms[:, :, None, count : 2 * count] - residuals) * self.terms.scale + self.terms.centre
        return expected, self.spread[mode]

    def of_terms(self, terms: Array, mode: Array) -> Array:
        """The residuals of rows' terms (window, row, term), in the signals' standard deviations."""
        xp, channels = namespace(terms), []
        for weights, read in zip(self.weights, terms_read(self.terms.signals), strict=True):
            # Terms past the last weight have none: most plants' context channel reads few.
            own = terms[:, :, read.start : read.start + weights.shape[1]]
            residual = own @ weights[0, :, :]
            for other in range(1, weights.shape[0]):
                residual = xp.where(mode[:, :, None] == other, own @ weights[other, :, :], residual)
            channels.append(residual)
        return xp.concat(channels, axis=-1)

    def _spread_in(self, mode: Array) -> Array:
        xp = namespace(mode)
        table = xp.reshape(self.spread, (self.spread.shape[0], -1))
        return xp.reshape(
            xp.take(table, xp.reshape(mode, (-1,)), axis=0), (-1, mode.shape[1], table.shape[1])
        )
