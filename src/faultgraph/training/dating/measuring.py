"""How far an asset is from healthy in each window's length of its history, by a quick fit of its own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from faultgraph.data import Recording
from faultgraph.data.windows import BATCH_READINGS, FORTNIGHT, cut_windows
from faultgraph.runtime.baselines.baseline import Layout
from faultgraph.runtime.baselines.relations import CONTEXT, DENSE, DYNAMIC, terms_read
from faultgraph.runtime.baselines.summaries import LEVEL, SPREAD
from faultgraph.runtime.baselines.terms import LAGS, Terms
from faultgraph.runtime.detection.shapes import softened
from faultgraph.runtime.model import Model, spans_of
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.baselines.layout import fit_layout
from faultgraph.training.baselines.modes import stopped_modes
from faultgraph.training.baselines.regression import fit_weights, moments
from faultgraph.training.baselines.samples import Sample, quantiles
from faultgraph.training.dating.traces import healthy_spread, offset, unsoftened

LEVELS, SPREADS = (CONTEXT, DENSE, DYNAMIC), (CONTEXT, DYNAMIC)  # the channels of a trace's measures
_MOST_ROWS, _LAYOUT_ROWS, _FEWEST_IN_BLOCK = 30_000, 2000, 6
_FOLDS, _SEARCHES = 4, 2  # searches for faults that nobody logged, in a history of weeks
_SPIKE = 100.0  # healthy spreads of a row, past which it counts for no more
_FEWEST_IN_MODE = 50  # rows, for a period to give that mode its level
_WILD = 10.0  # standard deviations of a signal
_ASTRAY, _MOST_ASTRAY = 5.0, 0.25  # healthy spreads, and the share of the time that may be left out for it
_LEAST_SPREAD, _STOPPED_SPREAD = 0.03, 0.4  # of a row's residual, in the signal's standard deviations
_LEAST_LEVEL, _LEAST_LOG_SPREAD = 0.02, 0.1  # the same for a block's measures


class _Rows(NamedTuple):
    """Some rows of each block."""

    terms: np.ndarray  # (row, term)
    missing: np.ndarray  # (row, signal)
    block: np.ndarray  # rising


class MeasuredBlocks(NamedTuple):
    """Of the recordings of one asset, in their order."""

    recording: np.ndarray
    first: np.ndarray  # ticks
    last: np.ndarray
    scores: np.ndarray
    healthy: np.ndarray  # the scores of those that are trusted
    weight: np.ndarray


def measure_blocks(
    sensors: Sensors,
    recordings: Sequence[Recording],
    doubted: Sequence[np.ndarray],
    window: int,
    seasonal: bool,
) -> MeasuredBlocks | None:
    """From relations that are fitted on neither the `doubted` rows nor the block itself. None where too
    little is left to fit them on.
    """
    cuts = [_cuts(recording, window) for recording in recordings]
    trusted = np.concatenate(
        [~np.logical_or.reduceat(rows, starts) for rows, starts in zip(doubted, cuts, strict=True)]
    )
    signals = [sensors.signals(recording.values[None])[0] for recording in recordings]
    clocks = [_clock(sensors, recording) for recording in recordings]
    sample = _sample(signals, clocks, doubted, window)
    if trusted.sum() < 4 * _FOLDS or sample is None:
        return None
    history = sensors.step * int(trusted.sum()) * window if sensors.step and seasonal else 0 * FORTNIGHT
    layout = fit_layout(sensors, [sample], history, seasonal)
    layout = layout.but(terms=layout.terms.but(timetable=None), partners=((),) * layout.terms.signals)
    rows = _rows(layout.terms, signals, clocks, cuts, window)
    longest = 2 * FORTNIGHT // (sensors.step * window) if sensors.step else len(trusted)
    fold = np.cumsum(trusted) // max(min(longest, trusted.sum() // _FOLDS), 1) % _FOLDS
    ticks = [recording.ticks() for recording in recordings]
    return MeasuredBlocks(
        np.repeat(np.arange(len(cuts)), list(map(len, cuts))),
        np.concatenate([times[starts] for times, starts in zip(ticks, cuts, strict=True)]),
        np.concatenate(
            [times[np.append(starts[1:], 0) - 1] for times, starts in zip(ticks, cuts, strict=True)]
        ),
        *_scores(layout, rows, trusted, fold),
    )


def _cuts(recording: Recording, window: int) -> np.ndarray:
    """The first row of each block. Blocks keep to the clock, so a gap leaves them short."""
    ticks, step = recording.ticks(), recording.step.value if recording.step else 1
    return np.flatnonzero(np.diff((ticks - ticks[0] + step // 2) // (step * window), prepend=-1))


def _clock(sensors: Sensors, recording: Recording) -> np.ndarray:
    if recording.times is None:
        return np.full(len(recording), np.nan)
    return sensors.clock(recording.ticks(), recording.times.tz)


def _sample(
    signals: list[np.ndarray], clocks: list[np.ndarray], doubted: Sequence[np.ndarray], window: int
) -> Sample | None:
    whole, clock, barred = map(np.concatenate, (signals, clocks, doubted))
    barred = np.append(0, np.cumsum(barred | np.isnan(whole).all(axis=1)))
    span = window + LAGS
    starts = np.arange(0, len(whole) - span, window)
    if not len(starts := starts[barred[starts] == barred[starts + span]]):
        return None
    starts = starts[:: len(starts) * window // _LAYOUT_ROWS | 1]
    return Sample(starts, whole[starts[:, None] + np.arange(span)], clock[starts + span - 1], window)


def _rows(
    terms: Terms, signals: list[np.ndarray], clocks: list[np.ndarray], cuts: list[np.ndarray], window: int
) -> _Rows:
    """A long history is thinned, so that time and memory stay small."""
    stride = max(min(sum(map(len, signals)) // _MOST_ROWS, window // _FEWEST_IN_BLOCK), 1)
    parts, blocks, at_once = [], 0, max(BATCH_READINGS // (8 * terms.signals), window)
    for values, clock, starts in zip(signals, clocks, cuts, strict=True):
        block = starts.searchsorted(np.arange(len(values)), "right") - 1
        kept = (np.arange(len(values)) - starts[block]) % stride == 0
        for begin in range(0, len(values), at_once):
            end = min(begin + at_once, len(values))
            read = values[None, max(begin - terms.memory - LAGS, 0) : end]
            found, missing = terms(read, clock[None, begin:end], end - begin)
            chosen = kept[begin:end]
            parts.append((found[0, chosen], missing[0, chosen], blocks + block[begin:end][chosen]))
        blocks += len(starts)
    return _Rows(*map(np.concatenate, zip(*parts, strict=True)))


def _scores(
    layout: Layout, rows: _Rows, trusted: np.ndarray, fold: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A trace's scores, its healthy ones and its weights."""
    terms, count = layout.terms, layout.terms.signals
    mode, modes = terms.modes(rows.terms), range(len(terms.switches) + 1)
    gapped = (rows.missing & ~rows.missing.all(axis=0)).any(axis=1)
    wild = (np.abs(rows.terms[:, count : (2 + LAGS) * count + 1]) > _WILD).any(axis=1)
    weight = (np.where(gapped, 0.02, 1) * ~wild).astype(np.float32) + 1e-9
    parts = [[np.flatnonzero((mode == m) & (fold[rows.block] == n)) for m in modes] for n in range(_FOLDS)]
    least = np.where(stopped_modes(terms, rows.terms, mode), _STOPPED_SPREAD, _LEAST_SPREAD)

    period = _periods(trusted) * layout.seasonal
    kept = trusted
    for held_out in [False] * (_SEARCHES * layout.seasonal) + [True]:
        used = kept[rows.block]
        levelled = _levelled(rows.terms, weight * used, mode, period[rows.block])
        chosen = [[part[used[part]] for part in of_fold] for of_fold in parts]
        sums = np.array([[moments(levelled[p], weight[p]) for p in of_fold] for of_fold in chosen], float)
        residuals = np.empty((len(mode), len(LEVELS), count), np.float32)
        for number, of_fold in enumerate(parts):
            if held_out or not number:  # a trace of the fold stays in, for a mode that no other has
                weights = fit_weights(layout, sums.sum(axis=0) - 0.999 * held_out * sums[number])
            for m, part in enumerate(of_fold):
                residuals[part] = _residuals(weights, rows.terms[part], m, count)
        residuals[np.broadcast_to(rows.missing[:, None], residuals.shape)] = np.nan
        scores, in_period, shown = _measures(residuals, rows.block, mode, least, kept, period)
        far = np.abs(in_period[:, : len(LEVELS) * count]).max(axis=1)
        kept = trusted & (far <= max(_ASTRAY, np.quantile(far[trusted], 1 - _MOST_ASTRAY)))
    return softened(scores), softened(in_period[trusted]), shown


