"""Making room in a model for further sensors. No asset reads them yet, so all its answers stay the same."""

from collections.abc import Callable

import numpy as np

from faultgraph.runtime.baselines.bands import Bands
from faultgraph.runtime.baselines.baseline import Asset, Baseline, Layout
from faultgraph.runtime.baselines.relations import CHANNELS, Relations, terms_read
from faultgraph.runtime.baselines.terms import LAGS, Switch, Terms
from faultgraph.runtime.detection.shapes import Shapes
from faultgraph.runtime.model import Model
from faultgraph.runtime.screening.screen import Screen
from faultgraph.runtime.sensors import Sensors
from faultgraph.runtime.stage import UNBOUNDED
from faultgraph.training.detection.detectors import OFF
from faultgraph.training.scoring.keeping import UNKNOWN_FEATURE

_NO_BAND = 1e3  # standard deviations: nothing is known of what such a signal should read

Scaling = tuple[np.ndarray, np.ndarray]  # the centre and the scale of all signals


def with_room(model: Model, sensors: Sensors, scaling_of: Callable[[str | None], Scaling]) -> Model:
    """`sensors` begin with the model's. New signals are scaled as `scaling_of` an asset, or of None, says."""
    room = _Room(model.sensors, sensors, len(model.rules))
    scorers, decision, kept = model.scorers, model.decision, model.kept
    if len(model.states) > 1:
        scorers = scorers.but(nodes=tuple(room.nodes[list(scorers.nodes) or slice(None)].tolist()))
    if profiles := decision.profiles:
        width = len(CHANNELS) * len(model.features.summaries)
        node, feature = np.divmod(profiles.watched, width)
        decision = decision.but(profiles=profiles.but(watched=room.nodes[node] * width + feature))
    if kept:
        edges = None if kept.edges is None else room.of_nodes(room.of_nodes(kept.edges, 0), 1)
        kept = kept.but(features=room.of_nodes(kept.features, 1, UNKNOWN_FEATURE), edges=edges)
    return model.but(
        sensors=sensors,
        layout=room.layout(model.layout, scaling_of(None)),
        assets={name: room.asset(asset, scaling_of(name)) for name, asset in model.assets.items()},
        scorers=scorers,
        decision=decision,
        kept=kept,
    )


def _laid_out(array: np.ndarray, places: np.ndarray, size: int, axis: int, fill: float = 0) -> np.ndarray:
    """Along that axis, its entries at those `places` among so many."""
    array = np.moveaxis(array, axis, -1)
    larger = np.full((*array.shape[:-1], size), fill, array.dtype)
    larger[..., places] = array
    return np.moveaxis(larger, -1, axis)


