"""Signals that remember: a lag, a delay, and water carried along a pipe.

Each looks back a bounded number of rows, and takes the plant to have been steady before the first row.
"""

import math

import numpy as np

from faultgraph.plant.arrays import Array, as_type, like, namespace, plain, take
from faultgraph.plant.components import Pipe, Water
from faultgraph.plant.signals.signal import STEP_S, Signal

LAGS_REMEMBERED = 4  # time constants; what is older would weigh under 2%
SLOWEST_M_S = 0.1  # water slower than this has left a pipe's memory before it arrives
CREEP_KG_S = 1e-5  # keeps the age of standing water finite


def earlier(signal: Signal, seconds: float, before_start: float | None = None) -> Signal:
    """The signal as it was that long ago, to the nearest row and at least one."""

    def rows(step_s: float) -> int:
        return max(1, round(seconds / step_s))

    def formula(values: Array, step_s: float) -> Array:
        shifted = _shifted(values, rows(step_s))
        if before_start is None:
            return shifted
        seen = like(np.arange(values.shape[-1]) >= rows(step_s), values)
        return seen * shifted + (1 - seen) * before_start

    return Signal(formula, signal, STEP_S, reach=rows)


def lagged(signal: Signal, lag_s: float) -> Signal:
    if lag_s == 0:
        return signal
    return Signal(
        first_order_lag, signal, lag_s, STEP_S, reach=lambda step_s: 2 ** _doublings(lag_s, step_s) - 1
    )


def first_order_lag(values: Array, lag_s: float, step_s: float) -> Array:
    """y of τ·dy/dt + y = values (Eq. 14), along the last axis."""
    # Each pass doubles the number of rows in an exponentially weighted mean.
    for doubling in range(_doublings(lag_s, step_s)):
        weight = math.exp(-(2**doubling) * step_s / lag_s)
        values = (values + weight * _shifted(values, 2**doubling)) / (1 + weight)
    return values


def _doublings(lag_s: float, step_s: float) -> int:
    return math.ceil(math.log2(LAGS_REMEMBERED * lag_s / step_s + 1))


def lasting(signal: Signal, seconds: float) -> Signal:
    """The part of the signal that has lasted so long: its value nearest zero, and 0 if it changed sign."""

    def formula(values: Array, step_s: float) -> Array:
        xp, rows, covered = namespace(values), _rows_spanning(seconds, step_s), 1
        lowest = highest = values
        while covered < rows:  # each pass doubles the rows that are covered
            shift = min(covered, rows - covered)
            lowest, highest = (
                xp.minimum(lowest, _shifted(lowest, shift)),
                xp.maximum(highest, _shifted(highest, shift)),
            )
            covered += shift
        seen = like(np.arange(values.shape[-1]) >= rows - 1, values)
        return seen * (lowest.clip(0, None) + highest.clip(None, 0))

    return Signal(formula, signal, STEP_S, reach=lambda step_s: _rows_spanning(seconds, step_s) - 1)


def _rows_spanning(seconds: float, step_s: float) -> int:
    """The fewest rows whose first and last are that far apart."""
    return math.ceil(seconds / step_s - 1e-9) + 1


def recent_mean(signal: Signal, seconds: float) -> Signal:
    """The mean over so long, up to each row. The time before the first row counts as 0."""

    def rows(step_s: float) -> int:
        return max(1, round(seconds / step_s))

    def formula(values: Array, step_s: float) -> Array:
        xp, count = namespace(values), rows(step_s)
        # An absurd reading would drown all later sums in its rounding error.
        sums = xp.cumsum(xp.nan_to_num(values).clip(-1e6, 1e6), -1, dtype=xp.float64)
        older = _shifted(sums, count) * like(np.arange(values.shape[-1]) >= count, sums)
        return as_type((sums - older) / count, values)

    return Signal(formula, signal, STEP_S, reach=lambda step_s: rows(step_s) - 1)


def carried(inlet_c: Signal, flow_kg_s: Signal, pipe: Pipe, water: Water, ground_c: float) -> Signal:
    """The temperature at a pipe's outlet: plug flow that cools with its age (Eqs. 8 and 15)."""
    mass_kg = pipe.thermal_mass_kg(water)

    def rows(step_s: float) -> int:
        return math.ceil(pipe.length_m / SLOWEST_M_S / step_s)

    def formula(inlet: Array, flow: Array, step_s: float) -> Array:
        xp = namespace(inlet)
        passing = (flow.clip(0, None) + CREEP_KG_S) * step_s  # kg in the step that ends at each row
        passed = xp.cumsum(passing, -1, dtype=xp.float64)
        entry = _entry_rows(plain(passed), mass_kg, rows(step_s))
        still_inside = as_type(mass_kg - (passed - take(passed, entry)), inlet)
        further = still_inside / take(passing, entry)  # steps before row `entry`; over 1 only past the memory
        entered = take(inlet, entry)
        entered = entered + further.clip(0, 1) * (take(inlet, (entry - 1).clip(0)) - entered)
        age_s = (like(np.arange(entry.shape[-1]) - entry, inlet) + further) * step_s
        return ground_c + (entered - ground_c) * xp.exp(-pipe.cooling_per_s(water) * age_s)

    return Signal(formula, inlet_c, flow_kg_s, STEP_S, reach=lambda step_s: rows(step_s) + 1)


def _entry_rows(passed: np.ndarray, mass_kg: float, memory: int) -> np.ndarray:
    """For each row, the first row since which no more than `mass_kg` has passed, at most `memory` back."""
    series = passed.reshape(-1, passed.shape[-1])
    entry = np.stack([np.searchsorted(one, one - mass_kg) for one in series]).reshape(passed.shape)
    now = np.arange(passed.shape[-1])
    return entry.clip(now - memory, now)


def _shifted(values: Array, rows: int) -> Array:
    """Later by so many rows, with the first row repeated before it."""
    xp, rows = namespace(values), min(rows, values.shape[-1])
    first = xp.broadcast_to(values[..., :1], (*values.shape[:-1], rows))
    return xp.concatenate([first, values[..., : values.shape[-1] - rows]], -1)
