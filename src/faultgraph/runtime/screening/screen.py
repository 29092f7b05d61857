"""Which readings can be believed. One set of rules serves `inspect`, training and diagnosis."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from pydantic import Field

from faultgraph.data import Recording
from faultgraph.data.windows import BATCH_READINGS
from faultgraph.runtime.arrays import (
    Array,
    anywhere,
    blanked,
    count,
    filled,
    highest_present,
    last_marked,
    lowest_present,
    namespace,
)
from faultgraph.runtime.stage import Stage

STAND_INS = -39.9, -99.0, -99.9, -999.0, -999.9, -3276.8, -9999.0, 9999.0, -32768.0, 32767.0, 65535.0
_COARSER = [first * 10**power for power in range(7) for first in (5, 10)]  # times the resolution
FEWEST_FROZEN_ROWS = 8  # a shorter run of equal readings may be chance
_FEWEST_IN_DEVICE = 2  # sensors that fail together, from which it is their device or their logger
_SINGLE = 1.2e-7  # the precision of a float32
_SETTLING = 4  # times as long
_END = 0.1  # of a sensor's usual range
_FEW_READINGS = 2000
_NEVER = 1e30  # rows
_REMEMBERED = range(5)
_LAST, _STILL, _WAITED, _LIMIT, _LEAPT = _REMEMBERED


class Trouble(IntEnum):
    """Why a reading is not believed."""

    NONE = 0
    MISSING = 1
    DROPOUT = 2  # a code that stands for no reading, such as -39.9, or a thermometer's 0
    LOGGER_DOWN = 3  # every sensor reads 0
    LOGGER_STUCK = 4  # the whole row is the one before, over and over
    FROZEN = 5
    IMPLAUSIBLE = 6


class Screened(NamedTuple):
    """Each but the last is (stream, row, sensor)."""

    readings: Array  # NaN where they are not believed
    trouble: Array
    still: Array  # for how many readings the sensor has not moved
    memory: Array  # for the rows that follow


class Screen(Stage):
    """One asset's sensors, and how they behave while they work. Each array's last axis is the sensor."""

    used: np.ndarray  # bool: the asset has it, and it had readings in healthy time
    dropouts: np.ndarray  # (code, sensor): what is written in place of a missing reading
    zero_row_is_dead: bool  # false for a plant whose sensors all read 0 while it rests
    usual: np.ndarray  # (2, sensor): the range of its readings in training
    # A reading outside these bounds is implausible if it came there in one leap. A plant gets there by
    # degrees.
    bounds: np.ndarray  # (2, sensor)
    leap: np.ndarray
    frozen_rows: np.ndarray  # equal readings in a row, from which it is frozen
    # Within these ranges it may stand still for longer, as power does at 0 or a thermometer in summer.
    rests: np.ndarray  # (range, 2, sensor)
    rest_rows: np.ndarray  # (range, sensor)
    stuck_rows: float  # equal rows, from which the logger is stuck
    resolution: np.ndarray  # the step of its readings in training, or one too fine to matter
    coarsest: np.ndarray  # the largest step that an export could round it to; 0 if it is no measurement
    motion: np.ndarray  # its typical change from one row to the next
    # Models of formats 1 and 2 learned from spans in which a frozen sensor is blank in whole blocks of so
    # many rows. With 0 it is blank from the row in which it is noticed.
    frozen_block: int = Field(default=0, ge=0)
    witnesses: np.ndarray  # bool: the sensors whose motion shows that the plant is at work

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: part for name, part in self if isinstance(part, np.ndarray)}

    def new_memory(self) -> np.ndarray:
        memory = np.zeros((len(_REMEMBERED), self.used.shape[0]))
        memory[_LAST] = np.nan
        return memory

    def __call__(self, rows: Array, memory: Array) -> Screened:
        """Screen unbroken rows (stream, row, sensor) that follow those which left `memory`."""
        xp = namespace(rows)
        trouble = self._dead(rows)
        # From here on, a first row stands for all earlier ones.
        readings = xp.concat([memory[:, _LAST : _LAST + 1, :], blanked(rows, trouble > 0)], axis=1)
        present = ~xp.isnan(readings)
        held = readings
        if anywhere(~present[:, 1:, :]):
            held = xp.take_along_axis(readings, last_marked(present), axis=1)
        before, now, present = held[:, :-1, :], held[:, 1:, :], present[:, 1:, :]
        leapt = self._leapt(before, now, memory)
        still, waited, limit = self._standstills(before, now, present, memory)
        frozen = present & (waited >= limit) & (still > 1)
        if anywhere(present & (still > 1)):
            stuck = self._logger_stuck(present, still, limit)
            unheard_of = (now < self.usual[0, :]) | (now > self.usual[1, :])
            trouble = xp.where(frozen, _code(Trouble.FROZEN, trouble), trouble)
            trouble = xp.where(frozen & unheard_of, _code(Trouble.IMPLAUSIBLE, trouble), trouble)
            trouble = xp.where(stuck, _code(Trouble.LOGGER_STUCK, trouble), trouble)
        if anywhere(leapt):
            trouble = xp.where(leapt & present, _code(Trouble.IMPLAUSIBLE, trouble), trouble)
            coded = count(xp.abs(rows[..., None] - xp.asarray(np.array(STAND_INS))) < 1e-3, -1) > 0
            trouble = xp.where(leapt & coded, _code(Trouble.DROPOUT, trouble), trouble)
        kept = [xp.astype(part[:, -1, :], now.dtype) for part in (now, still, waited, limit, leapt)]
        unbelieved = (trouble > 0) & ~frozen if self.frozen_block else trouble > 0
        return Screened(blanked(rows, unbelieved), trouble, still, xp.stack(kept, axis=1))

    def whole(self, recording: Recording) -> Screened:
        """A recording whose meters are rates. The result has no axis for streams."""
        memory, parts = self.new_memory()[None], []
        size = BATCH_READINGS // len(recording.sensors) + 1
        for first, end in recording.stretches():
            for begin in range(first, end, size):
                with np.errstate(all="ignore"):
                    *screened, memory = self(recording.values[None, begin : min(begin + size, end)], memory)
                parts.append(screened)
        readings, trouble, still = (np.concatenate(part, axis=1)[0] for part in zip(*parts, strict=True))
        return Screened(readings, trouble, still, memory[0])

    def possible(self, rows: Array) -> Array:
        """Without the readings that are dead whatever came before them."""
        return blanked(rows, self._dead(rows) > 0)

    def of_spans(self, rows: Array, span: int, window: int) -> tuple[Array, Array]:
        """The same as `without_failed`, for the last `span` of rows as they were read. Earlier ones only tell
        since when a sensor has stood still.
        """
        xp = namespace(rows)
        screened = self(rows, xp.zeros_like(rows[:, :1, :]) + xp.asarray(self.new_memory()))
        frozen = screened.trouble[:, -1, :] == Trouble.FROZEN.value
        spans = xp.reshape(screened.readings[:, -span:, :], (-1, span, self.used.shape[0]))
        return self.without_failed(spans, window, frozen)

    def without_failed(self, spans: Array, window: int, frozen: Array | None = None) -> tuple[Array, Array]:
        """Screened spans (window, row, sensor), in which each sensor that has failed by the end is blank
        throughout; and which those are, bool (window, sensor).
        """
        failed = 2 * count(namespace(spans).isnan(spans[:, -window:, :]), 1) > window
        if self.frozen_block:
            spans, frozen = self._without_frozen_blocks(spans)
        failed = (failed if frozen is None else failed | frozen) & self.used
        return blanked(spans, failed[:, None, :]), failed

    def rounding(self, rows: Array) -> Array:
        """The step that all these readings seem rounded to, where it is coarser than in training, and
        otherwise 0: (..., row, sensor) to (..., sensor).
        """
        if namespace(rows) is not np or rows.size < _FEW_READINGS:
            return _rounding(filled(rows), self.resolution, self.coarsest)
        # Most readings are plainly not rounded, so only the others are tried further.
        last, step = rows[..., -1, :], np.zeros_like(rows[..., 0, :])
        tried = np.nonzero(~_uneven(last, _COARSER[0] * self.resolution) & (self.coarsest > 0))
        columns = filled(np.moveaxis(rows, -2, 0)[:, *tried])
        step[tried] = _rounding(columns, self.resolution[tried[-1]], self.coarsest[tried[-1]])
        return step

    def _without_frozen_blocks(self, spans: Array) -> tuple[Array, Array]:
        """With the sensors that are frozen in the last block."""
        xp, (_, rows, sensors) = namespace(spans), spans.shape
        blocks = xp.reshape(spans, (-1, rows // self.frozen_block, self.frozen_block, sensors))
        level, enough = highest_present(blocks, 2), max(FEWEST_FROZEN_ROWS, self.frozen_block // 2)
        frozen = (level == lowest_present(blocks, 2)) & (count(~xp.isnan(blocks), 2) >= enough)
        frozen = frozen & ((level < self.rests[0, 0, :]) | (level > self.rests[0, 1, :]))
        return xp.reshape(blanked(blocks, frozen[:, :, None, :]), (-1, rows, sensors)), frozen[:, -1, :]

    def _dead(self, rows: Array) -> Array:
        xp = namespace(rows)
        missing = ~xp.isfinite(rows) | ~self.used
        trouble = xp.astype(missing, xp.int8)
        zero, coded = (rows == 0) & self.used, xp.zeros_like(missing)
        for code in range(self.dropouts.shape[0]):
            coded = coded | (rows == self.dropouts[code, :])
        if anywhere(coded := coded & self.used):
            # A meter that has lost its thermometers writes 0 for its heat too.
            device = count(coded & zero, -1)[..., None] >= _FEWEST_IN_DEVICE
            trouble = xp.where(coded | (zero & device), _code(Trouble.DROPOUT, trouble), trouble)
        if self.zero_row_is_dead and anywhere(zero):
            all_zero = (count(~zero & ~missing, -1) == 0) & (2 * count(zero, -1) > count(self.used, 0))
            trouble = xp.where(zero & all_zero[..., None], _code(Trouble.LOGGER_DOWN, trouble), trouble)
        return trouble

    def _leapt(self, before: Array, now: Array, memory: Array) -> Array:
        xp, (low, high) = namespace(now), (self.bounds[0, :], self.bounds[1, :])
        outside = (now < low) | (now > high)
        if not anywhere(outside):
            return outside
        leaving = outside & ~((before < low) | (before > high))
        suddenly = xp.astype(~(xp.abs(now - before) < self.leap), now.dtype)
        return outside & (_since(leaving, suddenly, memory[:, _LEAPT, :]) > 0)

    def _standstills(self, before: Array, now: Array, present: Array, memory: Array) -> tuple[Array, ...]:
        """For how many readings each sensor has stood still, how many of those count, and from how many it
        is frozen. A missing reading does not end a standstill.
        """
        xp, moved = namespace(now), present & (now != before)
        still = waited = xp.ones_like(now)
        if anywhere(~moved):
            counted = xp.astype(present, now.dtype)
            still = _sum_since(moved, counted, memory[:, _STILL, :])
            waited = _sum_since(moved, counted * self._activity(before, now), memory[:, _WAITED, :])
        else:  # only the last row's limit can come to matter
            before, now, moved = before[:, -1:, :], now[:, -1:, :], moved[:, -1:, :]
        limit = xp.zeros_like(now) + self.frozen_rows
        for rest in range(self.rests.shape[0]):
            resting = (now >= self.rests[rest, 0, :]) & (now <= self.rests[rest, 1, :])
            limit = xp.where(resting, xp.maximum(limit, self.rest_rows[rest, :]), limit)
        # What creeps to the end of its range may be settling there, for longer than its history has seen.
        low, high = self.usual[0, :], self.usual[1, :]
        inside = xp.minimum(now - low, high - now)
        ends = xp.astype(inside < _END * (high - low), now.dtype) + xp.astype(inside < 0, now.dtype)
        settling = _SETTLING**ends
        limit = xp.minimum(limit, _NEVER) * xp.where(xp.abs(now - before) <= self.motion, settling, 1.0)
        # A rounded reading takes as much longer to move as a random walk does.
        slower = xp.maximum(self.rounding(xp.stack([before, now], axis=-2)) / self.motion, 1.0) ** 2
        return still, waited, _since(moved, limit * slower, memory[:, _LIMIT, :])

    def _activity(self, before: Array, now: Array) -> Array:
        """What each row counts for, (stream, row, 1): little while the whole plant hardly moves."""
        xp = namespace(now)
        steps = xp.where(self.witnesses, filled(xp.abs(now - before) / self.motion), 0.0)
        activity = xp.round(16 * xp.minimum(xp.max(steps, axis=-1, keepdims=True), 1.0) ** 2) / 16
        return xp.where(count(self.witnesses, 0) > 1, activity, 1.0)

    def _logger_stuck(self, present: Array, still: Array, limit: Array) -> Array:
        """Nothing has moved for some rows, not even the sensors that otherwise keep moving."""
        lively = count(present & (limit <= self.frozen_rows) & (limit < _NEVER), -1)
        stuck = (count(present & (still < self.stuck_rows), -1) == 0) & (lively >= _FEWEST_IN_DEVICE)
        return present & stuck[..., None]


def _rounding(rows: Array, resolution: Array, coarsest: Array) -> Array:
    xp = namespace(rows)
    possible = count(rows != 0, -2) > 0  # zero is a multiple of anything
    step = xp.zeros_like(rows[..., 0, :])
    for factor in _COARSER:
        tried = factor * resolution
        possible = possible & (count(_uneven(rows, tried), -2) == 0) & (tried <= coarsest)
        if not anywhere(possible):
            break
        step = xp.where(possible, tried, step)
    return step


def _uneven(readings: Array, step: Array) -> Array:
    xp, multiples = namespace(readings), readings / step
    return xp.abs(multiples - xp.round(multiples)) > 1e-3 + _SINGLE * xp.abs(multiples)


def _since(marked: Array, values: Array, earlier: Array) -> Array:
    """In each row the value of the last marked row, and `earlier` (stream, sensor) before the first."""
    xp = namespace(values)
    marked = xp.concat([xp.ones_like(marked[:, :1, :]), marked], axis=1)
    values = xp.concat([earlier[:, None, :], values], axis=1)
    return xp.take_along_axis(values, last_marked(marked), axis=1)[:, 1:, :]


def _sum_since(marked: Array, values: Array, earlier: Array) -> Array:
    """In each row, 1 for the last marked row and the values after it. Before the first, `earlier` too."""
    totals = namespace(values).cumulative_sum(values, axis=1)
    return totals - _since(marked, totals - 1, -earlier)


def _code(trouble: Trouble, like: Array) -> Array:
    return namespace(like).asarray(np.array(trouble.value, np.int8))
