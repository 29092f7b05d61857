"""What the sensors at hand tell directly about a plant."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from faultgraph.plant.arrays import Array
from faultgraph.plant.network import Tap
from faultgraph.plant.rules.signals import Signal, column
from faultgraph.plant.schema import Plant
from faultgraph.plant.wiring import build_network

LEAST_OPENING = 0.005  # keeps a linear valve's resistance finite


class Law(NamedTuple):
    """The pressure drop along a branch, in kPa, as `drop(flow, *inputs)`."""

    drop: Callable[..., Array]
    inputs: tuple[Signal, ...] = ()


class Survey:
    def __init__(self, plant: Plant, sensors: Sequence[str]) -> None:
        self.plant = plant
        self.network = build_network(plant)
        self.branches = self.network.branches
        self.heat_capacity = plant.water.heat_capacity_j_kg_k / 1000  # kJ/(kg·K)
        given = {name: number for number, name in enumerate(sensors)}
        self.columns = {name: given[name] for name in plant.sensors if name in given}
        self.readings: dict[str, Signal] = {  # in inside units
            name: Signal(plant.sensors[name].to_inside, column(name, number), plant.water)
            for name, number in self.columns.items()
        }
        self.tapped: dict[Tap, list[str]] = {}
        for name, tap in self.network.taps.items():
            if name in self.columns:
                self.tapped.setdefault(tap, []).append(name)
        self.valves = {consumer: valve for valve, consumer in self.network.controls.items()}
        self.outdoor = self.at(Tap("outdoor"))

    def at(self, tap: Tap) -> Signal | None:
        """The reading of the first sensor at a tap."""
        return self.readings[self.tapped[tap][0]] if tap in self.tapped else None

    def inlet_node(self, number: int) -> int:
        """Where a branch's water comes from: for a consumer, the node before its valve."""
        return self.branches[self.valves.get(number, number)].start

    def law(self, number: int) -> Law | None:
        """A branch's pressure law, unless it hangs on an opening that nothing measures."""
        branch, water = self.branches[number], self.plant.water
        spec = branch.spec
        match branch.kind:
            case "pipe":
                return Law(lambda flow: spec.resistance(flow, water) * flow * abs(flow))
            case "pump":
                return Law(lambda flow: -spec.rise_kpa(flow))
            case "valve" if opening := self.at(Tap("opening", branch=number)):
                resistance = Signal(spec.resistance, opening.clip(LEAST_OPENING, 1), water)
                return Law(lambda flow, resistance: resistance * flow * abs(flow), (resistance,))
            case "valve" if number not in self.network.controls and spec.opening > 0:
                return Law(lambda flow: spec.resistance(spec.opening, water) * flow * abs(flow))
            case "building" | "primary" if number not in self.valves:
                return None
            case "valve" | "bypass":
                return None
        return Law(lambda flow: branch.resistance * flow * abs(flow))
