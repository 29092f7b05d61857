"""What the generators that know only the real episodes share."""

from collections.abc import Sequence

from faultgraph.data import Recording
from faultgraph.plant import KnowledgeGraph, Plant
from faultgraph.synthesis.screening import RuleScreen, RuleVerdicts
from faultgraph.synthesis.source import DepartureSource, EpisodeDraft
from faultgraph.synthesis.stretches import ShortHistory


class PeerSource(DepartureSource):
    """The plant's rules judge their episodes, to compare with, and drop none."""

    makes_healthy = True

    def __init__(self, plant: Plant, history: ShortHistory) -> None:
        self.history, self.real = history, history.by_site()
        self.rows, self.sensors, self.logged_names = history.rows, history.sensors, history.logged_names
        self.sites = {fault: [at for name, at in self.real if name == fault] for fault in history.examples}
        self._screen = RuleScreen(
            KnowledgeGraph(plant, history.plant_sensors), history.step_s, history.healthy_drafts()
        )

    def judge(self, drafts: Sequence[EpisodeDraft]) -> list[RuleVerdicts]:
        return [verdicts._replace(objection=False) for verdicts in self._screen.judge(drafts)]

    def lay(self, draft: EpisodeDraft, number: int) -> Recording:
        return self.history.as_episode(draft, number)
