"""The moves of the parameters that best explain the residuals, and how sure each is."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from faultgraph.plant.fitting.parameters import GAIN, OFFSET, Parameter, move_entries, tied
from faultgraph.plant.fitting.robust import ErrorGroup, fit_robustly
from faultgraph.plant.fitting.samples import HealthySamples
from faultgraph.plant.rules import Rule
from faultgraph.plant.schema import Plant

NUDGE, STALE = 1e-4, 0.05  # moves: for finding a slope, and after which it is found again
STIFF = 100.0  # how much surer it is that like meters are right on average than that any one is
LEAST_SCATTER = 0.05  # of a rule's tolerance
NARROWING = 3.0  # the most by which a rule's scatter shrinks in one round
ALIKE_SAMPLES = 4  # errors last for about an hour, so this many samples count as one
PASSES = 6, 48  # over the data for one set of slopes: the range of their limit
RULES_IN_PASSES = 4000  # which sets that limit, since a pass takes longer on a larger network
SETTLED = 0.05  # of its prior spread; a step that moves no parameter by more needs no new pass
TOLERANCE = 1e-2  # of a round of the fit
AT_LIMIT = 0.01  # of its prior spread; the solver stays just inside the bounds
DENSE_SLOPES = 200_000  # up to so many, a dense solver is the quicker


class NetworkFit:
    """The parameters' moves, fitted in stages. Residuals are in units of their rules' tolerances."""

    def __init__(
        self,
        plant: Plant,
        samples: HealthySamples,
        trial: Plant,
        rules: Sequence[Rule],
        parameters: Sequence[Parameter],
    ) -> None:
        """`trial` is a deep copy of the plant, which the fit changes as it goes. `rules` are its own."""
        self.plant, self.samples, self._trial, self._trial_rules = plant, samples, trial, rules
        self.allowed = allowed = samples.tolerances(rules)
        passes = int(np.clip(RULES_IN_PASSES // len(rules), *PASSES))
        self.parameters = _affordable([parameter for parameter in parameters if parameter.rules], passes)
        self._rules = sorted(frozenset().union(*(parameter.rules for parameter in parameters)))
        self.moves = np.zeros(len(self.parameters))
        self.held = np.zeros(len(self.parameters), dtype=bool)
        self.errors = self._spreads()
        self._scatters = np.ones(len(rules))
        self._misfit = self._misfit_at(self.moves)
        self._slopes: list[sparse.csc_array] = [sparse.csc_array((allowed.size, 1)) for _ in self.parameters]
        self._linearised = np.full(len(self.parameters), np.nan)  # the moves at which the slopes were found

    def misfit(self, usable: np.ndarray) -> np.ndarray:
        return np.where(usable, self._misfit, np.nan)

    def linearise(self) -> None:
        """Find the slopes that are missing or stale, nudging together those parameters that share no rule."""
        stale = [k for k, move in enumerate(self.moves) if not abs(move - self._linearised[k]) < STALE]
        stale = [k for k in stale if np.isnan(self._linearised[k]) or self.parameters[k].kind is not OFFSET]
        if stale and self.moves.any():  # slopes need the exact misfit, and short steps only estimate it
            self._misfit = self._misfit_at(self.moves)
        for group in _passes([self.parameters[k] for k in stale]):
            numbers = [stale[k] for k in group]
            rules = sorted(frozenset().union(*(self.parameters[k].rules for k in numbers)))
            nudged = self._misfit_at(self.moves + NUDGE * np.isin(np.arange(len(self.moves)), numbers), rules)
            slopes = np.nan_to_num((nudged - self._misfit) / NUDGE)
            for number in numbers:
                moved = np.array(sorted(self.parameters[number].rules))
                places = (np.arange(len(slopes))[:, None] * slopes.shape[1] + moved).ravel()
                column = slopes[:, moved].ravel(), places, [0, len(places)]
                self._slopes[number] = sparse.csc_array(column, shape=(slopes.size, 1))
                self._linearised[number] = self.moves[number]

    def descend(self, usable: np.ndarray, rounds: int) -> None:
        """Fit to the `usable` (sample, rule) pairs along the slopes, with a new pass after each round."""
        free, counting = np.flatnonzero(~self.held), np.isfinite(self.misfit(usable))
        if not len(free):
            return
        rule, sample = np.nonzero(counting.T)
        places, spreads = sample * counting.shape[1] + rule, self._spreads()[free]
        all_slopes = sparse.hstack([self._slopes[number] for number in free], format="csr")
        slopes, prior = sparse.csr_array(all_slopes[places] * spreads), self._prior(free)
        if len(places) * len(free) <= DENSE_SLOPES:
            slopes, prior = slopes.toarray(), prior.toarray()
        bounds = self._bounds()[:, free] / spreads
        for _ in range(rounds):
            start, misfit = (self.moves[free] / spreads).clip(*bounds), self._misfit.ravel()[places]
            # Narrowing slowly keeps the fit with the nearest cluster of samples, which is the healthy one.
            least = np.maximum(self._scatters / NARROWING, LEAST_SCATTER)
            fit = fit_robustly(
                partial(_along, slopes, start, misfit),
                [ErrorGroup(*group, ALIKE_SAMPLES) for group in zip(counting.sum(0), least, strict=True)],
                start,
                [TOLERANCE],
                bounds=bounds,
                prior=prior,
                slopes_at=lambda _: slopes,
            )
            self.moves[free], self._scatters = fit.moves * spreads, fit.scatters
            if (abs(fit.moves - start) > SETTLED).any():
                self._misfit = self._misfit_at(self.moves)
            else:  # so short a step is as good as straight
                self._misfit = self._misfit + (all_slopes @ ((fit.moves - start) * spreads)).reshape(
                    counting.shape
                )
        information = fit.slopes.T @ fit.slopes + np.eye(len(free))
        self.errors[free] = spreads * np.sqrt(np.diag(np.linalg.inv(information)))

    def at_limit(self) -> np.ndarray:
        low, high = self._bounds()
        return np.minimum(self.moves - low, high - self.moves) < AT_LIMIT * self._spreads()

    def identified(self) -> np.ndarray:
        """Whether the data has at least halved the doubt about each parameter."""
        return self.errors < self._spreads() / 2

    def hold(self, which: np.ndarray) -> None:
        """Put parameters back where they were, and keep them there."""
        self.held |= which
        self.put_back(which)

    def put_back(self, which: np.ndarray) -> None:
        if self.moves[which].any():
            self.moves[which] = 0.0
            self._misfit = self._misfit_at(self.moves)

    def tie(self, numbers: Sequence[int]) -> None:
        """Fit these parameters as one from now on."""
        rest = [number for number in range(len(self.parameters)) if number not in numbers]
        self._slopes = [*(self._slopes[k] for k in rest), sum(self._slopes[k] for k in numbers)]
        self._linearised = np.append(self._linearised[rest], self._linearised[numbers].mean())
        self.parameters = [*(self.parameters[k] for k in rest), tied([self.parameters[k] for k in numbers])]
        self.moves = np.append(self.moves[rest], self.moves[numbers].mean())
        self.errors = np.append(self.errors[rest], self.parameters[-1].kind.spread)
        self.held = np.append(self.held[rest], False)
        self._misfit = self._misfit_at(self.moves)

    def _spreads(self) -> np.ndarray:
        return np.array([parameter.kind.spread for parameter in self.parameters])

    def _bounds(self) -> np.ndarray:
        return np.array([parameter.bounds(self.plant) for parameter in self.parameters]).reshape(-1, 2).T

    def _prior(self, free: np.ndarray) -> sparse.csr_array:
        """Like meters are also right on average; else shrinking them all would shrink the noise."""
        meters = np.array(
            [p.kind is GAIN and self.plant.sensors[p.entries[0]].dimension for p in self.parameters], object
        )
        alike = [
            STIFF * (meters[free] == dimension) for dimension in dict.fromkeys(meters[free]) if dimension
        ]
        return sparse.csr_array(np.vstack([np.eye(len(free)), *alike]))

    def _misfit_at(self, moves: np.ndarray, numbers: Sequence[int] | None = None) -> np.ndarray:
        """(sample, rule) for these moves; NaN but for the rules with these `numbers`."""
        move_entries(self._trial, self.plant, list(zip(self.parameters, moves, strict=True)))
        rules, numbers = self._trial_rules, numbers or self._rules
        residuals = np.full(self.allowed.shape, np.nan)
        residuals[:, numbers] = self.samples.residuals([rules[number] for number in numbers])
        return residuals / self.allowed


def _along(slopes: Any, start: np.ndarray, misfit: np.ndarray, moves: np.ndarray) -> np.ndarray:
    return misfit + slopes @ (moves - start)


def _passes(parameters: Sequence[Parameter]) -> list[list[int]]:
    groups: list[tuple[list[int], set[int]]] = []
    for number, parameter in enumerate(parameters):
        group = next((group for group in groups if group[1].isdisjoint(parameter.rules)), None)
        if group is None:
            groups.append(group := ([], set()))
        group[0].append(number)
        group[1].update(parameter.rules)
    return [numbers for numbers, _ in groups]


def _affordable(parameters: list[Parameter], passes: int) -> list[Parameter]:
    """Rules that sum over a large network join all their parameters, so there kinds are fitted as one."""
    while len(_passes(parameters)) > passes:
        kinds = {
            parameter.kind: [p for p in parameters if p.kind is parameter.kind] for parameter in parameters
        }
        costliest = max(kinds, key=lambda kind: len(_passes(kinds[kind])))
        if len(_passes(kinds[costliest])) == 1:
            break
        parameters = [parameter for parameter in parameters if parameter.kind is not costliest]
        if costliest.section != "sensors":
            parameters.append(tied(kinds[costliest]))
    return parameters
