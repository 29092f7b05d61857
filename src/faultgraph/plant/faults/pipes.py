"""Faults of a network's pipes."""

from typing import TYPE_CHECKING

import numpy as np

from faultgraph.plant.faults.mechanism import Effects, Mechanism, UsualRange

if TYPE_CHECKING:
    from faultgraph.plant.schema import Plant
    from faultgraph.plant.topology.network import Network
    from faultgraph.plant.topology.reach import Waterways


class PipeFault(Mechanism):
    def network_sites(self, plant: "Plant", network: "Network") -> tuple[list[str], list[str]]:
        """Sensors seldom tell a return pipe from its supply pipe, so by default only the latter is a site."""
        pipes = [branch for branch in network.branches if branch.kind == "pipe"]
        return [pipe.component for pipe in pipes if pipe.side == "supply"], [pipe.component for pipe in pipes]


class Leak(PipeFault):
    """A share of the pipe's flow leaves at its end (Eq. 19)."""

    name = "leak"
    check = "the make-up water, the leak detection wires, and chambers along the pipe"
    in_network = UsualRange((0.05, 0.3))
    voids = "tight"

    def effects(self, progress: np.ndarray, severity: float) -> Effects:
        return Effects(leak=progress * severity)

    def moves_in_network(self, ways: "Waterways") -> dict[str, set[int]]:
        return {
            "flow": ways.before | ways.end,
            "heat": ways.before,
            "pressure": ways.along,
            "opening": ways.after,
        }


class Blockage(PipeFault):
    """The pipe loses a share of its diameter (Eq. 13)."""

    name = "blockage"
    check = "strainers and half-shut valves along the pipe"
    in_network = UsualRange((0.15, 0.4))
    voids = "hydraulic"

    def effects(self, progress: np.ndarray, severity: float) -> Effects:
        return Effects(diameter_lost=progress * severity)

    def moves_in_network(self, ways: "Waterways") -> dict[str, set[int]]:
        return {"pressure": ways.after if ways.is_supply else ways.before, "opening": ways.along}
