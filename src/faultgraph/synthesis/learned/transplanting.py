"""Real departures, at other sizes, on other healthy stretches."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from faultgraph.runtime.arrays import mean_of_present
from faultgraph.synthesis.learned.departures import Departures
from faultgraph.synthesis.learned.rules import Rules
from faultgraph.synthesis.learned.sensor_faults import may_move, sensor_error
from faultgraph.synthesis.learned.stretches import Baselines, Stretches

_SMALLEST, _LARGEST = 0.4, 1.8  # times the real fault
_LEAST_SHOWN = 0.5  # of a departure's sum of squares

# The KG-GAN's correction, (stretch, row, signal), of the departures of these sources from these courses
Correction = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class Change(NamedTuple):
    """One fault for each stretch."""

    source: np.ndarray  # (stretch,); negative for a sensor's error, which needs no correction
    size: np.ndarray  # (stretch,) times the real fault
    values: np.ndarray  # (stretch, row, signal), NaN where the fault says nothing


class Transplanted(NamedTuple):
    stretches: Stretches  # the hosts, with their signals changed
    shown: np.ndarray  # bool (stretch,): false where the host lacks the sensors that show a fault


def draw_sizes(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return np.exp(rng.uniform(np.log(_SMALLEST), np.log(_LARGEST), shape)).astype(np.float32)


class Transplanter:
    def __init__(self, baselines: Baselines, rng: np.random.Generator) -> None:
        self.baselines, self._rng = baselines, rng
        self.rules: Callable[[str], Rules] = cache(partial(Rules, baselines))

    def choose_hosts(self, hours: np.ndarray, of_hosts: np.ndarray) -> np.ndarray:
        """For each departure a host, at the same hour if there is one: a night's fault is not a day's."""
        chosen = self._rng.integers(len(of_hosts), size=len(hours))
        for hour in np.intersect1d(hours, of_hosts):
            own = hours == hour
            chosen[own] = self._rng.choice(np.flatnonzero(of_hosts == hour), own.sum())
        return chosen

    def vary(self, departures: Departures) -> Change:
        """Each departure at a random size; that of a sensor on any sensor of its kind."""
        rng, window = self._rng, self.baselines.features.window
        real, values, source = departures.real, departures.values.copy(), departures.source.copy()
        for n in np.flatnonzero(np.isin(departures.fault, list(filter(may_move, set(departures.fault))))):
            level, departure = mean_of_present(np.stack([real.signals[n, -window:], values[n, -window:]]))
            rules = self.rules(real.asset[n])
            if error := sensor_error(self.baselines.sensors, rules, level, departure, real.mode[n, -1]):
                during, source[n], values[n] = ~np.isnan(values[n]).all(1), -1, np.nan
                values[n, during, rng.choice(error.alike)] = error.size * rng.choice([-1, 1])
        size = draw_sizes(rng, len(values))
        return Change(source, size, values * size[:, None, None])

    def lay(self, hosts: Stretches, *changes: Change, correction: Correction | None = None) -> Transplanted:
        """A departure brings its own scatter, so it takes the place of the host's.

        That way a valve that stood still stands still on the host too. Several faults add up.
        """
        replaced = np.zeros(hosts.signals.shape, bool)
        for change in changes:
            replaced |= ~np.isnan(change.values) & (change.source >= 0)[:, None, None]
        course = np.where(replaced, self._course(hosts, replaced), hosts.signals)
        signals, shown = course.copy(), np.ones(len(course), bool)
        for change in changes:
            values = np.nan_to_num(change.values)
            squares = np.square(values)
            shown &= (squares * ~np.isnan(course)).sum((1, 2)) >= _LEAST_SHOWN * squares.sum((1, 2))
            signals += values
            if correction:
                signals += correction(change.source, change.values, course)
        return Transplanted(hosts._replace(signals=np.maximum(signals, self._floor(hosts))), shown)

    def _course(self, hosts: Stretches, replaced: np.ndarray) -> np.ndarray:
        """What the context and the clock expect. A run keeps the level that it had at the onset."""
        course = hosts.signals - hosts.residual
        if self.baselines.seasonal:
            return course
        known = replaced & ~np.isnan(course)
        first = known & (known.cumsum(1, dtype=np.int32) <= self.baselines.settling_rows)
        return course + mean_of_present(np.where(first, hosts.residual, np.nan))[:, None]

    def _floor(self, hosts: Stretches) -> np.ndarray:
        """(stretch, 1, signal): a signal that no host has below 0, such as a flow, stays at 0 or above."""
        zero = np.array([-terms.centre / terms.scale for terms in map(self.baselines.terms, hosts.asset)])
        zero = zero[:, None].astype(hosts.signals.dtype)
        negative = (zero >= 0) | (hosts.signals < zero - 1e-4).any((0, 1))
        return np.where(negative, -np.inf, zero)
