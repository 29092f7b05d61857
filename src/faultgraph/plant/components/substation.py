"""A substation: the primary side that its heating circuits and water heaters share."""

from pydantic import Field

from faultgraph.plant.arrays import Array
from faultgraph.plant.components.curve import Curve, on_curve
from faultgraph.plant.components.entry import Hours, Identifiable, Name, NonNegative, Positive


class Substation(Identifiable):
    """Its circuits and water heaters are in parallel. In a plant without a source, it stands alone."""

    at: Name | None = None
    """Its place in a network; by default a place of its own name."""
    supply_curve: Curve = ((-15.0, 100.0), (12.0, 72.0))
    """The network's supply temperature at the substation, as [outdoor, supply] points in °C."""
    supply_lag_h: Hours = 0.0
    """The time constant with which that supply follows the weather."""
    bypass_kg_h: NonNegative = 0.0
    """What passes from supply to return unused while all is well."""
    steady_draws: float = Field(default=0.0, ge=0, le=1.5)
    """The share of a day's unexplained heat that is the radiators', not the taps'; 1 if draws are steady."""
    radiator_error: float = Field(default=0.0, ge=0, le=0.5)
    """The share by which the radiators' heat, as reckoned from their temperatures, is off in a row."""
    least_heating_kw: NonNegative = 0.0
    """Flows are not judged while the radiators give less. It is the lightest load that was identified on."""
    pressure_drop_kpa: Positive = 50.0
    """In a network, the least that it needs between supply and return at its design flow."""
    tolerances: dict[str, Positive] = Field(default_factory=dict)
    """By rule, in the rule's unit, where the usual one is too tight for this substation."""

    def supply_c(self, outdoor_c: Array) -> Array:
        return on_curve(self.supply_curve, outdoor_c)
