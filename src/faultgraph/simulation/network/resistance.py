"""The pressure that each branch takes at a given flow. Arrays are (branch, episode)."""

from collections.abc import Callable

import numpy as np

from faultgraph.simulation.network.arrays import NetworkArrays

SHUT = 1e-4  # the share of its Kvs that a shut valve lets through
STIFF = 1e7  # kPa per kg/s beyond the limit of a flow regulator or a non-return valve


class Resistances:
    def __init__(self, arrays: NetworkArrays) -> None:
        self._water = arrays.plant.water
        self._fixed = np.array([branch.resistance for branch in arrays.branches])[:, None]
        self._valves = arrays.stacked(arrays.of_kind("valve"), apart="characteristic")
        self._pumps = arrays.stacked(arrays.of_kind("pump"))
        self._rough = []  # pipes whose friction changes with the flow
        for pipes, spec in arrays.stacked(arrays.of_kind("pipe"), apart="friction_law"):
            if spec.friction_factor is None:
                self._rough.append((pipes, spec))
            else:
                self._fixed[pipes] = spec.resistance(0.0, self._water)
        for valve in arrays.of_kind("valve"):
            spec = arrays.branches[valve].spec
            if spec.opening == 0 and valve not in arrays.network.controls:
                self._fixed[valve] = spec.resistance(1.0, self._water) / SHUT**2

    def law(
        self, opening: np.ndarray, limit_kg_s: np.ndarray, wear: np.ndarray
    ) -> Callable[[np.ndarray], np.ndarray]:
        """Pressure drop in kPa as a function of flow.

        No branch passes more than `limit_kg_s`. `wear` scales a pump's head and a pipe's resistance.
        """
        resistance = self._fixed * wear
        for valves, spec in self._valves:
            resistance[valves] += spec.resistance(np.maximum(opening[valves], SHUT), self._water)

        def drop_kpa(flow: np.ndarray) -> np.ndarray:
            squared = flow * np.abs(flow)
            drop = resistance * squared + STIFF * np.maximum(flow - limit_kg_s, 0.0)
            for pipes, spec in self._rough:
                drop[pipes] = wear[pipes] * spec.resistance(flow[pipes], self._water) * squared[pipes]
            for pumps, spec in self._pumps:
                drop[pumps] = STIFF * np.minimum(flow[pumps], 0.0) - wear[pumps] * spec.rise_kpa(flow[pumps])
            return drop

        return drop_kpa
