"""One asset's examples as signals, and samples of its healthy time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from faultgraph.runtime.baselines.baseline import FittedPlant
from faultgraph.runtime.baselines.features import Features
from faultgraph.runtime.baselines.relations import Relations
from faultgraph.runtime.baselines.terms import LAGS, Terms
from faultgraph.runtime.screening.screen import Screen
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.examples import Examples

_MOST_ROWS = 20_000  # that relations are fitted on
_FEWEST_APART = 50  # windows; with fewer, those that overlap are sampled too
_WILD = 10.0  # standard deviations: a row with such a reading is no healthy row
_GAPPED_WEIGHT = 0.02  # of a row with a missing reading, which counts only where there are no others


class Sample(NamedTuple):
    places: np.ndarray  # (window,) among the examples
    signals: np.ndarray  # (window, span, signal)
    clock: np.ndarray
    window: int

    @property
    def rows(self) -> np.ndarray:
        """The windows' own rows, (row, signal)."""
        return self.signals[:, -self.window :].reshape(-1, self.signals.shape[2])

    def terms(self, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
        """Those rows' terms (row, term), and a weight for each row."""
        found, missing = terms(self.signals, self.clock, self.window + LAGS)
        missing = (missing & ~missing.all((0, 1))).any(2)
        gapped = np.any([np.roll(missing, lag, 1) for lag in range(LAGS + 1)], axis=0)[:, LAGS:]
        rows = found[:, LAGS:].reshape(-1, found.shape[2])
        wild = (np.abs(rows[:, terms.signals : (2 + LAGS) * terms.signals + 1]) > _WILD).any(1)
        return rows, np.where(gapped.ravel(), _GAPPED_WEIGHT, 1.0) * ~wild


class SignalReader(NamedTuple):
    """Turns one asset's examples into signals, as the model's stages will."""

    sensors: Sensors
    features: Features
    screen: Screen
    plant: FittedPlant | None = None

    def batches(self, examples: Examples) -> Iterator[tuple[np.ndarray, np.ndarray | None, np.ndarray]]:
        """The trusted signals (window, span, signal), the rules' residuals, and the clock."""
        for spans in examples.spans(self.sensors, self.features.span):
            readings, _ = self.screen.without_failed(spans.readings, self.features.window)
            rules = self.plant.residuals(readings, self.sensors.step_s, spans.clock) if self.plant else None
            yield self.sensors.signals(readings), rules, spans.clock

    def rounding(self, terms: Terms) -> np.ndarray:
        """The error that each scaled signal has from its resolution."""
        rounded = (self.screen.coarsest > 0) | np.isin(self.sensors.names, self.sensors.meters)
        return self.sensors.rounding_of_signals(self.screen.resolution * rounded / 12**0.5) / terms.scale

    def summaries(self, relations: Relations, examples: Examples) -> np.ndarray:
        with np.errstate(all="ignore"):
            parts = [self.features.summarise(relations, *batch) for batch in self.batches(examples)]
        return np.concatenate(parts)

    def sample(self, examples: Examples, most_rows: int = _MOST_ROWS) -> Sample:
        """Real healthy windows, spread evenly over the history."""
        places = np.flatnonzero(examples.real_healthy() & examples.column("in_step"))
        if len(places) < _FEWEST_APART:
            places = np.flatnonzero(examples.real_healthy())
        # An odd stride visits every part of the day.
        places = places[:: len(places) * self.features.window // most_rows | 1]
        signals, _, clock = zip(*self._replace(plant=None).batches(examples[places]), strict=True)
        return Sample(places, np.concatenate(signals), np.concatenate(clock), self.features.window)


def quantiles(values: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """Along the first axis, of the values that are not NaN; 0 where all are. `np.nanquantile` is slow."""
    ordered, known = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
    places = np.rint(np.multiply.outer(shares, (known - 1).clip(0))).astype(int)
    return np.nan_to_num(np.take_along_axis(ordered, places, axis=0))
