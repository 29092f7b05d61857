"""What an asset takes from its fleet: its size, a baseline if its history is short, and a comparison."""

from collections.abc import Sequence

import numpy as np

from faultgraph.runtime.baselines.bands import Bands, condition_places
from faultgraph.runtime.baselines.baseline import Asset, Baseline, Coverage, Layout
from faultgraph.runtime.baselines.features import Features
from faultgraph.runtime.baselines.relations import CONTEXT, terms_read
from faultgraph.runtime.baselines.summaries import IN_WINDOW, LEVEL, LOOK_BACK
from faultgraph.runtime.baselines.terms import Terms
from faultgraph.runtime.detection.detectors import Detectors
from faultgraph.runtime.detection.shapes import Shapes
from faultgraph.runtime.screening.screen import Screen
from faultgraph.training.baselines.regression import fit_weights, moments
from faultgraph.training.baselines.samples import Sample, quantiles
from faultgraph.training.screening.screen import merged

FEWEST_PEERS = 3
_MOST_PEERS = 100
_SIZE_RATIO = 2.0  # between large and small assets' means, from which a signal grows with size
_DOUBT = 1.5  # times the likely error of a borrowed relation, which is added to its spread
_ROW_DOUBT = 2.5  # the same for the detectors, whose limits are nearer
_UNLIKE = 4.0  # times the peers' scatter
_FEWEST_COMPARED = 8


def sized_signals(samples: Sequence[Sample]) -> tuple[tuple[int, ...], np.ndarray]:
    """The signals that are never negative and differ severalfold between assets, and each asset's means."""
    means = np.array([np.ma.masked_invalid(sample.rows).mean(0).filled(np.nan) for sample in samples])
    lowest = quantiles(np.concatenate([sample.rows for sample in samples]), [0.01])[0]
    small, large = quantiles(means, [0.1, 0.9])
    return tuple(
        np.flatnonzero((lowest >= -0.01 * large) & (small > 0) & (large > _SIZE_RATIO * small)).tolist()
    ), means


def by_mode(terms: Terms, sample: Sample) -> np.ndarray:
    """A sample's moments, (mode, term, term)."""
    rows, weights = sample.terms(terms)
    mode = terms.modes(rows)
    return np.array([moments(rows[mode == m], weights[mode == m]) for m in range(len(terms.switches) + 1)])


def at_its_size(layout: Layout, sample: Sample) -> Layout:
    """The layout for one asset, whose size is what it reads over what the average would in that weather."""
    if not layout.sized or layout.moments is None:
        return layout
    terms, sized = layout.terms, list(layout.sized)
    rows, (weights,) = sample.terms(terms)[0], fit_weights(layout, layout.moments)[CONTEXT]
    residuals = rows[:, terms.signals : terms.signals + len(weights)] @ weights
    usual = ((rows[:, terms.signals : 2 * terms.signals] - residuals) * terms.scale + terms.centre).mean(0)
    means = np.ma.masked_invalid(sample.rows.clip(*quantiles(sample.rows, [0.002, 0.998]))).mean(0).filled(0)
    size = np.ones(terms.signals)
    size[sized] = np.where(means > 0, means / np.maximum(usual, 0.05 * terms.centre), 1)[sized]
    return layout.but(terms=terms.but(centre=terms.centre * size, scale=terms.scale * size))


def choose_peers(assets: Sequence[Asset], used: np.ndarray | None = None) -> list[Asset]:
    """Those with a history of their own that have the most of these sensors, or of the usual ones.

    If enough of them have no further sensor, only those.
    """
    seasoned = [asset for asset in assets if asset.history == "own"]
    if used is None:
        used = np.mean([asset.screen.used for asset in seasoned], axis=0) >= 0.5
    most = max((asset.screen.used & used).sum() for asset in seasoned)
    seasoned = [asset for asset in seasoned if (asset.screen.used & used).sum() == most]
    alike = [asset for asset in seasoned if not (asset.screen.used & ~used).any()]
    return (alike if len(alike) >= FEWEST_PEERS else seasoned)[:_MOST_PEERS]


