"""The KG-GAN as a method of generation."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor

from faultgraph.errors import InputError
from faultgraph.parallel import Progress
from faultgraph.plant import KnowledgeGraph
from faultgraph.synthesis.adversarial import Training, seeded
from faultgraph.synthesis.collapse import collapsed_states
from faultgraph.synthesis.episode import Episode, Site
from faultgraph.synthesis.kggan.knowledge import Knowledge
from faultgraph.synthesis.kggan.networks import Generator, Request
from faultgraph.synthesis.kggan.pairs import TrainingPairs, request_for
from faultgraph.synthesis.kggan.training import Trainer
from faultgraph.synthesis.transplant import Scenes, Transplant

STEPS = 1800
PAIRS_PER_STEP = 0.7
AT_ONCE = 32  # episodes


class KgGan:
    """Trains when it is made. After that the simulator only supplies the healthy course of an episode."""

    def __init__(
        self,
        graph: KnowledgeGraph,
        transplant: Transplant,
        sites: dict[str, list[str | None]],
        steps: int | None,
        without: Collection[str],
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        if not sites:
            raise InputError("The KG-GAN has no fault to learn. Name at least one.")
        self.sites, self._transplant, steps = sites, transplant, steps or STEPS
        self._knowledge = Knowledge(graph, transplant, [(name, at) for name in sites for at in sites[name]])
        progress("Simulating pairs", 0.0)
        pairs = TrainingPairs(transplant, self._knowledge, round(PAIRS_PER_STEP * steps), rng)
        with seeded(rng):
            self.generator = Generator(self._knowledge, pairs.reach(), pairs.stride, without)
            losses = Trainer(self.generator, self._knowledge, pairs, without).run(steps, progress)
        self.training = Training(losses, self._collapsed(pairs))

    def make(self, sites: Sequence[Site], rng: np.random.Generator) -> list[Episode]:
        return self.play(self._transplant.stage(self._transplant.draw(sites, rng), rng), rng)

    def play(self, scenes: Scenes, rng: np.random.Generator) -> list[Episode]:
        """The scenes with their faults."""
        departures = np.zeros_like(scenes.healthy)
        if faulty := [number for number, fault in enumerate(scenes.faults) if fault]:
            departures[faulty] = self._departures(request_for(scenes, self._knowledge, rng)).numpy()
        values = scenes.healthy + departures + scenes.noise
        return [
            Episode(values[number], fault, self._transplant.origins(scenes, number), departures[number])
            for number, fault in enumerate(scenes.faults)
        ]

    @torch.no_grad()
    def _departures(self, request: Request) -> Tensor:
        parts = [
            Request(*fields) for fields in zip(*(field.split(AT_ONCE) for field in request), strict=True)
        ]
        return torch.cat([self.generator.finish(p.site, p.healthy, self.generator(p)) for p in parts])

    def _collapsed(self, pairs: TrainingPairs) -> list[str]:
        """Judged on the departures, because the healthy courses would lend variety to any generator."""
        generated, simulated = (
            (departure.mean(1) / self._knowledge.noise).numpy()
            for departure in (self._departures(pairs.request), pairs.departure)
        )
        states = [self._knowledge.sites[site][0] for site in pairs.request.site.tolist()]
        return collapsed_states(states, generated, simulated)
