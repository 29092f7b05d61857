"""A network's temperatures: pipe loss and delay, mixing, radiators and exchangers."""

from collections.abc import Iterator

from faultgraph.plant.estimates.network import NetworkEstimates
from faultgraph.plant.estimates.temperatures import Temperatures
from faultgraph.plant.rules.rule import ALLOWED_K, Rule, named_rule
from faultgraph.plant.signals.signal import Signal, constant

ALLOWED_GUESSED_K = 3.0
BY_KIND = {  # of the branch that the water leaves
    "source": ("set_point", "its set point"),
    "secondary": ("exchanger_outlet", "what the exchanger gives at these flows"),
    "building": ("radiator_law", "what the radiators leave at this flow"),
    "primary": ("exchanger_law", "what the exchanger leaves at these flows"),
}


def temperature_rules(network: NetworkEstimates, temperatures: Temperatures) -> Iterator[Rule]:
    """Each thermometer against the water that reaches it."""
    for point, (sensor, *_) in network.sensors_at.items():
        if point.quantity != "temperature":
            continue
        law = None
        if point.branch is not None:
            branch = network.branches[point.branch]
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
            subject = sensor
            passed = sorted(name for aspect, name in expected.premises if aspect == "thermal")
            kind, cause = "pipe_loss", "the water sent to it, after the pipes' loss and delay"
            if network.plant.sensors[sensor].measures == "return_temperature":
                kind, cause = "mixing", "the mixture of the water that returns to it"
        residual = network.readings[sensor] - expected
        if flow and kind != "set_point":
            residual = residual * _flowing(network, flow)
        wording = f"{sensor} reads {{}} <above|below> {cause}"
        yield named_rule(kind, subject, passed, "K", residual, _allowed_k(residual), wording)


def _allowed_k(residual: Signal) -> Signal:
    return constant(ALLOWED_GUESSED_K if residual.is_guessed else ALLOWED_K)


def _flowing(network: NetworkEstimates, flow: Signal) -> Signal:
    """0 in standing water, rising to 1 between one trickle and two."""
    return (flow / network.trickle_kg_s - 1).clip(0, 1)
