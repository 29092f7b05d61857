"""How each sensor follows the others in healthy time, and how far readings depart from that."""

import numpy as np
import torch
from torch import Tensor, nn

LAGS = 2  # earlier rows that the dynamic relation reads
CHANNELS = 4  # the reading, and its sparse, dense and dynamic residuals

_PARTNERS = 3  # the most sensors in one sparse relation
_LEAST_GAIN = 0.9  # a partner must shrink the unexplained variance to this share
_CURVE_LIMIT = 3.0  # standard deviations; past them a parabola would run away
_DENSE_RIDGE, _DYNAMIC_RIDGE, _SPARSE_RIDGE = 0.01, 0.03, 1e-4


class Expectation(nn.Module):
    """Three healthy relations for each sensor, on readings scaled to unit variance.

    Sparse: a parabola in up to three other sensors, so that a fault stays in few residuals.
    Dense: linear in all other sensors. It also stands in for missing readings.
    Dynamic: linear in all other sensors and in the two rows before.
    """

    centre: Tensor
    scale: Tensor
    sparse: Tensor
    sparse_bias: Tensor
    dense: Tensor
    dense_bias: Tensor
    dynamic: Tensor
    dynamic_bias: Tensor

    def __init__(self, sensors: int) -> None:
        super().__init__()
        for name, terms in {"sparse": 2, "dense": 1, "dynamic": LAGS + 1}.items():
            self.register_buffer(name, torch.zeros(terms * sensors, sensors, dtype=torch.float64))
        for name in ("centre", "scale", "sparse_bias", "dense_bias", "dynamic_bias"):
            self.register_buffer(name, torch.zeros(sensors, dtype=torch.float64))

    def forward(self, readings: Tensor) -> Tensor:
        """(batch, row, sensor) to (batch, row, channel, sensor). NaN where a needed reading is missing."""
        missing = readings.isnan()
        scaled = self._filled(readings)
        sensors = scaled.shape[-1]
        curve = torch.cat([scaled, scaled.clamp(-_CURVE_LIMIT, _CURVE_LIMIT).square()], -1)
        lagged = torch.cat([scaled, *(_earlier(scaled, lag) for lag in range(1, LAGS + 1))], -1)
        partner_missing = missing.to(scaled.dtype) @ (self.sparse[:sensors] != 0).to(scaled.dtype) > 0
        past_missing = missing | _earlier(missing, 1) | _earlier(missing, LAGS)
        channels = [
            scaled.masked_fill(missing, torch.nan),
            (curve @ self.sparse + self.sparse_bias).masked_fill(partner_missing, torch.nan),
            (scaled @ self.dense + self.dense_bias).masked_fill(missing, torch.nan),
            (lagged @ self.dynamic + self.dynamic_bias).masked_fill(past_missing, torch.nan),
        ]
        return torch.stack(channels, 2)

    def expected(self, readings: Tensor) -> Tensor:
        """What the other sensors imply for each one, in its own unit: (batch, row, sensor)."""
        scaled = self._filled(readings)
        return (scaled - scaled @ self.dense - self.dense_bias) * self.scale + self.centre

    def _filled(self, readings: Tensor) -> Tensor:
        missing = readings.isnan()
        scaled = ((readings - self.centre) / self.scale).masked_fill(missing, 0).clamp(-1e6, 1e6)
        implied = -(scaled @ self.dense + self.dense_bias)
        return torch.where(missing, implied, scaled)


def _earlier(rows: Tensor, lag: int) -> Tensor:
    return torch.cat([rows[:, :1]] * lag + [rows[:, :-lag]], 1)


