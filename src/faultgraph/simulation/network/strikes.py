"""The effects of faults on the network's branches, row by row."""

import numpy as np

from faultgraph.simulation.faults import Damage
from faultgraph.simulation.network.arrays import NetworkArrays
from faultgraph.simulation.network.state import State

LEAST_DIAMETER = 0.01  # as a share; at 0 a pipe's resistance has no value


class Strikes:
    """Each is one fault at one branch in one episode. Its arrays are (row, strike)."""

    def __init__(self, arrays: NetworkArrays, damage: Damage) -> None:
        found = [
            (arrays.network.index[component], episode, effects)
            for component, strikes in damage.effects.items()
            if component in arrays.network.index
            for episode, effects in strikes
        ]
        branches = np.array([branch for branch, _, _ in found], dtype=int)
        episodes = np.array([episode for _, episode, _ in found], dtype=int)
        self._branches, self._ends = (branches, episodes), (arrays.end[branches], episodes)

        def stacked(effect: str) -> np.ndarray:
            values = np.zeros((damage.shape[1], len(found)))
            for strike, (_, _, effects) in enumerate(found):
                values[:, strike] = getattr(effects, effect)
            return values

        self._seized, self._leak = stacked("seized"), stacked("leak")
        self._kept = 1 - self._seized * (1 - stacked("seized_at"))
        self._wear = (1 - stacked("pumping_lost")) * (1 - stacked("diameter_lost")).clip(LEAST_DIAMETER) ** -5
        self._flow_at_onset, self._opening_at_onset = np.zeros(len(found)), np.ones(len(found))
        self._begun = np.zeros(len(found), dtype=bool)

    def apply(self, row: int, before: State, opening: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Set stuck valves in `opening`. Return the wear of each branch, and the leak at each node."""
        wear, leak_kg_s = np.ones_like(opening), np.zeros_like(before.leak_kg_s)
        if not len(self._begun):
            return wear, leak_kg_s
        branches, stuck = self._branches, self._seized[row] > 0
        self._flow_at_onset = np.where(self._begun, self._flow_at_onset, abs(before.flow_kg_s[branches]))
        self._opening_at_onset = np.where(self._begun, self._opening_at_onset, before.opening[branches])
        self._begun = stuck | (self._leak[row] > 0)
        opening[branches] = np.where(
            stuck, (self._kept[row] * self._opening_at_onset).clip(0, 1), opening[branches]
        )
        np.multiply.at(wear, branches, self._wear[row])
        np.add.at(leak_kg_s, self._ends, self._leak[row] * self._flow_at_onset)
        return wear, leak_kg_s
