"""Correcting a plant from its healthy data (Eqs. 21 to 27)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from faultgraph.data import Recording
from faultgraph.parallel import no_progress
from faultgraph.plant.file.inheritance import INHERITED
from faultgraph.plant.fitting.checking import Check, check_samples, take_samples
from faultgraph.plant.fitting.conflicts import HABITS, spoilt_by_faults, spoilt_by_leaks
from faultgraph.plant.fitting.identification.steps import identify
from faultgraph.plant.fitting.network_fit import NetworkFit
from faultgraph.plant.fitting.parameters import Parameter, find_parameters
from faultgraph.plant.fitting.rule_counts import RuleCounts, check_rule_counts
from faultgraph.plant.fitting.samples import HealthySamples
from faultgraph.plant.graph.knowledge import KnowledgeGraph
from faultgraph.plant.rules import Rule
from faultgraph.plant.rules.confidence import standing, weigh
from faultgraph.plant.schema import Plant, RuleRecord

SIGNIFICANT = 3.0  # standard errors
FITTED_READINGS = 200_000  # rows times rules; more would cost time and add nothing
FEWEST_FITTED_ROWS = 700
CHANGES = [
    "component",
    "parameter",
    "before",
    "after",
    "proposed",
    "standard_error",
    "alpha",
    "gate",
    "hours",
    "rules",
    "note",
]


@dataclass(frozen=True)
class PlantUpdate:
    plant: Plant
    changes: pd.DataFrame  # the columns CHANGES
    conflicts: pd.DataFrame  # as in Check; nothing was learned from them
    rules: pd.DataFrame  # rule, before, after, standing: the confidence of the old plant and of the new
    unidentified: pd.DataFrame  # component, parameter, reason
    hours: float  # of healthy time


def update_plant(
    plant: Plant,
    recordings: Sequence[Recording],
    verdicts: RuleCounts | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> PlantUpdate:
    """The plant as its healthy data shows it to be. Verdicts bear on confidence, never on parameters."""
    report = progress or no_progress
    check_rule_counts(verdicts := verdicts or {})
    report("Testing the rules", 0.0)
    given, plant = plant, identify(plant, recordings)
    graph, samples = take_samples(plant.model_copy(deep=True), recordings)  # a copy for the fit to change
    before = check_samples(graph, samples)
    changes, unidentified = (
        _estimate(plant, graph, samples, report) if len(samples) and graph.rules else ([], [])
    )
    corrected = _with(plant, changes)
    corrected, inherited = _settled(corrected)
    report("Testing the corrected rules", 0.9)
    after = check_samples(KnowledgeGraph(corrected, samples.sensors), samples) if changes else before
    renewed = {name for change in changes for name in change["rules"]}
    old = _evidence(plant, before, verdicts, samples, set())
    new = _evidence(plant, after, verdicts, samples, renewed)
    confidence = [
        (name, old[name].confidence, one.confidence, standing(one.confidence)) for name, one in new.items()
    ]
    listed = [change | {"rules": "; ".join(change["rules"])} for change in changes]
    return PlantUpdate(
        corrected.model_copy(update={"evidence": {name: one for name, one in new.items() if one.total}}),
        pd.DataFrame(_identified(given, plant) + inherited + listed, columns=CHANGES),
        after.conflicts,
        pd.DataFrame(confidence, columns=["rule", "before", "after", "standing"]).astype(
            {"before": float, "after": float}
        ),
        pd.DataFrame(unidentified, columns=["component", "parameter", "reason"]),
        after.hours,
    )


def gate(misfit: float) -> float:
    """C_h of Eq. 27, made symmetric: 1 where the proposed value agrees with the data, ½ at 1.8 tolerances."""
    return 1 / math.cosh(min(abs(misfit), 100) / 2) ** 2


def _estimate(
    plant: Plant, graph: KnowledgeGraph, samples: HealthySamples, report: Callable[[str, float], None]
) -> tuple[list[dict[str, Any]], list[tuple[str, str, str]]]:
    """The changes that the data supports, and the parameters that it cannot identify."""
    rules = graph.rules
    in_substations = {*plant.substations, *plant.circuits, *plant.water_heaters}  # `identify` fits those
    fitted = [
        k
        for k, rule in enumerate(rules)
        if rule.kind not in (*HABITS, "relation")
        and not rule.signal.is_guessed
        and in_substations.isdisjoint(rule.components)
    ]
    parameters = find_parameters(plant, rules, fitted)
    if in_substations and not fitted:
        return [], []
    samples = samples.thinned(max(FITTED_READINGS // len(rules), FEWEST_FITTED_ROWS))
    fit = NetworkFit(plant, samples, graph.plant, rules, parameters)
    usable = _solve(fit, rules, np.isin(np.arange(len(rules)), fitted), report)
    sensor = np.array([parameter.kind.section == "sensors" for parameter in fit.parameters], dtype=bool)
    identified, errors = fit.identified(), fit.errors.copy()
    least = np.array([parameter.kind.least for parameter in fit.parameters])
    changed = (identified | sensor) & (abs(fit.moves) > np.maximum(least, SIGNIFICANT * errors))
    fit.hold(~changed & ~sensor)  # calibration stays free, so that no part is blamed for it
    fit.descend(usable, 1)
    changed &= abs(fit.moves) > least
    changes = [
        change
        for number in np.flatnonzero(changed)
        for change in _changes(fit, fit.parameters[number], fit.moves[number], errors[number], usable, rules)
    ]
    known = {
        (p.kind, entry)
        for p, sure in zip(fit.parameters, identified, strict=True)
        if sure
        for entry in p.entries
    }
    unidentified = [
        (
            p.entries[0],
            p.kind.key,
            "these data do not pin it down" if p.rules else "no rule of these sensors depends on it",
        )
        for p in parameters
        if p.kind.section != "sensors" and (p.kind, p.entries[0]) not in known
    ]
    return changes, unidentified


def _solve(
    fit: NetworkFit, rules: list[Rule], fitted: np.ndarray, report: Callable[[str, float], None]
) -> np.ndarray:
    """Fit, set aside what still conflicts, and fit again. Gives the (sample, rule) pairs that were used."""
    usable = fitted & ~spoilt_by_leaks(fit.samples, rules, fit.misfit(fitted))
    report("Fitting the parameters", 0.1)
    fit.linearise()
    fit.descend(usable, 3)
    fit.put_back(fit.at_limit())  # so that what drove them there shows as a conflict
    usable &= ~spoilt_by_faults(fit.samples, rules, fit.misfit(fitted))
    report("Fitting the parameters", 0.5)
    fit.linearise()
    fit.descend(usable, 2)
    for key in ("resistance_factor", "loss_factor"):
        if len(alike := _alike(fit, key)) > 1:
            fit.tie(alike)
            fit.descend(usable, 2)
    fit.hold(fit.at_limit())
    return usable


def _alike(fit: NetworkFit, key: str) -> list[int]:
    """The pipes that get one value: those that the sensors do not tell apart.

    Insulation ages alike all over a network, so for the loss that is all but those which stand out.
    """
    pipes = np.array([parameter.kind.key == key for parameter in fit.parameters], dtype=bool)
    alike = ~fit.identified()
    if key == "loss_factor" and pipes.any():
        usual = np.average(fit.moves[pipes], weights=fit.errors[pipes] ** -2.0)
        alike |= abs(fit.moves - usual) < SIGNIFICANT * fit.errors
    return np.flatnonzero(pipes & alike).tolist()


def _changes(
    fit: NetworkFit, parameter: Parameter, move: float, error: float, usable: np.ndarray, rules: list[Rule]
) -> list[dict[str, Any]]:
    """Eq. 26, with α falling as the evidence grows, and the gate judged on the proposed value."""
    numbers = sorted(parameter.rules)
    misfit = fit.misfit(usable)[:, numbers]
    used = np.isfinite(misfit).any(1)
    alpha, opening = 1 / (1 + used.sum()), gate(float(np.nanmedian(abs(misfit))))
    others = len(parameter.entries) - 1
    changes = []
    for entry in parameter.entries:
        before, proposed = parameter.value(fit.plant, entry), parameter.value(fit.plant, entry, move)
        numeric = {
            "before": before,
            "after": before + (1 - alpha) * opening * (proposed - before),
            "proposed": proposed,
            "standard_error": parameter.value(fit.plant, entry, move + error) - proposed,
            "alpha": alpha,
            "gate": opening,
            "hours": fit.samples.table["hours"][used].sum(),
        }
        changes.append(
            {"section": parameter.kind.section, "component": entry, "parameter": parameter.kind.key}
            | {key: value if key == "before" else float(f"{value:.4g}") for key, value in numeric.items()}
            | {"rules": [rules[number].name for number in numbers]}
            | {"note": f"fitted as one of {others + 1} alike" if others else ""}
        )
    return changes


def _with(plant: Plant, changes: list[dict[str, Any]]) -> Plant:
    sections = {change["section"]: dict(getattr(plant, change["section"])) for change in changes}
    for change in changes:
        section, entry = sections[change["section"]], change["component"]
        section[entry] = section[entry].model_copy(update={change["parameter"]: change["after"]})
    return plant.model_copy(update=sections)


def _identified(given: Plant, found: Plant) -> list[dict[str, Any]]:
    """The single numbers that the file left out of its substations, as changes."""
    return [
        {"component": name, "parameter": key, "after": value, "rules": "", "note": "left out; identified"}
        for section in ("substations", "circuits", "water_heaters")
        for name, part in getattr(found, section).items()
        for key, value in part.model_dump().items()
        if getattr(given, section)[name].lacks(key) and isinstance(value, float)
    ]


def _settled(plant: Plant) -> tuple[Plant, list[dict[str, Any]]]:
    """Make the sizes that new components inherited their own, and list them as changes."""
    heirs = [
        {"section": section, "component": name, "parameter": key, "after": getattr(part, key)}
        | {"rules": "", "note": f"new; inherited from {part.inherited_from}"}
        for section, key in INHERITED.items()
        for name, part in getattr(plant, section).items()
        if part.inherited_from
    ]
    return _with(plant, [heir | {"parameter": "inherited_from", "after": None} for heir in heirs]), heirs


def _evidence(
    plant: Plant, check: Check, verdicts: RuleCounts, samples: HealthySamples, renewed: set[str]
) -> dict[str, RuleRecord]:
    """What spoke for or against a rule with its old parameters says nothing of it with `renewed` ones."""
    counts = {name: tally for name, *tally in check.rules[["rule", "matched", "total"]].to_numpy()}
    evidence = {}
    for name in dict.fromkeys([*counts, *verdicts, *plant.evidence]):
        old = RuleRecord() if name in renewed else plant.evidence.get(name, RuleRecord())
        matched, total = np.add(counts.get(name, (0, 0)), verdicts.get(name, (0, 0))).tolist()
        evidence[name] = weigh(old, matched, total, samples.newest, plant.confidence_half_life_days)
    return evidence