def fit_expectation(healthy: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> Expectation:
    """Fit on healthy samples of LAGS + 1 rows each: (sample, row, sensor)."""
    sensors = healthy.shape[-1]
    scaled = _complete((healthy - centre) / scale)
    now, lagged = scaled[:, -1], scaled[:, ::-1].reshape(len(scaled), -1)
    fitted = {"centre": centre, "scale": scale}
    fitted["dense"], fitted["dense_bias"], weights = _linear_residuals(now, sensors, _DENSE_RIDGE)
    fitted["dynamic"], fitted["dynamic_bias"], _ = _linear_residuals(lagged, sensors, _DYNAMIC_RIDGE)
    fitted["sparse"], fitted["sparse_bias"] = _sparse_residuals(now, weights)
    expectation = Expectation(sensors)
    expectation.load_state_dict({name: torch.as_tensor(value) for name, value in fitted.items()})
    return expectation


def _complete(scaled: np.ndarray) -> np.ndarray:
    """Samples without gaps: the whole ones if they are most, or else all, at the mean where missing."""
    whole = ~np.isnan(scaled).any(axis=(1, 2))
    return scaled[whole] if whole.mean() > 0.5 else np.nan_to_num(scaled)


def _moments(terms: np.ndarray, weights: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    mean = np.average(terms, axis=0, weights=weights)
    centred = terms - mean
    return mean, (centred.T * weights) @ centred / weights.sum() + ridge * np.eye(len(mean))


def _linear_residuals(terms: np.ndarray, sensors: int, ridge: float) -> tuple[np.ndarray, ...]:
    """The map from the terms to each of the first `sensors` less its regression on all other terms.

    One inverse of the covariance holds all these regressions. Samples that fit badly, such as the
    recovery after a fault, lose weight in each round.
    """
    weights = np.ones(len(terms))
    for _ in range(3):
        mean, covariance = _moments(terms, weights, ridge)
        precision = np.linalg.inv(covariance)
        matrix = (precision / np.diag(precision))[:, :sensors]
        misfit = np.square((terms - mean) @ matrix)
        distance = (misfit / (np.median(misfit, axis=0) + 1e-9)).mean(axis=1)
        weights = 1 / (1 + distance / (2 * np.median(distance) + 1e-9))
    return matrix, -mean @ matrix, weights


def _sparse_residuals(scaled: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sensors = scaled.shape[1]
    terms = np.hstack([scaled, np.square(scaled.clip(-_CURVE_LIMIT, _CURVE_LIMIT))])
    _, covariance = _moments(terms, weights, _SPARSE_RIDGE)
    matrix, bias = np.eye(2 * sensors, sensors), np.zeros(sensors)
    for sensor in range(sensors):
        partners = _partner_terms(covariance, sensor)
        own, own_weights = terms[:, [*partners, sensor]], weights
        for _ in range(3):
            mean, moments = _moments(own, own_weights, _SPARSE_RIDGE)
            relation = np.append(-np.linalg.solve(moments[:-1, :-1], moments[:-1, -1]), 1)
            misfit = np.abs((own - mean) @ relation)
            own_weights = 1 / (1 + np.square(misfit / (4.5 * np.median(misfit) + 1e-9)))
        matrix[[*partners, sensor], sensor], bias[sensor] = relation, -mean @ relation
    return matrix, bias


def _partner_terms(covariance: np.ndarray, sensor: int) -> list[int]:
    """Greedily choose the sensors, each with its square, that explain `sensor` best."""
    sensors = len(covariance) // 2
    chosen: list[int] = []
    unexplained = covariance[sensor, sensor]
    for _ in range(min(_PARTNERS, sensors - 1)):
        trials = np.array([[*chosen, s, s + sensors] for s in range(sensors) if s not in (sensor, *chosen)])
        shared = covariance[trials, sensor]
        slopes = np.linalg.solve(covariance[trials[:, :, None], trials[:, None]], shared[..., None])[..., 0]
        left = covariance[sensor, sensor] - (slopes * shared).sum(axis=1)
        if left.min() > _LEAST_GAIN * unexplained:
            break
        chosen, unexplained = trials[left.argmin()].tolist(), left.min()
    return chosen
