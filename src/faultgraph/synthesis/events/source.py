"""Whole generated episodes, from a fitted model's baselines and the events of its recordings."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from faultgraph.data import Recording, join_histories
from faultgraph.data.windows import Windows
from faultgraph.errors import InputError
from faultgraph.parallel import Progress, no_progress
from faultgraph.runtime.model import ANY_ASSET, Model
from faultgraph.synthesis.events.baselines import Baselines, Stretches
from faultgraph.synthesis.events.cutting import cut_events, cut_healthy, episode_rows
from faultgraph.synthesis.events.departures import find_departures
from faultgraph.synthesis.events.transplanting import Transplanter, choose_hosts
from faultgraph.synthesis.kggan.lessons import level_verdicts
from faultgraph.synthesis.pipeline import chosen_method, chosen_sites, generate, trained_gan
from faultgraph.synthesis.result import Synthesis
from faultgraph.synthesis.rule_set import RuleSet
from faultgraph.synthesis.screening import RuleVerdicts
from faultgraph.synthesis.source import DepartureSource, EpisodeDraft, Site, on_host

TWO_AT_ONCE = 0.2  # the share of episodes with a second fault
PRACTICE, MOST_PRACTICE = 30, 1200  # drafts for the KG-GAN: of each event, and in all
SURVEYED = 200  # hosts


def conformed(model: Model, recordings: Sequence[Recording]) -> list[Recording]:
    """One history for each asset, with the model's sensors and step."""
    return [
        model.sensors.conform(history, allow_missing=model.fleet) for history in join_histories(recordings)
    ]


def synthesize_from_events(
    model: Model,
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
) -> Synthesis:
    """So many `episodes` of each logged fault, by "kg-gan" (the default) or "transplant".

    `model` is a `Diagnoser`'s `fitted`, trained on these recordings. Each episode is a real healthy stretch
    with its own times and asset, in which a fault begins. A fifth of them have two faults.
    """
    method, rng = chosen_method(method, without, simulated=False), np.random.default_rng(seed)
    progress = progress or no_progress
    if not model.features.summaries:
        raise InputError("A model trained with --preset paper has no baseline to generate faults on.")
    with np.errstate(all="ignore"):  # a mean of no readings is NaN, as it should be
        source = EventSource(model, recordings, faults, rows, rng)
        gan = trained_gan(source, source.sites, steps, without, rng, progress) if method == "kg-gan" else None
        synthesis = generate(source, source.sites, episodes, method, gan, rng, progress)
    return replace(synthesis, confidence=source.confidence())


class EventSource(DepartureSource):
    def __init__(
        self,
        model: Model,
        recordings: Sequence[Recording],
        faults: Sequence[str] | None,
        rows: int | None,
        rng: np.random.Generator,
    ) -> None:
        self._model, self.sensors = model, model.sensors.names
        self._real = real = [model.believed(history) for history in conformed(model, recordings)]
        self._asset = np.array([one.name if one.name in model.assets else ANY_ASSET for one in real], object)
        self._baselines = baselines = Baselines(
            model.sensors, model.features, model.layout.seasonal, model.assets
        )
        self.rows = episode_rows(real, model.window, rows)
        faulty = 2 * self.rows // 3
        pieces, fault, event = cut_events(real, model.window, faulty)
        if not len(fault):
            raise InputError(
                "Without a simulator, faults are generated from real events, and none lasts a window of "
                f"{model.window} rows on its own. Give --events or --label, or a shorter --window."
            )
        self.sites = chosen_sites({name: [None] for name in fault}, faults)
        if not self.sites:
            raise InputError("Without a simulator only faults are generated. Name at least one.")
        wanted = np.flatnonzero(np.isin(fault, list(self.sites)))
        self._pieces, self._healthy = pieces[wanted], cut_healthy(real, self.rows, model.window)
        self._hours, self._host_hours = baselines.hours(self._pieces), baselines.hours(self._healthy)
        assets = self._asset[self._pieces.recording]
        self._departures = find_departures(
            baselines, self._pieces, assets, fault[wanted], event[wanted], self.rows
        )
        self._departures.values[:, :-faulty] = np.nan  # every episode begins in health
        self.practice = max(
            self.practice, min(PRACTICE * len(set(event[wanted])), MOST_PRACTICE) // len(self.sites)
        )
        surveyed = self._hosts(self._healthy[rng.permutation(len(self._healthy))[:SURVEYED]])
        self._transplanter = Transplanter(baselines, self._departures, surveyed, rng)

    def draft(self, sites: Sequence[Site], rng: np.random.Generator) -> list[EpisodeDraft]:
        departures, hours = self._departures, self._hours
        first = np.array([rng.choice(np.flatnonzero(departures.fault == fault)) for fault, _ in sites])
        second = first.copy()
        for fault in self.sites if len(self.sites) > 1 else ():
            others, of_fault = np.flatnonzero(departures.fault != fault), departures.fault[first] == fault
            second[of_fault] = others[choose_hosts(hours[first[of_fault]], hours[others], rng)]
        changes = [self._transplanter.vary(departures.at(pieces)) for pieces in (first, second)]
        changes[1].values[(rng.random(len(sites)) >= TWO_AT_ONCE) | (first == second)] = np.nan
        hosts = self._healthy[choose_hosts(hours[first], self._host_hours, rng)]
        drafts = []
        for n, draft in enumerate(self._transplanter.draft(self._hosts(hosts), *changes)):
            host = self._real[hosts.recording[n]][hosts.start[n] : hosts.start[n] + self.rows]
            copied = [self._real[self._pieces.recording[piece]].name for piece in (first[n], second[n])]
            drafts.append(replace(draft, host=host, origins=(host.name, *copied[: len(draft.events)])))
        return drafts

    def rules(self, asset: str) -> RuleSet:
        return self._transplanter.rules(asset)

    def judge(self, drafts: Sequence[EpisodeDraft]) -> list[RuleVerdicts]:
        return level_verdicts(drafts, self.rules)

    def lay(self, draft: EpisodeDraft, number: int) -> Recording:
        """A meter counts up again, as it did in the user's files."""
        readings = self._transplanter.readings(draft)
        meters = [self.sensors.index(name) for name in self._model.sensors.meters]
        readings[:, meters] = np.where(
            np.isnan(readings[:, meters]), np.nan, np.nancumsum(readings[:, meters], axis=0)
        )
        return replace(on_host(draft, readings), asset=draft.origins[0] if self._model.fleet else None)

    def confidence(self) -> dict[str, float]:
        """Of each rule; in a fleet, the median over the assets."""
        rules = [self.rules(name) for name in dict.fromkeys(self._asset)]
        median = np.median([of_asset.confidence for of_asset in rules], axis=0)
        return dict(zip(rules[0].names, median.tolist(), strict=True))

    def _hosts(self, windows: Windows) -> Stretches:
        return self._baselines.stretches(windows, self._asset[windows.recording], self.rows)