def borrowed_screen(peers: Sequence[Asset], learned: Screen | None, layout: Layout) -> Screen:
    """A sensor may do whatever a peer's does. Without a history, an asset's size is not known, so the sensors
    that grow with it are not judged.
    """
    screens = [peer.screen for peer in peers]
    used = np.all([screen.used for screen in screens], axis=0)
    for peer in peers:  # what it has gained since is not in the relations that are borrowed
        used[[signal for signal in peer.baselines[0].relations.terms.unknown if signal < len(used)]] = False
    if learned:
        return merged([learned, *screens], used & learned.used)
    used[[signal for signal in layout.sized if signal < len(used)]] = False
    return merged(screens, used)


def borrowed_detectors(peers: Sequence[Asset], bare: Shapes) -> tuple[Shapes, Detectors]:
    """The peers' typical limits. When an asset runs and rests is its own affair, and is not judged."""
    shapes = bare.but(movement=np.max([peer.shapes.movement for peer in peers], axis=0))
    limits = [peer.detectors.limits for peer in peers if peer.detectors.scales == peers[0].detectors.scales]
    return shapes, peers[0].detectors.but(limits=np.median(limits, axis=0))


def borrowed_baseline(
    features: Features, layout: Layout, peers: Sequence[Asset], sample: Sample | None
) -> Baseline:
    """The blend of the peers' relations that fits the asset's own history best, if it has any.

    The peers' weights are the prior of a Bayesian regression. What history leaves open widens the spreads.
    """
    assert layout.moments is not None
    baselines = [peer.baselines[0] for peer in peers]
    relations = [baseline.relations for baseline in baselines]
    terms = layout.terms.but(fill=np.mean([peer.terms.fill for peer in relations], axis=0))
    # Rows within one look-back are so alike that they count as one.
    sums = by_mode(terms, sample) / (LOOK_BACK * features.window) if sample else 0 * layout.moments
    centres, scales = (
        np.array([getattr(baseline, name) for baseline in baselines]) for name in ("centre", "scale")
    )
    centre, scale = np.median(centres, axis=0), np.hypot(np.median(scales, axis=0), centres.std(0))
    spread, weights = np.median([peer.spread for peer in relations], axis=0), []
    doubts = []
    levels = [name for name in features.summaries if IN_WINDOW.get(name, name) == LEVEL]
    for channel, read in enumerate(terms_read(terms.signals)):
        theirs = np.array([peer.weights[channel] for peer in relations], float)  # (peer, mode, term, signal)
        read = slice(read.start, read.start + theirs.shape[2])
        ours, fleet = (each[:, read, read] for each in (sums, layout.moments))
        if theirs.shape[1] == 1:
            ours, fleet = ours.sum(0, keepdims=True), fleet.sum(0, keepdims=True)
        noise = scale[: terms.signals, features.place(channel, levels[-1])]
        blended, doubt = _posterior(
            theirs, ours, fleet, 1 / spread[: len(ours), channel] ** 2, noise, 2 * terms.signals - read.start
        )
        weights.append(blended.astype(np.float32))
        for place in (features.place(channel, name) for name in levels):
            scale[: terms.signals, place] = np.hypot(scale[: terms.signals, place], _DOUBT * doubt)
        doubts.append(doubt)
    needs = np.median([peer.needs for peer in relations], axis=0).round()
    return Baseline(
        relations=relations[0].but(terms=terms, weights=tuple(weights), spread=spread, needs=needs),
        bands=_borrowed_bands(layout, baselines, sums, doubts[relations[0].best]),
        centre=centre,
        scale=scale,
        coverage=_usual_coverage([baseline.coverage for baseline in baselines if baseline.coverage]),
    )


