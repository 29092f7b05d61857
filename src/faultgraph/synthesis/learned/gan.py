"""The KG-GAN without a simulator: it learns how a real fault must change to fit another operating point.

A departure that is merely added to other readings breaks rules that are not linear, or that differ on the
new asset or in its mode. The generator corrects the departure's level. The rule loss holds it to the rules
that the real fault kept, and the discriminator to the pattern of those that it broke.

Each source has weights of its own, and all are trained side by side. So an example owes nothing to any
event but its own, and can be held out with it. Tensors are (source, sample, ...).
"""

from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, silu

from faultgraph.parallel import Progress
from faultgraph.synthesis.adversarial import descend, discriminator_loss, generator_loss, seeded, tensor
from faultgraph.synthesis.learned.departures import Departures
from faultgraph.synthesis.learned.rules import excess
from faultgraph.synthesis.learned.stretches import Stretches, by_asset, running_mean
from faultgraph.synthesis.learned.transplanting import Transplanter, draw_sizes

STEPS, BATCH = 250, 16  # samples of each source in a step
WIDTH, NODE_WIDTH, LATENT = 24, 3, 2
LEARNING_RATE = 0.01
WEIGHTS = {"rules": 1.0, "adversarial": 0.1, "compliance": 0.05, "correction": 0.1}


class Perceptrons(nn.Module):
    """One perceptron for each source."""

    def __init__(self, sources: int, *widths: int) -> None:
        super().__init__()
        sizes = list(pairwise(widths))
        self.weights = nn.ParameterList(torch.randn(sources, *size) / size[0] ** 0.5 for size in sizes)
        self.biases = nn.ParameterList(torch.zeros(sources, 1, outputs) for _, outputs in sizes)

    def forward(self, x: Tensor, of: slice = slice(None)) -> Tensor:
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = torch.baddbmm(bias[of], silu(x) if depth else x, weight[of])
        return x


class Generator(nn.Module):
    """From a departure, the healthy course under it and noise, to a correction of each signal.

    A perceptron gives each signal some features, and a graph convolution passes them along the rules' edges
    (Eq. 31). `reach` (source, 1, signal) is the unit of the correction, and 0 where it is masked (Eq. 34).
    """

    def __init__(self, edges: Tensor, reach: Tensor) -> None:
        super().__init__()
        sources, _, signals = reach.shape
        edges = (edges + torch.eye(signals)).clamp(max=1)
        self._edges, self._reach = edges / (edges.sum(0) * edges.sum(1, keepdim=True)).sqrt(), reach
        self.trunk = Perceptrons(sources, 2 * signals + LATENT, WIDTH, NODE_WIDTH * signals)
        # Of a signal's own features and its neighbours'. At 0, training starts from the plain transplant.
        self.head = nn.Parameter(torch.zeros(2, sources, 1, NODE_WIDTH, signals))

    def forward(self, departure: Tensor, course: Tensor, latent: Tensor, of: slice = slice(None)) -> Tensor:
        given = torch.cat([departure / self._reach[of].amax(-1, True), course.clamp(-5, 5), latent], -1)
        nodes = self.trunk(given, of).unflatten(-1, (NODE_WIDTH, -1))
        heard = silu(nodes @ self._edges)
        return self._reach[of] * (nodes * self.head[0, of] + heard * self.head[1, of]).sum(-2)


class Levels(NamedTuple):
    """Windows' means, (window, ...)."""

    values: Tensor  # of a real fault's departure, or of a host's healthy course
    residuals: Tensor  # of the rules
    mode: np.ndarray


