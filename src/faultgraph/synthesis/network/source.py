"""A network's simulated faults, plus what the real plant does and its model does not."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from faultgraph.data import NORMAL, Recording
from faultgraph.plant import FaultMode, KnowledgeGraph, Plant
from faultgraph.simulation import Fault, draw_conditions, draw_fault, heating_season_c, simulated_sites
from faultgraph.synthesis.network.examples import example_departure
from faultgraph.synthesis.network.mismatch import Mismatch
from faultgraph.synthesis.network.twin import Twin
from faultgraph.synthesis.rule_set import RuleSet
from faultgraph.synthesis.screening import BLOCK_ROWS, RuleScreen, RuleVerdicts, shown_rows
from faultgraph.synthesis.source import DepartureSource, EpisodeDraft, Example, Site
from faultgraph.synthesis.stretches import ShortHistory

UNMODELLED = FaultMode(severity=(0.6, 1.4), growth_min=(0.0, 0.0))  # severity scales a real example
TRIALS = 8  # simulated episodes at each site, which show the rules that its fault breaks


class NetworkSource(DepartureSource):
    """The host is the twin's healthy run in any weather, with the quirks of a real stretch.

    Without `quirks` it has the simulator's own noise instead, and only sensors outside the network are real.
    """

    makes_healthy, least_batch = True, 200

    def __init__(
        self, plant: Plant, history: ShortHistory, rng: np.random.Generator, *, quirks: bool = True
    ) -> None:
        self._plant, self._history, self._quirks = plant, history, quirks
        self.rows, self.sensors, self.logged_names = history.rows, history.sensors, history.logged_names
        self.step_s = history.step_s
        self._graph, self._twin = KnowledgeGraph(plant, history.plant_sensors), Twin(plant, history)
        self._mismatch = Mismatch(self._twin, history, rng)
        seen_c = (*heating_season_c(plant), *self._mismatch.outdoor_c)
        self._outdoor_c = min(seen_c), max(seen_c)

        self._modes: dict[str, FaultMode] = {}
        sites: dict[str, list] = {}
        for fault, components in simulated_sites(plant).items():
            mode = plant.fault_modes[fault]
            if seen := [
                at for at in components if not mode.mechanism.at_sensor or at in history.plant_sensors
            ]:
                sites[fault], self._modes[fault] = seen, mode
        for fault in sorted(history.examples.keys() - self._modes.keys()) if quirks else ():
            logged_at = dict.fromkeys(example.events[0].component for example in history.examples[fault])
            sites[fault], self._modes[fault] = list(logged_at), UNMODELLED
        self.sites = sites
        self._shown: dict[Recording, np.ndarray] = {}  # the departures of examples without a model
        self._screen: RuleScreen | None = None

    def draft(self, sites: Sequence[Site], rng: np.random.Generator) -> list[EpisodeDraft]:
        faults = [
            None
            if fault == NORMAL
            else draw_fault(fault, at, self._modes[fault], self.rows, self.step_s, rng)
            for fault, at in sites
        ]
        return self.draft_faults(faults, self._outdoor_c, rng, quirks=self._quirks)

    def draft_faults(
        self,
        faults: Sequence[Fault | None],
        outdoor_c: tuple[float, float],
        rng: np.random.Generator,
        *,
        quirks: bool = True,
    ) -> list[EpisodeDraft]:
        """These very faults, in weather of that range."""
        history, twin = self._history, self._twin
        conditions = draw_conditions(self._plant, len(faults), self.rows, self.step_s, rng, outdoor_c)
        borrowed = self._mismatch.borrow(conditions, rng)
        runs = twin.pairs(
            conditions, [fault if fault and self._modes[fault.name].like else None for fault in faults]
        )
        (faulty, noise), (healthy, _) = (self._mismatch.lay(borrowed, conditions, run) for run in runs)
        if not quirks:
            noise = np.where(twin.on_network, twin.noisy(runs[0], rng) - runs[0], noise)
            faulty, healthy = np.where(twin.on_network, runs, healthy)
        return [
            self._drafted(fault, host + scatter, np.nan_to_num(struck - host), history.healthy[stretch], rng)
            for fault, struck, host, scatter, stretch in zip(
                faults, faulty, healthy, noise, borrowed.stretches, strict=True
            )
        ]

    def rules(self, asset: str) -> RuleSet:
        return self._rules

    def prepare(self, sites: Mapping[str, list], rng: np.random.Generator) -> None:
        """Learn which rules these faults break even in the simulator alone."""
        history, modelled = self._history, [fault for fault in sites if self._modes[fault].like]
        faults = [
            draw_fault(fault, at, self._modes[fault], self.rows, self.step_s, rng)
            for fault in modelled
            for at in TRIALS * sites[fault]
        ]
        trials = self.draft_faults(faults, self._outdoor_c, rng, quirks=False) if faults else []
        self._screen = RuleScreen(self._graph, history.step_s, history.healthy_drafts(), trials)

    def judge(self, drafts: Sequence[EpisodeDraft]) -> list[RuleVerdicts] | None:
        return self._screen.judge(drafts) if self._screen else None

    def lay(self, draft: EpisodeDraft, number: int) -> Recording:
        return self._history.as_episode(draft, number)

    @cached_property
    def _rules(self) -> RuleSet:
        healthy = np.concatenate([stretch.values for stretch in self._history.healthy])
        return RuleSet.of_plant(self._graph, self._history.plant_sensors, healthy, self._history.step_s)

    def _drafted(
        self,
        fault: Fault | None,
        healthy: np.ndarray,
        departure: np.ndarray,
        stretch: Recording,
        rng: np.random.Generator,
    ) -> EpisodeDraft:
        draft = EpisodeDraft(healthy, departure, (), (stretch.name,))
        if fault is None:
            return draft
        is_modelled, logged = self._modes[fault.name].like, self._history.examples.get(fault.name, ())
        places = {fault.component, None} if len(self.sites[fault.name]) == 1 else {fault.component}
        if alike := [example for example in logged if example.events[0].component in places]:
            real = alike[rng.integers(len(alike))]
            draft = replace(draft, example=Example(real.values, real.events[0].first))
        if not is_modelled:
            if real not in self._shown:
                self._shown[real] = example_departure(real, self._history)
            since = np.arange(self.rows - fault.onset).clip(max=len(self._shown[real]) - 1)
            departure[fault.onset :] += fault.severity * self._shown[real][since]
            draft = replace(draft, origins=(stretch.name, real.name))
        shown = shown_rows(departure, fault.onset, self._history.noise, BLOCK_ROWS)
        return replace(draft, events=(fault.event(self.rows),), visible=bool(len(shown)), family=fault.name)
