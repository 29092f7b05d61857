"""Fitting a baseline to one asset's healthy history, which may hold faults that nobody logged."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.parallel import run_all
from faultgraph.runtime.arrays import mean_of_present
from faultgraph.runtime.baselines.baseline import Baseline, Coverage, Layout
from faultgraph.runtime.baselines.features import Features, Seen
from faultgraph.runtime.baselines.relations import CHANNELS, CONTEXT, DENSE, DYNAMIC, SPARSE, Relations
from faultgraph.runtime.baselines.summaries import LOGARITHMIC, LOOK_BACK, TRIMMED_LEVEL
from faultgraph.runtime.baselines.terms import Terms
from faultgraph.runtime.detection.shapes import Shapes
from faultgraph.training.baselines.bands import HealthyRows, find_gates, fit_bands
from faultgraph.training.baselines.groups import weights_by_block
from faultgraph.training.baselines.modes import stopped_modes
from faultgraph.training.baselines.regression import fit_fill, moments
from faultgraph.training.baselines.samples import Sample, SignalReader, quantiles
from faultgraph.training.baselines.timetable import with_timetable
from faultgraph.training.detection.detectors import bare_shapes, fit_shapes
from faultgraph.training.examples import Examples

_SEARCHES = 2  # for unlogged faults, each followed by a new fit
_SUSPECT = 8.0  # times the scatter of most windows, from which a lasting departure is an unlogged fault
_MOST_SUSPECT = 0.2  # of the healthy time
_MOST_SCALED = 3000  # windows that the features' scatter is measured on
_AT_ONCE = 1000  # windows that a thread takes at a time
_YEAR_H = 8766
_RARE, _RARE_UNSEEN = 0.01, 0.1  # of the context at each end: after a year, and more before

# Floors under the spreads, in the signals' standard deviations
_LEAST_SCALE = 1e-3
_LEAST_SEASONAL_SCALE = 0.02  # sensors and settings drift by so much from one year to the next
_LEAST_MODE_SPREAD = 0.03
_STOPPED_SPREAD = 0.4  # without flow, little ties the sensors to each other


class Fitted(NamedTuple):
    baseline: Baseline
    seen: Seen  # the examples, each from relations that were fitted without its block
    suspect: np.ndarray  # bool (window,): supposedly healthy, but most likely in an unlogged fault
    without: dict[int, Baseline]  # for each block, as fitted on the others
    shapes: Shapes


def fit_baseline(
    reader: SignalReader, layout: Layout, examples: Examples, sample: Sample, known: Shapes | None = None
) -> Fitted:
    """Each example's residuals come from relations that were fitted without its block of time. They are then
    as large as those of a new run, and neither scorers nor limits mistake every new run for a fault.

    A further baseline of an asset keeps the gates that are `known`.
    """
    features, healthy, block = reader.features, examples.real_healthy(), examples.column("block")
    layout = layout.but(terms=layout.terms.but(fill=fit_fill(layout.terms.scaled(sample.rows).clip(-10, 10))))
    layout = layout.but(terms=with_timetable(layout.terms, sample))
    terms, (values, plain) = layout.terms, sample.terms(layout.terms)
    mode = terms.modes(values)
    weight = _robust_weights(values[:, terms.signals : 2 * terms.signals], mode, plain, layout.seasonal)
    rows = HealthyRows(values, mode, np.repeat(block[sample.places], sample.window), weight, plain)
    suspect = np.zeros(len(examples), bool)
    # Short of a year, a history's rarest weather is the edge of a season that it has not seen.
    years = (healthy & examples.column("in_step")).sum() * features.window * terms.step_h / _YEAR_H
    rare = _RARE + _RARE_UNSEEN * max(1 - years, 0) if terms.rhythm else 0.0
    if not features.summaries:
        relations, without = _fit_relations(layout, rows, np.unique(block), sample.window)
        scatter = _of_raw_inputs(reader, relations, examples)
        baseline, others, shapes = _with_bands(
            reader, layout, sample, rows, relations, without, scatter, known, rare
        )
        seen = [features((baseline,), *batch) for batch in reader.batches(examples)]
        return Fitted(baseline, Seen(*map(np.concatenate, zip(*seen, strict=True))), suspect, others, shapes)
    # Windows with a short past go together, since a batch without gaps takes half the time.
    windows = examples.windows
    short_past = windows.start - windows.earliest < features.span - windows.length
    order = np.lexsort((short_past, block))
    ends = np.union1d(np.flatnonzero(np.diff(block[order])) + 1, range(_AT_ONCE, len(order), _AT_ONCE))
    chunks = np.split(order, ends.astype(int))
    for search in range(_SEARCHES + 1):
        trusted = ~np.repeat(suspect[sample.places], sample.window)
        kept = rows._replace(weight=weight * trusted, plain_weight=plain * trusted)
        relations, without = _fit_relations(layout, kept, np.unique(block), LOOK_BACK * features.window)
        tasks = ((without[block[part[0]]], examples[part]) for part in chunks)
        # A seasonal history's windows are too short for threads to gain.
        jobs = 1 if layout.seasonal else None
        parts = list(run_all(reader.summaries, tasks, len(chunks), jobs=jobs, threads=True))
        summaries = np.concatenate(parts)[np.argsort(order)]
        scatter = _scatter(reader, layout, relations, summaries[healthy & ~suspect], sample, rare)
        if not layout.seasonal or search == _SEARCHES:
            break
        found = _suspects(features, terms, scatter.centre, summaries, healthy)
        if np.mean(found != suspect) < 0.005:
            break
        suspect = found
    baseline, others, shapes = _with_bands(
        reader, layout, sample, kept, relations, without, scatter, known, rare
    )
    beyond = np.zeros(len(examples), np.float32)
    if terms.context:
        batches = reader._replace(plant=None).batches(examples)
        beyond = np.concatenate([features.beyond(baseline, signals) for signals, _, _ in batches])
    return Fitted(baseline, features.scaled(baseline, summaries, beyond), suspect, others, shapes)


class _Scatter(NamedTuple):
    """Of the features in healthy time."""

    centre: np.ndarray
    scale: np.ndarray
    coverage: Coverage | None = None


def _with_bands(
    reader: SignalReader,
    layout: Layout,
    sample: Sample,
    rows: HealthyRows,
    relations: Relations,
    without: dict[int, Relations],
    scatter: _Scatter,
    known: Shapes | None,
    rare: float,
) -> tuple[Baseline, dict[int, Baseline], Shapes]:
    terms = relations.terms
    gates, off = find_gates(layout.but(terms=terms), rows) if known is None else (known.gates, known.off)
    bands, others = fit_bands(
        relations, without, rows, gates, reader.rounding(terms), sample.window, rare / 2
    )
    baseline = Baseline(relations=relations, bands=bands, **scatter._asdict())
    shapes = fit_shapes(baseline, sample, bare_shapes(layout, sample.window).but(gates=gates, off=off))
    return baseline, {n: baseline.but(relations=without[n], bands=others[n]) for n in without}, shapes


def _of_raw_inputs(reader: SignalReader, relations: Relations, examples: Examples) -> _Scatter:
    """The paper's inputs are the readings, standardised over all training data. Relations only explain."""
    rows = [relations.terms.scaled(signals[:, -1]) for signals, _, _ in reader.batches(examples)]
    known = np.ma.masked_invalid(np.concatenate(rows))
    centre, scale = known.mean(0).filled(0)[:, None], known.std(0).filled(0)[:, None]
    return _Scatter(centre, np.where(scale > _LEAST_SCALE, scale, 1))


