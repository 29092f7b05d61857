"""Setting the detectors' limits: each from its own healthy tail, and all within one budget."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data.kinds import Kind
from faultgraph.runtime.arrays import mean_of_present
from faultgraph.runtime.baselines.baseline import Asset, Baseline, Layout
from faultgraph.runtime.detection.detectors import DOWN, UP, Detectors, Scale
from faultgraph.runtime.detection.shapes import SHAPES, Shape, Shapes, as_means, in_spreads
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.baselines.bands import expected_in
from faultgraph.training.baselines.samples import Sample, quantiles
from faultgraph.training.detection.tails import HealthyTime, healthy_rows, highest_means

OFF = 1e9  # a limit that nothing reaches
_BLOCKS, _LONGER = 5, 3  # that a detector reads; and times as many rows in a block as on the scale before
_SPANS_IN_HISTORY, _LONGEST_BLOCK = 8, pd.Timedelta(days=4)
_PARTS_OF_A_DAY = 8

# A tail is the level that the highest scores reach in so many of so many stretches of the history.
_STRETCHES, _TAIL, _PARTS = 40, 0.93, 3  # alarms are counted on so many parts of each
_LEAST_TAIL = 0.7  # healthy spreads
# The margins hold where one false alarm is allowed in so many of those stretches. Plants' tails are heavy,
# so limits grow as a power of that number.
_AT_STRETCHES, _HEAVINESS = 20, 0.13
_MARGIN, _LEVEL_MARGIN, _MOVEMENT_MARGIN, _RANGE_MARGIN, _STOP_MARGIN = 2.3, 1.85, 3.7, 3.0, 1.75
_MODE_MARGIN = 2.4  # a mode's tail is known from only those stretches that have it
_ODD_ROWS = 5  # a detector that reads so few rows needs twice the margin
_FEWEST_MOVEMENTS = 12  # rows that tell how much a signal moves
_LEAST_TAPER = 0.1  # of a signal's standard deviation
_YEAR_H = 8766
_NEAR = 0.8  # of a limit
_MOST_WIDENED = 1.5  # to keep the budget. What passes even that is no false alarm, but an unlogged fault.


class Calibrated(NamedTuple):
    detectors: Detectors
    peaks: np.ndarray  # the strength that each healthy episode near the limits reached
    rows: int  # healthy ones


def choose_scales(rows: int, step: pd.Timedelta | None, rhythm: bool) -> tuple[Scale, ...]:
    """As many as fit several times into so many healthy rows. Blocks are round parts of a day, or whole
    days.
    """
    day = pd.Timedelta(days=1) // step if step else 0
    scales, size = [Scale(1, 3, 2)], 1
    while _BLOCKS * size * _SPANS_IN_HISTORY <= rows and not (step and size * step > _LONGEST_BLOCK):
        scales.append(Scale(size, _BLOCKS, _BLOCKS // 2 + 1))
        sizes = np.arange(2 * size, 2 * _LONGER * size)
        fitting = sizes[(day % sizes == 0) | (sizes % max(day, 1) == 0)]
        size = (
            int(fitting[np.abs(np.log(fitting / (_LONGER * size))).argmin()])
            if len(fitting)
            else _LONGER * size
        )
    parts = [n for n in range(_PARTS_OF_A_DAY, 2, -1) if rhythm and day >= 2 * n and day % n == 0]
    return (*scales, *(Scale(day // n, _BLOCKS, _BLOCKS - 1, n) for n in parts[:1]))


def fit_shapes(baseline: Baseline, sample: Sample, shapes: Shapes) -> Shapes:
    """Those `shapes`, with the healthy size of each movement and the usual starts."""
    bands, expected = baseline.bands, expected_in(baseline, sample, sample.window + shapes.lag)
    mode, moved = expected.mode[:, shapes.lag :], shapes.movements(expected)
    floor = np.tile(bands.least[mode] / expected.spread[:, shapes.lag :], (2, 1)) / 2
    movement = np.ones((len(bands.least), *moved.shape[2:]), np.float32)
    for number in np.unique(mode):
        chosen = mode == number
        mean, least = (mean_of_present(part[chosen].clip(max=5)[None])[0] for part in (moved, floor))
        movement[number] = np.nan_to_num(np.hypot(mean, least), nan=1)
    starts = np.nan_to_num(expected.starts).mean(axis=(0, 1)).clip(1e-3)
    doubt = np.sqrt(baseline.relations.terms.step_h / 24 / starts).clip(1)
    lowest, low, high, highest = quantiles(
        baseline.relations.terms.scaled(sample.rows), [0.001, 0.01, 0.99, 0.999]
    )
    taper = np.hypot([low - lowest, highest - high], _LEAST_TAPER)
    return shapes.but(
        movement=movement, usual_starts=starts, doubt=doubt, ends=np.array([lowest, highest]), taper=taper
    )


def bare_shapes(layout: Layout, window: int) -> Shapes:
    """With no gates and no range, and movements as those of white noise."""
    count = layout.terms.signals
    partners = np.full((1 + max(map(len, layout.partners)), count), -1)
    for signal, others in enumerate(layout.partners):
        partners[: 1 + len(others), signal] = signal, *others
    movement, none = np.ones((len(layout.terms.switches) + 1, 4, count), np.float32), np.zeros(0)
    return Shapes(
        lag=max(window // 2, 1),
        movement=movement,
        ends=np.zeros((2, count)),
        taper=np.full((2, count), OFF),
        gates=(),
        off=none,
        doubt=none,
        usual_starts=none,
        partners=partners,
    )


def no_detectors(signals: int) -> Detectors:
    return Detectors(limits=np.zeros((0, 2, SHAPES, signals), np.float32))


def calibrate(
    sensors: Sensors, layout: Layout, without: Mapping[int, Asset], times: Sequence[HealthyTime], span: int
) -> Calibrated:
    """From healthy rows, each scored by the asset as it was fitted `without` the row's block."""
    rows, signals = healthy_rows(times), layout.terms.signals
    if not layout.scales or rows < _STRETCHES * _PARTS:
        return Calibrated(no_detectors(signals), np.zeros(0), rows)
    limits = np.ones((len(layout.scales), 2, SHAPES, signals), np.float32)
    shapes = next(iter(without.values())).shapes
    detectors = Detectors(
        scales=layout.scales,
        limits=limits,
        anchored=bool(layout.terms.context),
        shapes=SHAPES if layout.terms.switches else Shape.STARTS + bool(shapes.gates),
    )
    highest = highest_means(sensors, detectors, without, times, span, _STRETCHES * _PARTS)
    by_stretch = highest.reshape(_STRETCHES, _PARTS, *limits.shape).max(axis=1).astype(np.float32)
    tails = in_spreads(np.quantile(by_stretch, _TAIL, axis=0))
    for tail, scale in zip(tails, layout.scales, strict=True):  # few starts scatter as a Poisson count does
        place = slice(None), Shape.STARTS, [gate.signal for gate in shapes.gates]
        tail[place] = np.maximum(tail[place], 3 / np.sqrt(shapes.usual_starts * scale.rows))
    detectors = detectors.but(limits=_limits(sensors, layout, tails, rows))
    near = as_means(_NEAR * detectors.limits).astype(np.float16)
    strength = [
        (in_spreads(part.astype("f")) / detectors.limits).max() if (part > near).any() else 0
        for part in highest
    ]
    return Calibrated(detectors, _peaks(np.array(strength)), rows)


