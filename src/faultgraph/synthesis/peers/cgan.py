"""The paper's baseline: a conditional GAN that knows the real examples and their labels, and no plant."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from scipy.interpolate import make_interp_spline
from torch import Tensor

from faultgraph.data import NORMAL, Event, Recording
from faultgraph.parallel import Progress
from faultgraph.plant import Plant
from faultgraph.synthesis.adversarial import (
    descend,
    discriminator_loss,
    generator_loss,
    perceptron,
    seeded,
    tensor,
)
from faultgraph.synthesis.comparisons import variety
from faultgraph.synthesis.peers.source import PeerSource
from faultgraph.synthesis.source import EpisodeDraft, Site
from faultgraph.synthesis.stretches import ShortHistory

KNOTS, KNOTS_BEFORE = 24, 8  # the times at which an episode is generated, and how many precede its fault
LATENT, WIDTH, BATCH, STEPS = 16, 128, 32, 2500
BLUR = 0.1  # healthy spreads of noise on the discriminator's input, or it would learn few examples by heart
LEAST_VARIETY = 0.3  # of that in the real examples; with less, the generator has collapsed


class ConditionalGan(PeerSource):
    """Generates an episode's course at a few knots. Each sensor's measured noise is added afterwards."""

    def __init__(
        self,
        plant: Plant,
        history: ShortHistory,
        steps: int | None,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        super().__init__(plant, history)
        episodes = self.real
        self._labels = {site: label for label, site in enumerate(episodes)}
        of = [site for site, group in episodes.items() for _ in group]
        real = tensor([self._knots(episode) for group in episodes.values() for episode in group]).flatten(1)
        with seeded(rng):
            self._generator = perceptron(LATENT + len(episodes), WIDTH, WIDTH, real.shape[1])
            self.losses = self._train(real, self._one_hot(of), steps or STEPS, progress)
        generated = self._generate(of, rng).reshape(len(of), -1)
        states = np.array([state for state, _ in of])
        self.collapsed = [
            state
            for state in dict.fromkeys(states.tolist())
            if not variety(generated[states == state])
            >= LEAST_VARIETY * variety(real.numpy()[states == state])
        ]

    def draft(self, sites: Sequence[Site], rng: np.random.Generator) -> list[EpisodeDraft]:
        history, rows = self.history, self.history.rows
        onset = rows * KNOTS_BEFORE // KNOTS
        course = make_interp_spline(_knot_rows(onset, rows), self._generate(sites, rng), k=1, axis=1)
        values = rng.normal(history.mean + history.spread * course(np.arange(rows)), history.noise)
        events = [() if fault == NORMAL else (Event(onset, rows - 1, fault, at),) for fault, at in sites]
        return [
            EpisodeDraft(readings, 0 * readings, logged, tuple(real.name for real in self.real[site]))
            for readings, logged, site in zip(values, events, sites, strict=True)
        ]

    def _train(self, real: Tensor, labels: Tensor, steps: int, progress: Progress) -> pd.DataFrame:
        discriminator = perceptron(real.shape[1] + labels.shape[1], WIDTH, WIDTH, 1)
        generating, judging = (
            torch.optim.Adam(network.parameters(), 5e-4, betas=(0.5, 0.999), fused=True)
            for network in (self._generator, discriminator)
        )

        def judge(samples: Tensor, label: Tensor) -> Tensor:
            return discriminator(torch.cat([samples + BLUR * torch.randn_like(samples), label], 1))

        losses, odds = [], labels @ (1 / labels.sum(0))
        for step in range(steps):
            progress("Training the GAN", step / steps)
            chosen = torch.multinomial(odds, BATCH, replacement=True)
            label = labels[chosen]
            generated = self._generator(torch.cat([torch.randn(BATCH, LATENT), label], 1))
            judged = discriminator_loss(judge(real[chosen], label), judge(generated.detach(), label)).mean()
            descend(judging, judged)
            fooled = generator_loss(judge(generated, label)).mean()
            descend(generating, fooled)
            losses.append({"discriminator": judged.item(), "adversarial": fooled.item()})
        return pd.DataFrame(losses)

    @torch.no_grad()
    def _generate(self, sites: Sequence[Site], rng: np.random.Generator) -> np.ndarray:
        given = torch.cat([tensor(rng.standard_normal((len(sites), LATENT))), self._one_hot(sites)], 1)
        return self._generator(given).reshape(len(sites), KNOTS, -1).numpy()

    def _one_hot(self, sites: Sequence[Site]) -> Tensor:
        return torch.eye(len(self._labels))[[self._labels[site] for site in sites]]

    def _knots(self, episode: Recording) -> np.ndarray:
        rows = len(episode.values)
        onset = episode.events[0].first if episode.events else rows * KNOTS_BEFORE // KNOTS
        course = self.history.smoothed(episode.values)[_knot_rows(onset, rows).round().astype(int).clip(0)]
        return np.nan_to_num((course - self.history.mean) / self.history.spread)


def _knot_rows(onset: int, rows: int) -> np.ndarray:
    return np.interp(np.arange(KNOTS), [0, KNOTS_BEFORE - 1, KNOTS - 1], [0, onset - 1, rows - 1])
