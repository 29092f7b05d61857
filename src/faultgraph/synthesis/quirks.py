"""What a real plant does and its twin does not: calibration errors, unmodelled behaviour, noise and gaps."""

import numpy as np
from sklearn.linear_model import Ridge

from faultgraph.simulation import Conditions
from faultgraph.synthesis.history import History, smoothed, stretched
from faultgraph.synthesis.twin import Twin

NEAR_K = 4.0  # a stretch this much further away in outdoor temperature is e times less likely to be used
SMALL = 0.1  # of a sensor's usual reading; below it, errors no longer shrink with the reading
FOLLOWS = 0.5  # the share of its variance that the conditions must explain for an outside sensor to follow


class Quirks:
    """Each real healthy stretch less its twin, to be laid on the twin's other runs."""

    def __init__(self, twin: Twin, history: History, rng: np.random.Generator) -> None:
        self._twin, self._history = twin, history
        real = [episode.values for episode in history.healthy]
        conditions, followed = twin.follow(real, rng)
        self.outdoor_c = conditions.outdoor_c.mean(axis=1)
        self._lengths = np.array([len(values) for values in real])
        self._outside = self._regress_outside(conditions, real)
        followed += _drivers(conditions) @ self._outside
        self._proportional = np.isin(twin.quantities, ("flow", "heat", "pressure"))
        self._least = SMALL * np.abs(followed).mean(axis=(0, 1)) + 1e-9
        quirks = [
            (values - run[: len(values)]) / self._size(run[: len(values)])
            for values, run in zip(real, followed, strict=True)
        ]
        self._slow = np.stack([stretched(smoothed(quirk), history.rows) for quirk in quirks])
        self._noise = np.stack([stretched(quirk, history.rows) for quirk in quirks]) - self._slow
        # The twin's valves were where the real ones read, so nothing wanders, and a stuck one reads frozen.
        self._slow[..., twin.quantities == "opening"] *= 0.0

    def choose(self, conditions: Conditions, rng: np.random.Generator) -> np.ndarray:
        """For each episode, a real stretch; long ones from like weather are the likeliest."""
        distance_k = np.abs(conditions.outdoor_c.mean(axis=1)[:, None] - self.outdoor_c)
        odds = 2 * np.log(self._lengths) - distance_k / NEAR_K
        return (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)

    def lay(
        self, stretches: np.ndarray, conditions: Conditions, readings: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The twin's noiseless `readings` as the real plant would show them: their course and their noise."""
        slow, size = self._slow[stretches], self._size(readings)
        return readings + _drivers(conditions) @ self._outside + size * slow, size * self._noise[stretches]

    def _size(self, readings: np.ndarray) -> np.ndarray:
        """What a sensor's errors are in proportion to."""
        return np.where(self._proportional, np.abs(readings) + self._least, 1.0)

    def _regress_outside(self, conditions: Conditions, real: list[np.ndarray]) -> np.ndarray:
        """(driver, sensor): how the sensors that the plant file lacks follow the weather and the load."""
        drivers = np.concatenate(
            [run[: len(values)] for run, values in zip(_drivers(conditions), real, strict=True)]
        )
        readings, spread = np.concatenate(real), drivers.std(axis=0) + 1e-9
        weights = np.zeros((drivers.shape[1], readings.shape[1]))
        for column in np.flatnonzero(~self._twin.on_network):
            known = np.isfinite(readings[:, column])
            if known.sum() > 1 and np.ptp(readings[known, column]) > 0:
                given = drivers[known] / spread, readings[known, column]
                fit = Ridge(0.01 * known.sum()).fit(*given)
                weights[:, column] = fit.coef_ / spread * (fit.score(*given) > FOLLOWS)
        return weights


def _drivers(conditions: Conditions) -> np.ndarray:
    return np.dstack([conditions.outdoor_c, conditions.demand_kw.sum(axis=-1)])
