"""What identification fits: a curve, a schedule, and a law's numbers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from faultgraph.plant.components.curve import Points
from faultgraph.plant.components.heating_circuit import DAYS, Day
from faultgraph.plant.fitting.robust import ErrorGroup, fit_robustly
from faultgraph.plant.topology.installation import Installation

KNOTS_C = np.arange(-28.0, 25.0, 4.0)
BEND_K = 0.7  # how far a curve is expected to leave its typical shape from one knot to the next
STRETCH = 0.5  # how much steeper or flatter than that shape it is expected to be, as a share
ALIKE_ROWS = 12  # errors last for hours, so this many rows count as one
LEAST_SCATTER_K = 0.05
TOLERANCES = 1e-1, 1e-2, 2e-3  # of the fit's rounds


class FittedCurve(NamedTuple):
    points: Points
    lowered_k: float  # by how much the marked rows lie below it
    errors_k: np.ndarray


def fit_curve(
    outdoor_c: np.ndarray, found_c: np.ndarray, typical_c: np.ndarray, marked: np.ndarray, rounds: int = 3
) -> FittedCurve:
    """Where the rows say nothing, the curve goes on in the shape of `typical_c`, given at the knots."""
    knots = len(KNOTS_C)
    place = np.interp(outdoor_c, KNOTS_C, np.arange(knots))
    hats = (1 - abs(place[:, None] - np.arange(knots))).clip(0)  # (row, knot): the knots' weights
    shape_k = typical_c - typical_c.mean()
    # The unknowns: a departure at each knot, a stretch of the typical shape, and the drop in marked rows.
    design = np.column_stack([hats, hats @ shape_k, -1.0 * marked])
    prior = np.vstack(
        [np.diff(np.eye(knots, knots + 2), axis=0) / BEND_K, np.diag([1e-3] * knots + [1 / STRETCH, 1e-3])]
    )
    wanted_k = found_c - hats @ typical_c
    solved = fit_robustly(
        lambda moves: design @ moves - wanted_k,
        [ErrorGroup(len(wanted_k), LEAST_SCATTER_K, ALIKE_ROWS)],
        np.linalg.solve(design.T @ design / ALIKE_ROWS + prior.T @ prior, design.T @ wanted_k / ALIKE_ROWS),
        TOLERANCES[:rounds],
        prior=prior,
        slopes_at=lambda _: design,
    ).moves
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


class Misses(NamedTuple):
    values: np.ndarray  # NaN in the rows that do not count
    least_scatter: float
    alike: int = ALIKE_ROWS


def fit_numbers(
    installation: Installation, unknowns: Sequence[Unknown], errors_of: Callable[[Installation], list[Misses]]
) -> Installation:
    """Fill in those of the `unknowns` that the installation lacks, so that the errors are least."""
    unknowns = [unknown for unknown in unknowns if installation.part(unknown.part).lacks(unknown.key)]

    def moved(moves: np.ndarray, digits: int = 17) -> Installation:
        trial = installation
        for unknown, move in zip(unknowns, moves, strict=True):
            trial = trial.filled(unknown.part, **{unknown.key: float(f"{unknown.value(move):.{digits}g}")})
        return trial

    moves = np.zeros(len(unknowns))
    first = errors_of(moved(moves))
    counting = [np.isfinite(errors.values) for errors in first]
    if not unknowns or not any(rows.any() for rows in counting):
        return installation

    def errors_at(moves: np.ndarray) -> np.ndarray:
        found = zip(errors_of(moved(moves)), counting, strict=True)
        return np.concatenate([errors.values[rows] for errors, rows in found])

    groups = [
        ErrorGroup(rows.sum(), errors.least_scatter, errors.alike)
        for errors, rows in zip(first, counting, strict=True)
    ]
    bounds = np.array([unknown.bounds for unknown in unknowns]).T
    return moved(fit_robustly(errors_at, groups, moves, TOLERANCES, bounds=bounds).moves, digits=4)
