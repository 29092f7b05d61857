"""Valves, by their flow coefficient."""

from typing import Any, Literal

from pydantic import Field

from faultgraph.plant.components.entry import Inline, Name, Positive, Water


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
