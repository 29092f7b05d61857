"""Pumps, by their curve of head against flow."""

from typing import Any

from faultgraph.plant.components.entry import Inline, NonNegative, Positive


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
