"""Where data that is logged as healthy contradicts the plant's laws (Eq. 24)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from faultgraph.plant.fitting.samples import HealthySamples
from faultgraph.plant.graph.knowledge import KnowledgeGraph
from faultgraph.plant.rules import Rule
from faultgraph.plant.rules.laws import LAWS

# How a plant is run; no conservation law backs these.
HABITS = ("demand", "daily_demand", "network_supply", "supply_control", "valve_travel")
FULL_EXPLANATION = 0.75  # the least score of a suspect that explains every broken rule
MARGIN = 2  # samples around a conflict in which its cause may already be growing
SUBSTATION_H = 12.0  # a substation's rules know nothing of sun or tenants, so a shorter conflict means little
COLUMNS = ["recording", "start", "end", "rule", "residual", "unit", "tolerances", "finding", "suspect"]


def broken(samples: HealthySamples, rules: Sequence[Rule], misfit: np.ndarray) -> np.ndarray:
    """(sample, rule): beyond the tolerance, and the same way in the sample before or after."""
    sign = np.where(abs(misfit) > 1, np.sign(misfit), 0) * [rule.kind not in HABITS for rule in rules]
    lasting = (sign[1:] == sign[:-1]) & (sign[1:] != 0) & _continues(samples)
    return np.pad(lasting, ((1, 0), (0, 0)))[: len(sign)] | np.pad(lasting, ((0, 1), (0, 0)))[: len(sign)]


def spoilt_by_leaks(samples: HealthySamples, rules: Sequence[Rule], misfit: np.ndarray) -> np.ndarray:
    """(sample, rule): where water goes missing, and a rule counts on it. No parameter can excuse that."""
    spoilt = np.zeros(misfit.shape, dtype=bool)
    conflicts = _widened(samples, broken(samples, rules, misfit))
    for number, balance in enumerate(rules):
        if balance.kind == "mass_balance" and conflicts[:, number].any():
            sharing = [rule is balance or not balance.premises.isdisjoint(rule.premises) for rule in rules]
            spoilt |= np.outer(conflicts[:, number], sharing)
    return spoilt


def spoilt_by_faults(samples: HealthySamples, rules: Sequence[Rule], misfit: np.ndarray) -> np.ndarray:
    """(sample, rule): a standing conflict spoils only its own rule, a passing one the others too.

    Heat rests on flows but not flows on heat, so a conflict of heat leaves the hydraulic rules usable.
    """
    conflicts = broken(samples, rules, misfit)
    standing = conflicts.sum(0) > np.isfinite(misfit).sum(0) / 2
    conflicts = _widened(samples, conflicts)
    hydraulic = np.array([rule.unit in ("kPa", "kg/s") for rule in rules])
    of_water = conflicts[:, ~standing & hydraulic].any(1, keepdims=True)
    return conflicts | of_water | (conflicts[:, ~standing].any(1, keepdims=True) & ~hydraulic)


def conflict_table(
    samples: HealthySamples, graph: KnowledgeGraph, residuals: np.ndarray, allowed: np.ndarray
) -> pd.DataFrame:
    """A row for each rule and each run of samples in which it is broken."""
    conflicts = broken(samples, graph.rules, residuals / allowed)
    joined = np.pad(conflicts[1:] & conflicts[:-1] & _continues(samples), ((1, 0), (0, 0)))[: len(conflicts)]
    suspects: dict[tuple[str, ...], str] = {}
    parts = {*graph.plant.circuits, *graph.plant.water_heaters}
    rows = []
    for first, number in np.argwhere(conflicts & ~joined):
        stop = first + 1
        while stop < len(joined) and joined[stop, number]:
            stop += 1
        rule, residual = graph.rules[number], float(np.median(residuals[first:stop, number]))
        in_substation = not parts.isdisjoint(rule.components)
        if in_substation and samples.table["hours"].iloc[first:stop].sum() < SUBSTATION_H:
            continue
        together = tuple(graph.rules[k].name for k in np.flatnonzero(conflicts[first:stop].mean(0) >= 0.5))
        if together not in suspects:
            suspects[together] = _suspect(graph, together)
        when = (
            samples.table["recording"].iat[first],
            samples.table["start"].iat[first],
            samples.table["end"].iat[stop - 1],
        )
        size = round(abs(residual) / float(np.median(allowed[first:stop, number])), 1)
        finding = (
            rule.sentence(residual),
            suspects[together] if rule.kind not in LAWS or LAWS[rule.kind].side * residual >= 0 else "",
        )
        rows.append((*when, rule.name, round(residual, 4), rule.unit, size, *finding))
    return pd.DataFrame(rows, columns=COLUMNS)


def _suspect(graph: KnowledgeGraph, rules: tuple[str, ...]) -> str:
    """The best explanation, with up to two more that are just as good."""
    suspects = [suspect for suspect in graph.explain(rules=rules) if suspect.score >= FULL_EXPLANATION]
    best = [suspect for suspect in suspects[:3] if suspect.score == suspects[0].score]
    return " or ".join(f"{suspect.fault} at {suspect.component}" for suspect in best)


def _continues(samples: HealthySamples) -> np.ndarray:
    """(sample − 1, 1): whether the next sample follows without a break."""
    return (np.diff(samples.table["stretch"].to_numpy()) == 0)[:, None]


def _widened(samples: HealthySamples, conflicts: np.ndarray) -> np.ndarray:
    for _ in range(MARGIN):
        wider = conflicts.copy()
        wider[1:] |= conflicts[:-1] & _continues(samples)
        wider[:-1] |= conflicts[1:] & _continues(samples)
        conflicts = wider
    return conflicts
