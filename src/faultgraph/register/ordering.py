"""Which of an asset's kept rows the engine may have now. One that may have overtaken others waits."""

import math

import numpy as np

from faultgraph.data.resampling import GAP_STEPS, JITTER, ON_CHANGE_GAP_STEPS
from faultgraph.data.times import DAY, intervals
from faultgraph.register.entries import AssetEntry

WITNESSES = 3  # rows after a break in time, from which it is believed

_FAR = 1_000  # steps
_SLIVER = (
    0.01  # of the break before them: rows that cover less are more likely misdated than the rest is late
)


def patience(asset: AssetEntry, wait: int | None) -> int:
    """In nanoseconds. Without a `wait` only a row that skips a step waits, while the gap can be bridged."""
    return GAP_STEPS * (asset.step or 0) if wait is None else wait


def longest_silence(asset: AssetEntry) -> float:
    """That is no break in time."""
    if asset.step is None:
        return math.inf
    if not asset.clock.timed:
        return _FAR * asset.step
    usual = ON_CHANGE_GAP_STEPS if asset.tagged else GAP_STEPS + JITTER
    return max(usual * asset.step, asset.max_gap or 0)


def is_wild(times: np.ndarray, reached: int | None, now: int) -> np.ndarray:
    """Which of these rising times cannot be true. A replay may run into the future, but not leap there."""
    if reached is None:
        leaps = np.append(times[0] > now + 365 * DAY, intervals(times) > DAY)
    else:
        leaps = intervals(np.append(min(reached, times[0]), times)) > DAY
    before = np.append(times[0] - DAY - 1 if reached is None else reached, times[:-1])
    wild = leaps & (times > now + DAY) & (before < now + DAY)
    wild[0] |= reached is None and leaps[0]
    return np.logical_or.accumulate(wild)


def far(asset: AssetEntry) -> int:
    """A leap in time that no outage explains."""
    return max(DAY, _FAR * (asset.step or 0))


def first_doubted(asset: AssetEntry, times: np.ndarray, window: int) -> int | None:
    """The asset has gone on at the first of these times. Are the few rows beyond a break from there true?"""
    between, step = intervals(times), asset.step or 0
    for row in (np.flatnonzero(between > longest_silence(asset)) + 1).tolist():
        covered, beyond = np.minimum(between[row:], step).sum() + step, len(times) - row
        outnumbered = beyond < WITNESSES or 2 * beyond < asset.rows
        if outnumbered and covered < max(window * step, _SLIVER * between[row - 1]):
            return int(times[row])
    return None


def passable(asset: AssetEntry, times: np.ndarray, cursor: int | None, wait: int | None, silent: bool) -> int:
    """How many of the distinct times after the `cursor` need wait no longer. If `silent`, no more come.

    Rows after a break pass once enough others bear it out. Doubted rows pass once the asset has reached them.
    """
    if asset.step is None or not len(times):
        return 0
    between = intervals(np.append(times[0] if cursor is None else cursor, times))
    on_step = between <= 1.5 * asset.step
    eager = wait is None and not asset.tagged
    if eager and cursor is not None and asset.doubted is None and on_step.all():
        return len(times)
    jumps = np.flatnonzero(between > longest_silence(asset)).tolist()
    count = len(times) if asset.doubted is None else int(times.searchsorted(asset.doubted))
    if silent:
        count = next((jump for jump in jumps if jump >= count), len(times))
    count = next((jump for jump in [0] * (cursor is None) + jumps if 0 < count - jump < WITNESSES), count)
    if silent or not count or not asset.clock.timed:
        return count
    on_step[0] &= cursor is not None
    waits = times[:count] > times[count - 1] - patience(asset, wait)
    waits &= ~(on_step[:count] & eager)
    return int(waits.argmax()) if waits.any() else count
