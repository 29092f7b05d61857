"""The simplest augmenter: real episodes, scaled a little and with more noise."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from faultgraph.data import NORMAL
from faultgraph.synthesis.episode import Episode, Site
from faultgraph.synthesis.history import History

SCALING = 0.1  # the standard deviation of the factor on each sensor's distance from its healthy mean
JITTER = 0.5  # of each sensor's own noise


class Jitter:
    def __init__(self, history: History) -> None:
        self._history = history
        self._episodes = by_site(history)
        self.sites = logged_sites(history)

    def make(self, sites: Sequence[Site], rng: np.random.Generator) -> list[Episode]:
        return [
            self._varied(self._episodes[site][rng.integers(len(self._episodes[site]))], rng) for site in sites
        ]

    def _varied(self, episode: Episode, rng: np.random.Generator) -> Episode:
        mean, noise = self._history.mean, self._history.noise
        scaled = mean + (episode.values - mean) * rng.normal(1.0, SCALING, len(mean))
        return replace(episode, values=rng.normal(scaled, JITTER * noise))


def by_site(history: History) -> dict[Site, list[Episode]]:
    """The real episodes of each state and logged component."""
    episodes: dict[Site, list[Episode]] = {(NORMAL, None): history.healthy}
    for fault, examples in history.examples.items():
        for example in examples:
            episodes.setdefault((fault, example.fault.component if example.fault else None), []).append(
                example
            )
    return episodes


def logged_sites(history: History) -> dict[str, list[str | None]]:
    sites = by_site(history)
    return {fault: [at for name, at in sites if name == fault] for fault in history.examples}
