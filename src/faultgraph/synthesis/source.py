"""What the pipeline asks of a source of departures, and what it gets."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import Event, Recording
from faultgraph.simulation.episodes import rounded

if TYPE_CHECKING:
    from faultgraph.synthesis.rule_set import RuleSet
    from faultgraph.synthesis.screening import RuleVerdicts

# A state, and where it is wanted: at a component, on a recording, or None for anywhere
Site = tuple[str, Any]


class Example(NamedTuple):
    """A real fault like a generated one."""

    values: np.ndarray  # (row, signal)
    onset: int
    asset: str = ""
    mode: np.ndarray | None = None  # (row,) of the baseline
    size: float | None = None  # of the generated fault over this one, if that is a copy of it


@dataclass(frozen=True, eq=False)
class EpisodeDraft:
    """A departure and the host that it is to be laid on. Both are (row, signal), in the sensors' units."""

    healthy: np.ndarray
    departure: np.ndarray
    events: tuple[Event, ...]  # none in a healthy episode
    origins: tuple[str, ...]  # the real recordings behind it: the host's, then those whose events it copies
    visible: bool = True
    possible: bool = True  # false if its readings are out of any plant's reach
    host: Recording | None = None  # the real stretch, if the episode keeps its times and its other columns
    # For the KG-GAN
    family: str | None = None  # it learns each family apart, and leaves a draft without one as it is
    asset: str = ""  # whose rules it should keep
    mode: np.ndarray | None = None  # (row,) of that asset's baseline
    example: Example | None = None

    @property
    def onset(self) -> int:
        return min((event.first for event in self.events), default=len(self.healthy))


class DepartureSource(ABC):
    """Makes drafts. Their faults go by the names in `sites`, and by `logged_names` in what comes out."""

    sites: Mapping[str, list]  # the faults that it can make, and where
    rows: int
    sensors: Sequence[str]
    logged_names: Mapping[str, str] = {}
    makes_healthy = False  # whether it has healthy episodes to add to the real ones
    least_batch = 1  # fewer drafts take as long as so many, so a few that are missing get several attempts
    by_place = False  # whether its places are recordings, each costly to take up, and so finished one by one
    practice = 100  # drafts of each fault for the KG-GAN to learn from
    losses: pd.DataFrame | None = None  # of its own training, if it has any
    collapsed: Sequence[str] = ()  # states for which that left it too little variety

    @abstractmethod
    def draft(self, sites: Sequence[Site], rng: np.random.Generator) -> list[EpisodeDraft]:
        """One for each site."""

    def prepare(self, sites: Mapping[str, list], rng: np.random.Generator) -> None:  # noqa: B027
        """Called once, with the sites that will be asked for."""

    def rules(self, asset: str) -> "RuleSet":
        raise NotImplementedError(f"{type(self).__name__} knows no rules for the KG-GAN to keep.")

    def judge(self, drafts: Sequence[EpisodeDraft]) -> "list[RuleVerdicts] | None":
        """How each keeps the rules, if the source has rules to judge by."""
        return None

    @abstractmethod
    def lay(self, draft: EpisodeDraft, number: int) -> Recording:
        """The episode of that number."""


def on_host(draft: EpisodeDraft, values: np.ndarray) -> Recording:
    """The draft's real stretch, with other readings and the draft's events."""
    assert draft.host is not None
    return replace(
        draft.host,
        values=rounded(values),
        events=draft.events,
        generated=True,
        logged=None,
        file=None,
        notes=(),
    )
