"""Whole generated episodes, from a fitted model's baselines and the events of its recordings."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from faultgraph.data import Event, Recording, closest, join_histories, name_key
from faultgraph.data.names import listing
from faultgraph.data.windows import Windows
from faultgraph.errors import InputError
from faultgraph.parallel import Progress, no_progress
from faultgraph.runtime.model import ANY_ASSET, Model
from faultgraph.simulation import check_size
from faultgraph.simulation.episodes import rounded
from faultgraph.synthesis.learned.cutting import cut_events, cut_healthy, episode_rows
from faultgraph.synthesis.learned.departures import find_departures
from faultgraph.synthesis.learned.stretches import Baselines, Stretches
from faultgraph.synthesis.learned.transplanting import Transplanter
from faultgraph.synthesis.learned.verdicts import Verdicts
from faultgraph.synthesis.result import UNSEEN, Synthesis, lacking_warning

if TYPE_CHECKING:
    from faultgraph.synthesis.learned.gan import LearnedGan

METHODS = ("kg-gan", "transplant")
PARTS = ("graph", "compliance", "rule-loss", "adversary")  # those that need no simulator
TWO_AT_ONCE = 0.2  # the share of episodes with a second fault
ATTEMPTS = 6  # at each episode; a host may lack the sensors that show its fault
_GAN_HOSTS = 200  # healthy stretches that the KG-GAN trains on


def conformed(model: Model, recordings: Sequence[Recording]) -> list[Recording]:
    """One history for each asset, with the model's sensors and step."""
    return [model.sensors.conform(own, allow_missing=model.fleet) for own in join_histories(recordings)]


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
    method, rng = check_choices(method, without), np.random.default_rng(seed)
    progress = progress or no_progress
    if not model.features.summaries:
        raise InputError("A model trained with --preset paper has no baseline to generate faults on.")
    with np.errstate(all="ignore"):  # a mean of no readings is NaN, as it should be
        maker = _EpisodeMaker(model, recordings, faults, rows, rng)
        check_size(episodes, len(maker.faults), maker.rows, len(model.sensors.names))
        if method == "kg-gan":
            maker.train_gan(steps, without, progress)
        dropped, lacking = Counter[tuple[str, str]](), Counter(dict.fromkeys(maker.faults, episodes))
        for fault in maker.faults * ATTEMPTS:
            if lacking[fault]:
                progress("Generating", len(maker.made) / (episodes * len(maker.faults)))
                lacking[fault] -= maker.make(fault, lacking[fault])
                dropped[fault, UNSEEN] += lacking[fault]
    if not maker.made:
        raise InputError(
            "No fault could be generated: the healthy stretches lack the sensors that show them."
        )
    return Synthesis(
        method=method,
        recordings=maker.made,
        origins=maker.origins,
        made=len(maker.made) + dropped.total(),
        dropped=dict(+dropped),
        warnings=lacking_warning(lacking),
        verdicts=maker.verdicts.by_rule(),
        losses=maker.gan.losses if maker.gan else None,
        confidence=maker.confidence(),
    )


