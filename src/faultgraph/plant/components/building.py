"""A building whose radiators take the network's water directly."""

from typing import Any, Self

from pydantic import Field, model_validator

from faultgraph.plant.components.entry import Celsius, Entry, Minutes, Name, NonNegative, Positive, Water
from faultgraph.plant.components.heat_transfer import Radiators


class Building(Entry):
    """Radiators behind a valve. Without a named valve, it takes just the flow that it needs."""

    at: Name | None = None
    """Its place; by default a place of its own name."""
    design_kw: Positive
    design_outdoor_c: Celsius = -12.0
    no_heat_outdoor_c: Celsius = 18.0
    variation: float = Field(default=0.2, ge=0, lt=1)
    """The largest random departure from the demand, as a share of it."""
    room_c: Celsius = 20.0
    radiator_excess_k: Positive = 47.0
    """The log-mean of water above room at the design load."""
    radiator_exponent: float = Field(default=1.0, ge=0.8, le=2)
    """Output grows with this power of the log-mean; `plant update` sets it."""
    radiator_factor: Positive = 1.0
    """Output as found over as designed; `plant update` sets it."""
    lag_min: Minutes = 15.0
    design_drop_k: Positive = 40.0
    pressure_drop_kpa: Positive = 25.0
    """At the flow that gives the design load with `design_drop_k`."""
    fixed_drop_k: Positive | None = None
    """If given, the water cools by just this much, whatever the radiators."""
    bypass_kg_h: NonNegative = 0.0

    @model_validator(mode="after")
    def _is_heated_when_cold(self) -> Self:
        if self.no_heat_outdoor_c <= self.design_outdoor_c:
            raise ValueError("`no_heat_outdoor_c` must be above `design_outdoor_c`")
        return self

    def design_flow_kg_s(self, water: Water) -> float:
        return (
            1000 * self.design_kw / (water.heat_capacity_j_kg_k * (self.fixed_drop_k or self.design_drop_k))
        )

    def demand_kw(self, outdoor_c: Any) -> Any:
        """The mean demand for an array or tensor of outdoor temperatures."""
        span = self.no_heat_outdoor_c - self.design_outdoor_c
        return (self.design_kw * (self.no_heat_outdoor_c - outdoor_c) / span).clip(0, None)

    @property
    def radiators(self) -> Radiators:
        rated_kw = self.radiator_factor * self.design_kw
        return Radiators(rated_kw, self.radiator_excess_k, self.radiator_exponent, self.room_c)

    def return_c(self, supply_c: Any, capacity_kw_k: Any) -> Any:
        return self.radiators.return_c(supply_c, capacity_kw_k)
