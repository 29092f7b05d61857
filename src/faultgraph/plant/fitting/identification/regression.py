"""Fits that faults nobody logged do not lead astray: of a curve, a schedule, and a law's numbers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from faultgraph.plant.components.curve import Points
from faultgraph.plant.components.heating_circuit import DAYS, Day
from faultgraph.plant.topology.installation import Installation

KNOTS_C = np.arange(-28.0, 25.0, 4.0)
OUTLIER = 2.4  # standard deviations at which Cauchy's loss halves a row's weight
BEND_K = 0.7  # how far a curve is expected to leave its typical shape from one knot to the next
STRETCH = 0.5  # how much steeper or flatter than that shape it is expected to be, as a share
ALIKE_ROWS = 12  # errors last for hours, so this many rows count as one
LEAST_SCATTER_K = 0.05


def scatter(errors: np.ndarray, least: float) -> float:
    """The standard deviation about zero, from the median so that faults do not widen it."""
    return max(1.48 * float(np.median(np.abs(errors))), least)


class FittedCurve(NamedTuple):
    points: Points
    lowered_k: float  # by how much the marked rows lie below it
    errors_k: np.ndarray


def fit_curve(
    outdoor_c: np.ndarray, found_c: np.ndarray, typical_c: np.ndarray, marked: np.ndarray, rounds: int = 8
) -> FittedCurve:
    """Where the rows say nothing, the curve goes on in the shape of `typical_c`, given at the knots."""
    knots = len(KNOTS_C)
    place = np.interp(outdoor_c, KNOTS_C, np.arange(knots))
    hats = (1 - abs(place[:, None] - np.arange(knots))).clip(0)  # (row, knot): the knots' weights
    shape_k = typical_c - typical_c.mean()
    # The unknowns: a departure at each knot, a stretch of the typical shape, and the drop in marked rows.
    design = np.column_stack([hats, hats @ shape_k, -1.0 * marked])
    steps = np.diff(np.eye(knots, knots + 2), axis=0) / BEND_K
    penalty = steps.T @ steps + np.diag([1e-6] * knots + [STRETCH**-2, 1e-6])
    wanted_k = found_c - hats @ typical_c
    errors_k = wanted_k - np.median(wanted_k)
    for _ in range(rounds):
        cauchy = 1 / (scatter(errors_k, LEAST_SCATTER_K) ** 2 + (errors_k / OUTLIER) ** 2)
        weighted = design.T * cauchy / ALIKE_ROWS
        solved = np.linalg.solve(weighted @ design + penalty, weighted @ wanted_k)
        errors_k = wanted_k - design @ solved
    curve_c = (typical_c + solved[:knots] + solved[knots] * shape_k).clip(0, 200).round(1)
    return FittedCurve(tuple(zip(KNOTS_C.tolist(), curve_c.tolist(), strict=True)), solved[-1], errors_k)


def by_hour_of_week(hours: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The median in each of the week's 168 hours; NaN where there is none."""
    slots = hours.astype(int)
    ordered, counts = values[np.lexsort((values, slots))], np.bincount(slots, minlength=168)
    middles = (np.cumsum(counts) - (counts + 1) // 2).clip(0, len(values) - 1)
    return np.where(counts > 0, ordered[middles], np.nan)


def fit_schedule(weekly: np.ndarray, least_step: float) -> tuple[tuple[float, float], tuple[Day, ...]] | None:
    """The nightly hours and the whole days in which a week's 168 values are low, if they have two levels."""
    if np.isfinite(weekly).mean() < 0.5:
        return None
    low, high = np.nanquantile(weekly, [0.08, 0.85])
    if high - low < least_step:
        return None
    lowness = np.nan_to_num(np.sign((low + high) / 2 - weekly)).reshape(7, 24)  # 1 low, −1 high, 0 unknown
    days_off = lowness.mean(1) > 0.7
    votes = np.tile(lowness[~days_off].sum(0), 2)
    nights = [(start, length) for length in range(20) for start in range(24)]
    start, length = max(nights, key=lambda night: votes[night[0] :][: night[1]].sum())
    days = tuple(day for day, off in zip(DAYS, days_off, strict=True) if off)
    return ((float(start), float((start + length) % 24)), days) if length or days else None


class Unknown(NamedTuple):
    part: str
    key: str
    typical: float
    spread: float  # how far it is expected to be off; a share of it, if it has no `limits`
    limits: tuple[float, float] | None = None

    def value(self, move: float) -> float:
        """`move` is in spreads."""
        return self.typical + move * self.spread if self.limits else self.typical * np.exp(move * self.spread)

    @property
    def bounds(self) -> tuple[float, float]:
        low, high = np.subtract(self.limits, self.typical) / self.spread if self.limits else (-8.0, 8.0)
        return min(low, 0.0), max(high, 1e-6)


class Errors(NamedTuple):
    values: np.ndarray  # NaN in the rows that do not count
    least_scatter: float
    alike: int = ALIKE_ROWS


def fit_numbers(
    installation: Installation, unknowns: Sequence[Unknown], errors_of: Callable[[Installation], list[Errors]]
) -> Installation:
    """Fill in those of the `unknowns` that the installation lacks, so that the errors are least."""
    from scipy.optimize import least_squares  # slow to load, and diagnosis never needs it

    unknowns = [unknown for unknown in unknowns if installation.part(unknown.part).lacks(unknown.key)]

    def moved(moves: np.ndarray, digits: int = 17) -> Installation:
        trial = installation
        for unknown, move in zip(unknowns, moves, strict=True):
            trial = trial.filled(unknown.part, **{unknown.key: float(f"{unknown.value(move):.{digits}g}")})
        return trial

    moves = np.zeros(len(unknowns))
    counting = [np.isfinite(errors.values) for errors in errors_of(moved(moves))]
    if not unknowns or not any(rows.any() for rows in counting):
        return installation

    def misfit(shifted: np.ndarray, scatters: list[float]) -> np.ndarray:
        moves = shifted - 1  # the solver's first step is no longer than its start, so that must not be 0
        groups = zip(errors_of(moved(moves)), counting, scatters, strict=True)
        # arcsinh is linear for small errors and logarithmic for large ones, which so weigh little.
        tamed = [np.arcsinh(errors.values[rows] / size) / errors.alike**0.5 for errors, rows, size in groups]
        return np.nan_to_num(np.concatenate([*tamed, moves]))

    bounds = np.array([unknown.bounds for unknown in unknowns]).T
    for tolerance in 1e-1, 1e-2, 2e-3:  # the scatter is known only once the fit is near
        scatters = [
            scatter(errors.values[rows], errors.least_scatter) if rows.any() else 1.0
            for errors, rows in zip(errors_of(moved(moves)), counting, strict=True)
        ]
        fit = least_squares(
            misfit, moves + 1, bounds=bounds + 1, args=[scatters], ftol=tolerance, max_nfev=15
        )
        moves = fit.x - 1
    return moved(moves, digits=4)
