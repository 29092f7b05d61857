"""The parts of a heating network, as a data sheet gives them.

Parts stand at places. A place is any name: it has a supply side and a return side, which pipes join to
those of other places, and which a source, a building or an exchanger joins to each other.
"""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

from faultgraph.plant.arrays import namespace

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Names = Annotated[tuple[Name, ...], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)]
Positive = Annotated[float, Field(gt=0, le=1e9)]
NonNegative = Annotated[float, Field(ge=0, le=1e9)]
Minutes = Annotated[float, Field(ge=0, le=1440)]
Celsius = Annotated[float, Field(ge=-80, le=250)]


class Entry(BaseModel):
    """Anything written in a plant file: unchangeable, and with no key that we do not know."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, populate_by_name=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class Water(Entry):
    density_kg_m3: float = Field(default=978.0, ge=500, le=2000)
    heat_capacity_j_kg_k: float = Field(default=4190.0, ge=1000, le=10000)
    viscosity_pa_s: Positive = 4.7e-4
    """Matters only to pipes that give a roughness."""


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


class Exchanger(Supplier):
    """Counterflow. It is a consumer at `from` and a source at `to`, and keeps their water apart."""

    start: Name = Field(alias="from")
    end: Name = Field(alias="to")
    ua_kw_k: Positive
    design_flow_kg_s: Positive
    pressure_drop_kpa: Positive = 20.0
    """On each side, at the design flow."""


class Inline(Entry):
    """A part that belongs to another (`at`), or stands alone between two places (`from`, `to`)."""

    at: Name | None = None
    start: Name | None = Field(default=None, alias="from")
    end: Name | None = Field(default=None, alias="to")

    @model_validator(mode="after")
    def _stands_somewhere(self) -> Self:
        if (self.start is None) != (self.end is None) or (self.at is None) == (self.start is None):
            raise ValueError("give either `at`, or both `from` and `to`")
        return self


class Pump(Inline):
    """Δp = head_factor · (head_kpa + slope·m − droop·m²), with m in kg/s."""

    head_kpa: Positive
    """At no flow."""
    slope_kpa_per_kg_s: float = 0.0
    droop_kpa_per_kg2_s2: NonNegative = 0.0
    head_factor: Positive = 1.0
    """As found over as designed; `plant update` sets it."""

    def rise_kpa(self, flow_kg_s: Any) -> Any:
        droop = self.droop_kpa_per_kg2_s2 * flow_kg_s * abs(flow_kg_s)
        return self.head_factor * (self.head_kpa + self.slope_kpa_per_kg_s * flow_kg_s - droop)


class Valve(Inline):
    """At a building or an exchanger it follows the demand; between two places it stays at `opening`."""

    kvs_m3_h: Positive
    """Left out, it gives the same pressure drop at the design flow as the nearest other valve."""
    inherited_from: Name | None = None
    """Set on reading, where the size was left out."""
    characteristic: Literal["equal_percentage", "linear"] = "equal_percentage"
    rangeability: float = Field(default=30.0, gt=1)
    opening: float = Field(default=1.0, ge=0, le=1)
    kvs_factor: Positive = 1.0
    """As found over as designed; `plant update` sets it."""

    def kv_m3_h(self, opening: Any) -> Any:
        """The flow coefficient at an opening from 0 to 1."""
        share = opening if self.characteristic == "linear" else self.rangeability ** (opening - 1)
        return self.kvs_factor * self.kvs_m3_h * share

    def resistance(self, opening: Any, water: Water) -> Any:
        """R of Δp = R·m², in kPa/(kg/s)². Kv is the flow of cold water at 100 kPa."""
        return 0.1 * 3600**2 / (water.density_kg_m3 * self.kv_m3_h(opening) ** 2)


class Pipe(Entry):
    """A supply and a return pipe, named `supply_NAME` and `return_NAME`, unless `side` says one of them."""

    start: Name = Field(alias="from")
    """The end nearer the source, for a return pipe too."""
    end: Name = Field(alias="to")
    side: Literal["both", "supply", "return"] = "both"
    length_m: float = Field(gt=0, le=100_000)
    diameter_mm: float = Field(ge=2, le=5000)
    """Inside. Left out, it is that of the pipe that feeds this one."""
    inherited_from: Name | None = None
    """Set on reading, where the size was left out."""
    friction_factor: Positive | None = None
    """Darcy's. Left out, it follows from the roughness and the flow."""
    roughness_mm: NonNegative = 0.05
    loss_w_m_k: NonNegative | None = None
    """Left out, it follows from `insulation_mm`, or else is 0.25."""
    insulation_mm: NonNegative | None = None
    insulation_w_m_k: Positive = 0.026
    wall_mm: NonNegative = 0.0
    wall_w_m_k: Positive = 50.0
    wall_heat_capacity_j_m3_k: NonNegative = 3.7e6
    resistance_factor: Positive = 1.0
    """As found over as designed; `plant update` sets it."""
    loss_factor: Positive = 1.0
    """As found over as designed; `plant update` sets it."""

    @model_validator(mode="after")
    def _has_a_finite_loss(self) -> Self:
        if self.loss_w_m_k is None and self.insulation_mm == 0:
            raise ValueError("a bare pipe needs `loss_w_m_k`")
        return self

    @property
    def volume_m3(self) -> float:
        return math.pi / 4 * (self.diameter_mm / 1000) ** 2 * self.length_m

    @property
    def wall_j_k(self) -> float:
        """The heat capacity of the whole wall."""
        section_m2 = math.pi * self.wall_mm * (self.diameter_mm + self.wall_mm) / 1e6
        return section_m2 * self.length_m * self.wall_heat_capacity_j_m3_k

    @property
    def loss_w_k(self) -> float:
        """The whole pipe's loss for each kelvin above the ground."""
        per_metre = 0.25 if self.loss_w_m_k is None else self.loss_w_m_k
        if self.loss_w_m_k is None and self.insulation_mm is not None:
            outer = self.diameter_mm + 2 * self.wall_mm
            wall = math.log(outer / self.diameter_mm) / self.wall_w_m_k
            insulation = math.log(1 + 2 * self.insulation_mm / outer) / self.insulation_w_m_k
            per_metre = 2 * math.pi / (wall + insulation)
        return self.loss_factor * per_metre * self.length_m

    def resistance(self, flow_kg_s: Any, water: Water) -> Any:
        """R = 8fL/(π²ρD⁵) of Δp = R·m², in kPa/(kg/s)²."""
        diameter_m = self.diameter_mm / 1000
        friction = self.friction_factor
        if friction is None:
            # Swamee and Jain's explicit form of Colebrook's equation
            reynolds = 4 * abs(flow_kg_s) / (math.pi * diameter_m * water.viscosity_pa_s) + 1.0
            inner = self.roughness_mm / self.diameter_mm / 3.7 + 5.74 / (reynolds + 100) ** 0.9
            turbulent = 1.325 / namespace(inner).log(inner) ** 2
            friction = ((64 / reynolds) ** 4 + turbulent**4) ** 0.25  # laminar at low flow
        pascals = 8 * friction * self.length_m / (math.pi**2 * water.density_kg_m3 * diameter_m**5)
        return self.resistance_factor * pascals / 1000


class Manifold(Entry):
    """A place that is a part of its own. Other places need no entry."""

    max_pressure_kpa: Positive | None = None
    """The most that it may have between supply and return."""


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
