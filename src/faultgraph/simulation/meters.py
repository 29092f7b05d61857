"""What the plant's sensors read. Arrays of readings are (..., sensor)."""

from collections.abc import Sequence

import numpy as np

from faultgraph.plant import Plant, Sensor
from faultgraph.simulation.network.arrays import NetworkArrays
from faultgraph.simulation.network.state import State

# The standard deviation of noise: a part in inside units, and a share of the value.
NOISE = {
    "outdoor": (0.12, 0.0),
    "temperature": (0.12, 0.0),
    "set_point": (0.0, 0.0),
    "opening": (0.002, 0.0),
    "flow": (0.0, 0.01),
    "heat": (0.0, 0.01),
    "pressure": (0.0, 0.01),
    "energy": (0.0, 1e-5),
    "voltage": (0.0, 1e-5),
    "angle": (1e-6, 0.0),
}


class Meters:
    """Some of a plant's sensors, with their units and their noise."""

    def __init__(self, plant: Plant, sensors: Sequence[str]) -> None:
        self.sensors = tuple(sensors)
        self.quantities = np.array([_quantity(plant.sensors[name]) for name in sensors], dtype=str)
        self.units = {name: plant.sensors[name].unit for name in sensors}
        conversions = [plant.sensors[name].conversion(plant.water) for name in sensors]
        self.scale, self.zero = np.reshape(conversions, (-1, 2)).T  # inside = scale · reading + zero
        self._fixed_noise, self._relative_noise = np.reshape([NOISE[q] for q in self.quantities], (-1, 2)).T

    def to_readings(self, values: np.ndarray) -> np.ndarray:
        readings = values - self.zero
        readings /= self.scale
        return readings

    def to_values(self, readings: np.ndarray) -> np.ndarray:
        return self.scale * readings + self.zero

    def noisy(self, readings: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        """Add noise, given standard normal `shocks`. Two runs with the same shocks have the same noise."""
        deviations = self._fixed_noise + self._relative_noise * np.abs(self.to_values(readings))
        return readings + shocks * deviations / self.scale


def _quantity(sensor: Sensor) -> str:
    apart = {"outdoor_temperature": "outdoor", "set_point": "set_point", "opening": "opening"}
    return apart.get(sensor.measures) or str(sensor.dimension).replace("power", "heat")


class NetworkMeters(Meters):
    """The sensors on the network, in the order of the plant file."""

    def __init__(self, circuit: NetworkArrays) -> None:
        super().__init__(circuit.plant, list(circuit.network.points))
        self._points = list(circuit.network.points.values())
        self._kj_kg_k = circuit.plant.water.kj_kg_k
        self._suppliers = set(circuit.of_kind("source", "secondary").tolist())

    def true_values(self, state: State, outdoor_c: np.ndarray) -> np.ndarray:
        """(episode, sensor), in inside units."""
        values = np.empty((len(self._points), len(outdoor_c)))
        for number, point in enumerate(self._points):
            at = point.branch
            match point.quantity:
                case _ if point.part:
                    values[number] = state.in_substations[point.part]
                case "outdoor":
                    values[number] = outdoor_c
                case "temperature":
                    values[number] = state.outlet_c[at] if point.node is None else state.node_c[point.node]
                case "pressure":
                    lower = 0.0 if point.minus is None else state.pressure_kpa[point.minus]
                    values[number] = state.pressure_kpa[point.node] - lower
                case "flow":
                    values[number] = state.flow_kg_s[at]
                case "opening":
                    values[number] = state.opening[at]
                case "heat":
                    taken_kw = self._kj_kg_k * state.flow_kg_s[at] * (state.inlet_c[at] - state.outlet_c[at])
                    values[number] = -taken_kw if at in self._suppliers else taken_kw
        return values.T
