"""Why an alarm was raised: its sensors, its component and the rules that broke, in engineering units."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from faultgraph.data import UNKNOWN, spell_sensor
from faultgraph.diagnosis.alarms import Alarm
from faultgraph.diagnosis.inputs import SummaryInputs
from faultgraph.diagnosis.model import Model
from faultgraph.diagnosis.summaries import SUMMARIES, mean_of_present

_MOST_SENSORS, _MOST_RULES = 3, 2
_SUSPECTS = 32  # sensors that are tried by leaving them out; the others stand too near their healthy values
_WORTH_NAMING = 0.25  # of the first sensor's part
_CLEAR = 4.0  # healthy spreads
_LEVEL, _SPREAD = SUMMARIES.index("level"), SUMMARIES.index("spread")
_DENSE_LEVEL = 2 * len(SUMMARIES) + _LEVEL


@dataclass(frozen=True)
class Explanation:
    component: str | None
    sensors: tuple[str, ...]  # the most telling first
    rules: tuple[str, ...]
    text: str


@torch.no_grad()
def explain(model: Model, alarm: Alarm) -> Explanation:
    """Explain an alarm from the window that showed its fault most clearly."""
    span = alarm.evidence.clearest.span
    inputs = model.inputs_of(span[None])[0].nan_to_num()
    trusted = model.trusted(torch.from_numpy(span[None]))
    component = _component(model, alarm)
    sensors = _telling_sensors(model, span, inputs, alarm.fault)
    rules = _broken_rules(model, trusted, inputs, component)
    findings = [*rules.values(), *(_finding(model, trusted, inputs, sensor) for sensor in sensors)]
    where = f" at {component}" if component else ""
    return Explanation(
        component,
        tuple(model.card.sensors[sensor] for sensor in sensors),
        tuple(rules),
        f"{alarm.fault}{where}: {'; '.join(findings)}",
    )


def _component(model: Model, alarm: Alarm) -> str | None:
    sites = zip(model.card.sites, alarm.evidence.sites, strict=True)
    own = {component: share for (fault, component), share in sites if fault == alarm.fault}
    return max(own, key=own.__getitem__, default=None)


def _telling_sensors(model: Model, span: np.ndarray, inputs: Tensor, fault: str) -> list[int]:
    """Leave each sensor out in turn, and rank them by how much of the alarm goes with them.

    Two things can go: the odds of the fault against `normal`, and the departure from healthy values.
    A faulty sensor takes its traces in all the others' residuals with it, and so outranks them.
    """
    suspects = _departure(inputs[: span.shape[1]]).argsort(descending=True)[:_SUSPECTS].tolist()
    trials = np.repeat(span[None], len(suspects) + 1, axis=0)
    trials[np.arange(1, len(trials)), :, suspects] = np.nan
    without = model.inputs_of(trials).nan_to_num()
    measures = [_departure(without).sum(1).double()]
    if fault != UNKNOWN:
        odds = model.card.blend(model.votes(without)).log()
        measures.append(odds[:, model.card.states.index(fault)] - odds[:, 0])
    parts = torch.stack([(m[0] - m[1:]) / m[0].abs().clamp(min=1) for m in measures]).sum(0)
    first, *others = parts.argsort(descending=True)[:_MOST_SENSORS].tolist()
    return [
        suspects[n] for n in [first, *(n for n in others if parts[n] > _WORTH_NAMING * parts[first].abs())]
    ]


def _departure(inputs: Tensor) -> Tensor:
    """For each node, how far its features lie outside the healthy scatter."""
    return (inputs.abs() - 1).clamp(min=0).square().sum(-1)


def _broken_rules(model: Model, trusted: Tensor, inputs: Tensor, component: str | None) -> dict[str, str]:
    """The clearly broken rules by name, each with its sentence. Those at the component come first."""
    if not isinstance(model.inputs, SummaryInputs) or not model.rules:
        return {}
    first = len(model.card.sensors)
    sizes = inputs[first:, _LEVEL].sinh().abs().tolist()
    excess = (
        mean_of_present(model.residuals(trusted)[:, -model.card.window :])[0]
        - model.inputs.centre[first:, _LEVEL]
    )
    broken = sorted(
        (number for number, size in enumerate(sizes) if size > _CLEAR),
        key=lambda n: (component not in (*model.rules[n].components, *model.rules[n].sensors), -sizes[n]),
    )
    return {model.rules[n].name: model.rules[n].sentence(excess[n].item()) for n in broken[:_MOST_RULES]}


def _finding(model: Model, trusted: Tensor, inputs: Tensor, sensor: int) -> str:
    """What stands out most about a sensor: its gap to the others, its level, or its swing."""
    name, unit = spell_sensor(model.card.sensors[sensor]), model.card.units.get(model.card.sensors[sensor])
    expectation = model.inputs.expectation
    window = trusted[:, -model.card.window :]
    level, implied = (
        mean_of_present(rows)[0, sensor].item() for rows in (window, expectation.expected(window))
    )

    def gap(amount: float) -> str:
        size = np.format_float_positional(abs(amount), precision=2, fractional=False, trim="-")
        return " ".join(filter(None, [size, unit, "above" if amount > 0 else "below"]))

    if isinstance(model.inputs, SummaryInputs):
        own = inputs[sensor].sinh().double()
        if own[_DENSE_LEVEL].abs() < _CLEAR:
            if own[_SPREAD].abs() > max(own[_DENSE_LEVEL].abs(), own[_LEVEL].abs()):
                times = (own[_SPREAD] * model.inputs.scale[sensor, _SPREAD]).exp().item()
                if times < 0.2:
                    return f"{name} hardly moves"
                return f"{name} swings {times:.1f} times as much as in healthy time"
            if own[_LEVEL].abs() > own[_DENSE_LEVEL].abs():
                return f"{name} is {gap(level - expectation.centre[sensor].item())} its healthy average"
    return f"{name} is {gap(level - implied)} what the other sensors imply"
