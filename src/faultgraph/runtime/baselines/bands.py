"""What each signal should read in a row, and within what band: the baseline as the detectors use it."""

from typing import NamedTuple

import numpy as np

from faultgraph.runtime.baselines.relations import Relations
from faultgraph.runtime.baselines.terms import LAGS, Terms, earlier
from faultgraph.runtime.stage import Stage

# Each signal is expected in two ways. The first shows what moves many in step; the second is sharper.
FROM_CONTEXT, FROM_OTHERS = range(2)
# Past the context that the history had, curves may bend: spreads grow by so much in a standard deviation.
_BENDING = 3.0


class Gate(NamedTuple):
    """A signal that is either on or off, and the scaled level between the two."""

    signal: int
    level: float


class Expected(NamedTuple):
    """Of rows (stream, row), in scaled signals."""

    signals: np.ndarray  # (stream, row, signal), NaN where missing
    error: np.ndarray  # (stream, row, signal): how far rounding may have moved them
    value: np.ndarray  # (stream, row, way, signal)
    residual: np.ndarray  # (stream, row, way, signal), NaN where it cannot be judged
    spread: np.ndarray  # (stream, row, way, signal)
    mode: np.ndarray  # (stream, row)
    odds: np.ndarray  # (stream, row, gate): the log odds of being on
    starts: np.ndarray  # (stream, row, gate): the chance of a start or a stop
    when_on: np.ndarray  # (stream, row, gate): what it would read
    doubt: np.ndarray  # (stream, row): from 1 up, as the context and the hour get rarer in the history


