"""The relations' weights, by ridge regression on the summed products of healthy rows' terms."""

import numpy as np

from faultgraph.runtime.baselines.baseline import Layout
from faultgraph.runtime.baselines.terms import LAGS, Terms

_MOST_PARTNERS = 3
_LEAST_GAIN = 0.9  # a partner must shrink the unexplained variance to this share
_SPARSE_RIDGE = 1e-4
_SHORT_RIDGES, _LONG_RIDGES = (0.01, 0.01, 0.03), (0.002, 0.002, 0.002)  # context, dense, dynamic
_BORROWED_ROWS = 1.0  # of all modes, lent to each, so that one without rows still has relations


def moments(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted sums of products of (row, term): (term, term)."""
    scaled = rows * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


def mean_and_covariance(sums: np.ndarray, signals: int) -> tuple[np.ndarray, np.ndarray]:
    """The term after the signals and their squares is 1, so its products are the count and the plain sums."""
    one = 2 * signals
    mean = sums[one] / sums[one, one]
    return mean, sums / sums[one, one] - np.outer(mean, mean)


def fit_weights(layout: Layout, by_mode: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each channel's weights, from the moments of each mode (mode, term, term)."""
    terms, total = layout.terms, by_mode.sum(0)
    count, one = terms.signals, 2 * terms.signals
    context_ridge, dense_ridge, dynamic_ridge = _LONG_RIDGES if layout.seasonal else _SHORT_RIDGES
    signals, outside = np.arange(count, one), np.arange(one + 1 + LAGS * count, len(total))
    twins = _twins(layout)
    sparse, dense, dynamic = [], [], []
    for sums in by_mode + total * (_BORROWED_ROWS / total[one, one]):
        mean, covariance = mean_and_covariance(sums, count)
        sparse.append(_with_intercept(_sparse(covariance, layout.partners), mean, count)[: one + 1])
        weights = _on_the_others(
            covariance, signals, [count + np.array(itself) for itself in twins], dense_ridge
        )
        dense.append(_with_intercept(weights, mean, count)[count : one + 1])
        left_out = [_own_terms(terms, itself, outside, layout.seasonal) for itself in twins]
        weights = _on_the_others(
            covariance, np.delete(np.arange(count, len(total)), count), left_out, dynamic_ridge
        )
        dynamic.append(_with_intercept(weights, mean, count)[count:])
    mean, covariance = mean_and_covariance(total, count)
    context = np.zeros((len(total), count))
    context[signals] = np.eye(count)
    context[outside] = -np.linalg.solve(
        covariance[np.ix_(outside, outside)] + context_ridge * np.eye(len(outside)),
        covariance[np.ix_(outside, signals)],
    )
    context[:, list(terms.context)] = 0  # a change in the context is no fault
    context = _with_intercept(context, mean, count)[count : None if len(outside) else one + 1]
    return tuple(np.array(channel, np.float32) for channel in ([context], sparse, dense, dynamic))


def fit_fill(signals: np.ndarray) -> np.ndarray:
    """What the other scaled signals and 1 imply for each, from rows (row, signal) that may have gaps."""
    whole = ~np.isnan(signals[:, ~np.isnan(signals).all(0)]).any(1)
    rows = np.nan_to_num(signals[whole] if whole.mean() > 0.2 else signals).astype(float)
    count = rows.shape[1]
    precision = np.linalg.inv(np.atleast_2d(np.cov(rows.T, bias=True)) + 0.01 * np.eye(count))
    residual = precision / np.diag(precision)
    return np.vstack([np.eye(count) - residual, rows.mean(0) @ residual]).astype(np.float32)


def choose_partners(covariance: np.ndarray, twins: list[list[int]]) -> tuple[tuple[int, ...], ...]:
    """For each signal, greedily the others that, each with its square, explain it best."""
    count, chosen = len(twins), []
    covariance = covariance[: 2 * count, : 2 * count] + _SPARSE_RIDGE * np.eye(2 * count)
    for signal, itself in enumerate(twins):
        target, partners = count + signal, list[int]()
        unexplained = covariance[target, target]
        while len(partners) < _MOST_PARTNERS and len(
            free := np.setdiff1d(np.arange(count), itself + partners)
        ):
            trials = np.column_stack([np.tile(np.array(partners, int), (len(free), 1)), free])
            trials = np.hstack([trials, trials + count])
            shared = covariance[trials, target]
            slopes = np.linalg.solve(covariance[trials[:, :, None], trials[:, None]], shared[..., None])[
                ..., 0
            ]
            left = covariance[target, target] - (slopes * shared).sum(axis=1)
            if left.min() > _LEAST_GAIN * unexplained:
                break
            partners, unexplained = [*partners, int(free[left.argmin()])], left.min()
        chosen.append(tuple(partners))
    return tuple(chosen)


def _twins(layout: Layout) -> list[list[int]]:
    return twins(layout.terms.signals, layout.angles)


def twins(signals: int, angles: tuple[int, ...]) -> list[list[int]]:
    """Each signal and, after it, the other half of its angle, which must not explain it."""
    groups = [[signal] for signal in range(signals)]
    for cosine, sine in enumerate(angles, signals - len(angles)):
        groups[sine].append(cosine)
        groups[cosine].append(sine)
    return groups


def _own_terms(terms: Terms, itself: list[int], outside: np.ndarray, seasonal: bool) -> np.ndarray:
    """The terms that come from a signal itself. Its past would carry a lasting fault into the expected value,
    so it may explain the signal only where the dynamic relation is there to show noise and swings.
    """
    count = terms.signals
    found = [count + signal for signal in itself]
    if seasonal:
        found += [signal + 1 + (1 + lag) * count for signal in itself for lag in range(1, LAGS + 1)]
    curves = outside[: len(terms.context) * (1 + len(terms.knots)) * (2 if terms.memory else 1)]
    for place, signal in enumerate(terms.context):
        found += curves[place :: len(terms.context)].tolist() if signal in itself else []
    return np.array(found)


def _on_the_others(
    covariance: np.ndarray, used: np.ndarray, left_out: list[np.ndarray], ridge: float
) -> np.ndarray:
    """The first term of each `left_out`, less its regression on the other `used` terms: (term, signal).

    One inverse of the covariance holds all these regressions.
    """
    precision = np.zeros_like(covariance)
    precision[np.ix_(used, used)] = np.linalg.inv(covariance[np.ix_(used, used)] + ridge * np.eye(len(used)))
    return np.array(
        [np.linalg.solve(precision[barred[:, None], barred], precision[barred])[0] for barred in left_out]
    ).T


def _sparse(covariance: np.ndarray, partners: tuple[tuple[int, ...], ...]) -> np.ndarray:
    count = len(partners)
    weights = np.zeros((len(covariance), count))
    for signal, chosen in enumerate(partners):
        read = np.array([*chosen, *(count + partner for partner in chosen)], int)
        among = covariance[read[:, None], read] + _SPARSE_RIDGE * np.eye(len(read))
        weights[read, signal] = -np.linalg.solve(among, covariance[read, count + signal])
        weights[count + signal, signal] = 1
    return weights


def _with_intercept(weights: np.ndarray, mean: np.ndarray, signals: int) -> np.ndarray:
    weights[2 * signals] = -mean @ weights
    return weights
