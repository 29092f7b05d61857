"""What the KG-GAN learns from: simulated pairs of faulty and healthy episodes, and the real examples."""

import numpy as np
import torch
from torch import Tensor

from faultgraph.simulation import RESPONSE_S
from faultgraph.synthesis.adversarial import tensor
from faultgraph.synthesis.history import History, filled
from faultgraph.synthesis.kggan.knowledge import Knowledge
from faultgraph.synthesis.kggan.networks import KNOTS, LATENT, Request
from faultgraph.synthesis.transplant import Scenes, Transplant

MOST_VALUES = 12_000_000  # in each array of pairs; a large plant gets fewer of them
LEAST_PAIRS = 3  # for each site


def request_for(scenes: Scenes, knowledge: Knowledge, rng: np.random.Generator) -> Request:
    """Every row of the scenes that have a fault. The first latent number is how fast the valves respond."""
    faults = [fault for fault in scenes.faults if fault]
    faulty = np.array([fault is not None for fault in scenes.faults])
    onset = torch.tensor([fault.onset for fault in faults])
    healthy = tensor(scenes.healthy[faulty])
    healthy = torch.where(healthy.isnan(), knowledge.mean, healthy)
    latent = rng.standard_normal((len(faults), LATENT))
    latent[:, 0] = np.interp(np.log(scenes.conditions.response_s[faulty]), np.log(RESPONSE_S), [-1.7, 1.7])
    return Request(
        site=torch.tensor([knowledge.sites.index((fault.name, fault.component)) for fault in faults]),
        intensity=tensor([knowledge.intensity(fault) for fault in faults]),
        growth=tensor([max(fault.growth, 1.0) for fault in faults]),
        latent=tensor(latent),
        at_onset=healthy[torch.arange(len(faults)), onset - 1, None],
        times=torch.arange(healthy.shape[1]) - onset[:, None].float(),
        healthy=healthy,
    )


class TrainingPairs:
    """Batches hold one row from before the fault and then every `stride`-th, which is all that it takes."""

    def __init__(
        self, transplant: Transplant, knowledge: Knowledge, count: int, rng: np.random.Generator
    ) -> None:
        history, sites = transplant.history, knowledge.sites
        self.stride = -(-history.rows * 3 // (4 * (KNOTS - 2)))
        count = min(count, MOST_VALUES // (history.rows * len(history.sensors)))
        # A drift is learned at once, so most pairs go to the faults that move the water.
        needs = np.where(knowledge.mask.sum(1) > 1, 1.0, 0.1)
        counts = np.maximum(count * needs / needs.sum(), LEAST_PAIRS).astype(int)
        wanted = [site for site, count in zip(sites, counts, strict=True) for _ in range(count)]
        scenes = transplant.stage(transplant.draw(wanted, rng), rng)
        self.request = request_for(scenes, knowledge, rng)
        self.departure = tensor([episode.departure for episode in transplant.play(scenes, rng)])
        self._noise = tensor(np.nan_to_num(scenes.noise))
        self._examples, self._example_onset, self._example_fault = _examples(history, knowledge)

    @property
    def has_examples(self) -> bool:
        return len(self._examples) > 0

    def reach(self) -> Tensor:
        """(site, sensor): the root mean square departure for each unit of intensity."""
        site, grown = self.request.site, self.request.grown(self.request.times)
        sums = [
            torch.zeros(int(site.max()) + 1, squares.shape[1]).index_add(0, site, squares)
            for squares in (self.departure.square().sum(1), grown.square().sum(1))
        ]
        return (sums[0] / (sums[1] + 1e-12)).sqrt()

    def batch(self, size: int) -> tuple[Request, Tensor, Tensor]:
        """A request, the simulated departure that answers it, and real noise to show it with."""
        chosen = torch.randint(len(self.departure), (size,))
        request = Request._make([*(field[chosen] for field in self.request[:-2]), *self.request[-2:]])
        at = chosen[:, None], self._rows(-self.request.times[chosen, 0].long())
        latent = torch.cat([request.latent[:, :1], torch.randn(size, LATENT - 1)], 1)
        request = request._replace(latent=latent, times=request.times[at], healthy=request.healthy[at])
        return request, self.departure[at], self._noise[at]

    def examples(self, size: int) -> tuple[Tensor, Tensor]:
        """Readings of real faults, and the number of each fault."""
        chosen = torch.randint(len(self._examples), (size,))
        rows = self._rows(self._example_onset[chosen])
        return self._examples[chosen[:, None], rows], self._example_fault[chosen]

    def _rows(self, onset: Tensor) -> Tensor:
        first = onset - 1 - torch.randint(self.stride, onset.shape)
        return (first[:, None] + self.stride * torch.arange(KNOTS)).clamp(0, self.departure.shape[1] - 1)


def _examples(history: History, knowledge: Knowledge) -> tuple[Tensor, Tensor, Tensor]:
    """The examples that show their onset and most of an episode: readings, onsets and faults."""
    readings, onsets, faults = [], [], []
    for number, fault in enumerate(knowledge.faults):
        for example in history.examples.get(fault, ()):
            if example.fault and example.fault.onset > 0 and len(example.values) > history.rows / 2:
                missing = history.rows - len(example.values)
                readings.append(np.nan_to_num(np.pad(filled(example.values), ((0, missing), (0, 0)), "edge")))
                onsets.append(example.fault.onset)
                faults.append(number)
    return tensor(readings), torch.tensor(onsets), torch.tensor(faults)
