"""From a source of departures to screened episodes. Those that are dropped are made anew."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from faultgraph.data import NORMAL, Recording, name_key
from faultgraph.errors import InputError
from faultgraph.parallel import Progress
from faultgraph.simulation import check_size, choose_faults
from faultgraph.synthesis.kggan import PARTS
from faultgraph.synthesis.result import BREAKS_RULE, IMPOSSIBLE, UNSEEN, RuleCount, Synthesis
from faultgraph.synthesis.screening import RuleVerdicts
from faultgraph.synthesis.source import DepartureSource, EpisodeDraft, Site

if TYPE_CHECKING:
    from faultgraph.synthesis.kggan.gan import KgGan

METHODS = ("kg-gan", "transplant", "simulator", "cgan", "jitter")
ATTEMPTS, ATTEMPTS_UNPROVEN = 20, 5  # at each episode; the fewer where none at its site has passed yet
AT_ONCE = 5_000_000  # readings
PRACTICE_PLACES = 6  # recordings that the KG-GAN learns on


def chosen_method(method: str | None, without: Collection[str], *, simulated: bool) -> str:
    """The method in one spelling, unless it cannot run, or has no such parts to go `without`."""
    method = "kg-gan" if method in (None, "kggan") else str(method)
    if not simulated and method not in METHODS[:2]:
        raise InputError(f'Without a simulator there is no method "{method}". Use kg-gan or transplant.')
    if method not in METHODS:
        raise InputError(f'There is no method "{method}". Use one of: {", ".join(METHODS)}.')
    for part in without:
        if part not in PARTS:
            raise InputError(f'The KG-GAN has no part "{part}". It has: {", ".join(PARTS)}.')
    return method


def chosen_sites(sites: Mapping[str, list], faults: Sequence[str] | None) -> dict[str, list]:
    """The sites of these faults, however their names are spelt."""
    known = {name_key(name): name for name in sites}
    return choose_faults(sites, [known.get(name_key(name), name) for name in faults] if faults else faults)


def in_turn(sites: Mapping[str, list], count: int, rng: np.random.Generator) -> list[Site]:
    """So many of each fault, its places taking turns."""
    return [
        (fault, places[turn])
        for fault, places in sites.items()
        for turn in np.resize(rng.permutation(len(places)), count)
    ]


def trained_gan(
    source: DepartureSource,
    sites: Mapping[str, list],
    steps: int | None,
    without: Collection[str],
    rng: np.random.Generator,
    progress: Progress,
) -> "KgGan":
    """The KG-GAN, trained on drafts of these faults."""
    from faultgraph.synthesis.kggan.gan import KgGan  # it alone loads torch

    if not sites:
        raise InputError("The KG-GAN has no fault to learn. Name at least one.")
    if source.by_place:
        sites = {fault: places[:PRACTICE_PLACES] for fault, places in sites.items()}
    wanted, drafts = in_turn(sites, source.practice, rng), []
    for group in _groups(source, wanted):
        drafts += source.draft([wanted[number] for number in group], rng)
    return KgGan(drafts, source.rules, rng, progress, steps, without)


def generate(
    source: DepartureSource,
    sites: Mapping[str, list],
    episodes: int,
    method: str,
    gan: "KgGan | None",
    rng: np.random.Generator,
    progress: Progress,
) -> Synthesis:
    """So many episodes of each of these faults, and healthy ones too if the source makes them."""
    check_size(episodes, len(sites) + source.makes_healthy, source.rows, len(source.sensors))
    healthy: list[Site] = [(NORMAL, None)] * episodes * source.makes_healthy
    run = _Run(source, healthy + in_turn(sites, episodes, rng), gan)
    for group in _groups(source, run.wanted):
        run.complete(group, rng, lambda: progress("Generating", len(run.kept) / len(run.wanted)))
    lacking = Counter(
        run.logged(state) for number, (state, _) in enumerate(run.wanted) if number not in run.kept
    )
    verdicts = {rule: RuleCount(run.held[rule], total) for rule, total in run.tested.items()}
    if lacking[NORMAL] == episodes:
        worst = max(verdicts, key=lambda rule: verdicts[rule].total - verdicts[rule].matched)
        raise InputError(
            f'Every generated healthy episode broke a rule, most often "{worst}". '
            "See with `faultgraph plant check` whether the plant file fits the recordings."
        )
    if not run.kept:
        raise InputError(
            "No fault could be generated, since none shows in the healthy stretches' sensors. "
            "Add a few weeks in which the plant runs, with the sensors that its faults move."
        )
    kept = [run.kept[number] for number in sorted(run.kept)]
    recordings = [replace(episode, name=f"generated_{number:04}") for number, (episode, _) in enumerate(kept)]
    collapsed = [run.logged(state) for state in source.collapsed]
    return Synthesis(
        method=method,
        recordings=recordings,
        origins={episode.name: origins for episode, (_, origins) in zip(recordings, kept, strict=True)},
        made=len(kept) + run.dropped.total(),
        dropped=dict(run.dropped),
        warnings=_warnings(collapsed, lacking, episodes),
        verdicts=verdicts,
        heat_balance=float(run.heat_balance[0] / run.heat_balance[1]) if run.heat_balance[1] else None,
        losses=gan.losses if gan else source.losses,
        collapsed=collapsed,
    )


def as_episode(source: DepartureSource, draft: EpisodeDraft, number: int) -> Recording:
    """The draft laid on its host, with its faults named as the log names them."""
    episode, names = source.lay(draft, number), source.logged_names
    events = (replace(event, fault=names.get(event.fault, event.fault)) for event in episode.events)
    return replace(episode, events=tuple(sorted(events, key=lambda event: event.first)))


class _Run:
    """The episodes that are wanted, those that are kept so far, and how the rules have fared on all."""

    def __init__(self, source: DepartureSource, wanted: list[Site], gan: "KgGan | None") -> None:
        self._source, self.wanted, self._gan = source, wanted, gan
        # By place in `wanted`, each with its origins
        self.kept: dict[int, tuple[Recording, tuple[str, ...]]] = {}
        self.dropped, self.held, self.tested = Counter[tuple[str, str]](), Counter[str](), Counter[str]()
        self.heat_balance = np.zeros(2, dtype=int)

    def logged(self, state: str) -> str:
        return self._source.logged_names.get(state, state)

    def complete(self, numbers: list[int], rng: np.random.Generator, report: Callable[[], None]) -> None:
        """Make these of the wanted episodes, as far as their attempts go."""
        at_once, attempts = max(AT_ONCE // (self._source.rows * len(self._source.sensors)), 1), 0
        while attempts < ATTEMPTS:
            unproven = attempts < ATTEMPTS_UNPROVEN
            hopeful = {self.wanted[number] for number in numbers if unproven or number in self.kept}
            missing = [
                number for number in numbers if number not in self.kept and self.wanted[number] in hopeful
            ]
            if not missing:
                return
            left = (ATTEMPTS_UNPROVEN if unproven else ATTEMPTS) - attempts
            repeats = min(max(self._source.least_batch // len(missing), 1), left) if attempts else 1
            attempts, missing = attempts + repeats, missing * repeats
            for first in range(0, len(missing), at_once):
                report()
                self._attempt(missing[first : first + at_once], rng)

    def _attempt(self, numbers: list[int], rng: np.random.Generator) -> None:
        drafts = self._source.draft([self.wanted[number] for number in numbers], rng)
        if self._gan:
            drafts = self._gan.corrected(drafts, rng)
        verdicts = self._source.judge(drafts) or [RuleVerdicts({})] * len(drafts)
        for number, draft, verdict in zip(numbers, drafts, verdicts, strict=True):
            if number in self.kept:
                continue
            self.tested.update(verdict.held.keys())
            self.held.update(rule for rule, held in verdict.held.items() if held)
            self.heat_balance += verdict.heat_balance
            flaws = {
                BREAKS_RULE: verdict.objection,
                UNSEEN: not draft.visible,
                IMPOSSIBLE: not draft.possible,
            }
            if reason := next((reason for reason, found in flaws.items() if found), None):
                self.dropped[self.logged(self.wanted[number][0]), reason] += 1
            else:
                self.kept[number] = as_episode(self._source, draft, number), draft.origins


def _groups(source: DepartureSource, wanted: Sequence[Site]) -> list[list[int]]:
    """The places in `wanted` that are made together."""
    groups = defaultdict(list)
    for number, (_, place) in enumerate(wanted):
        groups[place if source.by_place else None].append(number)
    return list(groups.values())


def _warnings(collapsed: Sequence[str], lacking: Counter[str], episodes: int) -> list[str]:
    warnings = [
        f"The generator has collapsed for {state}: its episodes are nearly all alike. "
        "Try another seed, more steps or another method."
        for state in collapsed
    ]
    if short := ", ".join(f"{count} of {state}" for state, count in lacking.items() if count > episodes / 10):
        warnings.append(f"Some episodes were dropped at every attempt, and are missing: {short}.")
    return warnings
