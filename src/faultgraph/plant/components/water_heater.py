"""A substation's tap water heater, direct or with a tank."""

from typing import Self

from pydantic import Field, model_validator

from faultgraph.plant.arrays import Array
from faultgraph.plant.components.entry import Celsius, Identifiable, Name, NonNegative, Positive, Water
from faultgraph.plant.components.heat_transfer import UA_EXPONENT, at_load, hot_side_cooling_k

LEAST_COOLING_K = 3.0
TYPICAL_LOG_MEAN_K = 8.0  # across the exchanger at the mean load, which is far below its peak


class WaterHeater(Identifiable):
    """A counterflow exchanger for the cold water that taps draw, mixed with the circulation's return."""

    at: Name | None = None
    """Its substation; by default the only one."""
    installed: bool = True
    """False in those substations of a fleet that heat no tap water."""
    set_point_c: Celsius = 55.0
    cold_water_c: Celsius = 10.0
    mean_kw: Positive = 10.0
    circulation_share: float = Field(default=0.25, ge=0, le=1)
    """The share of `mean_kw` that the circulation loses, day and night."""
    circulation_drop_k: Positive = 5.0
    """How much cooler the circulation comes back."""
    ua_kw_k: Positive | None = None
    """Of the exchanger, at `mean_kw`."""
    tank_l: NonNegative = 0.0
    """0 heats the water directly. A tank has a charging pump, and evens the draws out."""

    @model_validator(mode="after")
    def _heats_the_water(self) -> Self:
        if self.set_point_c <= self.cold_water_c:
            raise ValueError("`set_point_c` must be above `cold_water_c`")
        return self

    @property
    def circulation_kw(self) -> float:
        return self.circulation_share * self.mean_kw

    def turnover_h(self, water: Water) -> float:
        """The time in which the mean load uses up a full tank's heat."""
        stored_kj = self.tank_l * water.density_kg_m3 / 1000 * water.kj_kg_k
        return stored_kj * (self.set_point_c - self.cold_water_c) / self.mean_kw / 3600

    def primary_kw_k(self, heat_kw: Array, primary_c: Array, water_c: Array | None = None) -> Array:
        """The network's flow, times its heat capacity, that gives the water `heat_kw`."""
        water_c = self.set_point_c if water_c is None else water_c
        circulating_kw = heat_kw.clip(None, self.circulation_kw)
        water_kw_k = circulating_kw / self.circulation_drop_k + (heat_kw - circulating_kw) / (
            water_c - self.cold_water_c
        )
        entering_c = water_c - heat_kw / (water_kw_k + 1e-9)
        ua_kw_k = at_load(
            self.ua_kw_k or self.mean_kw / TYPICAL_LOG_MEAN_K, heat_kw / self.mean_kw, UA_EXPONENT
        )
        return heat_kw / hot_side_cooling_k(heat_kw / ua_kw_k, primary_c, water_c, entering_c).clip(
            LEAST_COOLING_K, None
        )
