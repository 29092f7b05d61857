"""What a real plant does and its twin does not: calibration errors, unmodelled behaviour, noise and gaps."""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import Ridge

from faultgraph.simulation import NOISE, Conditions
from faultgraph.synthesis.network.twin import Twin
from faultgraph.synthesis.stretches import ShortHistory, stretched

NEAR_K = 4.0  # a stretch this much further away in outdoor temperature is e times less likely to be used
SMALL = 0.1  # of a sensor's usual reading; below it, errors no longer shrink with the reading
FOLLOWS = 0.5  # the share of its variance that the conditions must explain for an outside sensor to follow


class Quirks(NamedTuple):
    """What the real plant read beyond its twin, for a batch of episodes."""

    stretches: np.ndarray  # for each, the real healthy stretch that they come from
    slow: np.ndarray  # (episode, row, sensor)
    noise: np.ndarray


class Mismatch:
    """Each real healthy stretch less its twin, to be laid on the twin's other runs."""

    def __init__(self, twin: Twin, history: ShortHistory, rng: np.random.Generator) -> None:
        self._twin, self._history = twin, history
        real = [episode.values for episode in history.healthy]
        conditions, followed = twin.follow(history.healthy, rng)
        self.outdoor_c = conditions.outdoor_c.mean(axis=1)
        self._lengths = np.array([len(values) for values in real])
        self._outside = self._regress_outside(conditions, real)
        followed += _drivers(conditions) @ self._outside
        self._proportional = np.isin(twin.quantities, ("flow", "heat", "pressure"))
        self._least = SMALL * np.abs(followed).mean(axis=(0, 1)) + 1e-9
        errors = [
            (values - run[: len(values)]) / self._size(run[: len(values)])
            for values, run in zip(real, followed, strict=True)
        ]
        self._slow = np.stack([stretched(history.smoothed(error), history.rows) for error in errors])
        self._noise = np.stack([stretched(error, history.rows) for error in errors]) - self._slow
        # The twin's valves were where the real ones read, so nothing wanders, and a stuck one reads frozen.
        valves = twin.quantities == "opening"
        self._slow[..., valves] *= 0.0
        if not history.shows_noise:  # the twin has taken the valves' noise for movement
            shocks = rng.standard_normal(self._noise[..., valves].shape)
            self._noise[..., valves] += NOISE["opening"][0] / twin.scale[valves] * shocks

    def borrow(self, conditions: Conditions, rng: np.random.Generator) -> Quirks:
        """For each episode, a real stretch's errors; long stretches from like weather are the likeliest.

        On the network's sensors, the noise starts at a random row and the wander may be upside down,
        so that a learner cannot get a few stretches by heart.
        """
        distance_k = np.abs(conditions.outdoor_c.mean(axis=1)[:, None] - self.outdoor_c)
        odds = 2 * np.log(self._lengths) - distance_k / NEAR_K
        stretches = (odds + rng.gumbel(size=odds.shape)).argmax(axis=1)
        on_network, rows = self._twin.on_network, self._history.rows
        flips = rng.integers(2, size=len(stretches))
        starts = rng.integers(rows, size=(len(stretches), 1))
        noise = self._noise[stretches[:, None], (np.arange(rows) + starts) % rows]
        noise[..., ~on_network] = self._noise[..., ~on_network][stretches]
        upside_down = np.where(
            on_network, 2 * self._slow.mean(axis=1, keepdims=True) - self._slow, self._slow
        )
        return Quirks(stretches, np.stack([self._slow, upside_down])[flips, stretches], noise)

    def lay(
        self, errors: Quirks, conditions: Conditions, readings: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The twin's noiseless `readings` as the real plant would show them: their course and their noise."""
        size = self._size(readings)
        return readings + _drivers(conditions) @ self._outside + size * errors.slow, size * errors.noise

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
