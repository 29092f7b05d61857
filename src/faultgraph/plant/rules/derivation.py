"""All the rules that a plant's topology and the sensors at hand allow."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from faultgraph.plant.estimates.sensors import SensorSignals
from faultgraph.plant.rules.agreement import agreement_rules
from faultgraph.plant.rules.confidence import standing
from faultgraph.plant.rules.devices import device_rules
from faultgraph.plant.rules.relations import relation_rule
from faultgraph.plant.rules.rule import Rule
from faultgraph.plant.rules.substation import substation_rules
from faultgraph.plant.schema import Plant
from faultgraph.plant.topology.installation import OUTDOOR, installations


def derive_rules(plant: Plant, sensors: Sequence[str] | None = None) -> list[Rule]:
    """The rules for data whose columns are `sensors`; by default, all of the plant's, in its order.

    Columns that the plant does not know are passed over, and so are rules that need an absent sensor.
    The names and their order do not hang on what `identify` finds, so all assets of a fleet share them.
    """
    present = SensorSignals(plant, list(plant.sensors) if sensors is None else sensors)
    rules, seen = [], Counter[str]()
    for rule in _drafts(plant, present):
        used = rule.signal.sensors
        if not used or not used <= present.columns.keys():
            continue
        seen[rule.name] += 1
        name = rule.name if seen[rule.name] == 1 else f"{rule.name} ({seen[rule.name]})"
        ordered = tuple(sorted(used, key=present.columns.__getitem__))
        rule = replace(
            rule, name=name, sensors=ordered, columns=tuple(map(present.columns.__getitem__, ordered))
        )
        if name in plant.evidence and (confidence := plant.evidence[name].confidence) is not None:
            rule = replace(rule, confidence=confidence, standing=standing(confidence))
        rules.append(rule)
    return rules


def _drafts(plant: Plant, sensors: SensorSignals) -> Iterator[Rule]:
    if plant.sources or plant.exchangers:
        from faultgraph.plant.rules.network import network_rules  # loads networkx, which is slow

        yield from network_rules(plant, sensors)
    else:
        outdoor = [name for name, sensor in plant.sensors.items() if sensor.measures == OUTDOOR[1]]
        yield from agreement_rules(plant, sensors, [outdoor])
    for installation in installations(plant).values():
        yield from substation_rules(installation, sensors)
        inner = [
            names
            for (at, _), names in installation.sensors.items()
            if at and not (installation.place and at == installation.name)
        ]
        yield from agreement_rules(plant, sensors, inner)
    yield from device_rules(plant, sensors)
    columns = dict.fromkeys(plant.sensors, 0) | sensors.columns  # the absent are weeded out after
    for name, relation in plant.rules.items():
        yield relation_rule(name, relation, columns)
