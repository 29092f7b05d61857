"""An exchanger between two circuits of a network."""

from typing import Any

from pydantic import Field

from faultgraph.plant.components.entry import Name, Positive
from faultgraph.plant.components.heat_transfer import counterflow_kw_k
from faultgraph.plant.components.source import Supplier


class Exchanger(Supplier):
    """Counterflow. It is a consumer at `from` and a source at `to`, and keeps their water apart."""

    start: Name = Field(alias="from")
    end: Name = Field(alias="to")
    ua_kw_k: Positive
    design_flow_kg_s: Positive
    pressure_drop_kpa: Positive = 20.0
    """On each side, at the design flow."""

    def conductance_kw_k(self, primary_kw_k: Any, secondary_kw_k: Any) -> Any:
        """Heat passed for each kelvin between the inlets, given each side's flow times its heat capacity."""
        return counterflow_kw_k(primary_kw_k, secondary_kw_k, self.ua_kw_k)
