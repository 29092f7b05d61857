"""From an alarm's readings to where its fault is, how large in physical terms, and what to check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from faultgraph.data import match_sensors
from faultgraph.plant.components.sensor import Sensor
from faultgraph.plant.estimates.asset_readings import AssetReadings
from faultgraph.plant.estimates.substation import SubstationEstimates
from faultgraph.plant.faults import Mechanism
from faultgraph.plant.graph.knowledge import KnowledgeGraph
from faultgraph.plant.recorded import columns_of
from faultgraph.plant.rules import Rule, residuals, tolerances
from faultgraph.plant.schema import Plant
from faultgraph.plant.signals.signal import HOUR_S, UNTIMED_STEP_S

RECENT_S = 3 * 86400.0  # faults grow, so one is sized on the end of its alarm
TELLING = 0.25  # of a rule's tolerance; a smaller median residual sizes nothing
AT_EASE = 0.5  # of its tolerance; a rule that is nearer to it vouches for nothing
# The kinds of rule that judge what a substation is given
JUDGE_INPUTS = ("network_supply", "heating_curve", "heating_supply", "setback", "setback_time")
ALIKE_S = 3 * HOUR_S  # errors last about this long
DECISIVE = 6.0  # twice the log of the odds, so about 20 to 1


@dataclass(frozen=True)
class Assessment:
    """Each part is empty where the plant file or the readings do not tell."""

    component: str | None
    size: str  # such as "UA down 48%"
    check: str  # such as "Check the exchanger for scale ..."
    alike: tuple[str, ...] = ()  # other faults that these readings cannot tell from it


class RuleReading(NamedTuple):
    rule: Rule
    residual: float  # the median
    strain: float  # its size over the rule's tolerance


def assess(
    plant: Plant,
    fault: str,
    values: np.ndarray,
    sensors: Sequence[str],
    step_s: float | None = None,
    component: str | None = None,
    clock: float | None = None,
) -> Assessment:
    """`values` are the alarm's rows, (row, sensor), in the units of `plant`, which is identified.

    The component is found here unless it is given. A fault that the plant has no mode for, such as `unknown`,
    gets the rule that is broken worst. `clock` is the hour of the week at the last row.
    """
    step_s, modes = step_s or UNTIMED_STEP_S, plant.fault_modes
    values = np.asarray(values, dtype=float)[-max(round(RECENT_S / step_s), 1) :]
    graph = KnowledgeGraph(plant, sensors)
    found = _findings(graph.rules, values, step_s, clock)
    [place] = match_sensors([fault], list(modes))
    fault = fault if place is None else list(modes)[place]
    sites = [at for name, at in graph.sites if name == fault and component in (None, at)]
    if not sites:
        worst = max(found.values(), key=lambda one: one.strain, default=None)
        if worst is None or worst.strain <= 1:
            return Assessment(component, "", _advice(plant, fault))
        at = component or next(iter(worst.rule.components), None)
        return Assessment(at, worst.rule.sentence(worst.residual), _advice(plant, fault))

    def evidence(at: str) -> float:
        """Each broken rule speaks for a site that would break it, and each that holds a little against."""
        return sum(min(found[name].strain, 3) - 0.5 for name in graph.breaks(fault, at) if name in found)

    at, mechanism = max(sites, key=evidence), modes[fault].mechanism
    alarm, substation = AssetReadings.of_rows(plant, values, sensors, step_s), graph.substation_of.get(at)
    known = alarm.estimates(substation) if substation else None
    broken = [found[name] for name in graph.breaks(fault, at) if name in found]
    size = (mechanism.size(known, at, alarm) if known else "") or _size_by_rule(mechanism, broken)

    def tested(name: str, site: str) -> set[str]:
        return {rule + modes[name].mechanism.way for rule in graph.breaks(name, site) if rule in found}

    signature = tested(fault, at)
    same_rules = [name for name, site in graph.sites if signature and tested(name, site) == signature]
    alike = [
        name
        for name in dict.fromkeys(same_rules)
        if name != fault
        and not _is_wrong_way(modes[name].mechanism, broken)
        and not (known and _fits_far_worse(modes[name].mechanism, mechanism, known, alarm))
    ]
    return Assessment(at, size, _advice(plant, fault), tuple(alike))


def sound_inputs(
    plant: Plant, sensors: Sequence[str], strains: Mapping[Rule, float], suspect: str | None
) -> list[int]:
    """The columns of what a substation is given: the weather, its set points and the network's supply.

    They are sound if a rule is broken while those that judge them hold with ease. Then the substation fails
    to do as it is told. One that stands cold in winter looks, to a baseline, as if the weather were wrong.
    `strains` are the rules' residuals over their tolerances, NaN where untested.
    """
    doubted = any(strain > AT_EASE for rule, strain in strains.items() if rule.kind in JUDGE_INPUTS)
    if doubted or not any(strain > 1 for strain in strains.values()):
        return []

    def is_input(sensor: Sensor) -> bool:
        supplied = sensor.measures == "supply_temperature" and sensor.at in plant.substations
        return supplied or sensor.measures in ("outdoor_temperature", "set_point")

    columns = columns_of(plant, sensors).items()
    return [column for name, column in columns if is_input(plant.sensors[name]) and name != suspect]


def _is_wrong_way(mechanism: Mechanism, broken: list[RuleReading]) -> bool:
    """Whether a rule is broken on the side that this mechanism cannot reach."""
    return any(
        strain > 1 and residual * mechanism.sides.get(rule.kind, 0) < 0 for rule, residual, strain in broken
    )


def _fits_far_worse(
    other: Mechanism, named: Mechanism, known: SubstationEstimates, alarm: AssetReadings
) -> bool:
    """Whether the flow at the loads that the alarm has seen rules the other mechanism out."""
    of_other, of_named = (mechanism.unexplained_flow(known, alarm) for mechanism in (other, named))
    if of_other is None or of_named is None:
        return False
    independent = len(of_named) * min(alarm.readings.step_s / ALIKE_S, 1)
    return (
        2 * independent * np.log((abs(of_other).mean() + 1e-12) / (abs(of_named).mean() + 1e-12)) > DECISIVE
    )


def _findings(
    rules: Sequence[Rule], values: np.ndarray, step_s: float, clock: float | None
) -> dict[str, RuleReading]:
    """By name, for the rules that these rows test."""
    findings = {}
    columns = residuals(rules, values, step_s, clock=clock).T, tolerances(rules, values, step_s).T
    for rule, residual, allowed in zip(rules, *columns, strict=True):
        if (tested := np.isfinite(residual + allowed)).any():
            usual = float(np.median(residual[tested]))
            findings[rule.name] = RuleReading(
                rule, usual, abs(usual) / max(float(allowed[tested].mean()), 1e-12)
            )
    return findings


def _size_by_rule(mechanism: Mechanism, broken: list[RuleReading]) -> str:
    """By the rule that stands for the mechanism, or else by the one that is broken worst."""
    for kind in mechanism.breaks:
        for rule, residual, strain in broken:
            if rule.kind == kind and kind in mechanism.size_wording and strain > TELLING:
                return mechanism.size_wording[kind][int(residual < 0)].format(abs(residual))
    worst = max(broken, key=lambda one: one.strain, default=None)
    return worst.rule.sentence(worst.residual) if worst and worst.strain > TELLING else ""


def _advice(plant: Plant, fault: str) -> str:
    mode = plant.fault_modes.get(fault)
    if mode is None or mode.check or not mode.like:
        return mode.check if mode else ""
    return f"Check {mode.mechanism.check}."
