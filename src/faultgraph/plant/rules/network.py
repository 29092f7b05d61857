"""The rules of a heating network."""

from collections.abc import Iterator

from faultgraph.plant.estimates.flows import find_flows
from faultgraph.plant.estimates.network import NetworkEstimates
from faultgraph.plant.estimates.sensors import SensorSignals
from faultgraph.plant.estimates.temperatures import Temperatures
from faultgraph.plant.rules.agreement import agreement_rules
from faultgraph.plant.rules.control import demand_rules, exchanger_rules, travel_rules
from faultgraph.plant.rules.hydraulic import limit_rules, mass_rules, pressure_rules
from faultgraph.plant.rules.rule import Rule
from faultgraph.plant.rules.thermal import heat_rules, temperature_rules
from faultgraph.plant.schema import Plant


def network_rules(plant: Plant, sensors: SensorSignals) -> Iterator[Rule]:
    survey = NetworkEstimates(plant, sensors)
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
    yield from agreement_rules(plant, sensors, survey.sensors_at.values())
