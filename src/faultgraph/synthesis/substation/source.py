"""Generated faults for substations that stand alone: one, or a fleet that one plant file describes."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from itertools import groupby

import numpy as np

from faultgraph.data import Recording
from faultgraph.errors import InputError
from faultgraph.parallel import Progress
from faultgraph.plant import FaultMode, Plant, identify
from faultgraph.plant.recorded import by_asset, columns_of
from faultgraph.plant.signals.signal import DAY_S, UNTIMED_STEP_S
from faultgraph.simulation import Fault, Simulator, draw_fault, simulated_sites
from faultgraph.synthesis.laying import SensorLimits
from faultgraph.synthesis.rule_set import RuleSet
from faultgraph.synthesis.source import DepartureSource, EpisodeDraft, Site, on_host
from faultgraph.synthesis.stretches import logged_names
from faultgraph.synthesis.substation.twin import SubstationTwin

EPISODE_S, MOST_ROWS, LEAST_ROWS = 18 * DAY_S, 1500, 24
TWO_AT_ONCE = 1 / 2  # the share of episodes with a second fault; there are many more pairs than faults
AT_ONCE = 100_000  # rows of episodes
WORN, WEAR = 0.4, 0.6  # the chance of each, and its largest size as a share of the least fault's
Sites = dict[str, list[str]]


class SubstationSource(DepartureSource):
    """Its places are recordings. Without `on_real`, a host gives only its weather, supply and draws."""

    by_place = True

    def __init__(
        self,
        plant: Plant,
        recordings: Sequence[Recording],
        identified: Mapping[str, Plant],
        rows: int | None,
        progress: Progress,
        *,
        on_real: bool = True,
    ) -> None:
        """An asset is identified here, unless `identified` has its plant."""
        self.plants: dict[str, Plant] = {}  # by recording
        for number, (asset, of_asset) in enumerate(assets := by_asset(recordings).items()):
            progress("Identifying the substations", number / len(assets))
            fitted = identified.get(asset or of_asset[0].name) or identify(plant, of_asset)
            self.plants |= {recording.name: fitted for recording in of_asset}
        self._recordings, self._on_real = {recording.name: recording for recording in recordings}, on_real
        step_s = recordings[0].step.total_seconds() if recordings[0].step else UNTIMED_STEP_S
        self.rows = rows or int(np.clip(EPISODE_S / step_s, LEAST_ROWS, MOST_ROWS))
        self.sensors, self.logged_names = Simulator(plant).meters.sensors, logged_names(plant, recordings)
        # One that is too short for half an episode is a host only if all are.
        least = max(min(self.rows, max(map(len, recordings))) / 2, LEAST_ROWS)
        self._components = {
            recording.name: _possible_sites(self.plants[recording.name], recording)
            for recording in recordings
            if len(recording) >= least
        }
        able = {
            fault: [name for name, has in self._components.items() if fault in has]
            for fault in plant.fault_modes
        }
        self.sites = {fault: names for fault, names in able.items() if names}
        if not self.sites:
            raise InputError(
                f"No fault could be generated. The recordings need {LEAST_ROWS} rows at the least."
            )
        self._faults = list(self.sites)  # that may come as a second one
        self._twin = lru_cache(1)(
            lambda name: SubstationTwin(self.plants[name], self._recordings[name], self.rows)
        )
        self._rules = cache(lambda name: self._twin(name).rules())

    def prepare(self, sites: Mapping[str, list], rng: np.random.Generator) -> None:
        self._faults = list(sites)

    def draft(self, sites: Sequence[Site], rng: np.random.Generator) -> list[EpisodeDraft]:
        drafts = []
        for name, on_it in groupby(sites, lambda site: site[1]):
            twin, faults = self._twin(name), [fault for fault, _ in on_it]
            if not len(twin.starts) or twin.rows < LEAST_ROWS:
                drafts += [EpisodeDraft(np.zeros((0, 0)), np.zeros((0, 0)), (), (), visible=False)] * len(
                    faults
                )
                continue
            for first in range(0, len(faults), size := max(AT_ONCE // twin.rows, 1)):
                drafts += self._drafted(twin, faults[first : first + size], rng)
        return drafts

    def rules(self, asset: str) -> RuleSet:
        return self._rules(asset)

    def lay(self, draft: EpisodeDraft, number: int) -> Recording:
        """The host's other columns stay as they are."""
        assert draft.host is not None
        plant, values = self.plants[draft.asset], draft.host.values.copy()
        laid = SensorLimits.of_plant([plant.sensors[name] for name in self.sensors])(
            draft.healthy, draft.departure
        )
        for name, column in columns_of(plant, draft.host.sensors).items():
            if name in self.sensors:
                values[:, column] = laid[:, self.sensors.index(name)]
        return on_host(draft, values)

    def _drafted(
        self, twin: SubstationTwin, names: list[str], rng: np.random.Generator
    ) -> list[EpisodeDraft]:
        modes = twin.plant.fault_modes
        sites = {
            name: at for name, at in self._components[twin.recording.name].items() if name in self._faults
        }

        def drawn(name: str) -> Fault:
            return draw_fault(name, str(rng.choice(sites[name])), modes[name], twin.rows, twin.step_s, rng)

        # Two faults meet where one has long gone unnoticed, so the second is of those that creep in.
        lingering, faults = [name for name in sites if modes[name].mechanism.wears], []
        for name in names:
            others = [other for other in lingering if _group(modes[other]) != _group(modes[name])]
            second = [drawn(str(rng.choice(others)))] if others and rng.random() < TWO_AT_ONCE else []
            faults.append([drawn(name), *second])
        wear = [_wear(modes, sites, of_episode, rng) for of_episode in faults]
        return twin.draft(rng.choice(twin.starts, len(names)), faults, wear, rng, on_real=self._on_real)


def _possible_sites(plant: Plant, recording: Recording) -> Sites:
    """Where this asset can have each fault. A sensor that it lacks has none."""
    read = np.isfinite(recording.values).any(0)
    absent = plant.sensors.keys() - {
        name for name, column in columns_of(plant, recording.sensors).items() if read[column]
    }
    sites = {
        fault: [
            at
            for at in components
            if at not in absent and plant.fault_modes[fault].mechanism.can_show(plant, at)
        ]
        for fault, components in simulated_sites(plant).items()
    }
    return {fault: components for fault, components in sites.items() if components}


def _group(mode: FaultMode) -> str:
    return mode.mechanism.group or mode.mechanism.name


def _wear(
    modes: Mapping[str, FaultMode], sites: Sites, faults: list[Fault], rng: np.random.Generator
) -> list[Fault]:
    """Changes too small to be faults, there throughout.

    The real stretch is one that the plant was fitted to. Later readings fit less well, and must still pass.
    """
    wear, taken = [], {modes[fault.name].like for fault in faults}
    for name, components in sites.items():
        like, (low, high) = modes[name].like, modes[name].severity or (0.0, 0.0)
        if modes[name].mechanism.wears and like not in taken and rng.random() < WORN:
            share = rng.uniform(0, WEAR)
            least = max(modes[name].least, low) * (rng.choice([-1, 1]) if low < 0 else 1)
            severity = 1 - share * (1 - high) if modes[name].mechanism.sound else share * least
            wear.append(Fault(name, str(rng.choice(components)), severity, onset=0))
    return wear
