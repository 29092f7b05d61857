"""The paper's baseline: a conditional GAN that knows the real examples and their labels, and no plant."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from scipy.interpolate import make_interp_spline
from torch import Tensor

from faultgraph.data import NORMAL
from faultgraph.parallel import Progress
from faultgraph.simulation import Fault
from faultgraph.synthesis.adversarial import (
    Training,
    descend,
    discriminator_loss,
    generator_loss,
    perceptron,
    seeded,
    tensor,
)
from faultgraph.synthesis.collapse import collapsed_states
from faultgraph.synthesis.episode import Episode, Site
from faultgraph.synthesis.history import History
from faultgraph.synthesis.jitter import by_site, logged_sites

KNOTS, KNOTS_BEFORE = 24, 8  # the times at which an episode is generated, and how many precede its fault
LATENT, WIDTH, BATCH, STEPS = 16, 128, 32, 2500
BLUR = (
    0.1  # noise on the discriminator's input, in healthy spreads; without it, it learns few examples by heart
)


class ConditionalGan:
    """Generates an episode's course at a few knots. Each sensor's measured noise is added afterwards."""

    def __init__(
        self, history: History, steps: int | None, rng: np.random.Generator, progress: Progress
    ) -> None:
        self._history, self.sites = history, logged_sites(history)
        episodes = by_site(history)
        self._labels = {site: label for label, site in enumerate(episodes)}
        self._origins = {site: tuple(e.origins[0] for e in group) for site, group in episodes.items()}
        of = [site for site, group in episodes.items() for _ in group]
        real = tensor([self._knots(episode) for group in episodes.values() for episode in group]).flatten(1)
        with seeded(rng):
            self._generator = perceptron(LATENT + len(episodes), WIDTH, WIDTH, real.shape[1])
            losses = self._train(real, self._one_hot(of), steps or STEPS, progress)
        generated = self._generate(of, rng).reshape(len(of), -1)
        self.training = Training(
            losses, collapsed_states([state for state, _ in of], generated, real.numpy())
        )

    def make(self, sites: Sequence[Site], rng: np.random.Generator) -> list[Episode]:
        history, rows = self._history, self._history.rows
        onset = rows * KNOTS_BEFORE // KNOTS
        course = make_interp_spline(_knot_rows(onset, rows), self._generate(sites, rng), k=1, axis=1)
        values = rng.normal(history.mean + history.spread * course(np.arange(rows)), history.noise)
        return [
            Episode(readings, None if site[0] == NORMAL else Fault(*site, 1.0, onset), self._origins[site])
            for readings, site in zip(values, sites, strict=True)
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
            judged = discriminator_loss(judge(real[chosen], label), judge(generated.detach(), label))
            descend(judging, judged)
            fooled = generator_loss(judge(generated, label))
            descend(generating, fooled)
            losses.append({"discriminator": judged.item(), "adversarial": fooled.item()})
        return pd.DataFrame(losses)

    @torch.no_grad()
    def _generate(self, sites: Sequence[Site], rng: np.random.Generator) -> np.ndarray:
        given = torch.cat([tensor(rng.standard_normal((len(sites), LATENT))), self._one_hot(sites)], 1)
        return self._generator(given).reshape(len(sites), KNOTS, -1).numpy()

    def _one_hot(self, sites: Sequence[Site]) -> Tensor:
        return torch.eye(len(self._labels))[[self._labels[site] for site in sites]]

    def _knots(self, episode: Episode) -> np.ndarray:
        rows = len(episode.values)
        onset = episode.fault.onset if episode.fault else rows * KNOTS_BEFORE // KNOTS
        course = self._history.smoothed(episode.values)[_knot_rows(onset, rows).round().astype(int).clip(0)]
        return np.nan_to_num((course - self._history.mean) / self._history.spread)


def _knot_rows(onset: int, rows: int) -> np.ndarray:
    return np.interp(np.arange(KNOTS), [0, KNOTS_BEFORE - 1, KNOTS - 1], [0, onset - 1, rows - 1])
