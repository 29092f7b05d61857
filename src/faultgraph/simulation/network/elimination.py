"""Many linear systems on one sparse graph, solved at once.

A sparse library would factorise each episode's matrix anew. Here the order of elimination is planned
once for the graph, and each round of it is a few array operations over all episodes.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

RIGHT_SIDE = -1  # the right-hand side is eliminated as one more column
DENSE_ENTRIES = 600  # up to here a dense product takes less time than the call of a sparse one


class Sum:
    """Adds rows into `size` bins, as `np.add.at` does, at the speed of a matrix product."""

    def __init__(self, bins: np.ndarray, size: int) -> None:
        rows = np.arange(len(bins))
        self._matrix = sparse.csr_array((np.ones(len(bins)), (bins, rows)), shape=(size, len(bins)))
        if size * len(bins) <= DENSE_ENTRIES:
            self._matrix = self._matrix.toarray()

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self._matrix @ rows


class Slots(dict[tuple[int, int], int]):
    """Where each (row, column) entry of the matrix is stored; asking for a new one makes room for it."""

    def __missing__(self, entry: tuple[int, int]) -> int:
        self[entry] = len(self)
        return self[entry]

    def of(self, entries: list[tuple[int, int]]) -> np.ndarray:
        return np.array([self[entry] for entry in entries], dtype=np.intp)


@dataclass(frozen=True)
class Round:
    """Nodes that share no link, and can so be eliminated together."""

    pivots: np.ndarray
    diagonal: np.ndarray
    row: np.ndarray  # slots of the pivots' rows, right-hand side included
    row_pivot: np.ndarray  # the pivot of each of those, as a place in `pivots`
    row_column: np.ndarray
    left: np.ndarray  # each update takes the product of a `left` and a `right` slot from a target
    right: np.ndarray
    targets: np.ndarray
    per_target: Sum
    per_pivot: Sum


class GraphSolver:
    """Gaussian elimination for diagonally dominant matrices with the pattern of the given links."""

    def __init__(self, nodes: int, start: np.ndarray, end: np.ndarray) -> None:
        links = list(zip(start.tolist(), end.tolist(), strict=True))
        neighbours: dict[int, set[int]] = {node: set() for node in range(nodes)}
        for a, b in links:
            neighbours[a] |= {b} - {a}
            neighbours[b] |= {a} - {b}
        slots = Slots()
        given = slots.of(
            [(node, node) for node in range(nodes)]
            + [(node, RIGHT_SIDE) for node in range(nodes)]
            + links
            + [(b, a) for a, b in links]
        )
        self._rounds = []
        while neighbours:
            self._rounds.append(plan_round(neighbours, slots))
        self._assemble = Sum(given, len(slots))

    def solve(
        self, diagonal: np.ndarray, at_start: np.ndarray, at_end: np.ndarray, right_side: np.ndarray
    ) -> np.ndarray:
        """Solve A·x = `right_side`. Arrays are (node, episode) or (link, episode).

        Each link adds `at_start` to A[start, end] and `at_end` to A[end, start].
        """
        entries = self._assemble(np.concatenate([diagonal, right_side, at_start, at_end]))
        for step in self._rounds:
            entries[step.row] /= entries[step.diagonal][step.row_pivot]
            entries[step.targets] -= step.per_target(entries[step.left] * entries[step.right])
        solution = np.empty((len(diagonal) + 1, diagonal.shape[1]))
        solution[RIGHT_SIDE] = -1.0
        for step in reversed(self._rounds):
            solution[step.pivots] = -step.per_pivot(entries[step.row] * solution[step.row_column])
        return solution[:RIGHT_SIDE]


def choose_pivots(neighbours: dict[int, set[int]]) -> list[int]:
    """Unlinked nodes of nearly the least degree, which keeps both the fill and the rounds few."""
    by_degree = sorted(neighbours, key=lambda node: len(neighbours[node]))
    most = max(len(neighbours[by_degree[0]]) + 1, 3)
    pivots: list[int] = []
    touched: set[int] = set()
    for node in by_degree:
        if len(neighbours[node]) <= most and node not in touched:
            pivots.append(node)
            touched |= neighbours[node]
    return pivots


def plan_round(neighbours: dict[int, set[int]], slots: Slots) -> Round:
    """Take the next pivots out of `neighbours`, and join up the nodes that they leave behind."""
    pivots = choose_pivots(neighbours)
    row, updates = [], []
    for place, pivot in enumerate(pivots):
        around = neighbours.pop(pivot)
        columns = [*sorted(around), RIGHT_SIDE]
        row += [(place, pivot, column) for column in columns]
        updates += [(node, pivot, column) for node in sorted(around) for column in columns]
        for node in around:
            neighbours[node] = (neighbours[node] | around) - {node, pivot}
    row_pivot = np.array([place for place, _, _ in row])
    targets, bins = np.unique(slots.of([(i, j) for i, _, j in updates]), return_inverse=True)
    return Round(
        pivots=np.array(pivots),
        diagonal=slots.of([(pivot, pivot) for pivot in pivots]),
        row=slots.of([(pivot, column) for _, pivot, column in row]),
        row_pivot=row_pivot,
        row_column=np.array([column for _, _, column in row]),
        left=slots.of([(i, pivot) for i, pivot, _ in updates]),
        right=slots.of([(pivot, j) for _, pivot, j in updates]),
        targets=targets,
        per_target=Sum(bins, len(targets)),
        per_pivot=Sum(row_pivot, len(pivots)),
    )
