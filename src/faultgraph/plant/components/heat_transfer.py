"""Q = UA · log-mean temperature difference (Eq. 4), in the forms that radiators and exchangers need."""

from typing import Any, NamedTuple

import numpy as np

from faultgraph.plant.arrays import Array, namespace

LEAST_K = 0.01  # a smaller or reversed difference counts as this, which keeps logarithms finite
LEAST_LOAD = 0.05  # power laws of the load are not followed below this share
UA_EXPONENT = 0.4  # of the load, in a usual plate exchanger


def log_mean_k(first_k: Array, second_k: Array) -> Array:
    """The log-mean of the temperature differences at the two ends."""
    xp = namespace(first_k)
    first_k, second_k = first_k.clip(LEAST_K, None), second_k.clip(LEAST_K, None)
    spread = abs(xp.log(first_k / second_k)) + 1e-6
    return xp.maximum(first_k, second_k) * -xp.expm1(-spread) / spread


def other_end_k(end_k: Array, mean_k: Array) -> Array:
    """The difference at the other end, given that at one end and the log-mean."""
    xp = namespace(end_k)
    end_k = end_k.clip(LEAST_K, None)
    ratio = (mean_k / end_k).clip(0.02, 50)
    # Newton's method for x = log(end / other end) in (1 − exp(−x)) / x = ratio
    x = 1 / ratio - 1 - xp.log(ratio)
    for _ in range(3):
        x = xp.where(abs(x) < 1e-2, 0 * x + 1e-2, x)
        grown = xp.expm1(x)
        x = x - (xp.log(grown / x / ratio) - x) / (1 / grown - 1 / x)
    return end_k * xp.exp(-x)


def hot_side_cooling_k(mean_k: Array, hot_in_c: Array, cold_out_c: Array, cold_in_c: Array) -> Array:
    """How far the hot side of a counterflow exchanger cools, if the log-mean across it is `mean_k`."""
    return hot_in_c - cold_in_c - other_end_k(hot_in_c - cold_out_c, mean_k)


def at_load(ua_kw_k: Any, load: Array, exponent: float) -> Array:
    """UA at a share of the load at which it is given. Slower water passes heat less well."""
    return ua_kw_k * load.clip(LEAST_LOAD, None) ** exponent


def counterflow_kw_k(first_kw_k: Array, second_kw_k: Array, ua_kw_k: Any) -> Array:
    """Heat passed for each kelvin between the inlets. This form of ε·C_min holds for equal flows too."""
    xp = namespace(first_kw_k)
    imbalance = abs(ua_kw_k / first_kw_k - ua_kw_k / second_kw_k) + 1e-6
    reach = ua_kw_k * -xp.expm1(-imbalance) / imbalance
    return reach / (1 + reach / xp.maximum(first_kw_k, second_kw_k))


class Radiators(NamedTuple):
    """They give rated_kw · (log-mean of the water above the room / rated_excess_k) ^ exponent."""

    rated_kw: Any
    rated_excess_k: Any
    exponent: Any
    room_c: Any

    def heat_kw(self, supply_c: Array, return_c: Array) -> Array:
        excess_k = log_mean_k(supply_c - self.room_c, return_c - self.room_c)
        return self.rated_kw * (excess_k / self.rated_excess_k) ** self.exponent

    def return_c(self, supply_c: Array, capacity_kw_k: Array) -> Array:
        """Where the water settles, given its flow times its heat capacity."""
        xp = namespace(supply_c)
        excess_k = (supply_c - self.room_c).clip(0.1, None)
        units = rated_units = self.rated_kw / self.rated_excess_k / capacity_kw_k  # transfer units, UA / C
        for _ in range(0 if np.all(self.exponent == 1) else 4):  # UA grows with the log-mean
            mean_k = excess_k * -xp.expm1(-units) / units
            units = rated_units * (mean_k / self.rated_excess_k) ** (self.exponent - 1)
        return self.room_c + excess_k * xp.exp(-units)

    def drop_k(self, supply_c: Array, heat_kw: Array) -> Array:
        """How far the water cools at the flow that gives `heat_kw`; next to nothing if no flow would."""
        excess_k = (supply_c - self.room_c).clip(LEAST_K, None)
        needed_k = self.rated_excess_k * (heat_kw / self.rated_kw) ** (1 / self.exponent)
        return (excess_k - other_end_k(excess_k, needed_k)).clip(1e-3, None)