def fit_coverage(terms: Terms, sample: Sample, nodes: int, trimmed: float = 0.0) -> Coverage | None:
    """The range of the look-backs' mean context, less that share at each end; never a single point."""
    if not (context := list(terms.context)):
        return None
    levels = mean_of_present(terms.scaled(sample.signals[:, -LOOK_BACK * sample.window :]).clip(-10, 10))
    low, high = quantiles(levels[:, context], [trimmed, 1 - trimmed]) + np.array(
        [[-0.05], [0.05]], np.float32
    )
    mean = (levels := np.nan_to_num(levels)).mean(0)
    centred = levels - mean
    slopes = centred.T @ centred[:, context] / (np.square(centred[:, context]).sum(0) + 1e-6)
    reach = np.zeros((nodes, 1), np.float32)
    explained = np.nan_to_num(terms.implied(terms.scaled(sample.rows).clip(-10, 10))).std(0)
    reach[: terms.signals, 0] = np.maximum(np.abs(slopes).max(1), explained).clip(max=1)
    slopes[context] = 0
    trend = slopes / (np.square(slopes).sum(0) + 0.05)
    return Coverage(low=low, high=high, trend=trend, offset=mean[context] - mean @ trend, reach=reach)


def _robust_weights(signals: np.ndarray, mode: np.ndarray, weights: np.ndarray, seasonal: bool) -> np.ndarray:
    """Rows that fit their mode's relations badly, such as the recovery after a fault, lose weight.

    In a seasonal history the worst lose all, since an unlogged fault may fill its coldest month.
    """
    robust = weights + 1e-9
    for in_mode in (mode == number for number in np.unique(mode)):
        for _ in range(4 if seasonal else 2):
            centred = signals[in_mode] - np.average(signals[in_mode], axis=0, weights=robust[in_mode])
            covariance = moments(centred, robust[in_mode]) / robust[in_mode].sum()
            misfit = np.square(centred @ np.linalg.inv(covariance + 0.01 * np.eye(len(covariance))))
            distance = (misfit / (np.median(misfit, axis=0) + 1e-9)).mean(axis=1)
            ratio = distance / (2 * np.median(distance) + 1e-9)
            robust[in_mode] = (
                1e-5 * weights[in_mode] + 1e-9 + weights[in_mode] / (1 + ratio + seasonal * (ratio / 4) ** 3)
            )
    return robust


