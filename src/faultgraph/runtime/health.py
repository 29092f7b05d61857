"""Sensors that have stopped telling: dead ones give no readings, and frozen ones the same over and over."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from faultgraph.runtime.arrays import (
    Array,
    anywhere,
    blanked,
    count,
    highest_present,
    lowest_present,
    namespace,
)
from faultgraph.runtime.stage import Stage

FEWEST_FROZEN_ROWS = 8  # a shorter run of equal readings may be chance
_LARGEST_READING = 1e30


class Screened(NamedTuple):
    readings: Array  # (window, row, sensor), without those that are not to be trusted
    dead: Array  # bool (window, sensor)
    frozen: Array  # bool (window, sensor)


def standstills(readings: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of those rows, the first and last row of the run of equal readings that it is in.

    A missing reading does not end a run.
    """
    present = np.flatnonzero(~np.isnan(readings))
    changes = np.flatnonzero(readings[present[1:]] != readings[present[:-1]]) + 1
    first, last = present[np.r_[0, changes]], present[np.r_[changes - 1, -1]]
    run = np.searchsorted(first, rows, "right") - 1
    return first[run], last[run]


class SensorHealth(Stage):
    used: np.ndarray  # bool (sensor,): the asset has it, and it had readings in healthy time
    # (2, sensor): between these readings a sensor may stand still, as a set point does, or power at zero
    may_rest: np.ndarray
    dropouts: np.ndarray  # (code, sensor): what a logger writes in place of a missing reading, such as -39.9
    frozen_rows: int = Field(gt=0)  # how long a sensor stands still before it is frozen

    def __call__(self, spans: Array, window: int) -> Screened:
        """Screen spans (window, row, sensor). A sensor that has failed by the end is blank throughout."""
        xp = namespace(spans)
        spans = self.possible(spans)
        _, rows, sensors = spans.shape
        dead = 2 * count(xp.isnan(spans[:, -window:, :]), 1) > window
        blocks = xp.reshape(spans, (-1, rows // self.frozen_rows, self.frozen_rows, sensors))
        level = highest_present(blocks, 2)
        frozen = (level == lowest_present(blocks, 2)) & (
            (level < self.may_rest[0, :]) | (level > self.may_rest[1, :])
        )
        if anywhere(frozen):
            frozen = frozen & (count(~xp.isnan(blocks), 2) >= max(FEWEST_FROZEN_ROWS, self.frozen_rows // 2))
        untrusted = frozen | (frozen[:, -1, :] | dead & self.used)[:, None, :]
        readings = xp.reshape(blanked(blocks, untrusted[:, :, None, :]), (-1, rows, sensors))
        return Screened(readings, dead & self.used, frozen[:, -1, :])

    def possible(self, readings: Array) -> Array:
        """Without the readings that no working sensor of this asset gives."""
        impossible = (namespace(readings).abs(readings) > _LARGEST_READING) | ~self.used
        for code in range(self.dropouts.shape[0]):
            impossible = impossible | (readings == self.dropouts[code, :])
        return blanked(readings, impossible)
