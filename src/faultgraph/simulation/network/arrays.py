"""The plant's network as arrays, so that all parts of a kind are worked out in one operation."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from faultgraph.plant import Plant, build_network
from faultgraph.simulation.network.elimination import GraphSolver, Sum


class NetworkArrays:
    """Branch k runs from node `start[k]` to node `end[k]`."""

    def __init__(self, plant: Plant) -> None:
        self.plant = plant
        self.network = build_network(plant)
        self.branches = self.network.branches
        self.nodes = len(self.network.nodes)
        self.start = np.array([branch.start for branch in self.branches])
        self.end = np.array([branch.end for branch in self.branches])
        # A place with pipes on one side only has a node that nothing touches.
        self.untouched = ~np.isin(np.arange(self.nodes), [self.start, self.end])
        self.free = ~np.isin(np.arange(self.nodes), self.network.references)
        self.leaving, self.entering = Sum(self.start, self.nodes), Sum(self.end, self.nodes)
        self.solver = GraphSolver(self.nodes, self.start, self.end)

    def across(self, at_nodes: np.ndarray) -> np.ndarray:
        return at_nodes[self.start] - at_nodes[self.end]

    def net_inflow(self, flow_kg_s: np.ndarray) -> np.ndarray:
        return self.entering(flow_kg_s) - self.leaving(flow_kg_s)

    def upstream(self, at_nodes: np.ndarray, flow_kg_s: np.ndarray) -> np.ndarray:
        """For each branch, the value at the node that its water comes from."""
        return np.where(flow_kg_s >= 0, at_nodes[self.start], at_nodes[self.end])

    def of_kind(self, *kinds: str) -> np.ndarray:
        return np.flatnonzero([branch.kind in kinds for branch in self.branches])

    def column(self, numbers: Iterable[int], field: str, *, unset: float = np.nan) -> np.ndarray:
        """One value of each of these branches' entries, as (branch, 1)."""
        values = [getattr(self.branches[number].spec, field) for number in numbers]
        return np.array([unset if value is None else value for value in values], dtype=float)[:, None]

    def stacked(self, numbers: Iterable[int], *, apart: str = "") -> list[tuple[np.ndarray, Any]]:
        """Groups of branches, each with one entry whose numbers are (branch, 1) columns.

        The entry's own formulas then serve the whole group. `apart` names the attribute that chooses
        between formulas.
        """
        groups = defaultdict(list)
        for number in numbers:
            groups[getattr(self.branches[number].spec, apart, None)].append(number)
        return [(np.array(group), self._stack(group)) for group in groups.values()]

    def _stack(self, numbers: list[int]) -> Any:
        first = self.branches[numbers[0]].spec
        numeric = [field for field, value in first if isinstance(value, int | float)]
        return first.model_copy(update={field: self.column(numbers, field) for field in numeric})
