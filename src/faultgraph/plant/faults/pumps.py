"""Faults of a network's pumps, and of a heating circuit's."""

from typing import TYPE_CHECKING

import numpy as np

from faultgraph.plant.faults.mechanism import PRIMARY_SIDE, Effects, Mechanism, UsualRange

if TYPE_CHECKING:
    from faultgraph.plant.estimates.asset_readings import AssetReadings
    from faultgraph.plant.estimates.substation import SubstationEstimates
    from faultgraph.plant.schema import Plant
    from faultgraph.plant.topology.installation import Installation
    from faultgraph.plant.topology.network import Network
    from faultgraph.plant.topology.reach import Waterways


class PumpFailure(Mechanism):
    """A share of the head is left (Eq. 18); in a circuit, of the radiators' flow."""

    name = "pump_failure"
    check = "the pump, its speed setting and fuse, the strainer, and air in the circuit"
    sound, wears = 1.0, True
    in_network, in_substation = UsualRange((0.4, 0.7)), UsualRange((0.05, 0.75))
    voids = "hydraulic"
    breaks = ("radiator_flow", "daily_demand")
    sides = {"daily_demand": -1}
    moves = ("return_temperature", "primary_return_temperature", "flow", "opening")
    moves_primary = PRIMARY_SIDE
    size_wording = {"radiator_flow": ("flow up {:.0f}%", "flow down {:.0f}%")}

    def network_sites(self, plant: "Plant", network: "Network") -> tuple[list[str], list[str]]:
        return list(plant.pumps), list(plant.pumps)

    def substation_sites(self, installation: "Installation") -> list[str]:
        return list(installation.circuits)

    def effects(self, progress: np.ndarray, severity: float) -> Effects:
        return Effects(pumping_lost=progress * (1 - severity))

    def moves_in_network(self, ways: "Waterways") -> dict[str, set[int]]:
        """The control valves make up for the lost pressure, so the buildings get what they got."""
        return {"pressure": ways.along, "opening": ways.after}

    def size(self, known: "SubstationEstimates", site: str, alarm: "AssetReadings") -> str:
        """By the heat meter, since water that returns at room temperature does not tell its flow."""
        circuit = known.circuits[site]
        supply_c, return_c, steady = circuit.measured_supply_c, circuit.measured_return_c, circuit.is_steady
        if len(known.circuits) > 1 or circuit.measured("flow") or not (supply_c and return_c and steady):
            return ""
        due = circuit.expected_kw_k and circuit.expected_kw_k * (supply_c - return_c).where(steady)
        heat_kw, due_kw = alarm.where_known(known.heat_kw, due)
        share = max((heat_kw - known.installation.hot_water_kw).sum(), 0) / max(due_kw.sum(), 1e-9)
        return f"flow down {1 - share:.0%}" if len(heat_kw) and share < 0.95 else ""
