"""The moves of the parameters that best explain the residuals, and how sure each is."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, sparse

from faultgraph.plant.rules import derive_rules
from faultgraph.plant.schema import Plant
from faultgraph.plant.update.parameters import Parameter, moved, tied
from faultgraph.plant.update.samples import Samples

NUDGE = 1e-4
OUTLIER = 2.4  # standard deviations at which Cauchy's loss halves a sample's weight
LEAST_SCATTER = 0.05  # of a rule's tolerance
ALIKE_SAMPLES = 4  # errors last for about an hour, so this many samples count as one
MAX_PASSES = 64  # over the data for one set of slopes


class Fit:
    """Robust Gauss–Newton with a Gaussian prior. Residuals are in units of their rules' tolerances."""

    def __init__(
        self, plant: Plant, samples: Samples, allowed: np.ndarray, parameters: Sequence[Parameter]
    ) -> None:
        self.plant, self.samples, self.allowed = plant, samples, allowed
        self.parameters = _affordable([parameter for parameter in parameters if parameter.rules])
        self.moves = np.zeros(len(self.parameters))
        self.held = np.zeros(len(self.parameters), dtype=bool)
        self.errors = self._spreads()
        self.scatter = np.ones(allowed.shape[1])
        self._misfit = self._misfit_at(self.moves)
        self._slopes = sparse.csc_array((allowed.size, len(self.parameters)))

    def proposal(self) -> Plant:
        return moved(self.plant, list(zip(self.parameters, self.moves, strict=True)))

    def misfit(self, usable: np.ndarray) -> np.ndarray:
        return np.where(usable, self._misfit, np.nan)

    def linearise(self) -> None:
        """Find the slopes, nudging together those parameters that share no rule."""
        columns = {}
        for group in _passes(self.parameters):
            nudged = self._misfit_at(self.moves + NUDGE * np.isin(np.arange(len(self.moves)), group))
            slopes = np.nan_to_num((nudged - self._misfit) / NUDGE)
            for number in group:
                own = np.isin(np.arange(slopes.shape[1]), list(self.parameters[number].rules))
                columns[number] = sparse.csc_array((slopes * own).reshape(-1, 1))
        if columns:
            self._slopes = sparse.hstack([columns[number] for number in sorted(columns)], format="csc")

    def descend(self, usable: np.ndarray, steps: int) -> None:
        """Take steps on the `usable` (sample, rule) pairs."""
        free = np.flatnonzero(~self.held)
        low, high = self._bounds()
        slopes, prior = self._slopes[:, free], self._spreads()[free] ** -2.0
        for _ in range(steps if len(free) else 0):
            misfit = self.misfit(usable)
            self.scatter = np.maximum(
                _scatter(misfit), self.scatter / 3
            )  # narrowing slowly keeps the nearest mode
            weights = np.nan_to_num(1 / (self.scatter**2 + (misfit / OUTLIER) ** 2)).ravel() / ALIKE_SAMPLES
            curvature = linalg.cho_factor(
                (slopes.T @ (sparse.diags_array(weights) @ slopes)).toarray() + np.diag(prior)
            )
            gradient = slopes.T @ (weights * np.nan_to_num(misfit).ravel()) + prior * self.moves[free]
            self.moves[free] = (self.moves[free] - linalg.cho_solve(curvature, gradient)).clip(
                low[free], high[free]
            )
            self._misfit = self._misfit_at(self.moves)
        if steps and len(free):
            self.errors[free] = np.sqrt(np.diag(linalg.cho_solve(curvature, np.eye(len(free)))))

    def at_limit(self) -> np.ndarray:
        low, high = self._bounds()
        return (self.moves <= low) | (self.moves >= high)

    def identified(self) -> np.ndarray:
        """Whether the data has at least halved the doubt about each parameter."""
        return self.errors < self._spreads() / 2

    def hold(self, which: np.ndarray) -> None:
        """Put parameters back where they were, and keep them there."""
        self.held |= which
        self.put_back(which)

    def put_back(self, which: np.ndarray) -> None:
        self.moves[which] = 0.0
        self._misfit = self._misfit_at(self.moves)

    def tie(self, numbers: Sequence[int]) -> None:
        """Fit these parameters as one from now on."""
        rest = [number for number in range(len(self.parameters)) if number not in numbers]
        joint = sparse.csc_array(self._slopes[:, numbers].sum(1).reshape(-1, 1))
        self._slopes = sparse.hstack([self._slopes[:, rest], joint], format="csc")
        self.parameters = [*(self.parameters[k] for k in rest), tied([self.parameters[k] for k in numbers])]
        self.moves = np.append(self.moves[rest], self.moves[numbers].mean())
        self.errors = np.append(self.errors[rest], self.parameters[-1].kind.spread)
        self.held = np.append(self.held[rest], False)
        self._misfit = self._misfit_at(self.moves)

    def _spreads(self) -> np.ndarray:
        return np.array([parameter.kind.spread for parameter in self.parameters])

    def _bounds(self) -> np.ndarray:
        return np.array([parameter.bounds(self.plant) for parameter in self.parameters]).reshape(-1, 2).T

    def _misfit_at(self, moves: np.ndarray) -> np.ndarray:
        plant = moved(self.plant, list(zip(self.parameters, moves, strict=True)))
        return self.samples.residuals(derive_rules(plant, self.samples.sensors)) / self.allowed


def _scatter(misfit: np.ndarray) -> np.ndarray:
    """Each rule's standard deviation about zero, from the median so that faults do not widen it."""
    medians = np.ma.median(np.ma.masked_invalid(abs(misfit)), axis=0).filled(1.0)
    return np.maximum(1.48 * medians, LEAST_SCATTER)


def _passes(parameters: Sequence[Parameter]) -> list[list[int]]:
    groups: list[tuple[list[int], set[int]]] = []
    for number, parameter in enumerate(parameters):
        group = next((group for group in groups if group[1].isdisjoint(parameter.rules)), None)
        if group is None:
            groups.append(group := ([], set()))
        group[0].append(number)
        group[1].update(parameter.rules)
    return [numbers for numbers, _ in groups]


def _affordable(parameters: list[Parameter]) -> list[Parameter]:
    """Rules that sum over a large network join all their parameters, so there kinds are fitted as one."""
    while len(_passes(parameters)) > MAX_PASSES:
        kinds = {
            parameter.kind: [p for p in parameters if p.kind is parameter.kind] for parameter in parameters
        }
        costliest = max(kinds, key=lambda kind: len(_passes(kinds[kind])))
        parameters = [parameter for parameter in parameters if parameter.kind is not costliest]
        if costliest.section != "sensors":
            parameters.append(tied(kinds[costliest]))
    return parameters