class LearnedGan:
    """Trains when it is made, and is then a `Correction`."""

    def __init__(
        self,
        transplanter: Transplanter,
        real: Departures,
        hosts: Stretches,
        rng: np.random.Generator,
        progress: Progress,
        steps: int | None = None,
        without: Collection[str] = (),
    ) -> None:
        self._transplanter, self._rng, self._without = transplanter, rng, without
        baselines = transplanter.baselines
        self._sources = np.unique(real.source)
        faults = [self._of_fault(real.at(np.flatnonzero(real.source == own))) for own in self._sources]
        self._counts = np.array([len(fault.mode) for fault in faults])[:, None]
        self._departures = torch.cat([fault.values for fault in faults])
        self._residuals = torch.cat([fault.residuals for fault in faults])
        self._hosts = {name: self._of_hosts(hosts.at(places)) for name, places in by_asset(hosts.asset)}

        rules = [transplanter.rules(name) for name in self._hosts]
        edges = tensor(np.mean([own.edges for own in rules], axis=0) > 0.5) * ("graph" not in without)
        moved = torch.stack([fault.values.square().mean(0, keepdim=True).sqrt() for fault in faults])
        reach = moved + tensor(np.median([own.wander for own in rules], axis=0))
        reach[..., list(baselines.terms(hosts.asset[0]).context)] = 0  # no fault changes the weather
        with seeded(rng):
            self._generator = Generator(edges, reach)
            self._discriminator = Perceptrons(len(faults), self._residuals.shape[1], WIDTH, 2)
            self.losses = self._train(steps or STEPS, progress)

    @torch.no_grad()
    def __call__(self, source: np.ndarray, departure: np.ndarray, course: np.ndarray) -> np.ndarray:
        window, correction = self._transplanter.baselines.features.window, np.zeros_like(course)
        latent = tensor(self._rng.standard_normal((len(source), 1, LATENT))).expand(-1, course.shape[1], -1)
        levels = [tensor(running_mean(part, window)) for part in (departure, course)]
        for number, own in enumerate(self._sources):
            if len(chosen := np.flatnonzero(source == own)):
                given = [part[chosen].flatten(0, 1)[None] for part in (*levels, latent)]
                correction[chosen] = self._generator(*given, slice(number, number + 1)).view(
                    len(chosen), *course.shape[1:]
                )
        return np.where(np.isnan(departure), 0, correction)

    def _train(self, steps: int, progress: Progress) -> pd.DataFrame:
        making, self._judging = (
            # The losses are means over the sources. With so small an epsilon, Adam's steps do not feel that.
            torch.optim.Adam(network.parameters(), LEARNING_RATE, betas=(0.5, 0.99), eps=1e-12, fused=True)
            for network in (self._generator, self._discriminator)
        )
        record, assets = [], list(self._hosts)
        for step in range(steps):
            progress("Training the KG-GAN", step / steps)
            making.param_groups[0]["lr"] = LEARNING_RATE * min(2 - 2 * step / steps, 1)
            losses = self._losses(assets[self._rng.integers(len(assets))])
            descend(making, torch.stack([WEIGHTS.get(n, 0) * loss for n, loss in losses.items()]).sum())
            record.append({name: loss.item() for name, loss in losses.items()})
        return pd.DataFrame(record)

    def _losses(self, asset: str) -> dict[str, Tensor]:
        """The terms of Eq. 37 for faults laid on one asset, and the size of the correction."""
        rng, hosts, rules = self._rng, self._hosts[asset], self._transplanter.rules(asset)
        shape = len(self._counts), BATCH
        real = self._counts.cumsum(0) - 1 - (rng.random(shape) * self._counts).astype(int)
        host = rng.integers(len(hosts.mode), size=shape)
        size = tensor(draw_sizes(rng, *shape, 1))
        departure, course = size * self._departures[real], hosts.values[host]
        correction = self._generator(departure, course, torch.randn(*shape, LATENT))
        levels = (course + departure + correction).flatten(0, 1)
        levels.register_hook(lambda slope: slope.nan_to_num(0, 0, 0))  # a plant's law may have none at 0 flow
        tolerance = tensor(rules.tolerance[hosts.mode[host]])
        found = rules.residuals(levels, hosts.mode[host].ravel()).unflatten(0, shape) / tolerance
        expected = size * self._residuals[real] / tolerance
        confidence = tensor(rules.confidence)
        violation = torch.log1p(excess(found, expected)) @ confidence / (confidence.sum() + 1e-6)
        losses = {"correction": (correction / tensor(rules.wander)).square().log1p().mean()}
        if "rule-loss" not in self._without:
            losses["rules"] = violation.mean()
        if "adversary" not in self._without:
            # A few real windows would be learned by heart, so both sides get healthy scatter.
            real_side, generated = (
                confidence * torch.asinh(side + torch.randn_like(side)) for side in (expected, found)
            )
            losses["discriminator"] = self._judge(real_side, generated.detach(), violation.detach())
            realism, compliance = self._discriminator(generated).unbind(-1)
            losses["adversarial"] = generator_loss(realism)
            if "compliance" not in self._without:
                losses["compliance"] = generator_loss(compliance)
        return losses

    def _judge(self, real: Tensor, generated: Tensor, violation: Tensor) -> Tensor:
        """One step of the discriminator, whose heads tell realism (Eq. 35) and compliance."""
        realism, compliance = self._discriminator(torch.cat([real, generated], 1)).unbind(-1)
        loss = discriminator_loss(*realism.chunk(2, 1))
        complies = torch.cat([torch.ones_like(violation), torch.exp(-violation)], 1)
        graded = binary_cross_entropy_with_logits(compliance, complies)
        descend(self._judging, loss + graded * ("compliance" not in self._without))
        return loss.detach()

    def _of_fault(self, own: Departures) -> Levels:
        return self._levels(own.real, own.values)

    def _of_hosts(self, hosts: Stretches) -> Levels:
        course = hosts.signals - hosts.residual * self._transplanter.baselines.seasonal
        return self._levels(hosts, course, completed=True)

    def _levels(self, stretches: Stretches, values: np.ndarray, completed: bool = False) -> Levels:
        """Of one asset's stretches, the windows that have any `values`."""
        baselines, rules = self._transplanter.baselines, self._transplanter.rules(stretches.asset[0])
        means = baselines.levels(values)
        known = ~np.isnan(means).all(2)
        mode = baselines.modes(stretches)[known]
        residuals = rules.residuals(rules.completed(baselines.levels(stretches.signals)[known]), mode)
        means = rules.completed(means[known]) if completed else np.nan_to_num(means[known])
        return Levels(tensor(means), tensor(residuals), mode)
