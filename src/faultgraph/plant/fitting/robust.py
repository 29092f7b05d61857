"""Least squares with a prior, which faults that nobody logged do not lead astray. All fits use it."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

MOST_STEPS = 15  # in a round


class ErrorGroup(NamedTuple):
    """Errors of one kind and unit, which share a scatter."""

    size: int
    least_scatter: float
    alike: float  # errors last for a while, so this many count as one


class RobustFit(NamedTuple):
    moves: np.ndarray
    scatters: np.ndarray  # of each group
    slopes: Any  # (error, move), of the errors as they were weighed; their products are the information


def scatter(errors: np.ndarray, least: float) -> float:
    """The standard deviation about zero, from the median so that faults do not widen it."""
    return max(1.48 * float(np.median(np.abs(errors))), least) if len(errors) else 1.0


def fit_robustly(
    errors_at: Callable[[np.ndarray], np.ndarray],
    groups: Sequence[ErrorGroup],
    start: np.ndarray,
    tolerances: Sequence[float],
    *,
    bounds: Any = (-np.inf, np.inf),
    prior: Any = None,
    slopes_at: Callable[[np.ndarray], Any] | None = None,
) -> RobustFit:
    """The moves that make the groups' errors, end to end, least.

    Before any data, `prior @ moves` is standard normal; by default the moves themselves are. The scatters are
    known only once the fit is near, so it is repeated for each of the `tolerances`. `slopes_at` gives
    (error, move), dense or sparse as the prior is; without it the slopes are found by trial.
    """
    from scipy import optimize, sparse  # slow to load, and diagnosis never needs them

    prior = np.eye(len(start)) if prior is None else prior
    counts = [group.size for group in groups]
    weights = np.repeat([group.alike**-0.5 for group in groups], counts)

    # The solver's first step is no longer than its start, so it is given the moves plus 1.
    @lru_cache(len(start) + 2)  # a round begins with the errors and slopes that the last one ended with
    def errors(shifted: tuple[float, ...]) -> np.ndarray:
        return errors_at(np.subtract(shifted, 1))

    def misfit(shifted: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        # arcsinh is linear for small errors and logarithmic for large ones, which so weigh little.
        tamed = weights * np.arcsinh(errors(tuple(shifted)) / sizes)
        return np.nan_to_num(np.concatenate([tamed, prior @ (shifted - 1)]))

    def slopes(shifted: np.ndarray, sizes: np.ndarray) -> Any:
        assert slopes_at
        taming = np.nan_to_num(weights / np.hypot(errors(tuple(shifted)), sizes))
        stack = sparse.vstack if sparse.issparse(prior) else np.vstack
        return stack([slopes_at(shifted - 1) * taming[:, None], prior])

    shifted = start + 1
    for tolerance in tolerances:
        by_group = zip(np.split(errors(tuple(shifted)), np.cumsum(counts)[:-1]), groups, strict=True)
        scatters = np.array([scatter(found, group.least_scatter) for found, group in by_group])
        fit = optimize.least_squares(
            misfit,
            shifted,
            slopes if slopes_at else "2-point",
            np.add(bounds, 1),
            args=[np.repeat(scatters, counts)],
            ftol=tolerance,
            max_nfev=MOST_STEPS,
            x_scale="jac" if sparse.issparse(prior) else 1.0,
        )
        shifted = fit.x
    weighed = sparse.csr_array(fit.jac) if sparse.issparse(prior) else fit.jac
    return RobustFit(shifted - 1, scatters, weighed[: len(weights)])
