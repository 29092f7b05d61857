"""Rules of heat: pipe loss and delay, mixing, radiators, exchangers, and the balance of each heat meter."""

from collections.abc import Iterator

from faultgraph.plant.estimates.flows import Flows
from faultgraph.plant.estimates.network import NetworkEstimates
from faultgraph.plant.estimates.temperatures import Temperatures
from faultgraph.plant.rules.rule import ALLOWED_K, Rule, draft
from faultgraph.plant.signals.signal import Signal, constant
from faultgraph.plant.topology.network import Point

ALLOWED_GUESSED_K = 3.0
HEAT_SHARE, HEAT_FLOOR_K = 0.05, 0.5  # Eq. 33, and what two thermometers may be off at low load
TRICKLE = 0.05  # of the smallest design flow; a thermometer in slower water says little of what is upstream
BY_KIND = {  # of the branch that the water leaves
    "source": ("set_point", "its set point"),
    "secondary": ("exchanger_outlet", "what the exchanger gives at these flows"),
    "building": ("radiator_law", "what the radiators leave at this flow"),
    "primary": ("exchanger_law", "what the exchanger leaves at these flows"),
}


def temperature_rules(survey: NetworkEstimates, temperatures: Temperatures) -> Iterator[Rule]:
    """Each thermometer against the water that reaches it."""
    for point, (sensor, *_) in survey.sensors_at.items():
        if point.quantity != "temperature":
            continue
        law = None
        if point.branch is not None:
            branch = survey.branches[point.branch]
            expected, flow = temperatures.expected(point.branch), temperatures.flows.get(point.branch)
            law = BY_KIND.get(branch.kind)
        elif point.node is not None:
            expected, flow = temperatures.arriving(point.node), temperatures.inflow(point.node)
        if expected is None or (
            law is BY_KIND["secondary"] and ("control", branch.component) in expected.premises
        ):
            continue  # an exchanger's set point is a rule of control
        if law:
            (kind, cause), subject, passed = law, branch.component, [branch.component]
        else:
            subject, passed = (
                sensor,
                sorted(name for aspect, name in expected.premises if aspect == "thermal"),
            )
            kind, cause = "pipe_loss", "the water sent to it, after the pipes' loss and delay"
            if survey.plant.sensors[sensor].measures == "return_temperature":
                kind, cause = "mixing", "the mixture of the water that returns to it"
        residual = survey.readings[sensor] - expected
        if flow and kind != "set_point":
            residual = residual * _flowing(survey, flow)
        wording = f"{sensor} reads {{}} <above|below> {cause}"
        yield draft(kind, subject, passed, "K", residual, _allowed_k(residual), wording)


def heat_rules(survey: NetworkEstimates, flows: Flows, temperatures: Temperatures) -> Iterator[Rule]:
    """Each heat meter against its water (Eq. 32), and each exchanger's two sides against each other."""
    for point, (sensor, *_) in survey.sensors_at.items():
        if point.quantity == "heat" and point.branch is not None:
            carried = carried_heat(survey, temperatures, point.branch)
            if carried and sensor not in carried.sensors:  # else the flow came from this very meter
                name = survey.branches[point.branch].component
                wording = (
                    f"the heat meter of {name} reads {{}} <more|less> than its flow and temperatures give"
                )
                yield _heat_balance(
                    survey, name, survey.readings[sensor], carried, flows.known[point.branch], wording
                )
    for name, secondary in survey.network.secondaries.items():
        sides = survey.network.index[name], secondary
        given, taken = (carried_heat(survey, temperatures, number) for number in sides)
        if given and taken and all(Point("temperature", branch=side) in survey.sensors_at for side in sides):
            wording = f"{{}} <more|less> enters {name} than leaves it"
            yield _heat_balance(
                survey, f"both sides of {name}", given, taken, flows.known[secondary], wording, name
            )


def carried_heat(survey: NetworkEstimates, temperatures: Temperatures, number: int) -> Signal | None:
    """The kW that a consumer takes from its water, or a supplier gives to it."""
    branch = survey.branches[number]
    inlet, outlet = temperatures.mixed(branch.start), temperatures.leaving(number)
    flow = temperatures.flows.get(number)
    if not (inlet and outlet and flow) or flow.is_guessed:
        return None
    change = outlet - inlet if branch.kind in ("source", "secondary") else inlet - outlet
    return survey.heat_capacity * flow * change


def _heat_balance(
    survey: NetworkEstimates,
    subject: str,
    heat: Signal,
    carried: Signal,
    flow: Signal,
    wording: str,
    component: str = "",
) -> Rule:
    floor = HEAT_FLOOR_K * survey.heat_capacity * (abs(flow) + _trickle_kg_s(survey))
    allowed = Signal(
        lambda share, least: least + (share - least).clip(0, None), HEAT_SHARE * abs(heat), floor
    )
    return draft("heat_balance", subject, [component or subject], "kW", heat - carried, allowed, wording)


def _allowed_k(residual: Signal) -> Signal:
    return constant(ALLOWED_GUESSED_K if residual.is_guessed else ALLOWED_K)


def _flowing(survey: NetworkEstimates, flow: Signal) -> Signal:
    """0 in standing water, rising to 1 between one trickle and two."""
    return (flow / _trickle_kg_s(survey) - 1).clip(0, 1)


def _trickle_kg_s(survey: NetworkEstimates) -> float:
    flows = [building.design_flow_kg_s(survey.plant.water) for building in survey.plant.buildings.values()]
    return TRICKLE * min(flows, default=1.0)