def _fit_relations(
    layout: Layout, rows: HealthyRows, blocks: np.ndarray, look_back: int
) -> tuple[Relations, dict[int, Relations]]:
    """The relations of all rows, and for each block those of the other rows."""
    terms = layout.terms
    count, modes = terms.signals, range(len(terms.switches) + 1)
    parts = [[(rows.mode == mode) & (rows.block == block) for mode in modes] for block in blocks]
    weights, *others = weights_by_block(layout, rows.terms, rows.weight, parts)
    needs = np.repeat(np.eye(count, dtype=bool)[:, None], len(CHANNELS), axis=1)
    needs[list(terms.context), CONTEXT] = True
    needs[:, SPARSE] |= (weights[SPARSE][:, count : 2 * count] != 0).any(0)
    spread = np.ones((len(modes), len(CHANNELS), count), np.float32)
    relations = Relations(terms=terms, weights=weights, spread=spread, needs=needs, groups=layout.groups)
    if layout.seasonal:
        residuals = np.empty((len(rows.mode), len(CHANNELS) * count), np.float32)
        for block, without in zip(blocks, others, strict=True):
            in_block = rows.block == block
            residuals[in_block] = relations.but(weights=without).of_terms(
                rows.terms[None, in_block], rows.mode[None, in_block]
            )[0]
        by_mode, overall = _wander(terms, residuals, rows, look_back)
        spread[:, 1:] = (by_mode / overall)[:, 1:].clip(0.3)
        # A residual also needs a signal if filling that in would be off by enough to show.
        signals = rows.terms[rows.weight > 1e-6, count : 2 * count]
        error = (signals - terms.implied(signals)).std(0)
        for channel in DENSE, DYNAMIC:
            reach = np.abs(weights[channel][:, :count]) * error[:, None] / by_mode[:, None, channel]
            needs[:, channel] |= reach.max(0) > 1
        relations = relations.but(best=DYNAMIC)
    relations = relations.but(spread=spread, needs=needs.reshape(count, -1).astype(np.float32))
    return relations, {
        block: relations.but(weights=without) for block, without in zip(blocks, others, strict=True)
    }