def quiet_on(
    sensors: Sensors, asset: Asset, times: Sequence[HealthyTime], span: int, sure: bool
) -> Detectors:
    """Its detectors, with limits above what they reach in that time: in all of it if it is `sure` to be
    healthy, and otherwise in most of it.
    """
    detectors = asset.detectors
    if not detectors.scales or not healthy_rows(times):
        return detectors
    highest = highest_means(sensors, detectors, {0: asset}, times, span, _STRETCHES).astype(np.float32)
    reached = in_spreads(np.quantile(highest, 1 if sure else _TAIL, axis=0))
    return detectors.but(limits=np.maximum(detectors.limits, reached / _NEAR).astype(np.float32))


def within_budget(calibrated: Sequence[Calibrated], layout: Layout) -> tuple[float, int]:
    """By how much to widen all limits where the history has clearly more alarms than the budget allows, and
    the alarms that it then has.
    """
    peaks = np.sort(np.concatenate([asset.peaks for asset in calibrated]))[::-1]
    if not layout.terms.rhythm:  # too short to hide a fault in, so that is how far a few runs differ
        return max(_MARGIN * float(peaks.max(initial=0)), 1.0), 0
    peaks = peaks[peaks <= _MOST_WIDENED]
    expected = sum(asset.rows for asset in calibrated) / (layout.rows_per_alarm or 1)
    allowed = int(expected + 1.3 * expected**0.5 + 0.5)  # what a Poisson count stays within nine times in ten
    widening = max(float(peaks[allowed]), 1.0) if allowed < len(peaks) else 1.0
    return widening, int((peaks > widening).sum())


