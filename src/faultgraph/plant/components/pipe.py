"""Pipes, with their friction and heat loss, and the manifolds where they meet."""

import math
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from faultgraph.plant.arrays import namespace
from faultgraph.plant.components.entry import Entry, Name, NonNegative, Positive, Water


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
    friction_model: Literal["colebrook", "nikuradse"] = "colebrook"
    """How it follows from them. Nikuradse's, for fully rough pipes, is pandapipes' default."""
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
    def friction_law(self) -> str:
        return self.friction_model if self.friction_factor is None else "fixed"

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

    def thermal_mass_kg(self, water: Water) -> float:
        """The water inside, plus as much water as would store the heat that the wall does."""
        return self.volume_m3 * water.density_kg_m3 + self.wall_j_k / water.heat_capacity_j_kg_k

    def cooling_per_s(self, water: Water) -> float:
        """Water's excess over the ground falls as exp(−cooling · its time in the pipe) (Eq. 8)."""
        return self.loss_w_k / (self.thermal_mass_kg(water) * water.heat_capacity_j_kg_k)

    def resistance(self, flow_kg_s: Any, water: Water) -> Any:
        """R = 8fL/(π²ρD⁵) of Δp = R·m², in kPa/(kg/s)²."""
        diameter_m = self.diameter_mm / 1000
        friction = self.friction_factor
        if friction is None:
            reynolds = 4 * abs(flow_kg_s) / (math.pi * diameter_m * water.viscosity_pa_s) + 1.0
            roughness = self.roughness_mm / self.diameter_mm / 3.7
            if self.friction_model == "nikuradse":
                friction = 64 / reynolds + 1.325 / np.log(roughness + 1e-12) ** 2
            else:  # Swamee and Jain's explicit form of Colebrook's equation
                inner = roughness + 5.74 / (reynolds + 100) ** 0.9
                turbulent = 1.325 / namespace(inner).log(inner) ** 2
                friction = ((64 / reynolds) ** 4 + turbulent**4) ** 0.25  # laminar at low flow
        pascals = 8 * friction * self.length_m / (math.pi**2 * water.density_kg_m3 * diameter_m**5)
        return self.resistance_factor * pascals / 1000


class Manifold(Entry):
    """A place that is a part of its own. Other places need no entry."""

    max_pressure_kpa: Positive | None = None
    """The most that it may have between supply and return."""
