"""A sensor: what it measures, where, and in what unit."""

from typing import Any, Literal, Self

from pydantic import model_validator

from faultgraph.plant.components import Entry, Name, Positive, Water
from faultgraph.plant.components.units import SCALES, conversion, spelled

Quantity = Literal[
    "outdoor_temperature",
    "supply_temperature",
    "return_temperature",
    "primary_return_temperature",
    "set_point",
    "flow",
    "differential_pressure",
    "supply_pressure",
    "return_pressure",
    "opening",
    "heat",
    "temperature",
    "power",
    "energy",
    "voltage",
    "angle",
    "other",
]


def _dimension(quantity: str) -> str | None:
    last = quantity.rpartition("_")[2]
    return {"opening": "share", "point": "temperature", "heat": "power", "other": None}.get(last, last)


class Sensor(Entry):
    """A column of the recordings, under the column's own name."""

    measures: Quantity = "other"
    at: Name | None = None
    """A component or a place."""
    unit: str = ""
    """By default °C, kg/s, kPa, kW, kWh, kV or rad, and % for an opening."""
    offset: float = 0.0
    """What it reads too much, in its own unit; `plant update` sets it for thermometers."""
    gain: Positive = 1.0
    """Its reading over the true value."""
    typical: float | None = None
    """A usual reading in its own unit, about which the simulator varies a device's free input."""

    @model_validator(mode="before")
    @classmethod
    def _spell_unit(cls, given: Any) -> Any:
        dimension = _dimension(str(given.get("measures", "other"))) if isinstance(given, dict) else None
        if dimension not in SCALES:
            return given
        default = "%" if dimension == "share" else next(iter(SCALES[dimension]))
        return given | {"unit": spelled(str(given.get("unit") or default), dimension)}

    @property
    def dimension(self) -> str | None:
        return _dimension(self.measures)

    def conversion(self, water: Water) -> tuple[float, float]:
        """The `scale` and `zero` that give the true value, in inside units, as `scale * reading + zero`."""
        scale, zero = (1.0, 0.0)
        if self.dimension is not None:
            scale, zero = conversion(self.unit, self.dimension, water.density_kg_m3)
        return scale / self.gain, zero - scale * self.offset / self.gain

    def in_unit(self, unit: str, water: Water) -> Self:
        """The same sensor, logged in another unit."""
        other = self.model_copy(update={"unit": unit})
        stretch = self.conversion(water)[0] / other.conversion(water)[0]
        other = other.model_copy(update={"offset": self.offset * stretch})
        if self.typical is None:
            return other
        return other.model_copy(
            update={"typical": other.to_reading(self.to_inside(self.typical, water), water)}
        )

    def to_inside(self, reading: Any, water: Water) -> Any:
        scale, zero = self.conversion(water)
        return scale * reading + zero

    def to_reading(self, value: Any, water: Water) -> Any:
        scale, zero = self.conversion(water)
        return (value - zero) / scale
