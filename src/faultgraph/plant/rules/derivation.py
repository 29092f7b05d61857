"""All the rules that a plant's topology and the sensors at hand allow."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from faultgraph.plant.estimates.flows import find_flows
from faultgraph.plant.estimates.network import NetworkEstimates
from faultgraph.plant.estimates.sensors import SensorSignals
from faultgraph.plant.estimates.substation import SubstationEstimates
from faultgraph.plant.estimates.temperatures import Temperatures
from faultgraph.plant.rules.agreement import agreement_rules
from faultgraph.plant.rules.confidence import standing
from faultgraph.plant.rules.control import exchanger_control, substation_control, travel_rules
from faultgraph.plant.rules.demand import building_demand, substation_demand
from faultgraph.plant.rules.devices import device_rules
from faultgraph.plant.rules.equipment import equipment_rules
from faultgraph.plant.rules.heat_balance import network_heat_balance, substation_heat_balance
from faultgraph.plant.rules.laws import LAWS, as_identified
from faultgraph.plant.rules.relations import relation_rule
from faultgraph.plant.rules.rule import Rule
from faultgraph.plant.rules.thermal import temperature_rules
from faultgraph.plant.schema import Plant
from faultgraph.plant.topology.installation import OUTDOOR, Installation, installations
from faultgraph.plant.topology.network import Network
from faultgraph.plant.topology.wiring import build_network


def derive_rules(
    plant: Plant, sensors: Sequence[str] | None = None, network: Network | None = None
) -> list[Rule]:
    """The rules for data whose columns are `sensors`; by default, all of the plant's, in its order.

    Columns that the plant does not know are passed over, and so are rules that need an absent sensor.
    The names and their order do not hang on what `identify` finds, so all assets of a fleet share them.
    Giving the plant's `network` saves building it.
    """
    present = SensorSignals(plant, list(plant.sensors) if sensors is None else sensors)
    rules, seen = [], Counter[str]()
    for rule in _candidate_rules(plant, network, present):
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


def substation_rules(installation: Installation, sensors: SensorSignals) -> list[Rule]:
    """A rule has no residual while what it judges stands still, or on an asset that lacks the part."""
    known = SubstationEstimates(installation, sensors)
    rules = [
        *substation_control(known),
        *substation_heat_balance(known),
        *substation_demand(known),
        *equipment_rules(known),
    ]
    rules.sort(
        key=lambda rule: (installation.components.index(rule.components[0]), list(LAWS).index(rule.kind))
    )
    return [as_identified(rule, installation) for rule in rules]


def _network_rules(network: NetworkEstimates, sensors: SensorSignals) -> Iterator[Rule]:
    from faultgraph.plant.rules.hydraulic import limit_rules, mass_rules, pressure_rules  # loads networkx

    flows = find_flows(network)
    temperatures = Temperatures(network, flows)
    yield from mass_rules(network, flows)
    yield from pressure_rules(network, flows)
    yield from limit_rules(network)
    yield from temperature_rules(network, temperatures)
    yield from network_heat_balance(network, temperatures)
    yield from building_demand(network, temperatures)
    yield from exchanger_control(network, temperatures)
    yield from travel_rules(network)
    yield from agreement_rules(network.plant, sensors, network.sensors_at.values())


def _candidate_rules(plant: Plant, network: Network | None, sensors: SensorSignals) -> Iterator[Rule]:
    if plant.sources or plant.exchangers:
        yield from _network_rules(NetworkEstimates(plant, network or build_network(plant), sensors), sensors)
    else:
        outdoor = [name for name, sensor in plant.sensors.items() if sensor.measures == OUTDOOR[1]]
        yield from agreement_rules(plant, sensors, [outdoor])
    for installation in installations(plant).values():
        yield from substation_rules(installation, sensors)
        on_network = installation.name if installation.place else ""  # those sensors are compared above
        inner = [names for (at, _), names in installation.sensors.items() if at and at != on_network]
        yield from agreement_rules(plant, sensors, inner)
    yield from device_rules(plant, sensors)
    columns = dict.fromkeys(plant.sensors, 0) | sensors.columns  # the absent are weeded out after
    for name, relation in plant.rules.items():
        yield relation_rule(name, relation, columns)
