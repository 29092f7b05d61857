"""An asset's sensors' habits: which have readings, where they may stand still, and their dropout codes."""

from collections.abc import Sequence

import numpy as np

from faultgraph.data import NORMAL, Recording
from faultgraph.runtime.arrays import highest_present, lowest_present
from faultgraph.runtime.health import FEWEST_FROZEN_ROWS, SensorHealth
from faultgraph.runtime.stage import UNBOUNDED
from faultgraph.runtime.summaries import LOOK_BACK
from faultgraph.training.examples import Examples

_STILL_SHARE = 0.02  # of one state's windows: a sensor that stands still more often does so by nature
_FEWEST_SPELLS = 5  # in a long history, fewer spells of standing still are a sensor that froze
_MOST_CODES = 2
_MOST_ROWS = 200_000


def frozen_rows(window: int, seasonal: bool) -> int:
    """Whole windows. A plant with a daily rhythm stands still for hours, so its sensors get longer."""
    enough = (n * window for n in (1, 2) if n * window >= FEWEST_FROZEN_ROWS and not seasonal)
    return next(enough, LOOK_BACK * window)


def fit_health(examples: Examples, seasonal: bool) -> SensorHealth:
    windows, rows = examples.windows, frozen_rows(examples.windows.length, seasonal)
    dropouts = _dropouts([recording for recording in windows.recordings if not recording.generated])
    length = windows.length if seasonal else rows
    high, low, present = [], [], []
    for batch in windows.batches(length):
        spans = batch.spans(length)
        spans[np.isinf(spans) | (spans[..., None, :] == dropouts).any(-2)] = np.nan
        high.append(highest_present(spans, 1))
        low.append(lowest_present(spans, 1))
        present.append(2 * np.isnan(spans[:, -windows.length :]).sum(1) <= windows.length)
    highest, lowest, alive = map(np.concatenate, (high, low, present))
    healthy, still = examples.real_healthy(), (highest == lowest) & alive
    used = alive[healthy].any(0)
    groups = examples.table.groupby(["state", "component"]).indices
    may_rest = np.tile([[UNBOUNDED], [-UNBOUNDED]], len(used))
    for sensor in np.flatnonzero(used):
        own = still[:, sensor]
        habits = {key[0] for key, places in groups.items() if own[places].mean() > _STILL_SHARE}  # type: ignore[index]
        low, high = (
            np.quantile(lowest[alive[:, sensor], sensor], 0.002),
            np.quantile(highest[alive[:, sensor], sensor], 0.998),
        )
        if habits or (seasonal and own.any()):
            may_rest[:, sensor] = _rest_range(
                highest[:, sensor], own, low, high, seasonal and habits <= {NORMAL}
            )
        if -0.02 * high <= low <= 0.2 * high:  # like a power or a flow, which is zero in a stand-still
            may_rest[:, sensor] = (
                min(may_rest[0, sensor], -0.02 * high),
                max(may_rest[1, sensor], 0.02 * high),
            )
    return SensorHealth(used=used, may_rest=may_rest, dropouts=dropouts, frozen_rows=rows)


def _rest_range(
    level: np.ndarray, still: np.ndarray, low: float, high: float, seasonal: bool
) -> tuple[float, float]:
    """Between which readings a sensor may stand still, from the windows in which it did."""
    width = high - low
    if not width:
        return -UNBOUNDED, UNBOUNDED
    spells = level[still & ~np.append(False, still[:-1] & (level[1:] == level[:-1]))]
    if np.all(np.abs(spells - low) <= 0.01 * width):
        return low - 0.05 * width, low + 0.05 * width
    if seasonal and still.mean() < 0.5:
        if len(spells) < _FEWEST_SPELLS:
            return UNBOUNDED, -UNBOUNDED
        first, last = np.quantile(spells, [0.02, 0.98])
        if last - first < width / 2:
            return first - width / 4, last + width / 4
    margin = max(2 * width, (abs(low) + abs(high)) / 4)
    return low - margin, high + margin


def _dropouts(recordings: Sequence[Recording]) -> np.ndarray:
    """Each sensor's lowest and highest reading, where it recurs far from all others and not in a fault."""
    rows = np.concatenate([recording.values[recording.healthy()][:_MOST_ROWS] for recording in recordings])
    codes = np.full((_MOST_CODES, rows.shape[1]), UNBOUNDED)
    for sensor, readings in enumerate(np.ascontiguousarray(rows.T)):
        values, times = np.unique(readings[np.isfinite(readings)], return_counts=True)
        if len(values) < 20:
            continue
        width = np.subtract(*np.quantile(values, [0.98, 0.02]))
        for code, (end, inner) in enumerate([(0, 1), (-1, -2)]):
            # Zero is what a stopped plant reads, and a dropout is the exception.
            rare = 2 <= times[end] <= 0.3 * times.sum() and values[end] != 0
            if rare and abs(values[end] - values[inner]) > width / 2:
                codes[code, sensor] = values[end]
    return codes[(codes != UNBOUNDED).any(1)]
