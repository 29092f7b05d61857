"""The shapes of fault that are planted in one sensor's healthy readings."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from faultgraph.data.kinds import Kind

_AT_REST = 0.03  # of its highest usual reading
_SOME = 0.1  # of the rows, in which a sensor must run, or rest, for a fault of that time to be planted
_DAILY_HOURS, _FEWEST_DAYS = 6, 3
_CYCLE_ROWS = 2  # on, and as many off


class Host(NamedTuple):
    """One sensor's readings in a quiet stretch. A meter's are its rises."""

    readings: np.ndarray
    kind: Kind
    highest: float | None  # its highest usual reading, if it is of a sort that is 0 while the plant rests
    hours: np.ndarray | None  # of each row, since the Monday before the stretch
    window: int
    turn: int  # the number of the stretch

    @property
    def running(self) -> np.ndarray:
        if self.highest is None:
            return np.isfinite(self.readings)
        return self.readings > _AT_REST * self.highest

    @property
    def sign(self) -> int:
        return -1 if self.turn % 2 else 1

    def plus(self, change: np.ndarray | float) -> np.ndarray:
        """What rests goes on resting, and never reads below 0."""
        changed = self.readings + change
        return np.where(self.running, changed if self.highest is None else changed.clip(0), self.readings)


class PlantedShape(NamedTuple):
    name: str
    fits: Callable[[Host], bool]
    planted: Callable[[Host, float], np.ndarray]  # the readings, for a size
    is_sized: bool = True


def _has_level(host: Host) -> bool:
    return host.kind != Kind.SWITCH and host.running.mean() >= _SOME


def _varies(host: Host) -> bool:
    return _has_level(host) and host.kind != Kind.SET_POINT


def _has_days(host: Host) -> bool:
    if host.hours is None or not _varies(host):
        return False
    return bool(np.ptp(host.hours) >= 24 * _FEWEST_DAYS and np.diff(host.hours).max() <= _DAILY_HOURS)


def _is_measured(host: Host) -> bool:
    return host.kind == Kind.MEASUREMENT and _has_level(host)


def _can_stop(host: Host) -> bool:
    return host.highest is not None and host.kind != Kind.SET_POINT and host.running.mean() >= _SOME


def _has_rest(host: Host) -> bool:
    return _can_stop(host) and (~host.running & np.isfinite(host.readings)).mean() >= _SOME


def _offset(host: Host, size: float) -> np.ndarray:
    return host.plus(host.sign * size)


def _drift(host: Host, size: float) -> np.ndarray:
    return host.plus(np.linspace(0, host.sign * size, len(host.readings) + 1)[1:])


def _noise(host: Host, size: float) -> np.ndarray:
    return host.plus(np.random.default_rng(host.turn).normal(0, size, len(host.readings)))


def _swing(host: Host, size: float) -> np.ndarray:
    period = max(host.window * (0.7, 1.1, 1.7)[host.turn % 3], 4)  # rows, out of step with the windows
    return host.plus(size * np.cos(2 * np.pi * np.arange(len(host.readings)) / period))


def _daily(host: Host, size: float) -> np.ndarray:
    assert host.hours is not None
    return host.plus(host.sign * size * ((host.hours - 7 * (host.turn + 1)) % 24 < _DAILY_HOURS))


def _stuck(host: Host, _: float) -> np.ndarray:
    first = int(host.running.argmax())
    return np.where(np.arange(len(host.readings)) > first, host.readings[first], host.readings)


def _stop(host: Host, _: float) -> np.ndarray:
    return np.where(host.running, 0, host.readings)


def _lost_rest(host: Host, _: float) -> np.ndarray:
    """In place of each rest it repeats the running that came before."""
    running = np.flatnonzero(host.running)
    rows = np.arange(len(host.readings))
    last = (running.searchsorted(rows, "right") - 1).clip(0)
    mirrored = running[(last - np.abs(rows - running[last])) % len(running)]
    return np.where(np.isfinite(host.readings), host.readings[mirrored], np.nan)


def _cycling(host: Host, _: float) -> np.ndarray:
    return np.where(host.running & (np.arange(len(host.readings)) // _CYCLE_ROWS % 2 == 0), 0, host.readings)


OFFSET = PlantedShape("offset", _has_level, _offset)
SHAPES = (
    OFFSET,
    PlantedShape("drift", _varies, _drift),
    PlantedShape("noise", _varies, _noise),
    PlantedShape("swing", _varies, _swing),
    PlantedShape("some hours", _has_days, _daily),
    PlantedShape("stuck", _is_measured, _stuck, is_sized=False),
    PlantedShape("stop", _can_stop, _stop, is_sized=False),
    PlantedShape("lost rest", _has_rest, _lost_rest, is_sized=False),
    PlantedShape("short cycling", _can_stop, _cycling, is_sized=False),
)
