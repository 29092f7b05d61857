"""The condition encoder, the generator and the dual discriminator. Readings are (episode, time, sensor)."""

from collections.abc import Collection
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import relu, silu

from faultgraph.nn import GCNLayer
from faultgraph.plant import residuals
from faultgraph.synthesis.adversarial import perceptron
from faultgraph.synthesis.kggan.knowledge import Knowledge

CODE, WIDTH, NODE_WIDTH, JUDGE_WIDTH = 16, 128, 8, 48
LATENT = 4
KNOTS = 24  # the LSTM reads a fault's signature at this many times


class Request(NamedTuple):
    """The faults to generate, and the healthy courses to generate them on. Times are rows since onset."""

    site: Tensor  # (episode,)
    intensity: Tensor  # (episode,)
    growth: Tensor  # (episode,), in rows
    latent: Tensor  # (episode, LATENT)
    at_onset: Tensor  # (episode, 1, sensor): the healthy course in the last row before the fault
    times: Tensor  # (episode, time)
    healthy: Tensor

    def grown(self, times: Tensor) -> Tensor:
        """The fault's intensity at these times, (episode, time, 1)."""
        return (self.intensity[:, None] * ((times + 1) / self.growth[:, None]).clamp(0, 1))[..., None]


class ConditionEncoder(nn.Module):
    """c = [h, c_phys, c_fault] (Eqs. 28 to 30), as (episode, time, 3·CODE)."""

    def __init__(self, knowledge: Knowledge, stride: int) -> None:
        super().__init__()
        self._knowledge, self._stride = knowledge, stride
        self.topology = nn.Linear(knowledge.place.shape[1], CODE)
        self.physics = nn.Linear(knowledge.sizes.shape[1], CODE)
        self.pattern = nn.LSTM(knowledge.cause.shape[1] + 2, CODE, batch_first=True)

    def forward(self, request: Request) -> Tensor:
        known, site = self._knowledge, request.site
        fixed = [relu(self.topology(4 * known.place[site])), torch.sigmoid(self.physics(known.sizes[site]))]
        knots = (torch.arange(KNOTS) * self._stride - 1.0).expand(len(site), -1)
        grown = torch.asinh(4 * request.grown(knots))
        elapsed = knots[..., None] / (KNOTS * self._stride)
        pace = (self._stride / request.growth).clamp(max=4)[:, None, None].expand_as(grown)
        states, _ = self.pattern(torch.cat([grown * known.cause[site, None], elapsed, pace], -1))
        place = ((request.times + 1) / self._stride).clamp(0, KNOTS - 1.001)
        episode, before = torch.arange(len(site))[:, None], place.long()
        pattern = torch.lerp(states[episode, before], states[episode, before + 1], place.frac()[..., None])
        return torch.cat([torch.cat(fixed, -1)[:, None].expand(-1, place.shape[1], -1), pattern], -1)


class LabelEncoder(nn.Module):
    """The condition of a GAN without a knowledge graph: a learned vector for each site."""

    def __init__(self, sites: int) -> None:
        super().__init__()
        self.labels = nn.Embedding(sites, 3 * CODE)

    def forward(self, request: Request) -> Tensor:
        return self.labels(request.site)[:, None].expand(-1, request.times.shape[1], -1)


