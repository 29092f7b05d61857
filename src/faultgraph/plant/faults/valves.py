"""Faults of control valves."""

from typing import TYPE_CHECKING

import numpy as np

from faultgraph.plant.faults.mechanism import CIRCUIT_SIDE, PRIMARY_SIDE, Effects, Mechanism, UsualRange

if TYPE_CHECKING:
    from faultgraph.plant.schema import Plant
    from faultgraph.plant.topology.installation import Installation
    from faultgraph.plant.topology.network import Network
    from faultgraph.plant.topology.reach import Waterways

SPRINGS_SHUT = 0.2  # of stuck valves whose range goes down to 0: an actuator without power closes its valve


class ValveFault(Mechanism):
    group = "valve"
    moves, moves_primary = CIRCUIT_SIDE, PRIMARY_SIDE

    def substation_sites(self, installation: "Installation") -> list[str]:
        return list(installation.circuits)


class ValveStuck(ValveFault):
    """It stands at a share of its opening; in a circuit, of its mean flow on the day before (Eq. 17)."""

    name = "valve_stuck"
    check = "the valve's actuator, its power and linkage, and whether it is set to manual"
    severity_limits, sound = (0, 5), 1.0
    in_network, in_substation = UsualRange((0.6, 0.92)), UsualRange((0.0, 1.6))
    voids = "control"
    breaks = ("supply_control", "heating_supply", "daily_demand")
    size_wording = {
        "supply_control": ("supply {:.1f} K above its set point", "supply {:.1f} K below its set point")
    }

    def network_sites(self, plant: "Plant", network: "Network") -> tuple[list[str], list[str]]:
        return [network.branches[valve].component for valve in network.controls], list(plant.valves)

    def likely_severity(self, drawn: float, low: float, high: float, rng: np.random.Generator) -> float:
        return 0.0 if low == 0 and rng.random() < SPRINGS_SHUT else drawn

    def effects(self, progress: np.ndarray, severity: float) -> Effects:
        return Effects(seized=progress, seized_at=severity)

    def moves_in_network(self, ways: "Waterways") -> dict[str, set[int]]:
        return {"opening": ways.end, "flow": ways.along, "heat": ways.along, "temperature": ways.after}


class ValveLeaking(ValveFault):
    """A share of the design flow passes the shut valve."""

    name = "valve_leaking"
    check = "whether the valve shuts: its seat, dirt under it, and the actuator's end stop"
    in_substation = UsualRange((0.03, 0.3))
    breaks = ("standstill", "supply_control", "heating_supply", "valve_law")
    sides = {"supply_control": 1, "heating_supply": 1, "standstill": 1}  # it cannot cool

    def effects(self, progress: np.ndarray, severity: float) -> Effects:
        return Effects(valve_leak=progress * severity)


class ValveHunting(ValveFault):
    """Its flow swings by a share of what the set point needs."""

    name = "valve_hunting"
    check = "the controller's gain and integral time, and whether the valve is too large"
    in_substation = UsualRange((0.15, 0.8))
    breaks = ("hunting",)

    def effects(self, progress: np.ndarray, severity: float) -> Effects:
        return Effects(swing=progress * severity)