def _levelled(terms: np.ndarray, weight: np.ndarray, mode: np.ndarray, period: np.ndarray) -> np.ndarray:
    """The rows' terms, moved so that within a mode all periods have the mean of the longest."""
    if period.min() == period.max():
        return terms
    group = mode * (period.max() + 1) + period
    members = sparse.csr_array(
        (weight, (group, np.arange(len(group)))), ((mode.max() + 1) * (period.max() + 1), len(group))
    )
    sums, sizes = (
        part.reshape(mode.max() + 1, period.max() + 1, -1) for part in (members @ terms, members.sum(axis=1))
    )
    means, sizes = sums / (sizes + 1e-12), sizes[:, :, 0]
    longest = np.where(sizes >= _FEWEST_IN_MODE, sizes.sum(axis=0), sizes / _FEWEST_IN_MODE).argmax(axis=1)
    excess = means - means[np.arange(len(means)), longest][:, None]
    return terms - excess.astype(np.float32)[mode, period]


def _residuals(weights: tuple[np.ndarray, ...], rows: np.ndarray, mode: int, count: int) -> np.ndarray:
    """(row, channel, signal) of rows in one mode."""
    whole = np.zeros((rows.shape[1], len(LEVELS), count), np.float32)
    for place, channel in enumerate(LEVELS):
        of_mode, first = weights[channel][0 if channel == CONTEXT else mode], terms_read(count)[channel].start
        whole[first : first + len(of_mode), place] = of_mode
    return (rows @ whole.reshape(len(whole), -1)).reshape(len(rows), len(LEVELS), count)