def _limits(sensors: Sensors, layout: Layout, tails: np.ndarray, rows: int) -> np.ndarray:
    """(scale, side, shape, signal), from tails of that shape and so many healthy rows."""
    levels = np.r_[: Shape.ON_OFF, Shape.MODE_LEVEL : SHAPES]
    tails[:, :, levels] = tails[:, :, levels].max(axis=1, keepdims=True)  # it may stray to the other side too
    stretch = rows / _STRETCHES
    limits = np.hypot(tails, _LEAST_TAIL) * (layout.rows_per_alarm / stretch / _AT_STRETCHES) ** _HEAVINESS
    is_set_point = np.array([sensors.kinds.get(name) == Kind.SET_POINT for name in sensors.signal_names])
    for limit, scale in zip(limits, layout.scales, strict=True):
        margins = _margins(layout, scale, rows * layout.terms.step_h / _YEAR_H)
        margins = margins[..., None] * np.ones(len(is_set_point))
        if not layout.terms.context and scale.apart == 1:  # nothing says which operating point is right
            margins[:, Shape.CONTEXT_LEVEL, ~is_set_point] = OFF
        limit *= margins * max(scale.span / stretch, 1) ** _HEAVINESS
    return limits.clip(max=OFF).astype(np.float32)


def _margins(layout: Layout, scale: Scale, years: float) -> np.ndarray:
    """A limit over its tail, (side, shape). The heavier a shape's tails, the more."""
    read = scale.rows * scale.blocks
    odd, margins = 1 + _ODD_ROWS / read, np.full((2, SHAPES), OFF)
    margins[:, : Shape.ON_OFF] = _LEVEL_MARGIN * odd
    margins[UP, Shape.JOINT] = _MARGIN * odd
    # A context tells more. Short of a year, the range is of some seasons only.
    if years and not layout.terms.context:
        margins[:, Shape.RANGE] = _RANGE_MARGIN / min(years, 1) ** 2
    if read >= _FEWEST_MOVEMENTS:
        margins[UP, Shape.CONTEXT_ROUGHNESS : Shape.STARTS] = _MOVEMENT_MARGIN * odd
        margins[:, Shape.STARTS] = _MARGIN * odd
    if scale.span * layout.terms.step_h >= 24:
        margins[:, Shape.ON_OFF], margins[:, Shape.MODE_LEVEL :] = _MARGIN, _MODE_MARGIN * odd
    else:  # a stop is urgent. To run when it should rest is waste, which can wait until it happens again.
        margins[DOWN, Shape.ON_OFF] = _STOP_MARGIN
    margins[:, scale.shapes :] = OFF
    return margins


def _peaks(strength: np.ndarray) -> np.ndarray:
    """The highest of each run of parts that come near the limit."""
    near = strength > _NEAR
    first = np.flatnonzero(near & ~np.append(False, near[:-1]))
    return np.maximum.reduceat(strength, first) if len(first) else strength[:0]
