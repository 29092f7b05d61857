"""A fault of one sensor, which could as well have struck another of its kind, and either way (Eq. 20).

Readings alone cannot tell that: a leak, too, shows mostly in one flow meter. So the fault's name must say it.
"""

import re
from typing import NamedTuple

import numpy as np

from faultgraph.runtime.sensors import Sensors
from faultgraph.synthesis.rule_set import RuleSet

_OF_A_SENSOR = re.compile(r"sensor|drift|bias|offset|calibr|kalibr|thermometer|transmitter|fühler|capteur")
_OF_ANY_PLACE = {"fault", "faulty", "error", "failure", "reading", "temp", "temperature", "flow", "pressure"}
_LEAST_EXPLAINED = 0.25  # of the rules' squared residuals


class SensorError(NamedTuple):
    alike: list[int]  # the signals that could have had it, its own included
    size: float  # in standard deviations of the signal


def may_move(fault: str) -> bool:
    """Whether the name says a sensor's fault and no more, unlike "outdoor sensor" or "drift 2"."""
    words = _words(fault) - _OF_ANY_PLACE
    return bool(words) and all(_OF_A_SENSOR.search(word) and word.isalpha() for word in words)


def sensor_error(
    sensors: Sensors, rules: RuleSet, level: np.ndarray, departure: np.ndarray, mode: int
) -> SensorError | None:
    """The error of the one sensor that explains most of what a departure (signal,) does to the rules."""
    slopes = rules.slopes(rules.completed(level), mode)
    broken = np.nan_to_num(departure) @ slopes
    sizes = slopes @ broken / (np.square(slopes).sum(1) + 1e-9)
    free = [n for n, name in enumerate(sensors.names) if name not in sensors.context + sensors.angles]
    explained = (sizes * (slopes @ broken))[free]
    if not free or explained.max() <= _LEAST_EXPLAINED * (broken @ broken):
        return None
    struck = free[explained.argmax()]
    alike = [n for n in free if n == struck or _of_a_kind(sensors, sensors.names[n], sensors.names[struck])]
    return SensorError(alike, float(sizes[struck]))


def _of_a_kind(sensors: Sensors, one: str, other: str) -> bool:
    """They have the same unit. Without one, their names share a word, as T_supply and B1_T_return do."""
    if sensors.unit(one) and sensors.unit(other):
        return sensors.unit(one) == sensors.unit(other)
    return any(word.isalpha() for word in _words(one) & _words(other))


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
