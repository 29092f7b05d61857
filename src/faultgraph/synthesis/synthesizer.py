"""From a plant and a few real recordings to as many generated ones as are wanted."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from faultgraph.data import Recording
from faultgraph.errors import InputError
from faultgraph.parallel import Progress, no_progress
from faultgraph.plant import Plant
from faultgraph.plant.recorded import in_recorded_units
from faultgraph.simulation import Fault
from faultgraph.synthesis.pipeline import as_episode, chosen_method, chosen_sites, generate, trained_gan
from faultgraph.synthesis.result import Synthesis
from faultgraph.synthesis.source import DepartureSource
from faultgraph.synthesis.stretches import ShortHistory
from faultgraph.synthesis.substation.source import SubstationSource


class Synthesizer:
    """A method of generation, trained on a plant and its recordings.

    The `method` is by default "kg-gan" for a network, whose `plant` is already fitted to the recordings.
    For substations that stand alone it is "transplant", and the recordings may be of many assets. Each is
    identified here, unless `identified` has its plant under the asset's name.

    `faults` are by default all that the method can make. `steps` of training and the parts to go `without`
    concern the GANs alone.
    """

    def __init__(
        self,
        plant: Plant,
        recordings: Sequence[Recording],
        *,
        method: str | None = None,
        faults: Sequence[str] | None = None,
        rows: int | None = None,
        steps: int | None = None,
        without: Collection[str] = (),
        seed: int = 0,
        progress: Progress | None = None,
        identified: Mapping[str, Plant] | None = None,
    ) -> None:
        default = "transplant" if plant.stands_alone else "kg-gan"
        method = chosen_method(method or default, without, simulated=True)
        if not recordings:
            raise InputError("There are no recordings to learn from.")
        self.method, self._rng, self._progress = method, np.random.default_rng(seed), progress or no_progress
        self._source: DepartureSource
        if plant.stands_alone and method not in ("cgan", "jitter"):
            on_real = method != "simulator"
            self._source = SubstationSource(
                plant, recordings, identified or {}, rows, self._progress, on_real=on_real
            )
        else:
            plant = in_recorded_units(plant, recordings)
            self._source = self._on_short_history(plant, ShortHistory(plant, recordings, rows), steps)
        self.sites = chosen_sites(self._source.sites, faults)
        self._source.prepare(self.sites, self._rng)
        self._gan = None
        if method == "kg-gan":
            self._gan = trained_gan(self._source, self.sites, steps, without, self._rng, self._progress)

    def sample(self, episodes: int) -> Synthesis:
        """So many of each state, a fault's components taking turns. Dropped episodes are made anew.

        Substations that stand alone get episodes of their faults only, each a real healthy stretch with its
        own times and asset, and half of them with two faults.
        """
        source = self._source
        made = generate(source, self.sites, episodes, self.method, self._gan, self._rng, self._progress)
        return replace(made, plants=source.plants) if isinstance(source, SubstationSource) else made

    def episode(
        self,
        fault: str,
        component: str | None,
        *,
        severity: float,
        outdoor_c: float,
        growth_min: float = 10.0,
    ) -> Recording:
        """One chosen fault of a network at a chosen operating point, beginning a third of the way in."""
        from faultgraph.synthesis.network.source import NetworkSource

        source = self._source
        if not isinstance(source, NetworkSource) or self.method == "simulator":
            raise InputError(
                'Only the methods "kg-gan" and "transplant" make a chosen fault, and in a network.'
            )
        if component not in self.sites.get(fault, ()):
            raise InputError(f'"{fault}" at "{component}" cannot be made. These can: {self.sites}.')
        chosen = Fault(fault, component, severity, source.rows // 3, 60 * growth_min / source.step_s)
        drafts = source.draft_faults([chosen], (outdoor_c, outdoor_c), self._rng)
        return as_episode(source, (self._gan.corrected(drafts, self._rng) if self._gan else drafts)[0], 0)

    def _on_short_history(self, plant: Plant, history: ShortHistory, steps: int | None) -> DepartureSource:
        """Each is imported when it is wanted, since they load torch, scikit-learn or networkx."""
        if self.method == "jitter":
            from faultgraph.synthesis.peers.jitter import Jitter

            return Jitter(plant, history)
        if self.method == "cgan":
            from faultgraph.synthesis.peers.cgan import ConditionalGan

            return ConditionalGan(plant, history, steps, self._rng, self._progress)
        from faultgraph.synthesis.network.source import NetworkSource

        return NetworkSource(plant, history, self._rng, quirks=self.method != "simulator")


def synthesize(
    plant: Plant, recordings: Sequence[Recording], *, episodes: int = 100, **choices: Any
) -> Synthesis:
    """So many `episodes` of each state, by a `Synthesizer` with these `choices`."""
    return Synthesizer(plant, recordings, **choices).sample(episodes)