def _wander(
    terms: Terms, residuals: np.ndarray, rows: HealthyRows, look_back: int
) -> tuple[np.ndarray, np.ndarray]:
    """How far the residuals' level wanders between look-backs: (mode, channel, signal), and in all.

    Their scatter from row to row would not do, since a resting plant is calm and yet drifts.
    """
    good = rows.weight > 1e-6
    groups = pd.DataFrame(residuals[good]).groupby([rows.mode[good], np.flatnonzero(good) // look_back])
    levels = groups.median().abs()[groups.size() >= look_back // 12]
    mode, sizes = levels.index.get_level_values(0), levels.to_numpy().reshape(len(levels), len(CHANNELS), -1)
    overall = np.hypot(_tail(sizes), _LEAST_MODE_SPREAD)
    by_mode = [
        np.hypot(
            _tail(sizes[mode == number]) if number in mode else 3 * overall,
            _STOPPED_SPREAD if stopped else _LEAST_MODE_SPREAD,
        )
        for number, stopped in enumerate(stopped_modes(terms, rows.terms, rows.mode))
    ]
    return np.array(by_mode), overall


def _tail(sizes: np.ndarray) -> np.ndarray:
    """The ninth decile, unless it lies so far beyond the bulk that it must be an unlogged fault's."""
    bulk, tail = quantiles(sizes, [0.7, 0.9])
    return np.minimum(tail, 3 * bulk)


def _scatter(
    reader: SignalReader,
    layout: Layout,
    relations: Relations,
    healthy: np.ndarray,
    sample: Sample,
    rare: float,
) -> _Scatter:
    """Centre each feature on its healthy median, and scale it by its scatter."""
    features, signals = reader.features, relations.terms.signals
    healthy = healthy[:: len(healthy) // _MOST_SCALED + 1]
    low, centre, high = quantiles(healthy, [0.16, 0.5, 0.84])
    departure = healthy - centre
    if layout.seasonal:
        # Slow drift and odd days make the tails heavy, and it is they that raise false alarms.
        scale = quantiles(np.abs(departure), [0.96])[0] / 2
        least = [0.1 if name in LOGARITHMIC else _LEAST_SEASONAL_SCALE for name in features.summaries]
        scale[:signals] = np.hypot(scale[:signals], least * len(CHANNELS))
    else:
        known = np.count_nonzero(~np.isnan(healthy), axis=0).clip(1)
        scale = np.maximum((high - low) / 2, 0.05 * np.sqrt(np.nansum(departure**2, axis=0) / known))
    # No spread is finer than the readings: a count that seldom moves has calm days that promise nothing.
    step = reader.rounding(relations.terms)[:, None] / (LOOK_BACK * features.window) ** 0.5
    logarithmic = [name in LOGARITHMIC for name in features.summaries] * len(CHANNELS)
    scale[:signals] = np.maximum(
        scale[:signals], np.where(logarithmic, np.log1p(step / np.exp(centre[:signals])), step)
    )
    coverage = fit_coverage(relations.terms, sample, len(centre), rare)
    scale = scale.clip(_LEAST_SCALE).astype(np.float32)
    return _Scatter(centre, scale, coverage)


def _suspects(
    features: Features, terms: Terms, centre: np.ndarray, summaries: np.ndarray, healthy: np.ndarray
) -> np.ndarray:
    """Healthy windows in a stretch where some relation is off for long, and by far more than is usual.

    Such a stretch widens the tails itself, so the scatter is measured here by the bulk of the windows.
    """
    signals = terms.signals
    places = [features.place(channel, TRIMMED_LEVEL) for channel in (CONTEXT, DYNAMIC)]
    departure = np.abs(summaries - centre)[:, :signals, places].reshape(len(summaries), -1)[healthy]
    bulk = np.hypot(quantiles(departure, [0.75])[0] / 1.15, _LEAST_SEASONAL_SCALE)
    far = pd.Series(np.nan_to_num(departure / bulk).max(1))
    lasting = far.rolling(3 * LOOK_BACK, center=True, min_periods=1).median()
    stretch = lasting.rolling(2 * LOOK_BACK, center=True, min_periods=1).max().to_numpy()
    suspect = np.zeros(len(summaries), bool)
    suspect[healthy] = stretch > max(_SUSPECT, np.quantile(stretch, 1 - _MOST_SUSPECT))
    return suspect