def _borrowed_bands(layout: Layout, baselines: list[Baseline], sums: np.ndarray, doubt: np.ndarray) -> Bands:
    """`doubt` is the likely error of each borrowed relation with the other signals."""
    assert layout.moments is not None
    theirs, count = [baseline.bands for baseline in baselines], layout.terms.signals
    typical = {
        name: np.mean([getattr(bands, name) for bands in theirs], axis=0)
        for name in ("spread_weights", "spread_range", "least", "uncertainty", "covered")
    }
    # As a residual's weights: 1 on the signal itself, and minus the regression's on the conditions
    read = np.r_[count : 2 * count, condition_places(layout.terms, sums.shape[1])]
    itself = np.broadcast_to(np.eye(count), (len(sums), count, count))
    weights = np.array([np.concatenate([itself, -bands.weights], axis=1) for bands in theirs], float)
    noise = np.hypot(np.exp(typical["spread_range"].mean(axis=1)[:, :count]), typical["least"][:, 0])
    ours, fleet = (each[:, read[:, None], read] for each in (sums, layout.moments))
    blended, from_context = _posterior(
        weights, ours, fleet, (noise.min(axis=0) / noise) ** 2, noise.min(axis=0), count
    )
    typical["least"] = np.hypot(typical["least"], _ROW_DOUBT * np.stack([from_context, doubt])).astype(
        np.float32
    )
    no_gates = theirs[0].gate_weights[..., :0]
    return theirs[0].but(
        weights=-blended[:, count:].astype(np.float32),
        gate_weights=no_gates,
        demand=theirs[0].demand[:, :0],
        **typical,
    )


def _usual_coverage(theirs: list[Coverage]) -> Coverage | None:
    fields = {
        name: np.median([getattr(peer, name) for peer in theirs], axis=0)
        for name in Coverage.model_fields
        if theirs
    }
    return Coverage(**fields) if fields else None


def _posterior(
    theirs: np.ndarray,
    ours: np.ndarray,
    fleet: np.ndarray,
    precision: np.ndarray,
    noise: np.ndarray,
    one: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The weights (mode, term, signal), and each signal's likely error over the fleet's whole year."""
    mean = theirs.mean(0)
    offset = np.zeros_like(mean)
    offset[:, one] = noise  # a sensor's own calibration, which no peer need share
    ways = np.concatenate([(theirs - mean) / np.sqrt(len(theirs)), offset[None]])
    weights, doubt = mean.copy(), np.zeros(len(noise))
    for signal, variance in enumerate(noise**2):
        way, weight = (
            ways[..., signal].transpose(1, 0, 2),
            precision[:, signal, None, None],
        )  # (mode, way, term)
        seen, usual = ((weight * way @ sums @ way.transpose(0, 2, 1)).sum(0) for sums in (ours, fleet))
        uncertainty = np.linalg.inv(seen / variance + np.eye(len(ways)))
        pull = (weight * way @ ours @ mean[..., signal, None]).sum(0)[:, 0] / variance
        weights[..., signal] -= np.tensordot(uncertainty @ pull, ways[..., signal], 1)
        doubt[signal] = np.sqrt(max(np.sum(uncertainty * usual), 0))
    return weights, doubt


def unlike_peers(
    layout: Layout, assets: dict[str, Asset], names: tuple[str, ...]
) -> dict[str, dict[str, float]]:
    """The assets whose healthy history is itself far from the others', by sensor and in its unit.

    Each asset's relations say what it would read under the fleet's average conditions.
    """
    compared = {name: asset for name, asset in assets.items() if asset.history == "own"}
    if len(compared) < _FEWEST_COMPARED or layout.moments is None:
        return {}
    terms, count = layout.terms, len(names)
    average = layout.moments[
        :, 2 * terms.signals, terms.signals :
    ]  # (mode, term), weighted by the modes' shares
    expected = []
    for asset in compared.values():
        (weights,) = asset.baselines[0].relations.weights[CONTEXT]
        expected.append(
            np.where(asset.screen.used, -(average.sum(0)[: len(weights)] @ weights)[:count], np.nan)
        )
    departure = np.array(expected) - quantiles(np.array(expected), [0.5])
    scatter = np.hypot(quantiles(np.abs(departure), [0.68])[0], 0.05)
    scatter[[signal for signal in (*layout.sized, *terms.context, *layout.angles) if signal < count]] = np.inf
    found = {
        name: {
            names[n]: float(row[n] * terms.scale[n]) for n in np.flatnonzero(np.abs(row) > _UNLIKE * scatter)
        }
        for name, row in zip(compared, departure, strict=True)
    }
    return {name: sensors for name, sensors in found.items() if sensors}