def _measures(
    residuals: np.ndarray,
    block: np.ndarray,
    mode: np.ndarray,
    least: np.ndarray,
    trusted: np.ndarray,
    period: np.ndarray,
) -> list[np.ndarray]:
    """Each block's scores, the same from its period's own level, and its weight.

    A row counts for less in a mode whose relations are loose.
    """
    spread = np.ones((len(least), *residuals.shape[1:]), np.float32)
    for number, floor in enumerate(least):
        chosen = np.flatnonzero((mode == number) & trusted[block])
        chosen = chosen[:: len(chosen) // 500 + 1]
        sizes = np.abs(
            _from_own_level(
                residuals[chosen],
                np.ones_like(residuals[chosen]),
                period[block[chosen]],
                np.ones(len(chosen), bool),
            )
        )
        spread[number] = np.hypot(quantiles(sizes, [0.68])[0], floor) if len(chosen) else _WILD
    starts, known = np.flatnonzero(np.diff(block, prepend=-1)), ~np.isnan(residuals)
    spreads = np.where(known, (residuals / spread[mode]).clip(-_SPIKE, _SPIKE), np.float32(0))
    rows = np.add.reduceat(known.astype(np.float32), starts)
    level = np.add.reduceat(spreads, starts) / rows
    moved = [LEVELS.index(channel) for channel in SPREADS]
    scatter = np.abs(spreads[:, moved] - level[block][:, moved]) * known[:, moved]
    scatter = np.log(np.add.reduceat(scatter, starts) / rows[:, moved] + 0.1)
    measures = np.concatenate([level, np.where(rows[:, moved] > 2, scatter, np.nan)], axis=1)
    fullness = np.sqrt(rows.max(axis=(1, 2)) / np.quantile(rows, 0.9).clip(1)).clip(max=1)[:, None, None]
    tightness = np.add.reduceat(known * (spread.min(axis=0) / spread)[mode], starts) / rows.clip(1)
    weight = np.concatenate([tightness, np.ones_like(scatter)], axis=1) * fullness
    measures = measures * fullness
    measures -= weight * offset(measures[trusted], weight[trusted])
    in_period = _from_own_level(measures, weight, period, trusted)
    floor = np.concatenate([_LEAST_LEVEL / spread.min(axis=0), 0 * spread[0, moved] + _LEAST_LOG_SPREAD])
    scale = np.hypot(healthy_spread(in_period[trusted]), floor)
    parts = measures / scale, in_period / scale, weight
    return [np.nan_to_num(part).reshape(len(part), -1).astype(np.float32) for part in parts]


def _from_own_level(
    values: np.ndarray, weight: np.ndarray, period: np.ndarray, counted: np.ndarray
) -> np.ndarray:
    centred = values.copy()
    for number in np.unique(period[counted]):
        chosen = period == number
        centred[chosen] -= weight[chosen] * offset(values[chosen & counted], weight[chosen & counted])
    return centred


def blocks_by_model(
    model: Model, asset: str, recordings: Sequence[Recording], doubted: Sequence[np.ndarray]
) -> MeasuredBlocks | None:
    """The same from a fitted model, whose features are the measures. It needs no healthy time."""
    long = [
        n
        for n, r in enumerate(recordings)
        if max(end - first for first, end in r.stretches()) >= model.window
    ]
    if not long:
        return None
    windows = cut_windows([recordings[number] for number in long], model.window)
    spans = spans_of(windows, asset, model.sensors, model.span)
    features = np.concatenate([model.see(batch).features for batch in spans])[:, : model.layout.terms.signals]
    own = [
        model.features.place(channel, name)
        for name, channels in ((LEVEL, LEVELS), (SPREAD, SPREADS))
        for channel in channels
    ]
    scores = softened(np.sinh(np.nan_to_num(features[:, :, own]))).swapaxes(1, 2).reshape(len(features), -1)
    numbers = np.array(long)[windows.recording]
    rows = np.cumsum([0, *map(len, recordings)])[numbers] + windows.start
    ticks, barred = (
        np.concatenate([r.ticks() for r in recordings]),
        np.append(0, np.concatenate(doubted).cumsum()),
    )
    trusted = barred[rows] == barred[rows + model.window]
    weight = np.ones_like(scores)
    healthy = softened(_from_own_level(unsoftened(scores), weight, _periods(trusted), trusted)[trusted])
    return MeasuredBlocks(numbers, ticks[rows], ticks[rows + model.window - 1], scores, healthy, weight)


def _periods(trusted: np.ndarray) -> np.ndarray:
    """A repair may move the levels, so the time between two lines of the log has levels of its own."""
    return np.cumsum(trusted & ~np.roll(trusted, 1))
