"""Faults that return the network's water too warm: a fouled exchanger, and a bypass."""

from typing import TYPE_CHECKING

import numpy as np

from faultgraph.plant.faults.mechanism import Effects, Mechanism, UsualRange

if TYPE_CHECKING:
    from faultgraph.plant.estimates.asset_readings import AssetReadings
    from faultgraph.plant.estimates.substation import SubstationEstimates
    from faultgraph.plant.topology.installation import Installation

DAY_MIN = 1440.0
UA_SHARES = (0.05, 0.12, 0.2, 0.3, 0.45, 0.65, 1.0)  # that are tried against an alarm's readings


class Fouling(Mechanism):
    """A circuit's exchanger loses a share of its UA."""

    name = "fouling"
    check = "the exchanger for scale and sludge, and the pressure drop across it"
    wears = True
    in_substation = UsualRange((0.25, 0.85), growth_min=(2 * DAY_MIN, 30 * DAY_MIN))
    breaks = ("exchanger_ua", "apparent_ua", "valve_law", "primary_return", "excess_flow")
    moves, moves_primary = ("primary_return_temperature", "opening"), ("return_temperature", "flow")
    size_wording = {"exchanger_ua": ("UA up {:.0f}%", "UA down {:.0f}%")}

    def substation_sites(self, installation: "Installation") -> list[str]:
        return list(installation.circuits)

    def effects(self, progress: np.ndarray, severity: float) -> Effects:
        return Effects(ua_lost=progress * severity)

    def size(self, known: "SubstationEstimates", site: str, alarm: "AssetReadings") -> str:
        """The share of its UA at which the exchanger would cool the network's water as little as it does."""
        circuit = known.circuits[site]
        primary_c, steady = known.primary_supply_c, circuit.is_steady
        found = primary_c and circuit.outlet_c and steady and (primary_c - circuit.outlet_c).where(steady)
        weight_kw, found_k, *tried_k = alarm.where_known(
            circuit.heat_kw, found, *map(circuit.cooling_k, UA_SHARES)
        )
        share = np.interp(found_k @ weight_kw, [cooling_k @ weight_kw for cooling_k in tried_k], UA_SHARES)
        return f"UA down {1 - share:.0%}" if weight_kw.sum() and share < 0.95 else ""

    def unexplained_flow(self, known: "SubstationEstimates", alarm: "AssetReadings") -> np.ndarray | None:
        """A fouled exchanger needs the more extra flow, the higher the load."""
        flows = known.flow_kg_s, *map(known.needed_kg_s, UA_SHARES)
        flow, *fouled, sound = alarm.where_known(*map(known.while_drawing, flows))
        if len(flow) < 2:
            return None
        excess, shapes = flow - sound, np.array(fouled) - sound
        shape = shapes[abs(shapes.mean(1) - excess.mean()).argmin()]
        return excess - shape * excess.mean() / max(shape.mean(), 1e-12)


class Bypass(Mechanism):
    """A share of the design flow goes from the primary supply straight to the return."""

    name = "bypass"
    check = "bypass and summer valves, and three-way valves, between the primary supply and return"
    wears = True
    in_substation = UsualRange((0.02, 0.3))
    breaks = ("excess_flow", "primary_return", "apparent_ua")
    moves_primary = ("return_temperature", "flow")

    def substation_sites(self, installation: "Installation") -> list[str]:
        return [installation.name]

    def effects(self, progress: np.ndarray, severity: float) -> Effects:
        return Effects(bypass=progress * severity)

    def size(self, known: "SubstationEstimates", site: str, alarm: "AssetReadings") -> str:
        flow, needed = alarm.where_known(known.measured(site, "flow") or known.flow_kg_s, known.needed_kg_s())
        if not len(flow) or (passing := np.median(flow - needed)) <= 0:
            return ""
        kg_h = float(f"{3600 * passing:.2g}")
        return f"{kg_h:,g} kg/h, {passing / known.installation.design_flow_kg_s:.0%} of the design flow"

    def unexplained_flow(self, known: "SubstationEstimates", alarm: "AssetReadings") -> np.ndarray | None:
        """A bypass passes the same flow at any load."""
        flow, needed = alarm.where_known(*map(known.while_drawing, (known.flow_kg_s, known.needed_kg_s())))
        return flow - needed - np.median(flow - needed) if len(flow) > 1 else None