class _EpisodeMaker:
    def __init__(
        self,
        model: Model,
        recordings: Sequence[Recording],
        faults: Sequence[str] | None,
        rows: int | None,
        rng: np.random.Generator,
    ) -> None:
        self._model, self._rng = model, rng
        self._real = real = [model.sensors.with_rates(own) for own in conformed(model, recordings)]
        self._asset = np.array([own.name if own.name in model.assets else ANY_ASSET for own in real], object)
        self._baselines = baselines = Baselines(
            model.sensors, model.features, model.layout.seasonal, model.assets
        )
        self._transplanter = Transplanter(baselines, rng)
        self.rows = episode_rows(real, model.window, rows)
        faulty = 2 * self.rows // 3
        pieces, fault, event = cut_events(real, model.window, faulty)
        self.faults = _chosen(list(dict.fromkeys(fault)), faults, model.window)
        wanted = np.flatnonzero(np.isin(fault, self.faults))
        self._pieces, self._healthy = pieces[wanted], cut_healthy(real, self.rows, model.window)
        self._hours, self._host_hours = baselines.hours(self._pieces), baselines.hours(self._healthy)
        self._departures = find_departures(
            baselines,
            self._pieces,
            self._asset[self._pieces.recording],
            fault[wanted],
            event[wanted],
            self.rows,
        )
        self._departures.values[:, :-faulty] = np.nan  # every episode begins in health
        self.gan: LearnedGan | None = None
        self.made: list[Recording] = []
        self.origins: dict[str, tuple[str, ...]] = {}
        self.verdicts = Verdicts(self._transplanter)

    def train_gan(self, steps: int | None, without: Collection[str], progress: Progress) -> None:
        from faultgraph.synthesis.learned.gan import LearnedGan  # it alone loads torch

        hosts = self._hosts(self._healthy[self._rng.permutation(len(self._healthy))[:_GAN_HOSTS]])
        self.gan = LearnedGan(
            self._transplanter, self._departures, hosts, self._rng, progress, steps, without
        )

    def make(self, fault: str, count: int) -> int:
        """Try for so many episodes of a fault, and say how many were made."""
        transplanter, departures, hours = self._transplanter, self._departures, self._hours
        first = self._rng.choice(np.flatnonzero(departures.fault == fault), count)
        hosts = self._healthy[transplanter.choose_hosts(hours[first], self._host_hours)]
        drawn, changes = [first], [transplanter.vary(departures.at(first))]
        if len(others := np.flatnonzero(departures.fault != fault)):
            drawn.append(others[transplanter.choose_hosts(hours[first], hours[others])])
            changes.append(transplanter.vary(departures.at(drawn[1])))
            changes[1].values[self._rng.random(count) >= TWO_AT_ONCE] = np.nan
        laid, shown = transplanter.lay(self._hosts(hosts), *changes, correction=self.gan)
        self.verdicts.add(laid, departures.real.at(first), *changes)
        readings = self._baselines.readings(laid)
        for n in np.flatnonzero(shown):
            host, name = self._real[hosts.recording[n]], f"generated_{len(self.made):04}"
            events, self.origins[name] = [], (host.name,)
            for piece, change in zip(drawn, changes, strict=True):
                if (during := ~np.isnan(change.values[n]).all(1)).any():
                    events.append(Event(int(during.argmax()), self.rows - 1, departures.fault[piece[n]]))
                    self.origins[name] += (self._real[self._pieces.recording[piece[n]]].name,)
            stretch = host[hosts.start[n] : hosts.start[n] + self.rows]
            self.made.append(_episode(self._model, stretch, name, readings[n], events))
        return int(shown.sum())

    def confidence(self) -> dict[str, float]:
        """Of each rule; in a fleet, the median over the assets."""
        rules = [self._transplanter.rules(name) for name in dict.fromkeys(self._asset)]
        median = np.median([own.confidence for own in rules], axis=0)
        return dict(zip(rules[0].names, median.tolist(), strict=True))

    def _hosts(self, windows: Windows) -> Stretches:
        return self._baselines.stretches(windows, self._asset[windows.recording], self.rows)


def check_choices(method: str | None, without: Collection[str]) -> str:
    """The method in one spelling."""
    method = "kg-gan" if method in (None, "kggan") else str(method)
    if method not in METHODS:
        raise InputError(f'Without a simulator there is no method "{method}". Use kg-gan or transplant.')
    for part in set(without) - set(PARTS):
        raise InputError(f'Without a simulator the KG-GAN has no part "{part}". It has: {", ".join(PARTS)}.')
    return method


def _chosen(logged: list[str], faults: Sequence[str] | None, window: int) -> list[str]:
    if not logged:
        raise InputError(
            "Without a simulator, faults are generated from real events, and none lasts a window of "
            f"{window} rows on its own. Give --events or --label, or a shorter --window."
        )
    known = {name_key(name): name for name in logged}
    for name in faults or ():
        if name_key(name) not in known:
            raise InputError(
                f'No event of "{name}" is logged. These are: {listing(logged)}.{closest(name, logged)}'
            )
    return list(dict.fromkeys(known[name_key(name)] for name in faults)) if faults else logged


def _episode(
    model: Model, stretch: Recording, name: str, readings: np.ndarray, events: list[Event]
) -> Recording:
    """A meter counts up again, as it did in the user's files."""
    meters = [model.sensors.names.index(meter) for meter in model.sensors.meters]
    rates = readings[:, meters]
    readings[:, meters] = np.where(np.isnan(rates), np.nan, np.nancumsum(rates, axis=0))
    return replace(
        stretch,
        name=name,
        values=rounded(readings),
        events=tuple(sorted(events, key=lambda event: event.first)),
        generated=True,
        asset=stretch.name if model.fleet else None,
        file=None,
        logged=None,
        notes=(),
    )