class Generator(nn.Module):
    """A fault's departure from a healthy course.

    A perceptron turns the condition, the noise and the operating point into features for each sensor, and
    graph convolutions pass them along the plant (Eq. 31). Each sensor then gives two numbers: a shift,
    which the fault's intensity scales, and how far it stops following its healthy course.
    """

    def __init__(self, knowledge: Knowledge, reach: Tensor, stride: int, without: Collection[str]) -> None:
        """`reach` (site, sensor) is the usual departure for each unit of intensity."""
        super().__init__()
        self._knowledge, self._reach, self._without = knowledge, reach, without
        sites, sensors = reach.shape
        self.encoder = LabelEncoder(sites) if "encoder" in without else ConditionEncoder(knowledge, stride)
        self.label = nn.Embedding(len(knowledge.faults), CODE)
        self.trunk = perceptron(
            4 * CODE + LATENT + 2 + 2 * sensors, WIDTH, WIDTH, WIDTH, sensors * NODE_WIDTH
        )
        self.node = nn.Linear(knowledge.quantity.shape[1], NODE_WIDTH)
        self.convolutions = nn.ModuleList(GCNLayer(NODE_WIDTH, NODE_WIDTH) for _ in range(2))
        self.head = nn.Linear(NODE_WIDTH, 2)
        self._edges = knowledge.edges * ("graph" not in without)

    def forward(self, request: Request) -> Tensor:
        known, site = self._knowledge, request.site
        grown = request.grown(request.times)
        share = grown / torch.where(request.intensity == 0, 1.0, request.intensity)[:, None, None]
        moved = request.healthy - request.at_onset
        steady = torch.cat([self.label(known.fault[site]), request.latent], -1)[:, None]
        given = [
            self.encoder(request),
            steady.expand(-1, grown.shape[1], -1),
            torch.asinh(4 * grown),
            share,
            (request.healthy - known.mean) / known.spread,
            2 * moved / known.spread,
        ]
        nodes = self.trunk(torch.cat(given, -1)).unflatten(-1, (-1, NODE_WIDTH)) + relu(
            self.node(known.quantity)
        )
        nodes = nodes.flatten(0, 1)
        for convolution in self.convolutions:
            nodes = nodes + silu(convolution(nodes, self._edges))
        shift, stillness = self.head(nodes).unflatten(0, request.times.shape).unbind(-1)
        departure = grown * self._reach[site, None] * shift - share * stillness * moved
        if "mask" not in self._without:
            stuck = -grown * request.at_onset - moved * (request.times >= 0)[..., None]  # Eq. 17
            departure = known.mask[site, None] * torch.lerp(
                departure, stuck, known.held[site, None]
            )  # Eq. 34
        return departure

    def finish(self, site: Tensor, healthy: Tensor, departure: Tensor) -> Tensor:
        """The output layer's checks: valves keep within their stops, and heat meters match their water."""
        known = self._knowledge
        stops = torch.minimum(known.stops[0], healthy), torch.maximum(known.stops[1], healthy)
        faulty = (healthy + departure).clamp(*stops)
        for number, meter in known.heat_meters.items() if "heat-balance" not in self._without else ():
            rule = [known.rules[number]]
            excess_kw = (residuals(rule, faulty, known.step_s) - residuals(rule, healthy, known.step_s))[
                ..., 0
            ]
            faulty[..., meter] -= known.binding[site, number, None] * excess_kw / known.scale[meter]
        return faulty - healthy


class Discriminator(nn.Module):
    """D(x, c): from the change since a fault began, one logit for realism and one for compliance."""

    def __init__(self, knowledge: Knowledge) -> None:
        super().__init__()
        self._spread = knowledge.spread
        self.label = nn.Embedding(len(knowledge.faults), CODE)
        self.rows = perceptron(2 * len(self._spread) + CODE, JUDGE_WIDTH, JUDGE_WIDTH)
        self.heads = perceptron(JUDGE_WIDTH, JUDGE_WIDTH, 2)

    def forward(self, readings: Tensor, fault: Tensor) -> tuple[Tensor, Tensor]:
        """`readings` begin with a row from before the fault."""
        change = (readings[:, 1:] - readings[:, :1]) / self._spread
        steps = 4 * readings.diff(dim=1) / self._spread
        label = self.label(fault)[:, None].expand(-1, change.shape[1], -1)
        rows = silu(self.rows(torch.cat([change.clamp(-8, 8), steps.clamp(-8, 8), label], -1)))
        realism, compliance = self.heads(rows.mean(1)).unbind(-1)
        return realism, compliance
