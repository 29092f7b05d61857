"""The numbers of a plant that data may correct, and the rules that bear on each."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from faultgraph.plant.rules import Rule
from faultgraph.plant.schema import Plant
from faultgraph.plant.topology.wiring import build_network


class ParameterKind(NamedTuple):
    """Moves are logarithms of after over before; those of an `offset` are kelvin."""

    section: str
    key: str
    aspect: str  # of the premises that it enters; "" for a sensor's calibration
    spread: float  # how far it is expected to be off, before any data
    least: float  # a smaller move is noise, or within a sensor's class
    limits: tuple[float, float]  # beyond these it is a fault, not wear
    relative: bool = False  # whether the limits are multiples of the present value


KINDS = (
    ParameterKind("pipes", "resistance_factor", "hydraulic", 0.4, 0.05, (0.3, 3.0)),
    ParameterKind("pipes", "loss_factor", "thermal", 0.4, 0.08, (0.2, 5.0)),
    ParameterKind("pumps", "head_factor", "hydraulic", 0.15, 0.02, (0.75, 1.3)),
    ParameterKind("valves", "kvs_factor", "hydraulic", 0.15, 0.03, (0.5, 2.0)),
    ParameterKind("buildings", "radiator_factor", "thermal", 0.3, 0.03, (0.3, 3.0)),
    ParameterKind("buildings", "radiator_exponent", "thermal", 0.2, 0.04, (0.8, 1.7)),
    ParameterKind("exchangers", "ua_kw_k", "thermal", 0.3, 0.05, (0.5, 2.0), relative=True),
    ParameterKind("devices", "ua_kw_k", "device", 0.3, 0.03, (0.5, 2.0), relative=True),
    ParameterKind("devices", "cop", "device", 0.2, 0.03, (0.7, 1.4), relative=True),
    ParameterKind("devices", "efficiency", "device", 0.1, 0.03, (0.8, 1.2), relative=True),
)
GAIN = ParameterKind("sensors", "gain", "", 0.01, 0.02, (0.95, 1.05))
OFFSET = ParameterKind("sensors", "offset", "", 0.2, 0.4, (-1.0, 1.0))


@dataclass(frozen=True)
class Parameter:
    """One unknown. It moves several entries alike where the sensors cannot tell those apart."""

    kind: ParameterKind
    entries: tuple[str, ...]
    rules: frozenset[int]

    def value(self, plant: Plant, entry: str, move: float = 0.0) -> float:
        present = getattr(getattr(plant, self.kind.section)[entry], self.kind.key)
        return present + move / _kelvin(plant, entry) if self.kind is OFFSET else present * math.exp(move)

    def bounds(self, plant: Plant) -> tuple[float, float]:
        """The furthest moves. Staying put is always within them."""
        present = self.value(plant, self.entries[0])
        if self.kind is OFFSET:
            low, high = (limit - present * _kelvin(plant, self.entries[0]) for limit in self.kind.limits)
        else:
            low, high = (
                math.log(limit if self.kind.relative else limit / present) for limit in self.kind.limits
            )
        if self.kind.key == "efficiency":
            high = min(high, -math.log(present))
        return min(low, -1e-9), max(high, 1e-9)


def find_parameters(plant: Plant, rules: Sequence[Rule], fitted: Sequence[int]) -> list[Parameter]:
    """Every parameter of the plant, with those of the `fitted` rules that depend on it; often none."""
    entries = {branch.component: branch.entry for branch in build_network(plant).branches}
    users: dict[tuple[str, str], set[int]] = defaultdict(set)
    for number in fitted:
        for aspect, component in rules[number].premises:
            users[aspect, entries.get(component, component)].add(number)
        for sensor in rules[number].sensors:
            users["", sensor].add(number)
    return [
        Parameter(kind, (name,), frozenset(users[kind.aspect, name])) for kind, name in _candidates(plant)
    ]


def tied(parameters: Sequence[Parameter]) -> Parameter:
    entries = tuple(entry for parameter in parameters for entry in parameter.entries)
    return replace(parameters[0], entries=entries, rules=frozenset().union(*(p.rules for p in parameters)))


def move_entries(trial: Plant, plant: Plant, moves: Sequence[tuple[Parameter, float]]) -> None:
    """Give `trial`, a deep copy of `plant` that only the fit holds, the moved numbers in place."""
    for parameter, move in moves:
        for entry in parameter.entries:
            vars(getattr(trial, parameter.kind.section)[entry])[parameter.kind.key] = parameter.value(
                plant, entry, move
            )


def _candidates(plant: Plant) -> Iterator[tuple[ParameterKind, str]]:
    for kind in KINDS:
        for name, entry in getattr(plant, kind.section).items():
            if hasattr(entry, kind.key) and not getattr(entry, "fixed_drop_k", None):
                yield kind, name
    for name, sensor in plant.sensors.items():
        if sensor.dimension in ("flow", "pressure", "power"):
            yield GAIN, name
        elif sensor.dimension == "temperature" and sensor.measures != "outdoor_temperature":
            yield OFFSET, name


def _kelvin(plant: Plant, sensor: str) -> float:
    """Kelvin in one of a thermometer's degrees."""
    return plant.sensors[sensor].conversion(plant.water)[0]
