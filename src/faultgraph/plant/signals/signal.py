"""Signals: formulas over a plant's readings, written once and worked out for arrays or tensors."""

import itertools
import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from faultgraph.plant.arrays import Array, like, namespace, plain, take

# What a formula takes for granted about a component: that it loses no water, keeps its pressure law, keeps
# its heat law, follows its demand, keeps its heating curve, works as its entry says, or has a flow that the
# weather tells.
Aspect = Literal["tight", "hydraulic", "thermal", "control", "curve", "device", "guess"]
Premise = tuple[Aspect, str]

HOUR_S, DAY_S = 3600.0, 86400.0
UNTIMED_STEP_S = 60.0  # between rows that have no times
NONE: frozenset[Any] = frozenset()
_births = itertools.count()


@dataclass(frozen=True)
class Readings:
    columns: Array  # (sensor, ..., row), with no gaps
    present: np.ndarray  # the same shape; False in the gaps
    step_s: float
    hours: np.ndarray  # (..., row) of the week, from Monday at midnight; NaN without a clock

    @classmethod
    def of(cls, values: Array, step_s: float, hours: np.ndarray | float = np.nan) -> "Readings":
        """Fill each gap with the reading after it.

        That is causal, since a rule gives nothing for a row where one of its sensors is missing, and unlike
        the reading before it, it lets nothing in from before the rule's memory.
        """
        xp = namespace(values)
        columns = xp.moveaxis(values, -1, 0)
        columns = np.ascontiguousarray(columns) if xp is np else columns  # formulas read one sensor at a time
        present = np.isfinite(plain(columns))
        if not present.all():
            count = present.shape[-1]
            rows = np.where(present, np.arange(count), count - 1)
            following = np.minimum.accumulate(rows[..., ::-1], axis=-1)[..., ::-1].copy()
            columns = take(xp.nan_to_num(columns, nan=0.0, posinf=0.0, neginf=0.0), following)
        return cls(columns, present, step_s, np.broadcast_to(hours, present.shape[1:]))


class Signal:
    """`formula` of the `inputs`' values, as an array (..., row). Other inputs pass as they are.

    A formula reads the numbers that `plant update` fits from their entries each time that it is worked out,
    so the fit can try other numbers without deriving the rules anew.
    """

    __slots__ = ("birth", "formula", "inputs", "parents", "premises", "reach", "sensors")

    def __init__(
        self,
        formula: Callable[..., Any],
        *inputs: Any,
        sensors: Collection[str] = (),
        premises: Collection[Premise] = (),
        reach: Callable[[float], int] | None = None,
    ) -> None:
        self.formula, self.inputs = formula, inputs
        self.reach = reach  # how many rows it looks back into its inputs, for a step in seconds
        self.parents: list[Signal] = [given for given in inputs if isinstance(given, Signal)]
        self.sensors: frozenset[str] = frozenset(sensors) if sensors else NONE
        self.premises: frozenset[Premise] = frozenset(premises) if premises else NONE
        for parent in self.parents:
            self.sensors = _union(self.sensors, parent.sensors) if self.sensors else parent.sensors
            self.premises = _union(self.premises, parent.premises) if self.premises else parent.premises
        self.birth = next(_births)

    @property
    def is_guessed(self) -> bool:
        """Whether it rests on a flow that only the weather tells."""
        return any(aspect == "guess" for aspect, _ in self.premises)

    def given(self, *premises: Premise) -> "Signal":
        return Signal(operator.pos, self, premises=premises) if premises else self

    def clip(self, low: float | None, high: float | None) -> "Signal":
        return Signal(lambda value: value.clip(low, high), self)

    def above(self, limit: float) -> "Signal":
        """A switch: 1 where the value is above the limit, else 0."""
        return Signal(lambda value: like(plain(value) > limit, value), self)

    def where(self, switch: "Signal") -> "Signal":
        """The value where the switch is on, and NaN elsewhere. Nothing that remembers may follow it."""
        return Signal(lambda value, on: namespace(value).where(on > 0.5, value, np.nan), self, switch)

    def __add__(self, other: "Signal | float") -> "Signal":
        return Signal(operator.add, self, other)

    def __sub__(self, other: "Signal | float") -> "Signal":
        return Signal(operator.sub, self, other)

    def __rsub__(self, other: float) -> "Signal":
        return Signal(operator.sub, other, self)

    def __mul__(self, other: "Signal | float") -> "Signal":
        return Signal(operator.mul, self, other)

    def __truediv__(self, other: "Signal | float") -> "Signal":
        return Signal(operator.truediv, self, other)

    def __neg__(self) -> "Signal":
        return Signal(operator.neg, self)

    def __abs__(self) -> "Signal":
        return Signal(abs, self)

    __radd__, __rmul__ = __add__, __mul__


