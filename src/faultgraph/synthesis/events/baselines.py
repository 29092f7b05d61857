"""Stretches of real readings, beside what their assets' baselines expect from the context and the clock."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d

from faultgraph.data.windows import Windows
from faultgraph.runtime.baselines.baseline import Asset
from faultgraph.runtime.baselines.features import Features
from faultgraph.runtime.baselines.relations import CONTEXT
from faultgraph.runtime.baselines.terms import Terms
from faultgraph.runtime.model import spans_of
from faultgraph.runtime.sensors import Sensors


class Stretches(NamedTuple):
    """Signals are scaled by their asset's baseline, so that a large asset's and a small one's compare."""

    asset: np.ndarray  # (stretch,)
    clock: np.ndarray  # (stretch,) the hour of the week at the last row
    signals: np.ndarray  # (stretch, row, signal), NaN where missing
    residual: np.ndarray  # (stretch, row, signal): what the context and the clock do not explain
    mode: np.ndarray  # (stretch, row)

    def at(self, chosen: np.ndarray) -> "Stretches":
        return Stretches(*(field[chosen] for field in self))


class Baselines(NamedTuple):
    """The fitted stages that generation builds on."""

    sensors: Sensors
    features: Features
    seasonal: bool
    assets: Mapping[str, Asset]

    @property
    def settling_rows(self) -> int:
        """So many show a level through the noise."""
        return max(self.features.window // 3, 1)

    def terms(self, asset: str) -> Terms:
        return self.assets[asset].baselines[0].relations.terms

    def stretches(self, windows: Windows, assets: np.ndarray, rows: int) -> Stretches:
        """The `rows` rows that end with each window."""
        parts, order = [], []
        for name, places in by_asset(assets):
            asset, terms = self.assets[name], self.terms(name)
            weights = asset.baselines[0].relations.weights[CONTEXT][0]
            order.append(places)
            for spans in spans_of(windows[places], name, self.sensors, rows):
                signals = self.sensors.signals(asset.screen.possible(spans.readings))
                found, missing = terms(signals, spans.clock, rows)
                residual = found[..., terms.signals : terms.signals + len(weights)] @ weights
                residual[missing] = np.nan
                scaled = terms.scaled(signals)
                if terms.context and not terms.rhythm:
                    # The context's own noise would go with a departure, and make the host's readings rough.
                    residual = scaled - running_mean(scaled - residual, self.settling_rows)
                    residual[..., list(terms.context)] *= 0
                named = np.full(len(signals), name, object)
                parts.append((named, spans.clock, scaled, residual, terms.modes(found)))
        return Stretches(*map(np.concatenate, zip(*parts, strict=True))).at(np.argsort(np.concatenate(order)))

    def hours(self, windows: Windows) -> np.ndarray:
        """The hour of the day at which each window ends, or 0 if the baselines know no rhythm."""
        return self.hour_of(np.concatenate([spans.clock for spans in spans_of(windows, "", self.sensors, 1)]))

    def hour_of(self, clock: np.ndarray) -> np.ndarray:
        return np.nan_to_num(clock) % 24 // 1 * bool(self.terms(next(iter(self.assets))).rhythm)


def running_mean(values: np.ndarray, rows: int) -> np.ndarray:
    """Along the rows of (stretch, row, signal), of those that are present; 0 where none is."""
    total, present = (
        uniform_filter1d(part.astype(np.float32), rows, axis=1)
        for part in (np.nan_to_num(values), ~np.isnan(values))
    )
    return total / present.clip(1 / rows)


def by_asset(assets: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each name, and the places that have it."""
    number, names = pd.factorize(assets)
    return ((name, np.flatnonzero(number == code)) for code, name in enumerate(names))