class Bands(Stage):
    """Regressions on a row's conditions, which are 1, the curves of the context and the clock."""

    weights: np.ndarray  # (mode, condition, signal): the expected value within a mode
    shift: np.ndarray  # (way, signal): the residuals' centre, where `adapt` has moved it
    # The log spread, from the conditions and how fast the plant moves; and the range that it is held to
    spread_weights: np.ndarray  # (mode, condition + 1, way × signal)
    spread_range: np.ndarray  # (mode, 2, way × signal)
    least: np.ndarray  # (mode, way, signal): what sensors drift and borrowed relations may be off by
    # The weights' posterior covariance over the residuals' variance, in each mode and then in all together
    uncertainty: np.ndarray  # (mode + 1, condition, condition)
    covered: np.ndarray  # (2, level): the range of the context in the history, and of its trailing mean
    demand: np.ndarray  # (level, gate): from -1 to 1, how what is on rises with each of those
    gate_weights: np.ndarray  # (3, condition, gate): for `odds`, `starts` and `when_on`

    def __call__(
        self, relations: Relations, signals: np.ndarray, clock: np.ndarray, rounding: np.ndarray, rows: int
    ) -> Expected:
        """For the last `rows` of signals (stream, row, signal).

        `clock` and `rounding` are those of the last `rows` + LAGS rows.
        """
        terms, count = relations.terms, relations.terms.signals
        found, missing = terms(signals, clock, rows + LAGS)
        shape, mode = found.shape[:2], terms.modes(found)
        flat = found.reshape(-1, found.shape[2])
        residual, spread = (part.reshape(*shape, 2, count) for part in self._by_mode(relations, flat, mode))
        residual -= self.shift
        value = found[:, :, None, count : 2 * count] - residual
        # An input that is rounded or filled in passes its error on.
        error = np.asarray(rounding / (2 * terms.scale), np.float32)
        if (coarse := (error > spread[:, :, FROM_OTHERS]) & ~missing).any():
            _unround(relations, residual[:, :, FROM_OTHERS], mode, error * coarse)
        unsure = np.where(coarse, spread[:, :, FROM_OTHERS], error)
        if missing.any():
            filled_in = np.hypot(residual[:, :, FROM_CONTEXT], spread[:, :, FROM_CONTEXT])
            unsure = np.where(missing, np.where(terms.is_context, 1, filled_in), unsure)
        if unsure.any():
            before = np.maximum.reduce(
                [earlier(np.maximum(error, unsure), lag) for lag in range(1, LAGS + 1)]
            )
            passed_on = relations.passed_on(np.concatenate([unsure, before], axis=2) ** 2, mode)
            spread = np.sqrt(spread**2 + np.stack([error**2, passed_on], axis=2))
        unconditioned = missing[:, :, list(terms.context)].any(axis=2)
        if terms.rhythm:
            unconditioned |= np.isnan(clock)
            residual[np.isnan(clock)] = np.nan
        residual[:, :, FROM_CONTEXT][unconditioned[..., None] | terms.is_context] = np.nan
        residual[np.broadcast_to(missing[:, :, None], residual.shape)] = np.nan
        conditions = conditions_of(terms, flat)
        of_gates = np.where(unconditioned.reshape(-1, 1), np.nan, conditions @ self.gate_weights)
        levels = flat[:, terms.context_levels]
        # In weather that asks less of a plant than any it has known, it may well stop; and so for running on.
        unheard_of = -np.sign(of_gates[0]) * ((levels - levels.clip(*self.covered)) @ self.demand)
        of_gates[0] /= (1 + _BENDING * unheard_of.clip(0)) ** 2
        odds, starts, when_on = of_gates.reshape(3, *shape, of_gates.shape[2])
        now, doubt = np.where(missing, np.nan, found[:, :, count : 2 * count]), self._widening(conditions, -1)
        whole = Expected(
            now, error, value, residual, spread, mode, odds, starts, when_on, doubt.reshape(shape)
        )
        return Expected(*(part[:, LAGS:] for part in whole))

    def residuals(self, relations: Relations, rows: np.ndarray, mode: int) -> np.ndarray:
        """Of the terms (row, term) of rows in one mode: (row, way × signal)."""
        count = relations.terms.signals
        from_context = rows[:, count : 2 * count] - conditions_of(relations.terms, rows) @ self.weights[mode]
        return np.hstack([from_context, relations.weighed(rows, relations.best, mode)])

    def _by_mode(
        self, relations: Relations, rows: np.ndarray, modes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        terms = relations.terms
        residual, spread = np.empty((2, len(rows), 2 * terms.signals), np.float32)
        for mode in np.flatnonzero(np.bincount(modes.ravel())).tolist():
            chosen = np.flatnonzero(modes == mode)
            in_mode = rows[chosen]
            conditions = conditions_of(terms, in_mode)
            logarithm = np.hstack([conditions, motion_of(terms, in_mode)]) @ self.spread_weights[mode]
            scatter = np.exp(logarithm.clip(*self.spread_range[mode]))
            residual[chosen] = self.residuals(relations, in_mode, mode)
            levels = in_mode[:, terms.context_levels]
            outside = np.abs(levels - levels.clip(*self.covered)).max(axis=1, initial=0)
            widening = (self._widening(conditions, mode) + _BENDING * outside)[:, None]
            spread[chosen] = np.sqrt(scatter**2 + self.least[mode].ravel() ** 2) * widening
        return residual, spread

    def _widening(self, conditions: np.ndarray, mode: int) -> np.ndarray:
        """The predictive spread over the residual one. It grows away from all known conditions."""
        return np.sqrt(1 + np.einsum("rc,rc->r", conditions @ self.uncertainty[mode], conditions).clip(0))


def _unround(relations: Relations, residual: np.ndarray, mode: np.ndarray, error: np.ndarray) -> None:
    """Move each reading in turn, within its `error`, to what the others imply, and the residuals with it."""
    weights = relations.weights[relations.best]
    for signal in np.flatnonzero(error.any(axis=(0, 1))):
        residual -= (
            residual[..., [signal]].clip(-error[..., [signal]], error[..., [signal]]) * weights[mode, signal]
        )


def condition_places(terms: Terms, width: int) -> np.ndarray:
    """Where the conditions stand among a row's `width` terms."""
    one = 2 * terms.signals
    return np.r_[one, one + 1 + LAGS * terms.signals : width]


def conditions_of(terms: Terms, rows: np.ndarray) -> np.ndarray:
    return rows.take(condition_places(terms, rows.shape[1]), axis=1)


def motion_of(terms: Terms, rows: np.ndarray) -> np.ndarray:
    """How far all signals moved since the row before, (row, 1). Relations are looser in a transient."""
    count = terms.signals
    change = rows[:, count : 2 * count] - rows[:, 2 * count + 1 : 3 * count + 1]
    change[:, list(terms.unknown)] = 0
    return 3 * (np.einsum("rs,rs->r", change, change)[:, None] / (count - len(terms.unknown))) ** 0.25
