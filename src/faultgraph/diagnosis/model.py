"""A trained model: spans of readings in, answers out. Each window is answered from its own span alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from faultgraph.data import NO_DATA, UNKNOWN, Recording, to_rates
from faultgraph.diagnosis import health
from faultgraph.diagnosis.card import Card
from faultgraph.diagnosis.decision import Distances, Votes, likeliest_fault
from faultgraph.diagnosis.forest import Forest
from faultgraph.diagnosis.inputs import RawInputs, SummaryInputs
from faultgraph.diagnosis.novelty import Portraits
from faultgraph.diagnosis.summaries import CONTEXT
from faultgraph.errors import InputError
from faultgraph.nn import SensorNetwork
from faultgraph.plant import Rule, derive_rules, memory, residuals, sensor_edges


@dataclass(frozen=True)
class Answers:
    fault: np.ndarray  # (window,) a state, `unknown` or `no_data`
    confidence: np.ndarray  # (window,) NaN for `no_data`
    probabilities: np.ndarray  # (window, state), NaN for `no_data`
    sites: np.ndarray  # (window, site)
    dead: np.ndarray  # (window, sensor)
    frozen: np.ndarray  # (window, sensor)


class Model(nn.Module):
    """Built empty from a card, then filled by training or from a model file."""

    lively: Tensor  # sensors that never stood still for a window in training
    used: Tensor  # sensors that had readings in training

    def __init__(self, card: Card) -> None:
        super().__init__()
        self.card = card
        self.rules = _rules(card)
        sensors, window = len(card.sensors), card.window
        rows = max(CONTEXT * window, window + memory(self.rules, card.step_s))
        self.span = window if card.raw_inputs else math.ceil(rows / window) * window
        self.inputs: RawInputs | SummaryInputs = (
            RawInputs(sensors, window) if card.raw_inputs else SummaryInputs(sensors, window, len(self.rules))
        )
        self.register_buffer("lively", torch.zeros(sensors, dtype=torch.bool))
        self.register_buffer("used", torch.ones(sensors, dtype=torch.bool))
        self.networks = nn.ModuleList(self.new_network() for _ in range(card.networks))
        self.forest = Forest(card.forest) if card.forest else None
        self.locator = Forest(card.locator) if card.locator else None
        self.portraits = Portraits(len(card.states), math.prod(self.inputs.shape)) if card.limits else None
        self.eval()

    def new_network(self) -> SensorNetwork:
        assert self.card.network is not None
        return SensorNetwork(*self.inputs.shape, len(self.card.states), self.card.network, self._edges())

    def forward(self, spans: Tensor, residuals: Tensor) -> Tensor:
        """Readings (window, span, sensor) and the rules' residuals to probabilities (window, state)."""
        return self.card.blend(self.votes(self.inputs(self.trusted(spans), residuals)))

    def trusted(self, spans: Tensor) -> Tensor:
        """The readings that count: finite, and from sensors that work now and worked in training."""
        usable = spans.masked_fill(~self.used | (spans.abs() == torch.inf), torch.nan)
        return health.trusted(usable, self.card.window, self.lively)

    def residuals(self, trusted: Tensor) -> Tensor:
        """The residual of each rule, (window, span, rule)."""
        found = residuals(self.rules, trusted.numpy(), self.card.step_s)
        return torch.from_numpy(np.where(np.isfinite(found), found, np.nan))

    def inputs_of(self, spans: np.ndarray) -> Tensor:
        trusted = self.trusted(torch.from_numpy(spans))
        return self.inputs(trusted, self.residuals(trusted))

    def votes(self, inputs: Tensor) -> Votes:
        known = inputs.masked_fill(inputs.isnan(), 0)
        cast = []
        if self.networks:
            cast.append(torch.stack([network(known).logits.softmax(1) for network in self.networks]).mean(0))
        if self.forest:
            cast.append(self.forest(known))
        cast = cast or [
            torch.ones_like(known[:, 0, :1])
        ]  # with no fault to learn, `normal` is the only state
        return Votes(cast[0], cast[-1])

    @torch.no_grad()
    def answer(self, spans: np.ndarray) -> Answers:
        """Answer the window that ends each span, (window, span, sensor)."""
        card, readings = self.card, torch.from_numpy(spans)
        inputs = self.inputs_of(spans)
        votes = self.votes(inputs)
        probabilities = card.blend(votes)
        confidence, state = probabilities.max(1)
        if card.limits and self.portraits:
            state, confidence = card.limits(
                probabilities, distances(self.portraits, inputs, votes, probabilities)
            )
        window = readings[:, -card.window :]
        dead, frozen = health.dead(window) & self.used, health.flat(window) & self.lively
        enough = (2 * (dead | frozen).sum(1) <= self.used.sum()).numpy()
        return Answers(
            fault=np.where(enough, np.array([*card.states, UNKNOWN], dtype=object)[state.numpy()], NO_DATA),
            confidence=np.where(enough, confidence, np.nan),
            probabilities=np.where(enough[:, None], probabilities, np.nan),
            sites=self.locator(inputs.nan_to_num()).numpy() if self.locator else np.zeros((len(spans), 0)),
            dead=dead.numpy(),
            frozen=frozen.numpy(),
        )

    def _edges(self) -> Tensor | None:
        """The plant's topology between sensors, with each rule joined to the sensors that it reads."""
        if self.card.plant is None:
            return None
        sensors, nodes = len(self.card.sensors), self.inputs.shape[0]
        edges = np.zeros((nodes, nodes), bool)
        edges[:sensors, :sensors] = sensor_edges(self.card.plant, self.card.sensors)
        for node, rule in enumerate(self.rules, sensors):
            edges[node, list(rule.columns)] = True
        return torch.from_numpy(edges | edges.T)


def distances(portraits: Portraits, inputs: Tensor, votes: Votes, probabilities: Tensor) -> Distances:
    return Distances(portraits(inputs, 0), portraits(inputs, likeliest_fault(probabilities)) * votes.doubt())


def as_rates(recording: Recording, meters: Sequence[str]) -> Recording:
    """The recording with each cumulative meter as its rise in one step."""
    if not meters:
        return recording
    columns = [recording.sensors.index(meter) for meter in meters]
    parts = [to_rates(recording.values[first:end], columns) for first, end in recording.stretches()]
    return replace(recording, values=np.concatenate(parts))


def _rules(card: Card) -> list[Rule]:
    derived = {rule.name: rule for rule in derive_rules(card.plant, card.sensors)} if card.plant else {}
    if absent := [name for name in card.rules if name not in derived]:
        raise InputError(f'The model reads the rule "{absent[0]}", which its plant does not have.')
    return [derived[name] for name in card.rules]