def _union(first: frozenset, second: frozenset) -> frozenset:
    """One of the two where that will do: a large network has tens of thousands of signals to share them."""
    return second if first <= second else first if second <= first else first | second


READINGS = Signal(lambda: None)  # `work_out` puts the readings in its place
STEP_S = Signal(lambda readings: readings.step_s, READINGS)


def column(sensor: str, number: int) -> Signal:
    return Signal(lambda readings: readings.columns[number], READINGS, sensors=[sensor])


def on_the_clock(holds: Callable[[np.ndarray], np.ndarray]) -> Signal:
    """A switch that is on in the rows for whose hour of the week that `holds`."""
    return Signal(lambda readings: like(holds(readings.hours), readings.columns), READINGS)


def presence(number: int) -> Signal:
    """1 where the column has a reading, else 0."""
    return Signal(lambda readings: like(readings.present[number], readings.columns), READINGS)


def constant(value: float) -> Signal:
    return Signal(
        lambda readings: like(np.full(readings.present.shape[1:], value), readings.columns), READINGS
    )


def total(signals: Iterable[Signal]) -> Signal:
    terms = list(signals) or [constant(0.0)]
    return terms[0] if len(terms) == 1 else Signal(lambda *values: sum(values[1:], values[0]), *terms)


def work_out(signals: Sequence[Signal], readings: Readings) -> list[Array]:
    """The value of each signal. What they share is worked out once, and let go after its last use."""
    values: dict[Signal, Any] = {}
    for signal, spent in _plan(tuple(signals)):
        inputs = [values[given] if isinstance(given, Signal) else given for given in signal.inputs]
        values[signal] = readings if signal is READINGS else signal.formula(*inputs)
        for parent in spent:
            del values[parent]
    return [values[signal] for signal in signals]


def evaluate(signals: Sequence[Signal], readings: Readings, columns: Mapping[str, int]) -> list[np.ndarray]:
    """The value of each signal, and NaN in the rows where one of its sensors is missing."""
    with np.errstate(all="ignore"):
        values = work_out(signals, readings)
    known = (readings.present[[columns[name] for name in signal.sensors]].all(0) for signal in signals)
    return [np.where(rows, value, np.nan) for rows, value in zip(known, values, strict=True)]


def rows_needed(signals: Sequence[Signal], step_s: float) -> list[int]:
    """How many earlier rows can bear on each signal's value."""
    needed: dict[Signal, int] = {}
    for signal in _lineage(signals):
        reach = signal.reach(step_s) if signal.reach else 0
        needed[signal] = reach + max((needed[parent] for parent in signal.parents), default=0)
    return [needed[signal] for signal in signals]


@lru_cache(maxsize=8)  # a fit works the same signals out again and again
def _plan(signals: tuple[Signal, ...]) -> list[tuple[Signal, list[Signal]]]:
    """The signals to work out in order, each with the inputs that are no longer needed after it."""
    spent: dict[Signal, list[Signal]] = {signal: [] for signal in _lineage(signals)}
    last_use = {parent: signal for signal in spent for parent in signal.parents}
    for parent in last_use.keys() - set(signals):
        spent[last_use[parent]].append(parent)
    return list(spent.items())


def _lineage(signals: Sequence[Signal]) -> list[Signal]:
    """The signals and all that they come from, each after its inputs."""
    found, waiting = set(signals), list(signals)
    while waiting:
        new = set(waiting.pop().parents) - found
        found |= new
        waiting.extend(new)
    return sorted(found, key=operator.attrgetter("birth"))
