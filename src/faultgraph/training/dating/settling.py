"""Moving an asset's baseline to where its readings have settled after a repair.

A few weeks cannot show all seasons, so the relations are kept, and the signals that moved are measured from
their new level.
"""

from collections.abc import Sequence

import numpy as np

from faultgraph.data import Recording
from faultgraph.runtime.baselines.baseline import Asset, Baseline
from faultgraph.runtime.model import Model
from faultgraph.training.baselines.bands import expected_in
from faultgraph.training.baselines.samples import Sample, SignalReader, quantiles
from faultgraph.training.examples import Examples, label_windows

_FEWEST_WINDOWS = 4
_MOVED = 1.5  # healthy spreads; less is what any season does
_NUDGE = 0.05  # standard deviations of a signal
_DOUBT = 0.15  # of a change, by which it may differ in weather that has not been seen since


def after_repairs(model: Model, recordings: Sequence[Recording]) -> Model:
    """Those recordings' healthy time is the new normal. An asset's further baselines are dropped, as they
    would go on excusing the old one.
    """
    if not (recordings := [recording for recording in recordings if len(recording) >= model.window]):
        return model
    examples, assets = label_windows(recordings, model.window, model.window, model.fleet), dict(model.assets)
    settled = examples[np.flatnonzero(examples.real_healthy() & ~examples.column("recovering"))]
    for name, _, of_asset in settled.by_asset():
        if name in assets and len(of_asset) >= _FEWEST_WINDOWS:
            assets[name] = _settled(model, assets[name], of_asset)
    return model.but(assets=assets)


def _settled(model: Model, asset: Asset, examples: Examples) -> Asset:
    reader = SignalReader(model.sensors, model.features, asset.screen, asset.plant)
    resting = [*model.layout.sized, *(gate.signal for gate in asset.shapes.gates)]
    return asset.but(
        baselines=(_moved(reader, asset.baselines[0], examples, reader.sample(examples), resting),)
    )


def _moved(
    reader: SignalReader, old: Baseline, examples: Examples, sample: Sample, resting: list[int]
) -> Baseline:
    new = _with_levels(old, sample, resting)
    # What new levels do not explain, such as a relation that has changed, is taken off the residuals.
    (was, _), (left, spread) = _residuals(old, sample), _residuals(new, sample)
    bands = new.bands.but(
        shift=(new.bands.shift + np.where(np.abs(left) > _MOVED * spread, left, 0)).astype(np.float32),
        least=np.hypot(new.bands.least, _DOUBT * was),
    )
    was, left = (_offsets(reader, baseline, examples) for baseline in (old, new))
    centre = new.centre + np.where(np.abs(left) > _MOVED * new.scale, left, 0)
    later = old.later and _moved(reader, old.later, examples, sample, resting)
    return new.but(bands=bands, centre=centre, scale=np.hypot(new.scale, _DOUBT * was), later=later)


def _with_levels(baseline: Baseline, sample: Sample, resting: list[int]) -> Baseline:
    """With the fewest signals moved that explain the residuals. Those `resting` at zero are scaled."""
    terms = baseline.relations.terms
    mean = quantiles(sample.rows, [0.75])[0]
    scaled = np.isin(range(terms.signals), resting) & (mean > terms.scale / 2)

    def moved(steps: np.ndarray) -> Baseline:
        gain = np.where(scaled, mean / (mean - steps * terms.scale).clip(mean / 4, 4 * mean), 1)
        centre = np.where(scaled, terms.centre * gain, terms.centre + steps * terms.scale)
        relations = baseline.relations.but(terms=terms.but(centre=centre, scale=terms.scale * gain))
        return baseline.but(relations=relations)

    left, spread = _residuals(baseline, sample)
    nudges = _NUDGE * np.diag(~terms.is_context)
    effects = np.array([(left - _residuals(moved(nudge), sample)[0]) / spread for nudge in nudges]) / _NUDGE
    effects, target = effects.reshape(terms.signals, -1).T, (left / spread).ravel()
    chosen, steps = list[int](), np.zeros(terms.signals)
    while len(chosen) < terms.signals:
        explained = np.abs((target - effects @ steps) @ effects) / (np.linalg.norm(effects, axis=0) + 1e-9)
        if explained.max() < _MOVED:
            break
        chosen.append(int(explained.argmax()))
        steps[chosen] = np.linalg.lstsq(effects[:, chosen], target)[0]
    return moved(steps)


def _residuals(baseline: Baseline, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """The mean residual and its spread, each (way, signal). Tight relations count for more."""
    expected = expected_in(baseline, sample, sample.window)
    residual, spread = (part.reshape(-1, *part.shape[2:]) for part in (expected.residual, expected.spread))
    weight = np.where(np.isnan(residual), 0, spread**-2)
    total = weight.sum(axis=0) + 1e-9
    residual = np.nan_to_num(residual.clip(*quantiles(residual, [0.05, 0.95])))
    return (weight * residual).sum(axis=0) / total, np.sqrt(len(residual) / total)


def _offsets(reader: SignalReader, baseline: Baseline, examples: Examples) -> np.ndarray:
    """Of the features from their centre, (node, feature)."""
    return quantiles(reader.summaries(baseline.relations, examples) - baseline.centre, [0.5])[0]
