"""How consumers get the flow that they want. Arrays are (branch, episode)."""

import numpy as np

from faultgraph.simulation.network.arrays import NetworkArrays
from faultgraph.simulation.network.resistance import SHUT
from faultgraph.simulation.network.state import State
from faultgraph.simulation.network.transport import TRICKLE_KG_S


class Control:
    """A named valve moves towards its consumer's wanted flow; without one, a regulator caps the flow."""

    def __init__(self, arrays: NetworkArrays) -> None:
        controls = arrays.network.controls
        self._valves = [
            (valves, np.array([controls[valve] for valve in valves]), spec)
            for valves, spec in arrays.stacked(controls, apart="characteristic")
        ]
        self._in_order = list(controls)
        self._regulated = np.setdiff1d(
            arrays.of_kind("building", "substation", "primary", "bypass"), [*controls.values()]
        )
        buildings = np.intersect1d(self._regulated, arrays.of_kind("building"))
        self._gradual = buildings[np.isnan(arrays.column(buildings, "fixed_drop_k")[:, 0])]

    def opening(
        self, before: State, wanted_kg_s: np.ndarray, pace: np.ndarray, known: np.ndarray | None
    ) -> np.ndarray:
        """Change each valve's Kv by (wanted flow / flow)^pace, which is stable for any pace up to 1.

        Openings that are `known`, as (episode, control valve), overrule that.
        """
        opening = before.opening.copy()
        for valves, consumers, spec in self._valves:
            wanted = np.maximum(wanted_kg_s[consumers], TRICKLE_KG_S)
            change = pace * np.log(wanted / np.maximum(before.flow_kg_s[consumers], TRICKLE_KG_S))
            if spec.characteristic == "linear":
                opening[valves] = np.maximum(opening[valves], SHUT) * np.exp(change)
            else:
                opening[valves] += change / np.log(spec.rangeability)
        if known is not None:
            opening[self._in_order] = np.where(np.isnan(known.T), opening[self._in_order], known.T)
        return opening.clip(0.0, 1.0)

    def limit_kg_s(self, before: State, wanted_kg_s: np.ndarray, pace: np.ndarray) -> np.ndarray:
        """Radiators' regulators go at the pace of a valve; those that hold a drop or a set point, at once."""
        limit = np.full_like(wanted_kg_s, np.inf)
        limit[self._regulated] = wanted_kg_s[self._regulated]
        gradual = self._gradual
        limit[gradual] += (1 - pace) * (before.flow_kg_s[gradual] - limit[gradual])
        return limit
