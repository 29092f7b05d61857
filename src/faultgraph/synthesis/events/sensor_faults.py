"""A fault of one sensor, which could as well have struck another of its kind, and either way (Eq. 20).

A leak, too, shows mostly in one flow meter. What tells them apart is that a sensor's fault strikes another
sensor next time. So a fault's events are read together, and its name is not read at all.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from faultgraph.runtime.arrays import mean_of_present
from faultgraph.runtime.sensors import Sensors
from faultgraph.synthesis.events.departures import Departures
from faultgraph.synthesis.rule_set import RuleSet

_MOSTLY = 2 / 3  # of the rules' squared residuals must be explained by one sensor's error
_STILL = 3.0  # healthy wanders; a signal that departs by less has not been moved
_VOUCHED = 0.1  # of those residuals in other sensors' rules, or nothing shows the reading to be untrue
_MOST_WINDOWS = 40  # of an event


class SensorError(NamedTuple):
    """The error of one sensor that best explains what departures do to the rules."""

    signal: int
    explained: float
    vouched: float
    is_alone: bool  # whether no other signal has been moved


def moving_events(
    sensors: Sensors, rules_of: Callable[[str], RuleSet], departures: Departures, window: int
) -> dict[int, tuple[int, float]]:
    """The events that are one sensor's error: its signal, and the share of their copies to put on others.

    That share is the chance that the fault is not bound to its sensor. It is 1 once the fault has struck
    two sensors of a kind. Else it is even after one event, and falls with each that strikes the same again.
    """
    moving: dict[int, tuple[int, float]] = {}
    for fault in dict.fromkeys(departures.fault) if _free(sensors) else ():
        events = {
            event: departures.at(np.flatnonzero(departures.event == event)[:_MOST_WINDOWS])
            for event in np.unique(departures.event[departures.fault == fault]).tolist()
        }
        errors = [sensor_error(rules_of, windows, window, _free(sensors)) for windows in events.values()]
        clear = [error for error in errors if error.explained >= _MOSTLY and error.vouched >= _VOUCHED]
        for kind in dict.fromkeys(tuple(alike(sensors, error.signal)) for error in clear):
            struck = [error for error in clear if error.signal in kind]
            wanders = len({error.signal for error in struck}) > 1
            if (
                len(kind) > 1
                and len(struck) >= len(events) / 2
                and (wanders or all(error.is_alone for error in struck))
            ):
                chance = 1.0 if wanders else float(expit((1 - len(events)) * np.log(len(kind))))
                for event, windows in events.items():
                    moving[event] = sensor_error(rules_of, windows, window, kind).signal, chance
    return moving


def error_sizes(
    rules: RuleSet, departures: Departures, window: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each signal, the error of it alone that best explains these departures' last windows, on the mean.

    With it come the rules' slopes (signal, rule), and their residuals (rule,).
    """
    real = departures.real
    levels, moves = (mean_of_present(values[:, -window:]) for values in (real.signals, departures.values))
    by_window = np.array(
        [
            rules.slopes(rules.completed(level), mode)
            for level, mode in zip(levels, real.mode[:, -1], strict=True)
        ]
    )
    slopes, broken = by_window.mean(0), np.einsum("ws,wsr->r", np.nan_to_num(moves), by_window) / len(moves)
    return slopes @ broken / (np.square(slopes).sum(1) + 1e-9), slopes, broken


def sensor_error(
    rules_of: Callable[[str], RuleSet], departures: Departures, window: int, among: Sequence[int]
) -> SensorError:
    rules = rules_of(departures.real.asset[0])
    sizes, slopes, broken = error_sizes(rules, departures, window)
    moved = np.nan_to_num(mean_of_present(departures.values[:, -window:])).mean(0)
    # A sensor that has not itself moved that way is only a witness of the others.
    suspect = moved / (sizes + 1e-9) > 0.5
    explained = suspect * sizes * (slopes @ broken) / (broken @ broken + 1e-9)
    signal = among[int(explained[list(among)].argmax())]
    squares = np.square(slopes[signal])
    vouched = 1 - squares[signal :: len(sizes)].sum() / (squares.sum() + 1e-9)
    is_alone = (np.delete(abs(moved) / rules.wander, signal) < _STILL).all()
    return SensorError(signal, float(explained[signal]), float(vouched), bool(is_alone))


def alike(sensors: Sensors, signal: int) -> list[int]:
    """The signals that could have had a signal's error, itself included."""
    return [
        n
        for n in _free(sensors)
        if n == signal or _of_a_kind(sensors, sensors.names[n], sensors.names[signal])
    ]


def _free(sensors: Sensors) -> list[int]:
    return [n for n, name in enumerate(sensors.names) if name not in sensors.context + sensors.angles]


def _of_a_kind(sensors: Sensors, one: str, other: str) -> bool:
    """They have the same unit. Without one, their names share a word, as T_supply and B1_T_return do."""
    if sensors.unit(one) and sensors.unit(other):
        return sensors.unit(one) == sensors.unit(other)
    return any(word.isalpha() for word in _words(one) & _words(other))


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))
