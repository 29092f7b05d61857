"""Heat sources, and the set point that they share with exchangers."""

from typing import Any

from faultgraph.plant.components.entry import Celsius, Entry, Minutes, Name, NonNegative, Positive


class Supplier(Entry):
    """A part that holds its supply temperature on a heating curve."""

    supply_c: Celsius = 70.0
    """The set point at 0 °C outdoors."""
    weather_slope: NonNegative = 0.0
    """Kelvin added to the set point for each kelvin that it is colder outdoors."""
    min_supply_c: Celsius = 0.0
    max_supply_c: Celsius = 150.0

    def set_point_c(self, outdoor_c: Any) -> Any:
        """The set point for an array or tensor of outdoor temperatures."""
        return (self.supply_c - self.weather_slope * outdoor_c).clip(self.min_supply_c, self.max_supply_c)


class Source(Supplier):
    at: Name | None = None
    """Its place; by default a place of its own name."""
    lag_min: Minutes = 10.0
    capacity_kw: Positive | None = None
