"""What the sensors at hand tell directly about a plant's network."""

from collections.abc import Callable
from typing import NamedTuple

from faultgraph.plant.arrays import Array
from faultgraph.plant.estimates.sensors import SensorSignals
from faultgraph.plant.schema import Plant
from faultgraph.plant.signals.signal import Signal
from faultgraph.plant.topology.network import Network, Point

TRICKLE = 0.05  # of the least design flow; a thermometer in slower water says little of what is upstream
LEAST_OPENING = 0.005  # keeps a linear valve's resistance finite


class PressureLaw(NamedTuple):
    """The pressure drop along a branch, in kPa, as `drop(flow, *inputs)`."""

    drop: Callable[..., Array]
    inputs: tuple[Signal, ...] = ()


class NetworkEstimates:
    def __init__(self, plant: Plant, topology: Network, sensors: SensorSignals) -> None:
        self.plant, self.columns, self.readings = plant, sensors.columns, sensors.readings
        self.topology = topology
        self.branches = topology.branches
        self.heat_capacity = plant.water.kj_kg_k
        self.sensors_at: dict[Point, list[str]] = {}
        for name, point in topology.points.items():
            if name in self.columns and not point.part:
                self.sensors_at.setdefault(point, []).append(name)
        self.valves = {consumer: valve for valve, consumer in topology.controls.items()}
        self.outdoor = self.at(Point("outdoor"))
        design_kg_s = [building.design_flow_kg_s(plant.water) for building in plant.buildings.values()]
        self.trickle_kg_s, self.design_kg_s = TRICKLE * min(design_kg_s, default=1.0), sum(design_kg_s) or 1.0

    def at(self, point: Point) -> Signal | None:
        """The reading of the first sensor at a point."""
        return self.readings[self.sensors_at[point][0]] if point in self.sensors_at else None

    def with_valve(self, consumer: str) -> list[str]:
        valve = self.valves.get(self.topology.index[consumer])
        return [consumer] if valve is None else [consumer, self.branches[valve].component]

    def inlet_node(self, number: int) -> int:
        """Where a branch's water comes from: for a consumer, the node before its valve."""
        return self.branches[self.valves.get(number, number)].start

    def law(self, number: int) -> PressureLaw | None:
        """A branch's pressure law, unless it hangs on an opening that nothing measures."""
        branch, water = self.branches[number], self.plant.water
        spec = branch.spec
        match branch.kind:
            case "pipe":
                return PressureLaw(lambda flow: spec.resistance(flow, water) * flow * abs(flow))
            case "pump":
                return PressureLaw(lambda flow: -spec.rise_kpa(flow))
            case "valve" if opening := self.at(Point("opening", branch=number)):
                resistance = Signal(spec.resistance, opening.clip(LEAST_OPENING, 1), water)
                return PressureLaw(lambda flow, resistance: resistance * flow * abs(flow), (resistance,))
            case "valve" if number not in self.topology.controls and spec.opening > 0:
                return PressureLaw(lambda flow: spec.resistance(spec.opening, water) * flow * abs(flow))
            case "building" | "primary" if number not in self.valves:
                return None
            case "valve" | "bypass" | "substation":
                return None
        return PressureLaw(lambda flow: branch.resistance * flow * abs(flow))
