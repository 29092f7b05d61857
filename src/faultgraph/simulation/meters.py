"""What the plant's sensors read. Arrays of readings are (..., sensor)."""

from collections.abc import Sequence

import numpy as np

from faultgraph.plant import Plant, Sensor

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
