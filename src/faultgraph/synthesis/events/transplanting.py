"""Real departures, at other sizes, on other healthy stretches."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import Event
from faultgraph.runtime.arrays import mean_of_present
from faultgraph.synthesis.events.baselines import Baselines, Stretches
from faultgraph.synthesis.events.departures import Departures
from faultgraph.synthesis.events.rules import learned_rules
from faultgraph.synthesis.events.sensor_faults import alike, error_sizes, moving_events
from faultgraph.synthesis.laying import SensorLimits
from faultgraph.synthesis.rule_set import RuleSet
from faultgraph.synthesis.screening import shown_rows
from faultgraph.synthesis.source import EpisodeDraft, Example

_SMALLEST, _LARGEST = 0.4, 1.8  # times the real fault
_LEAST_SEEN = 0.6  # of the most that a fault moves any sensor: the host must have one that it moves so much
_MARGIN = 0.1  # of the healthy range, by which a copy may leave it in any case
_SCATTER = 2.5  # healthy wanders that a departure may hold besides its fault, and that grow with it
_MOST_SURVEYED = 200  # hosts, whose readings show each sensor's limits
_DIGITS = 4  # after the point; scaling in single precision blurs those that follow


class Change(NamedTuple):
    """One fault for each stretch."""

    copied: Departures
    size: np.ndarray  # (stretch,) times the real fault
    values: np.ndarray  # (stretch, row, signal), NaN where the fault says nothing
    of_sensor: np.ndarray  # bool (stretch,): whether it is one sensor's error, put on any of its kind


def draw_sizes(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return np.exp(rng.uniform(np.log(_SMALLEST), np.log(_LARGEST), shape)).astype(np.float32)


class Transplanter:
    def __init__(
        self, baselines: Baselines, departures: Departures, hosts: Stretches, rng: np.random.Generator
    ) -> None:
        """The `departures` show which faults are a sensor's, and some `hosts` what the sensors can read."""
        self.baselines, self._rng, sensors = baselines, rng, baselines.sensors
        self.rules: Callable[[str], RuleSet] = cache(partial(learned_rules, baselines))
        self._moving = moving_events(sensors, self.rules, departures, baselines.features.window)
        levels = pd.DataFrame(mean_of_present(hosts.signals[:, -baselines.features.window :]))
        self._lowest, self._highest = levels.min().to_numpy(), levels.max().to_numpy()
        surveyed = zip(hosts.asset[:_MOST_SURVEYED], hosts.signals, strict=False)
        readings = sensors.readings(np.concatenate([self._unscaled(*host) for host in surveyed]))
        self._limits = SensorLimits.of_readings(readings.round(_DIGITS), sensors.names, sensors.units)

    def vary(self, departures: Departures) -> Change:
        """Each departure at a random size; that of a sensor on any sensor of its kind."""
        rng, window = self._rng, self.baselines.features.window
        sensors, values = self.baselines.sensors, departures.values.copy()
        of_sensor = np.zeros(len(values), bool)
        for n, event in enumerate(departures.event.tolist()):
            if event in self._moving and rng.random() < self._moving[event][1]:
                signal, rules = self._moving[event][0], self.rules(departures.real.asset[n])
                error = error_sizes(rules, departures.at(np.array([n])), window)[0][signal]
                during, of_sensor[n], values[n] = ~np.isnan(values[n]).all(1), True, np.nan
                values[n, during, rng.choice(alike(sensors, signal))] = error * rng.choice([-1, 1])
        size = draw_sizes(rng, len(values))
        return Change(departures, size, values * size[:, None, None], of_sensor)

    def draft(self, hosts: Stretches, *changes: Change) -> list[EpisodeDraft]:
        """A departure brings its own scatter, so it takes the place of the host's.

        That way a valve that stood still stands still on the host too. Several faults add up.
        """
        replaced = np.zeros(hosts.signals.shape, bool)
        for change in changes:
            replaced |= ~np.isnan(change.values) & ~change.of_sensor[:, None, None]
        courses = np.where(replaced, self._course(hosts, replaced), hosts.signals)
        return [self._drafted(n, hosts, course, changes) for n, course in enumerate(courses)]

    def readings(self, draft: EpisodeDraft) -> np.ndarray:
        """(row, sensor) of the draft as it is laid."""
        to_readings = self.baselines.sensors.readings
        healthy = to_readings(draft.healthy)
        return self._limits(healthy, to_readings(draft.healthy + draft.departure) - healthy)

    def _drafted(
        self, n: int, hosts: Stretches, course: np.ndarray, changes: Sequence[Change]
    ) -> EpisodeDraft:
        asset, rows = hosts.asset[n], len(course)
        events, departure, visible = [], np.zeros_like(course), True
        for change in changes:
            if (during := ~np.isnan(change.values[n]).all(1)).any():
                onset, values = int(during.argmax()), np.nan_to_num(change.values[n])
                events.append(Event(onset, rows - 1, change.copied.fault[n]))
                departure += values
                threshold = _LEAST_SEEN * abs(values[onset:]).mean(0).max()
                visible &= bool(len(shown_rows(values + 0 * course, onset, threshold, rows - onset)))
        first, real = changes[0], changes[0].copied.real
        is_copy = len(events) == 1 and not first.of_sensor[n]
        copied = self._unscaled(real.asset[n], real.signals[n])
        return EpisodeDraft(
            self._unscaled(asset, course),
            departure * self.baselines.terms(asset).scale,
            tuple(events),
            origins=(),
            visible=visible and bool(events),
            possible=self._is_possible(course + departure, n, changes),
            family=str(first.copied.source[n]) if is_copy else None,
            asset=asset,
            mode=hosts.mode[n],
            example=Example(copied, events[0].first, real.asset[n], real.mode[n], first.size[n])
            if is_copy
            else None,
        )

    def _is_possible(self, signals: np.ndarray, n: int, changes: Sequence[Change]) -> bool:
        """Whether it ends no further outside the healthy range than its real faults did, for their size.

        A winter's drop, laid on a mild day, would else return water colder than the rooms.
        """
        window, margin = self.baselines.features.window, _MARGIN * (self._highest - self._lowest)
        low, high = self._lowest - margin, self._highest + margin
        for change in changes:
            if change.of_sensor[n]:
                error = np.nan_to_num(change.values[n, -1])
                low, high = low + error.clip(None, 0), high + error.clip(0, None)
            elif not np.isnan(change.values[n]).all():
                [real] = mean_of_present(change.copied.real.signals[n, None, -window:])
                size = max(change.size[n], 1)
                grown = (size - 1) * _SCATTER * self.rules(change.copied.real.asset[n]).wander
                low = low - grown - size * np.fmax(self._lowest - real, 0)
                high = high + grown + size * np.fmax(real - self._highest, 0)
        [level] = mean_of_present(signals[None, -window:])
        return not ((level < low) | (level > high)).any()

    def _unscaled(self, asset: str, signals: np.ndarray) -> np.ndarray:
        terms = self.baselines.terms(asset)
        return signals * terms.scale + terms.centre

    def _course(self, hosts: Stretches, replaced: np.ndarray) -> np.ndarray:
        """What the context and the clock expect. A run keeps the level that it had at the onset."""
        course = hosts.signals - hosts.residual
        if self.baselines.seasonal:
            return course
        known = replaced & ~np.isnan(course)
        first = known & (known.cumsum(1, dtype=np.int32) <= self.baselines.settling_rows)
        return course + mean_of_present(np.where(first, hosts.residual, np.nan))[:, None]


def choose_hosts(hours: np.ndarray, of_hosts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each departure a host, at the same hour if there is one: a night's fault is not a day's."""
    chosen = rng.integers(len(of_hosts), size=len(hours))
    for hour in np.intersect1d(hours, of_hosts):
        at_hour = hours == hour
        chosen[at_hour] = rng.choice(np.flatnonzero(of_hosts == hour), at_hour.sum())
    return chosen
