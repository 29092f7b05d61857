"""An asset's trace before there is a model: from a baseline's relations, fitted quickly on the time that the
log leaves in no doubt.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from faultgraph.data import Recording
from faultgraph.data.windows import BATCH_READINGS, FORTNIGHT
from faultgraph.runtime.baselines.baseline import Layout
from faultgraph.runtime.baselines.relations import CONTEXT, Relations
from faultgraph.runtime.baselines.terms import LAGS, Terms
from faultgraph.runtime.detection.shapes import softened
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.baselines.groups import weights_by_block
from faultgraph.training.baselines.layout import fit_layout
from faultgraph.training.baselines.modes import stopped_modes
from faultgraph.training.baselines.samples import Sample, quantiles
from faultgraph.training.dating.traces import (
    LEVEL_CHANNELS,
    SCATTER_CHANNELS,
    Trace,
    centred_in_periods,
    healthy_spread,
    offset,
    periods_of,
)
from faultgraph.training.pace import Pace

_MOST_ROWS, _FEWEST_IN_BLOCK = 30_000, 6  # to which a long history is thinned
_LAYOUT_ROWS, _SPREAD_ROWS = 2000, 500  # that are enough to find the modes, and a mode's spread
_FOLDS, _FEWEST_IN_FOLD = 4, 4  # and blocks
_FEWEST_IN_MODE = 50  # rows, for a period to give that mode its level
_GAPPED_WEIGHT = 0.02  # of a row in which a reading is filled in
_WILD = 10.0  # standard deviations of a signal, past which a row is not fitted on
_SPIKE = 100.0  # healthy spreads of a row, past which it counts for no more
_ASTRAY, _MOST_ASTRAY = 5.0, 0.25  # healthy spreads, and the share of the time that may be left out for it
_LEAST_SPREAD, _STOPPED_SPREAD = 0.03, 0.4  # of a row's residual, in the signal's standard deviations
_LEAST_LEVEL, _LEAST_SCATTER = 0.02, 0.1  # the same of a block's level, and of the logarithm of its scatter


class _Rows(NamedTuple):
    """Some rows of each block."""

    terms: np.ndarray  # (row, term)
    missing: np.ndarray  # (row, signal)
    block: np.ndarray  # rising
    mode: np.ndarray


class _Measures(NamedTuple):
    """Each (block, measure)."""

    scores: np.ndarray  # in healthy spreads
    in_period: np.ndarray  # the same, from the level of the block's period
    weight: np.ndarray


@np.errstate(all="ignore")
def fitted_trace(
    sensors: Sensors, pace: Pace, recordings: Sequence[Recording], doubted: Sequence[np.ndarray]
) -> Trace | None:
    """`doubted` marks each recording's rows that may not be healthy. None if too little else is left."""
    window = pace.window
    starts = [_block_starts(recording, window) for recording in recordings]
    trusted = ~np.concatenate(list(map(np.logical_or.reduceat, doubted, starts)))
    signals = [sensors.signals(recording.values[None])[0] for recording in recordings]
    clocks = [_clock(sensors, recording) for recording in recordings]
    sample = _healthy_sample(signals, clocks, doubted, window)
    if trusted.sum() < _FOLDS * _FEWEST_IN_FOLD or sample is None:
        return None
    history = pace.length * int(trusted.sum()) if pace.length and pace.seasonal else 0 * FORTNIGHT
    layout = fit_layout(sensors, [sample], history, pace.seasonal)
    layout = layout.but(terms=layout.terms.but(timetable=None), partners=((),) * layout.terms.signals)

    # The folds take turns of up to four weeks, so that each has something of every season.
    turn = min(2 * FORTNIGHT // pace.length if pace.length else len(trusted), trusted.sum() // _FOLDS)
    fold = np.cumsum(trusted) // max(turn, 1) % _FOLDS
    measures = _fit_and_measure(layout, _rows(layout.terms, signals, clocks, starts, window), trusted, fold)
    ticks = [recording.ticks() for recording in recordings]
    return Trace(
        recording=np.repeat(np.arange(len(starts)), list(map(len, starts))),
        first=np.concatenate([times[rows] for times, rows in zip(ticks, starts, strict=True)]),
        last=np.concatenate(
            [times[np.roll(rows, -1) - 1] for times, rows in zip(ticks, starts, strict=True)]
        ),
        scores=softened(measures.scores),
        weight=measures.weight,
        healthy=softened(measures.in_period[trusted]),
    )


def _block_starts(recording: Recording, window: int) -> np.ndarray:
    """The first row of each block. Blocks keep to the clock, so a gap leaves them short."""
    ticks, step = recording.ticks(), recording.step.value if recording.step else 1
    return np.flatnonzero(np.diff((ticks - ticks[0] + step // 2) // (step * window), prepend=-1))


def _clock(sensors: Sensors, recording: Recording) -> np.ndarray:
    if recording.times is None:
        return np.full(len(recording), np.nan)
    return sensors.clock(recording.ticks(), recording.times.tz)


def _healthy_sample(
    signals: list[np.ndarray], clocks: list[np.ndarray], doubted: Sequence[np.ndarray], window: int
) -> Sample | None:
    values, clock, barred = map(np.concatenate, (signals, clocks, doubted))
    barred_so_far = np.append(0, np.cumsum(barred | np.isnan(values).all(axis=1)))
    span = window + LAGS
    starts = np.arange(0, len(values) - span, window)
    if not len(starts := starts[barred_so_far[starts] == barred_so_far[starts + span]]):
        return None
    starts = starts[:: len(starts) * window // _LAYOUT_ROWS | 1]  # an odd stride meets all times of day
    return Sample(starts, values[starts[:, None] + np.arange(span)], clock[starts + span - 1], window)


def _rows(
    terms: Terms, signals: list[np.ndarray], clocks: list[np.ndarray], starts: list[np.ndarray], window: int
) -> _Rows:
    stride = max(min(sum(map(len, signals)) // _MOST_ROWS, window // _FEWEST_IN_BLOCK), 1)
    parts, earlier_blocks, at_once = [], 0, max(BATCH_READINGS // (8 * terms.signals), window)
    for values, clock, first_rows in zip(signals, clocks, starts, strict=True):
        block = first_rows.searchsorted(np.arange(len(values)), "right") - 1
        kept = (np.arange(len(values)) - first_rows[block]) % stride == 0
        for begin in range(0, len(values), at_once):
            end = min(begin + at_once, len(values))
            read = values[None, max(begin - terms.memory - LAGS, 0) : end]
            found, missing = terms(read, clock[None, begin:end], end - begin)
            chosen = kept[begin:end]
            parts.append((found[0, chosen], missing[0, chosen], earlier_blocks + block[begin:end][chosen]))
        earlier_blocks += len(first_rows)
    found, missing, block = map(np.concatenate, zip(*parts, strict=True))
    return _Rows(found, missing, block, terms.modes(found))


def _fit_and_measure(layout: Layout, rows: _Rows, trusted: np.ndarray, fold: np.ndarray) -> _Measures:
    """Weeks of history may hold faults that nobody logged, so a first fit finds the blocks to leave out."""
    period = periods_of(trusted) * layout.seasonal
    least = np.where(stopped_modes(layout.terms, rows.terms, rows.mode), _STOPPED_SPREAD, _LEAST_SPREAD)
    if layout.seasonal:
        residuals = _residuals(layout, rows, trusted, period, np.zeros_like(fold))
        levels = _measures(residuals, rows, least, trusted, period).in_period[:, : residuals[0].size]
        far = np.abs(levels).max(axis=1)
        trusted = trusted & (far <= max(_ASTRAY, np.quantile(far[trusted], 1 - _MOST_ASTRAY)))
    return _measures(_residuals(layout, rows, trusted, period, fold), rows, least, trusted, period)


def _residuals(
    layout: Layout, rows: _Rows, trusted: np.ndarray, period: np.ndarray, fold: np.ndarray
) -> np.ndarray:
    """(row, channel, signal), by relations that are fitted on the trusted blocks of the other folds."""
    count, modes = layout.terms.signals, range(len(layout.terms.switches) + 1)
    gapped = (rows.missing & ~rows.missing.all(axis=0)).any(axis=1)
    wild = (np.abs(rows.terms[:, count : (2 + LAGS) * count + 1]) > _WILD).any(axis=1)
    weight, used = (
        (np.where(gapped, _GAPPED_WEIGHT, 1) * ~wild).astype(np.float32) + 1e-9,
        trusted[rows.block],
    )
    levelled = _levelled(rows.terms, weight * used, rows.mode, period[rows.block])
    parts = [
        [(fold[rows.block] == number) & (rows.mode == mode) for mode in modes] for number in np.unique(fold)
    ]
    whole, *held_out = weights_by_block(
        layout, levelled, weight, [[part & used for part in fold] for fold in parts]
    )
    residuals = np.empty((len(rows.mode), len(LEVEL_CHANNELS), count), np.float32)
    for of_fold, weights in zip(parts, held_out if len(parts) > 1 else [whole], strict=True):
        relations = Relations.model_construct(terms=layout.terms, weights=weights, groups=layout.groups)
        for mode, part in enumerate(of_fold):
            terms = rows.terms[part]
            for place, channel in enumerate(LEVEL_CHANNELS):
                residuals[part, place] = relations.weighed(terms, channel, mode * (channel != CONTEXT))
    return np.where(rows.missing[:, None], np.nan, residuals)


def _levelled(terms: np.ndarray, weight: np.ndarray, mode: np.ndarray, period: np.ndarray) -> np.ndarray:
    """The rows' terms, moved so that within a mode all periods have the mean of the longest.

    Otherwise the relations would bend to take in a step that a repair has made.
    """
    if period.min() == period.max():
        return terms
    modes, periods = mode.max() + 1, period.max() + 1
    members = sparse.csr_array(
        (weight, (mode * periods + period, np.arange(len(mode)))), (modes * periods, len(mode))
    )
    sizes = members.sum(axis=1).reshape(modes, periods)
    means = (members @ terms).reshape(modes, periods, -1) / (sizes[:, :, None] + 1e-12)
    longest = np.where(sizes >= _FEWEST_IN_MODE, sizes.sum(axis=0), sizes / _FEWEST_IN_MODE).argmax(axis=1)
    excess = means - means[np.arange(modes), longest][:, None]
    return terms - excess.astype(np.float32)[mode, period]


def _spreads(
    residuals: np.ndarray, rows: _Rows, least: np.ndarray, trusted: np.ndarray, period: np.ndarray
) -> np.ndarray:
    """Of a healthy row's residuals: (mode, channel, signal). Each mode has its `least`."""
    spreads = np.full((len(least), *residuals.shape[1:]), _WILD, np.float32)
    for mode in np.unique(rows.mode[trusted[rows.block]]):
        chosen = np.flatnonzero((rows.mode == mode) & trusted[rows.block])
        chosen = chosen[:: len(chosen) // _SPREAD_ROWS + 1]
        values, blocks = residuals[chosen], rows.block[chosen]
        centred = centred_in_periods(values, np.ones_like(values), period[blocks], trusted[blocks])
        spreads[mode] = np.hypot(quantiles(np.abs(centred), [0.68])[0], least[mode])
    return spreads


def _measures(
    residuals: np.ndarray, rows: _Rows, least: np.ndarray, trusted: np.ndarray, period: np.ndarray
) -> _Measures:
    """Each block's level and scatter. A row counts for less in a mode whose relations are loose."""
    spreads, known = _spreads(residuals, rows, least, trusted, period), ~np.isnan(residuals)
    starts = np.flatnonzero(np.diff(rows.block, prepend=-1))
    counts = np.add.reduceat(known.astype(np.float32), starts)

    def block_means(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.where(known, values, np.float32(0)), starts) / counts

    scaled = (residuals / spreads[rows.mode]).clip(-_SPIKE, _SPIKE)
    level = block_means(scaled)
    scatter = np.where(counts > 2, np.log(block_means(np.abs(scaled - level[rows.block])) + 0.1), np.nan)
    scatter = scatter[:, [LEVEL_CHANNELS.index(channel) for channel in SCATTER_CHANNELS]]
    tightest = spreads.min(axis=0)
    tightness = np.nan_to_num(block_means((tightest / spreads)[rows.mode]))
    fullness = np.sqrt(counts.max(axis=(1, 2)) / np.quantile(counts, 0.9).clip(1)).clip(max=1)[:, None, None]

    measures = np.concatenate([level, scatter], axis=1) * fullness
    weight = np.concatenate([tightness, np.ones_like(scatter)], axis=1) * fullness
    measures -= weight * offset(measures[trusted], weight[trusted])
    in_period = centred_in_periods(measures, weight, period, trusted)
    floor = np.concatenate([_LEAST_LEVEL / tightest, np.full_like(scatter[0], _LEAST_SCATTER)])
    scale = np.hypot(healthy_spread(in_period[trusted]), floor)
    parts = measures / scale, in_period / scale, weight
    return _Measures(*(np.nan_to_num(part).reshape(len(part), -1).astype(np.float32) for part in parts))
