"""From a plant and a few real recordings to as many generated ones as are wanted."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from faultgraph.data import NORMAL, Recording, name_key
from faultgraph.errors import InputError
from faultgraph.parallel import Progress, no_progress
from faultgraph.plant import KnowledgeGraph, Plant
from faultgraph.plant.recorded import in_recorded_units
from faultgraph.simulation import Fault, as_recordings, check_size, choose_faults
from faultgraph.synthesis.episode import Episode, Method, Site
from faultgraph.synthesis.fleet import synthesize_fleet
from faultgraph.synthesis.history import History
from faultgraph.synthesis.jitter import Jitter
from faultgraph.synthesis.kggan.parts import PARTS
from faultgraph.synthesis.result import Synthesis, lacking_warning
from faultgraph.synthesis.screening import Screen
from faultgraph.synthesis.transplant import ScenePlayer, SimulatorAlone, Transplant

METHODS = ("kg-gan", "transplant", "simulator", "cgan", "jitter")
BASELINES = ("cgan", "jitter")  # they know nothing of the plant, so its rules drop nothing of theirs
ATTEMPTS, ATTEMPTS_UNPROVEN = 20, 5  # at each episode; the fewer where none at its site has passed yet
AT_ONCE = 5_000_000  # readings
FEW = 200  # episodes
TRIALS = 8  # simulated episodes at each site, which show the rules that its fault breaks


class Synthesizer:
    """A method of generation, trained on a plant and its recordings.

    `plant` should be fitted to the recordings already. `faults` are by default all that the method can
    make. `steps` of training and the parts to go `without` concern the GANs alone.
    """

    def __init__(
        self,
        plant: Plant,
        recordings: Sequence[Recording],
        *,
        method: str = "kg-gan",
        faults: Sequence[str] | None = None,
        rows: int | None = None,
        steps: int | None = None,
        without: Collection[str] = (),
        seed: int = 0,
        progress: Progress | None = None,
    ) -> None:
        _check_choices(method, without)
        if plant.stands_alone and method not in BASELINES:
            raise InputError(
                f'The method "{method}" needs a network here. For a substation that stands alone, '
                'use --method transplant, or `synthesize` with method="transplant".'
            )
        plant = in_recorded_units(plant, recordings)
        self.method, self._rng = method, np.random.default_rng(seed)
        self._progress = progress or no_progress
        self._history = History(plant, recordings, rows)
        self._graph = KnowledgeGraph(plant, self._history.plant_sensors)
        self._maker: Method
        if method == "jitter":
            self._maker = Jitter(self._history)
        elif method == "cgan":
            from faultgraph.synthesis.cgan import ConditionalGan  # the GANs alone load torch

            self._maker = ConditionalGan(self._history, steps, self._rng, self._progress)
        else:
            self._transplant = Transplant(plant, self._history, self._rng)
            self._maker = SimulatorAlone(self._transplant) if method == "simulator" else self._transplant
        ours = {name_key(name): name for name in self._maker.sites}
        self.sites = choose_faults(self._maker.sites, faults and [ours.get(name_key(f), f) for f in faults])
        if method == "kg-gan":
            from faultgraph.synthesis.kggan.method import KgGan

            self._maker = KgGan(
                self._graph, self._transplant, self.sites, steps, without, self._rng, self._progress
            )

    def sample(self, episodes: int) -> Synthesis:
        """So many of each state, the components of a fault taking turns. Dropped episodes are made anew."""
        check_size(episodes, len(self.sites) + 1, self._history.rows, len(self._history.sensors))
        wanted: list[Site] = [(NORMAL, None)] * episodes
        for fault, components in self.sites.items():
            wanted += [
                (fault, components[turn])
                for turn in np.resize(self._rng.permutation(len(components)), episodes)
            ]
        screen, dropped = Screen(self._graph, self._history, self._trials()), Counter[tuple[str, str]]()
        kept: dict[int, Episode] = {}
        at_once = max(AT_ONCE // (self._history.rows * len(self._history.sensors)), 1)
        attempts = 0
        while attempts < ATTEMPTS:
            hopeful = set(wanted) if attempts < ATTEMPTS_UNPROVEN else {wanted[number] for number in kept}
            missing = [number for number, site in enumerate(wanted) if number not in kept and site in hopeful]
            # The simulator takes as long for a few episodes as for a hundred, so a few get several attempts.
            left = (ATTEMPTS_UNPROVEN if attempts < ATTEMPTS_UNPROVEN else ATTEMPTS) - attempts
            repeats = min(max(FEW // max(len(missing), 1), 1), left) if attempts else 1
            attempts, missing = attempts + repeats, missing * repeats
            for first in range(0, len(missing), at_once):
                self._progress("Generating", len(kept) / len(wanted))
                numbers = missing[first : first + at_once]
                made = self._maker.make([wanted[n] for n in numbers], self._rng)
                for number, episode, strain in zip(numbers, made, screen.strains(made), strict=True):
                    if number in kept:
                        continue
                    if (reason := screen.objection(episode, strain)) and self.method not in BASELINES:
                        dropped[self._logged(wanted[number][0]), reason] += 1
                    else:
                        kept[number] = episode
        lacking = Counter(
            self._logged(state) for number, (state, _) in enumerate(wanted) if number not in kept
        )
        if lacking[NORMAL] == episodes:
            worst = max(screen.verdicts.items(), key=lambda item: item[1].total - item[1].matched)[0]
            raise InputError(
                f'Every generated healthy episode broke a rule, most often "{worst}". '
                "See with `faultgraph plant check` whether the plant file fits the recordings."
            )
        return self._summary([kept[number] for number in sorted(kept)], dropped, lacking, screen)

    def episode(
        self,
        fault: str,
        component: str | None,
        *,
        severity: float,
        outdoor_c: float,
        growth_min: float = 10.0,
    ) -> Recording:
        """One chosen fault at a chosen operating point, beginning a third of the way in."""
        if not isinstance(self._maker, ScenePlayer):
            raise InputError('Only the methods "kg-gan" and "transplant" make a chosen fault.')
        if component not in self.sites.get(fault, ()):
            raise InputError(f'"{fault}" at "{component}" cannot be made. These can: {self.sites}.')
        history = self._history
        chosen = Fault(fault, component, severity, history.rows // 3, 60 * growth_min / history.step_s)
        scenes = self._transplant.stage([chosen], self._rng, (outdoor_c, outdoor_c))
        return self._recordings(self._maker.play(scenes, self._rng))[0]

    def _trials(self) -> list[Episode]:
        if self.method in BASELINES:
            return []
        alone = SimulatorAlone(self._transplant)
        sites = [(fault, at) for fault in self.sites for at in alone.sites.get(fault, ())]
        return alone.make(TRIALS * sites, self._rng) if sites else []

    def _summary(
        self,
        episodes: list[Episode],
        dropped: Counter[tuple[str, str]],
        lacking: Counter[str],
        screen: Screen,
    ) -> Synthesis:
        training = getattr(self._maker, "training", None)  # a GAN's
        collapsed = [self._logged(state) for state in training.collapsed] if training else []
        warnings = [
            f"The generator has collapsed for {state}: its episodes are nearly all alike. "
            "Try another seed, more steps or another method."
            for state in collapsed
        ]
        recordings = self._recordings(episodes)
        return Synthesis(
            method=self.method,
            recordings=recordings,
            origins={made.name: episode.origins for made, episode in zip(recordings, episodes, strict=True)},
            made=len(episodes) + dropped.total(),
            dropped=dict(dropped),
            verdicts=screen.verdicts,
            heat_balance=screen.heat_balance,
            losses=training.losses if training else None,
            collapsed=collapsed,
            warnings=warnings + lacking_warning(lacking),
        )

    def _recordings(self, episodes: Sequence[Episode]) -> list[Recording]:
        history = self._history
        faults = [e.fault and replace(e.fault, name=self._logged(e.fault.name)) for e in episodes]
        values = [episode.values for episode in episodes]
        return as_recordings("generated", values, faults, history.sensors, history.units, history.step)

    def _logged(self, state: str) -> str:
        return self._history.logged_names.get(state, state)


def synthesize(
    plant: Plant,
    recordings: Sequence[Recording],
    *,
    method: str | None = None,
    episodes: int = 100,
    faults: Sequence[str] | None = None,
    rows: int | None = None,
    steps: int | None = None,
    without: Collection[str] = (),
    seed: int = 0,
    progress: Progress | None = None,
    identified: Mapping[str, Plant] | None = None,
) -> Synthesis:
    """So many `episodes` of each state; by default by "kg-gan" for a network, else by "transplant".

    Substations that stand alone get episodes of their faults only, each a real healthy stretch with its own
    times and asset, and a fifth of them with two faults. The recordings may be of many assets. Each is
    identified here, unless `identified` has its plant under the asset's name.
    """
    method = "kg-gan" if method == "kggan" else method or ("transplant" if plant.stands_alone else "kg-gan")
    if plant.stands_alone and method in ("transplant", "simulator"):
        if not recordings:
            raise InputError("There are no recordings to learn from.")
        return synthesize_fleet(
            plant,
            recordings,
            identified or {},
            method=method,
            episodes=episodes,
            faults=faults,
            rows=rows,
            rng=np.random.default_rng(seed),
            progress=progress or no_progress,
        )
    return Synthesizer(
        plant,
        recordings,
        method=method,
        faults=faults,
        rows=rows,
        steps=steps,
        without=without,
        seed=seed,
        progress=progress,
    ).sample(episodes)


def _check_choices(method: str, without: Collection[str]) -> None:
    if method not in METHODS:
        raise InputError(f'There is no method "{method}". Use one of: {", ".join(METHODS)}.')
    for part in without:
        if part not in PARTS:
            raise InputError(f'The KG-GAN has no part "{part}". It has: {", ".join(PARTS)}.')
