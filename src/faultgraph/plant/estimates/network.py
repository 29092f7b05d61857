"""What the sensors at hand tell directly about a plant's network."""

from collections.abc import Callable
from typing import NamedTuple

from faultgraph.plant.arrays import Array
from faultgraph.plant.estimates.sensors import SensorSignals
from faultgraph.plant.schema import Plant
from faultgraph.plant.signals.signal import Signal
from faultgraph.plant.topology.network import Point
from faultgraph.plant.topology.wiring import build_network

LEAST_OPENING = 0.005  # keeps a linear valve's resistance finite


class Law(NamedTuple):
    """The pressure drop along a branch, in kPa, as `drop(flow, *inputs)`."""

    drop: Callable[..., Array]
    inputs: tuple[Signal, ...] = ()


class NetworkEstimates:
    def __init__(self, plant: Plant, sensors: SensorSignals) -> None:
        self.plant, self.columns, self.readings = plant, sensors.columns, sensors.readings
        self.network = build_network(plant)
        self.branches = self.network.branches
        self.heat_capacity = plant.water.kj_kg_k
        self.sensors_at: dict[Point, list[str]] = {}
        for name, point in self.network.points.items():
            if name in self.columns and not point.part:
                self.sensors_at.setdefault(point, []).append(name)
        self.valves = {consumer: valve for valve, consumer in self.network.controls.items()}
        self.outdoor = self.at(Point("outdoor"))

    def at(self, point: Point) -> Signal | None:
        """The reading of the first sensor at a point."""
        return self.readings[self.sensors_at[point][0]] if point in self.sensors_at else None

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
            case "valve" if opening := self.at(Point("opening", branch=number)):
                resistance = Signal(spec.resistance, opening.clip(LEAST_OPENING, 1), water)
                return Law(lambda flow, resistance: resistance * flow * abs(flow), (resistance,))
            case "valve" if number not in self.network.controls and spec.opening > 0:
                return Law(lambda flow: spec.resistance(spec.opening, water) * flow * abs(flow))
            case "building" | "primary" if number not in self.valves:
                return None
            case "valve" | "bypass" | "substation":
                return None
        return Law(lambda flow: branch.resistance * flow * abs(flow))
