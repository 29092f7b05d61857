"""The simplest augmenter: real episodes, scaled a little and with more noise."""

from collections.abc import Sequence

import numpy as np

from faultgraph.synthesis.peers.source import PeerSource
from faultgraph.synthesis.source import EpisodeDraft, Site
from faultgraph.synthesis.stretches import as_draft

SCALING = 0.1  # the standard deviation of the factor on each sensor's distance from its healthy mean
JITTER = 0.5  # of each sensor's own noise


class Jitter(PeerSource):
    def draft(self, sites: Sequence[Site], rng: np.random.Generator) -> list[EpisodeDraft]:
        drafts, mean = [], self.history.mean
        for site in sites:
            real = self.real[site][rng.integers(len(self.real[site]))]
            scaled = mean + (real.values - mean) * rng.normal(1.0, SCALING, len(mean))
            drafts.append(as_draft(real, rng.normal(scaled, JITTER * self.history.noise)))
        return drafts
