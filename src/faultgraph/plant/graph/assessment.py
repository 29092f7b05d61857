"""From an alarm's readings to where its fault is, how large in physical terms, and what to check."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from faultgraph.data import match_sensors
from faultgraph.plant.components.sensor import Sensor
from faultgraph.plant.graph.knowledge import KnowledgeGraph
from faultgraph.plant.graph.signatures import BREAKS, OWN_SIGNS
from faultgraph.plant.graph.sizing import Sizer
from faultgraph.plant.recorded import columns_of
from faultgraph.plant.rules import Rule, residuals, tolerances
from faultgraph.plant.schema import Plant
from faultgraph.plant.signals.signal import UNTIMED_STEP_S

RECENT_S = 3 * 86400.0  # faults grow, so one is sized on the end of its alarm
TELLING = 0.25  # of a rule's tolerance; a smaller median residual sizes nothing
AT_EASE = 0.5  # of its tolerance; a rule that is nearer to it vouches for nothing
JUDGE_INPUTS = ("network_supply", "heating_curve", "heating_supply", "setback")  # kinds of rule
CHECKS = {
    "fouling": "the exchanger for scale and sludge, and the pressure drop across it",
    "valve_stuck": "the valve's actuator, its power and linkage, and whether it is set to manual",
    "valve_leaking": "whether the valve shuts: its seat, dirt under it, and the actuator's end stop",
    "valve_hunting": "the controller's gain and integral time, and whether the valve is too large",
    "pump_failure": "the pump, its speed setting and fuse, the strainer, and air in the circuit",
    "charging_pump_failure": "the tank's charging pump, its fuse and its non-return valve",
    "wrong_curve": "the controller's heating curve and its parallel shift, and who changed them last",
    "wrong_schedule": "the controller's clock, its time programme and its operating mode",
    "bypass": "bypass and summer valves, and three-way valves, between the primary supply and return",
    "outdoor_sensor": "the outdoor sensor against a thermometer: its cable, sun and warm air",
    "hot_water_cold": "the hot water's set point, valve and exchanger; water under 50 °C breeds legionella",
    "hot_water_hot": "the hot water's set point, and whether its valve shuts; water over 60 °C scalds",
    "meter_error": "the heat meter: its flow sensor, its pair of thermometers and its calibration date",
    "sensor_drift": "the sensor against a reference, and that it sits fully in its pocket",
    "leak": "the make-up water, the leak detection wires, and chambers along the pipe",
    "blockage": "strainers and half-shut valves along the pipe",
}
# A rule's residual as the size of the fault that it stands for. Other rules give their own sentence.
SIZES = {
    ("fouling", "exchanger_ua"): ("UA up {:.0f}%", "UA down {:.0f}%"),
    ("pump_failure", "radiator_flow"): ("flow up {:.0f}%", "flow down {:.0f}%"),
    ("wrong_curve", "heating_curve"): ("set point {:.1f} K too high", "set point {:.1f} K too low"),
    ("valve_stuck", "supply_control"): (
        "supply {:.1f} K above its set point",
        "supply {:.1f} K below its set point",
    ),
    ("hot_water_cold", "hot_water"): ("water {:.1f} K too hot", "water {:.1f} K too cold"),
    ("hot_water_hot", "hot_water"): ("water {:.1f} K too hot", "water {:.1f} K too cold"),
    ("charging_pump_failure", "hot_water"): ("water {:.1f} K too hot", "water {:.1f} K too cold"),
    ("meter_error", "heat_balance"): ("reads {:.0f}% high", "reads {:.0f}% low"),
    ("meter_error", "radiator_heat"): ("reads {:.0f}% high", "reads {:.0f}% low"),
}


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
) -> Assessment:
    """`values` are the alarm's rows, (row, sensor), in the units of `plant`, which is identified.

    The component is found here unless it is given. A fault that the plant has no mode for, such as `unknown`,
    gets the rule that is broken worst.
    """
    step_s, modes = step_s or UNTIMED_STEP_S, plant.fault_modes
    values = np.asarray(values, dtype=float)[-max(round(RECENT_S / step_s), 1) :]
    graph = KnowledgeGraph(plant, sensors)
    found = _findings(graph.rules, values, step_s)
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

    at, like = max(sites, key=evidence), modes[fault].like or ""
    sizer = Sizer(plant, values, sensors, step_s)
    broken = [found[name] for name in graph.breaks(fault, at) if name in found]
    size = sizer.size(like, at) or _size(like, broken)
    tested = {name + way for name in found for way in ("", " above")}
    signature = graph.signature(fault, at) & tested
    alike = dict.fromkeys(
        name
        for name, other in graph.sites
        if name != fault and signature and graph.signature(name, other) & tested == signature
    )
    return Assessment(
        at,
        size,
        _advice(plant, fault),
        tuple(
            name
            for name in alike
            if not (_is_wrong_way(modes[name].like, broken) or sizer.rules_out(modes[name].like, like, at))
        ),
    )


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


def _is_wrong_way(mechanism: str | None, findings: list[RuleReading]) -> bool:
    """Whether a rule is broken on the side that this mechanism cannot reach."""
    signs = OWN_SIGNS.get(mechanism or "", {})
    return any(one.strain > 1 and one.residual * signs.get(one.rule.kind, 0) < 0 for one in findings)


def _findings(rules: Sequence[Rule], values: np.ndarray, step_s: float) -> dict[str, RuleReading]:
    """By name, for the rules that these rows test."""
    findings = {}
    columns = residuals(rules, values, step_s).T, tolerances(rules, values, step_s).T
    for rule, residual, allowed in zip(rules, *columns, strict=True):
        if (tested := np.isfinite(residual + allowed)).any():
            usual = float(np.median(residual[tested]))
            findings[rule.name] = RuleReading(
                rule, usual, abs(usual) / max(float(allowed[tested].mean()), 1e-12)
            )
    return findings


def _size(mechanism: str, broken: list[RuleReading]) -> str:
    """By the rule that stands for the mechanism, or else by the one that is broken worst."""
    for kind in BREAKS.get(mechanism, ()):
        for rule, residual, strain in broken:
            if rule.kind == kind and (mechanism, kind) in SIZES and strain > TELLING:
                return SIZES[mechanism, kind][int(residual < 0)].format(abs(residual))
    worst = max(broken, key=lambda one: one.strain, default=None)
    return worst.rule.sentence(worst.residual) if worst and worst.strain > TELLING else ""


def _advice(plant: Plant, fault: str) -> str:
    mode = plant.fault_modes.get(fault)
    if mode is None or mode.check or not mode.like:
        return mode.check if mode else ""
    return f"Check {CHECKS[mode.like]}."
