"""What the plant's sensors read. Arrays of readings are (..., sensor)."""

import numpy as np

from faultgraph.simulation.circuit import Circuit
from faultgraph.simulation.state import State

# The standard deviation of noise: a part in inside units, and a share of the value.
NOISE = {
    "outdoor": (0.12, 0.0),
    "temperature": (0.12, 0.0),
    "opening": (0.002, 0.0),
    "flow": (0.0, 0.01),
    "heat": (0.0, 0.01),
    "pressure": (0.0, 0.01),
}


class Meters:
    """The sensors that tap the network, in the order of the plant file."""

    def __init__(self, circuit: Circuit) -> None:
        plant, self._taps = circuit.plant, list(circuit.network.taps.values())
        self.sensors = tuple(circuit.network.taps)
        self.quantities = np.array([tap.quantity for tap in self._taps], dtype=str)
        self.units = {name: plant.sensors[name].unit for name in self.sensors}
        conversions = [plant.sensors[name].conversion(plant.water) for name in self.sensors]
        self.scale, self.zero = np.reshape(conversions, (-1, 2)).T  # inside = scale · reading + zero
        self._fixed_noise, self._relative_noise = np.reshape([NOISE[q] for q in self.quantities], (-1, 2)).T
        self._kj_kg_k = plant.water.heat_capacity_j_kg_k / 1000
        self._suppliers = set(circuit.of_kind("source", "secondary").tolist())

    def true_values(self, state: State, outdoor_c: np.ndarray) -> np.ndarray:
        """(episode, sensor), in inside units."""
        values = np.empty((len(self._taps), len(outdoor_c)))
        for number, tap in enumerate(self._taps):
            at = tap.branch
            match tap.quantity:
                case "outdoor":
                    values[number] = outdoor_c
                case "temperature":
                    values[number] = state.outlet_c[at] if tap.node is None else state.node_c[tap.node]
                case "pressure":
                    lower = 0.0 if tap.minus is None else state.pressure_kpa[tap.minus]
                    values[number] = state.pressure_kpa[tap.node] - lower
                case "flow":
                    values[number] = state.flow_kg_s[at]
                case "opening":
                    values[number] = state.opening[at]
                case "heat":
                    taken_kw = self._kj_kg_k * state.flow_kg_s[at] * (state.inlet_c[at] - state.outlet_c[at])
                    values[number] = -taken_kw if at in self._suppliers else taken_kw
        return values.T

    def to_readings(self, values: np.ndarray) -> np.ndarray:
        return (values - self.zero) / self.scale

    def noisy(self, readings: np.ndarray, shocks: np.ndarray) -> np.ndarray:
        """Add noise, given standard normal `shocks`. Two runs with the same shocks have the same noise."""
        values = self.scale * readings + self.zero
        return readings + shocks * (self._fixed_noise + self._relative_noise * np.abs(values)) / self.scale
