"""All the rules that a plant's topology and the sensors at hand allow."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from faultgraph.plant.confidence import standing
from faultgraph.plant.rules.control import demand_rules, exchanger_rules, travel_rules
from faultgraph.plant.rules.energy import device_rules
from faultgraph.plant.rules.flows import find_flows
from faultgraph.plant.rules.hydraulic import limit_rules, mass_rules, pressure_rules
from faultgraph.plant.rules.relations import relation_rule
from faultgraph.plant.rules.rule import Rule, draft
from faultgraph.plant.rules.survey import Survey
from faultgraph.plant.rules.temperatures import Temperatures
from faultgraph.plant.rules.thermal import ALLOWED_K, heat_rules, temperature_rules
from faultgraph.plant.schema import Plant
from faultgraph.plant.units import SCALES

TWIN_SHARE, TWIN_FLOOR = 0.03, 0.01


def derive_rules(plant: Plant, sensors: Sequence[str] | None = None) -> list[Rule]:
    """The rules for data whose columns are `sensors`; by default, all of the plant's, in its order.

    Columns that the plant does not know are passed over, and so are rules that need an absent sensor.
    """
    survey = Survey(plant, list(plant.sensors) if sensors is None else sensors)
    rules, seen = [], Counter[str]()
    for rule in _drafts(survey):
        used = rule.signal.sensors
        if not used or not used <= survey.columns.keys():
            continue
        seen[rule.name] += 1
        name = rule.name if seen[rule.name] == 1 else f"{rule.name} ({seen[rule.name]})"
        ordered = tuple(sorted(used, key=survey.columns.__getitem__))
        rule = replace(
            rule, name=name, sensors=ordered, columns=tuple(survey.columns[sensor] for sensor in ordered)
        )
        if name in plant.evidence and (confidence := plant.evidence[name].confidence) is not None:
            rule = replace(rule, confidence=confidence, standing=standing(confidence))
        rules.append(rule)
    return rules


def _drafts(survey: Survey) -> Iterator[Rule]:
    flows = find_flows(survey)
    temperatures = Temperatures(survey, flows)
    yield from mass_rules(survey, flows)
    yield from pressure_rules(survey, flows)
    yield from limit_rules(survey)
    yield from temperature_rules(survey, temperatures)
    yield from heat_rules(survey, flows, temperatures)
    yield from demand_rules(survey, temperatures)
    yield from exchanger_rules(survey, temperatures)
    yield from travel_rules(survey)
    yield from _twin_rules(survey)
    yield from device_rules(survey)
    columns = dict.fromkeys(survey.plant.sensors, 0) | survey.columns  # the absent are weeded out after
    for name, relation in survey.plant.rules.items():
        yield relation_rule(name, relation, columns)


def _twin_rules(survey: Survey) -> Iterator[Rule]:
    """Sensors that measure the same thing agree."""
    for first, *twins in survey.tapped.values():
        dimension, reading = str(survey.plant.sensors[first].dimension), survey.readings[first]
        for twin in twins:
            unit, allowed = next(iter(SCALES[dimension])), TWIN_SHARE * abs(reading) + TWIN_FLOOR
            if dimension == "temperature":
                unit, allowed = "K", 0 * reading + ALLOWED_K
            wording = f"{twin} reads {{}} <above|below> {first}"
            yield draft("agreement", twin, [], unit, survey.readings[twin] - reading, allowed, wording)
