"""Fitting the bands around a baseline: expected values and spreads by the conditions, and when things run."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from faultgraph.runtime.baselines.bands import (
    Bands,
    Expected,
    Gate,
    condition_places,
    conditions_of,
    motion_of,
)
from faultgraph.runtime.baselines.baseline import Baseline, Layout
from faultgraph.runtime.baselines.relations import Relations
from faultgraph.runtime.baselines.terms import LAGS, Terms
from faultgraph.training.baselines.modes import directions, resting_levels, stopped_modes
from faultgraph.training.baselines.regression import moments
from faultgraph.training.baselines.samples import Sample, quantiles

# In the signals' standard deviations
_LEAST_SPREAD = 0.03  # sensors and settings drift by so much from one year to the next
_STOPPED_SPREAD = 0.8  # without flow, little ties the sensors to each other
_UNTOLD_SPREAD = 3.0  # of a context: a plant at rest tells nothing about the weather
_BETWEEN = 0.25  # rows in the middle third between off and on, for each row of the rarer state
_RIDGE, _SPREAD_RIDGE = 0.002, 0.02  # for each row
# A weight's prior precision, in windows of data; and how much more a next year strays than the posterior says
_PRIOR, _DOUBT = 0.1, 3.0
_ODDS_PRIOR = 0.25  # the precision of each weight on the log odds
_WILD = 5.0  # mean sizes, past which a residual adds no more to the spread
_MEAN_SIZE = 0.8  # of a standard normal variable
_MOST_EXPECTED = 5000  # rows
_MOST_GATES, _FEWEST_STARTS = 16, 10


class HealthyRows(NamedTuple):
    """Those that a baseline is fitted on."""

    terms: np.ndarray  # (row, term)
    mode: np.ndarray
    block: np.ndarray
    weight: np.ndarray  # low for a row that fits badly
    plain_weight: np.ndarray  # the same without regard to its fit


def find_gates(layout: Layout, rows: HealthyRows) -> tuple[tuple[Gate, ...], np.ndarray]:
    """The signals that often go on and off, and what each reads when off. Those that rest at nothing come
    first, and then those with two states that part the modes.
    """
    terms = layout.terms
    count, good = terms.signals, rows.terms[rows.plain_weight > 0.5]
    now, before = good[:, count : 2 * count], good[:, 2 * count + 1 : 3 * count + 1]
    if not len(good):
        return (), np.zeros(0)
    levels = resting_levels(terms, now)
    if not levels:
        levels = {term - count: level for _, term, level, _ in terms.switches[::-1] if term < 2 * count}
        levels = {signal: at for signal, at in levels.items() if _has_two_states(now[:, signal], at)}
    angles = directions(count, layout.angles)
    levels = {signal: level for signal, level in levels.items() if signal not in angles}
    starts = {n: ((now[:, n] > level) & (before[:, n] <= level)).sum() for n, level in levels.items()}
    gates = [
        Gate(n, levels[n])
        for n in sorted(starts, key=starts.__getitem__)[::-1]
        if starts[n] >= _FEWEST_STARTS
    ]
    return tuple(gates[:_MOST_GATES]), np.array(
        [np.median(now[now[:, n] <= at, n]) for n, at in gates[:_MOST_GATES]]
    )


def _has_two_states(readings: np.ndarray, level: float) -> bool:
    """Whether it is seldom halfway between them. A speed that merely passes the level does not start."""
    below, above = readings[readings <= level], readings[readings > level]
    if not (rarer := min(len(below), len(above))):
        return False
    off, on = np.median(below), np.median(above)
    return bool((np.abs(readings - (off + on) / 2) < (on - off) / 6).sum() < _BETWEEN * rarer)


def fit_bands(
    relations: Relations,
    without: Mapping[int, Relations],
    rows: HealthyRows,
    gates: tuple[Gate, ...],
    rounding: np.ndarray,
    window: int,
    rare: float,
) -> tuple[Bands, dict[int, Bands]]:
    """The bands of all rows, and for each block those of the others. `rounding` is the error that each
    scaled signal has from its resolution. Rows within a `window` are so alike that they count as one.
    The `rare` share of the context at each end is not taken as covered.
    """
    terms, blocks = relations.terms, list(without)
    count, modes = terms.signals, range(len(terms.switches) + 1)
    conditions, signals = conditions_of(terms, rows.terms).astype(float), rows.terms[:, count : 2 * count]
    weight = rows.weight / np.quantile(rows.weight, 0.9)
    parts = [
        [np.flatnonzero((rows.mode == mode) & (rows.block == block)) for mode in modes] for block in blocks
    ]
    squares = np.array([[moments(conditions[chosen], weight[chosen]) for chosen in part] for part in parts])
    products = np.array(
        [[(conditions[chosen].T * weight[chosen]) @ signals[chosen] for chosen in part] for part in parts]
    )
    of_gates, *gates_without = _gate_weights(terms, rows, conditions, gates, blocks)
    by_mode, levels = squares.sum(axis=0), rows.terms[:, terms.context_levels]
    bands = Bands(
        weights=_regressed(by_mode, products.sum(axis=0)),
        shift=np.zeros((2, count), np.float32),
        spread_weights=np.zeros(0),
        spread_range=np.zeros(0),
        least=_least(terms, rows, rounding),
        uncertainty=np.array(
            [
                _DOUBT * np.linalg.inv(sums / window + _penalty(len(sums), _PRIOR))
                for sums in (*by_mode, by_mode.sum(0))
            ],
            np.float32,
        ),
        covered=quantiles(levels[rows.plain_weight > 0], [rare, 1 - rare]),
        demand=_demand(levels, signals, gates),
        gate_weights=of_gates,
    )
    others, residuals = {}, np.zeros((len(weight), 2 * count), np.float32)
    for n, block in enumerate(blocks):  # a trace of the block stays in, for a history that has no other
        weights = _regressed(by_mode - 0.999 * squares[n], products.sum(axis=0) - 0.999 * products[n])
        others[block] = bands.but(weights=weights, gate_weights=gates_without[n])
        for mode, chosen in enumerate(parts[n]):
            residuals[chosen] = others[block].residuals(without[block], rows.terms[chosen], mode)
    inputs, spreads = np.hstack([conditions, motion_of(terms, rows.terms)]).astype(np.float32), []
    for mode in modes:
        used = (rows.mode == mode) & (rows.plain_weight > 0)
        used = used if used.sum() >= 2 * window else rows.plain_weight > 0
        spreads.append(_spread(inputs[used], residuals[used], rows.plain_weight[used], window))
    fitted = dict(
        zip(("spread_weights", "spread_range"), map(np.array, zip(*spreads, strict=True)), strict=True)
    )
    return bands.but(**fitted), {block: other.but(**fitted) for block, other in others.items()}


def expected_in(baseline: Baseline, sample: Sample, rows: int) -> Expected:
    """For the last rows of some of the sample's spans."""
    signals, clock = (
        part[:: len(part) * sample.window // _MOST_EXPECTED + 1] for part in (sample.signals, sample.clock)
    )
    clock = baseline.relations.terms.hours_of_week(clock, rows + LAGS) + 0 * clock[:, None]
    return baseline.bands(
        baseline.relations, signals, clock, np.zeros((*clock.shape, signals.shape[2])), rows
    )


def shifted_bands(baseline: Baseline, sample: Sample) -> Bands:
    """Centred on a few new rows, and no narrower than those scatter."""
    bands, residual = baseline.bands, expected_in(baseline, sample, sample.window).residual
    low, centre, high = quantiles(residual.reshape(-1, *residual.shape[2:]), [0.16, 0.5, 0.84])
    levels = sample.terms(baseline.relations.terms)[0][:, baseline.relations.terms.context_levels]
    return bands.but(
        shift=bands.shift + centre,
        covered=quantiles(levels, [0, 1]),
        least=np.maximum(bands.least, (high - low) / 2),
    )


def plain_bands(relations: Relations, shift: np.ndarray, spread: np.ndarray) -> Bands:
    """Bands from relations alone, whose `spread` (way, signal) depends on nothing but the mode."""
    terms, (context,) = relations.terms, relations.weights[0]
    places = condition_places(terms, terms.signals + max(len(context), relations.weights[-1].shape[1]))
    weights = np.zeros((len(relations.spread), len(places), terms.signals), np.float32)
    known = places[places < terms.signals + len(context)] - terms.signals
    weights[:, : len(known)] = -context[known]
    least = (spread * relations.spread[:, [0, relations.best]]).astype(np.float32)
    return Bands(
        weights=weights,
        shift=shift.astype(np.float32),
        spread_weights=np.zeros((len(weights), len(places) + 1, 2 * terms.signals), np.float32),
        spread_range=np.full((len(weights), 2, 2 * terms.signals), np.log(1e-6), np.float32),
        least=least,
        uncertainty=np.zeros((len(weights) + 1, len(places), len(places)), np.float32),
        covered=np.tile([[-1e6], [1e6]], len(terms.context_levels)),
        demand=np.zeros((len(terms.context_levels), 0)),
        gate_weights=np.zeros((3, len(places), 0), np.float32),
    )


def _penalty(size: int, strength: float) -> np.ndarray:
    """On every weight but the first, which is the intercept's."""
    return np.diag([1e-9, *[strength] * (size - 1)])


def _regressed(squares: np.ndarray, products: np.ndarray) -> np.ndarray:
    """Ridge regressions (mode, condition, signal). Each mode is lent one row of all, lest it have none."""
    rows = squares[:, 0, 0].sum()
    squares, products = squares + squares.sum(axis=0) / rows, products + products.sum(axis=0) / rows
    ridged = [sums + _penalty(len(sums), _RIDGE * sums[0, 0]) for sums in squares]
    return np.linalg.solve(ridged, products).astype(np.float32)


def _demand(levels: np.ndarray, signals: np.ndarray, gates: tuple[Gate, ...]) -> np.ndarray:
    """The correlation of each gate's reading while it is on with each level of the context."""
    demand = np.zeros((levels.shape[1], len(gates)))
    for number, (signal, level) in enumerate(gates):
        on = signals[:, signal] > level
        demand[:, number] = np.atleast_2d(np.corrcoef(signals[on, signal], levels[on].T))[0, 1:]
    return np.nan_to_num(demand)


def _least(terms: Terms, rows: HealthyRows, rounding: np.ndarray) -> np.ndarray:
    good = rows.plain_weight > 0
    stopped = stopped_modes(terms, rows.terms[good], rows.mode[good])
    at_rest = np.where(terms.is_context, _UNTOLD_SPREAD, _STOPPED_SPREAD)
    # What rests at nothing is known to within the level from which it is on.
    for signal, on in resting_levels(terms, rows.terms[good, terms.signals : 2 * terms.signals]).items():
        at_rest[signal] = on + terms.centre[signal] / terms.scale[signal]
    least = np.hypot(np.where(stopped[:, None, None], at_rest, _LEAST_SPREAD), rounding)
    return least.repeat(2, axis=1).astype(np.float32)


def _spread(
    inputs: np.ndarray, residuals: np.ndarray, weight: np.ndarray, window: int
) -> tuple[np.ndarray, np.ndarray]:
    """A gamma regression of the residuals' size with a log link: its weights, and its values' range."""
    sizes, weight = np.abs(residuals) + 1e-4, weight.astype(np.float32)
    weighted = inputs.T * weight
    penalty = _penalty(len(weighted), _SPREAD_RIDGE * weight.sum() + window)
    inverse = np.linalg.inv(weighted @ inputs + penalty).astype(np.float32)
    weights = np.zeros((len(weighted), sizes.shape[1]), np.float32)
    weights[0] = np.log(np.average(np.minimum(sizes, quantiles(sizes, [0.95])), axis=0, weights=weight))
    for _ in range(4):  # Fisher scoring, whose matrix is the same in every step
        fitted = inputs @ weights
        weights = inverse @ (weighted @ (fitted + np.minimum(sizes / np.exp(fitted), _WILD) - 1))
    weights[0] -= np.log(_MEAN_SIZE)
    return weights, quantiles(inputs[:: len(inputs) // 2000 + 1] @ weights, [0.01, 0.995])


def _gate_weights(
    terms: Terms, rows: HealthyRows, conditions: np.ndarray, gates: tuple[Gate, ...], blocks: list[int]
) -> np.ndarray:
    """For all rows and then without each block: (1 + block, 3, condition, gate)."""
    weights = np.zeros((1 + len(blocks), 3, conditions.shape[1], len(gates)), np.float32)
    members = [np.flatnonzero(rows.block == block) for block in blocks]
    prior, weight = _penalty(conditions.shape[1], _ODDS_PRIOR), rows.plain_weight

    def solved(weight: np.ndarray, target: np.ndarray, strength: float = 1.0) -> np.ndarray:
        sums = np.array([moments(conditions[chosen], weight[chosen]) for chosen in members])
        products = np.array([(weight * target)[chosen] @ conditions[chosen] for chosen in members])
        sums, products = (
            part.sum(0) - 0.999 * np.concatenate([0 * part[:1], part]) for part in (sums, products)
        )
        return np.linalg.solve(sums + strength * prior, products[..., None])[..., 0]

    for number, (signal, level) in enumerate(gates):
        now, before = rows.terms[:, terms.signals + signal], rows.terms[:, 2 * terms.signals + 1 + signal]
        on, odds = now > level, np.zeros(len(now))
        for _ in range(
            10
        ):  # Newton's method. Its last step, taken without a block, all but undoes that block.
            chance = 1 / (1 + np.exp(-odds.clip(-20, 20)))
            variance = chance * (1 - chance)
            weights[:, 0, :, number] = solved(weight * variance, odds + (on - chance) / variance)
            odds, earlier = conditions @ weights[0, 0, :, number], odds
            if np.abs(odds - earlier).max() < 0.3:
                break
        weights[:, 1, :, number] = solved(weight, on != (before > level), 1 + _RIDGE * weight.sum())
        weights[:, 2, :, number] = solved(rows.weight * on + 1e-9, now, _RIDGE * rows.weight @ on)
    return weights