class _Room:
    """Where the old signals, nodes and terms stand among the new ones."""

    def __init__(self, old: Sensors, new: Sensors, rules: int) -> None:
        self.sensors, self.count = len(new.names), len(new.signal_names)
        self.signals = np.r_[: len(old.names), self.sensors : self.sensors + len(old.angles)]
        self.nodes = np.r_[self.signals, self.count : self.count + rules]
        self.added = tuple(np.setdiff1d(range(self.count), self.signals).tolist())

    def moved(self, signals: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(self.signals[list(signals)].tolist())

    def of_signals(self, array: np.ndarray, axis: int = -1, fill: float = 0) -> np.ndarray:
        """That axis may hold all signals several times over, as for each way or channel."""
        times = array.shape[axis] // len(self.signals)
        places = np.add.outer(self.count * np.arange(times), self.signals).ravel()
        return _laid_out(array, places, times * self.count, axis, fill)

    def of_nodes(self, array: np.ndarray, axis: int, fill: float = 0) -> np.ndarray:
        """The axis may end after the signals."""
        size = array.shape[axis]
        return _laid_out(array, self.nodes[:size], size + len(self.added), axis, fill)

    def term_places(self, width: int) -> np.ndarray:
        """Of at least the first `width` terms, and the one that follows."""
        now = [self.signals, self.count + self.signals, [2 * self.count]]
        before = [(2 + lag) * self.count + 1 + self.signals for lag in range(LAGS)]
        return np.concatenate([*now, *before, (2 + LAGS) * self.count + 1 + np.arange(width)])

    def of_terms(self, array: np.ndarray, axis: int, first: int = 0) -> np.ndarray:
        """That axis has the terms from the `first` on."""
        end = first + array.shape[axis]
        places = self.term_places(end)[first : end + 1]
        return _laid_out(array, places[:-1] - places[0], places[-1] - places[0], axis)

    def terms(self, terms: Terms, scaling: Scaling) -> Terms:
        centre, scale = (part.copy() for part in scaling)
        centre[self.signals], scale[self.signals] = terms.centre, terms.scale
        switches = tuple(
            Switch(
                parent,
                int(self.term_places(term)[term]),
                threshold,
                tuple(witness._replace(signal=int(self.signals[witness.signal])) for witness in witnesses),
            )
            for parent, term, threshold, witnesses in terms.switches
        )
        return terms.but(
            centre=centre,
            scale=scale,
            fill=self.of_signals(self.of_terms(terms.fill, 0, terms.signals)),
            context=self.moved(terms.context),
            switches=switches,
            unknown=self.moved(terms.unknown) + self.added,
        )

    def groups(self, groups: tuple[tuple[int, ...], ...]) -> tuple[tuple[int, ...], ...]:
        return (*map(self.moved, groups), self.added) if groups else ()

    def layout(self, layout: Layout, scaling: Scaling) -> Layout:
        partners = dict(zip(self.signals.tolist(), map(self.moved, layout.partners), strict=True))
        return layout.but(
            terms=self.terms(layout.terms, scaling).but(unknown=()),
            partners=tuple(partners.get(signal, ()) for signal in range(self.count)),
            groups=self.groups(layout.groups),
            sized=self.moved(layout.sized),
            moments=None if layout.moments is None else self.of_terms(self.of_terms(layout.moments, 1), 2),
        )

    def asset(self, asset: Asset, scaling: Scaling) -> Asset:
        return asset.but(
            screen=self.screen(asset.screen),
            baselines=tuple(self.baseline(baseline, scaling) for baseline in asset.baselines),
            shapes=self.shapes(asset.shapes),
            detectors=asset.detectors.but(limits=self.of_signals(asset.detectors.limits, fill=OFF)),
        )

    def screen(self, screen: Screen) -> Screen:
        places = np.arange(len(screen.used))
        fills = {"used": False, "witnesses": False, "coarsest": 0, "dropouts": UNBOUNDED}
        fills |= dict.fromkeys(["frozen_rows", "rest_rows"], UNBOUNDED)
        return screen.but(
            **{
                name: _laid_out(array, places, self.sensors, -1, fills.get(name, 1))
                for name, array in screen.arrays.items()
            }
        )

    def baseline(self, baseline: Baseline, scaling: Scaling) -> Baseline:
        coverage = baseline.coverage
        return baseline.but(
            relations=self.relations(baseline.relations, scaling),
            bands=self.bands(baseline.bands),
            centre=self.of_nodes(baseline.centre, 0),
            scale=self.of_nodes(baseline.scale, 0, 1),
            coverage=coverage
            and coverage.but(
                trend=self.of_signals(coverage.trend, 0), reach=self.of_nodes(coverage.reach, 0)
            ),
            later=baseline.later and self.baseline(baseline.later, scaling),
        )

    def relations(self, relations: Relations, scaling: Scaling) -> Relations:
        needs, added = self.of_signals(self.of_signals(relations.needs), 0), list(self.added)
        needs[added] = np.tile(np.eye(self.count)[added], len(CHANNELS))
        read = terms_read(relations.terms.signals)
        return relations.but(
            terms=self.terms(relations.terms, scaling),
            weights=tuple(
                self.of_signals(self.of_terms(weights, 1, terms.start))
                for weights, terms in zip(relations.weights, read, strict=True)
            ),
            spread=self.of_signals(relations.spread, fill=1),
            needs=needs,
            groups=self.groups(relations.groups),
        )

    def bands(self, bands: Bands) -> Bands:
        names = "weights", "shift", "spread_weights", "spread_range"
        return bands.but(
            **{name: self.of_signals(getattr(bands, name)) for name in names},
            least=self.of_signals(bands.least, fill=_NO_BAND),
        )

    def shapes(self, shapes: Shapes) -> Shapes:
        moved = np.where(shapes.partners < 0, -1, self.signals[shapes.partners])
        partners = self.of_signals(moved, fill=-1)
        partners[0] = np.arange(self.count)
        return shapes.but(
            movement=self.of_signals(shapes.movement, fill=1),
            ends=self.of_signals(shapes.ends),
            taper=self.of_signals(shapes.taper, fill=OFF),
            gates=tuple(gate._replace(signal=int(self.signals[gate.signal])) for gate in shapes.gates),
            partners=partners,
        )
