"""Simulated faults plus the real plant's mismatch to its model; and the simulator alone, as a baseline."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from faultgraph.data import NORMAL
from faultgraph.plant import FaultMode, Plant
from faultgraph.simulation import (
    Conditions,
    Fault,
    draw_conditions,
    draw_fault,
    heating_season_c,
    simulated_sites,
)
from faultgraph.synthesis.departures import example_departure
from faultgraph.synthesis.episode import Episode, Site
from faultgraph.synthesis.history import History
from faultgraph.synthesis.mismatch import Errors, Mismatch
from faultgraph.synthesis.twin import Twin

UNMODELLED = FaultMode(severity=(0.6, 1.4), growth_min=(0.0, 0.0))  # severity scales a real example


@dataclass(frozen=True)
class Scenes:
    """Episodes about to be made. Arrays are (episode, row, sensor)."""

    faults: list[Fault | None]
    conditions: Conditions
    errors: Errors
    healthy: np.ndarray  # the course of the readings without the fault
    noise: np.ndarray
    simulated: np.ndarray | None = None  # the twin's readings with the faults, if they were asked for


@runtime_checkable
class ScenePlayer(Protocol):
    """A method that can lay a chosen fault on a chosen scene."""

    def play(self, scenes: Scenes, rng: np.random.Generator) -> list[Episode]: ...


class Transplant:
    """A real healthy stretch, plus the twin's run with a fault, less its run as that stretch went."""

    def __init__(self, plant: Plant, history: History, rng: np.random.Generator) -> None:
        self.plant, self.history = plant, history
        self.twin = Twin(plant, history)
        self._mismatch = Mismatch(self.twin, history, rng)
        coldest_c, mildest_c = heating_season_c(plant)
        self.outdoor_c = (
            min(coldest_c, self._mismatch.outdoor_c.min()),
            max(mildest_c, self._mismatch.outdoor_c.max()),
        )

        self.modes: dict[str, FaultMode] = {}
        self.sites: dict[str, list[str | None]] = {}
        for fault, components in simulated_sites(plant).items():
            drifts = plant.fault_modes[fault].mechanism.at_sensor
            if seen := [at for at in components if not drifts or at in history.plant_sensors]:
                self.sites[fault], self.modes[fault] = list(seen), plant.fault_modes[fault]
        self._departures: dict[Site, list[tuple[np.ndarray, tuple[str, ...]]]] = {}
        for fault in sorted(history.examples.keys() - self.modes.keys()):
            for example in history.examples[fault]:
                assert example.fault
                shown = example_departure(example, example.fault.onset, history)
                self._departures.setdefault((fault, example.fault.component), []).append(
                    (shown, example.origins)
                )
            self.sites[fault] = [at for name, at in self._departures if name == fault]
            self.modes[fault] = UNMODELLED

    def draw(self, sites: Sequence[Site], rng: np.random.Generator) -> list[Fault | None]:
        """For each site, a fault of random severity, onset and growth."""
        rows, step_s = self.history.rows, self.history.step_s
        return [
            None if fault == NORMAL else draw_fault(fault, at, self.modes[fault], rows, step_s, rng)
            for fault, at in sites
        ]

    def stage(
        self,
        faults: list[Fault | None],
        rng: np.random.Generator,
        outdoor_c: tuple[float, float] | None = None,
        *,
        simulated: bool = False,
    ) -> Scenes:
        """Draw an operating point for each fault, and move a real healthy stretch there."""
        rows, step_s = self.history.rows, self.history.step_s
        conditions = draw_conditions(self.plant, len(faults), rows, step_s, rng, outdoor_c or self.outdoor_c)
        errors = self._mismatch.borrow(conditions, rng)
        faulty, sound = self.twin.pairs(
            conditions, self._modelled(faults) if simulated else [None] * len(faults)
        )
        healthy, noise = self._mismatch.lay(errors, conditions, sound)
        return Scenes(faults, conditions, errors, healthy, noise, faulty if simulated else None)

    def play(self, scenes: Scenes, rng: np.random.Generator) -> list[Episode]:
        """The scenes with their faults."""
        rows, modelled = self.history.rows, self._modelled(scenes.faults)
        readings = (
            self.twin.readings(scenes.conditions, modelled) if scenes.simulated is None else scenes.simulated
        )
        faulty, noise = self._mismatch.lay(scenes.errors, scenes.conditions, readings)
        episodes = []
        for number, fault in enumerate(scenes.faults):
            origins = self.origins(scenes, number)
            if fault and not modelled[number]:
                choices = self._departures[fault.name, fault.component]
                shown, example = choices[rng.integers(len(choices))]
                since = np.arange(rows - fault.onset).clip(max=len(shown) - 1)
                faulty[number, fault.onset :] += fault.severity * shown[since]
                origins += example
            departure = np.nan_to_num(faulty[number] - scenes.healthy[number])
            episodes.append(Episode(faulty[number] + noise[number], fault, origins, departure))
        return episodes

    def make(self, sites: Sequence[Site], rng: np.random.Generator) -> list[Episode]:
        return self.play(self.stage(self.draw(sites, rng), rng, simulated=True), rng)

    def origins(self, scenes: Scenes, number: int) -> tuple[str, ...]:
        return self.history.healthy[scenes.errors.stretches[number]].origins

    def _modelled(self, faults: Sequence[Fault | None]) -> list[Fault | None]:
        return [fault if fault and self.modes[fault.name].like else None for fault in faults]


class SimulatorAlone:
    """The twin's readings with the simulator's own noise. Only sensors outside the network are real."""

    def __init__(self, transplant: Transplant) -> None:
        self._transplant = transplant
        self.sites = {fault: at for fault, at in transplant.sites.items() if transplant.modes[fault].like}

    def make(self, sites: Sequence[Site], rng: np.random.Generator) -> list[Episode]:
        transplant, twin = self._transplant, self._transplant.twin
        scenes = transplant.stage(transplant.draw(sites, rng), rng, simulated=True)
        assert scenes.simulated is not None
        values = np.where(twin.on_network, twin.noisy(scenes.simulated, rng), scenes.healthy + scenes.noise)
        return [
            Episode(values[n], fault, transplant.origins(scenes, n)) for n, fault in enumerate(scenes.faults)
        ]
