"""Drafts as the KG-GAN takes them: their levels at a few knots, and what the knowledge graph says of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from faultgraph.plant.arrays import Array, like
from faultgraph.plant.recorded import plant_names
from faultgraph.synthesis.rule_set import RuleSet, excess
from faultgraph.synthesis.screening import RuleVerdicts
from faultgraph.synthesis.source import EpisodeDraft

KNOTS = 3  # from a fault's onset to the end of its episode
SIZES = ("length_m", "diameter_mm", "kvs_m3_h", "head_kpa", "design_kw")  # of the struck component (Eq. 29)
TRUSTED = 0.6  # the confidence from which a rule judges (Eq. 23)
RulesOf = Callable[[str], RuleSet]


class Lessons(NamedTuple):
    """Each is (..., knot, signal) or (..., knot, rule), unless marked. Residuals are in tolerances."""

    course: Array  # the host's levels
    departure: Array
    mode: Array  # (..., knot)
    drafted: Array  # the residuals with the departure as it is
    expected: Array  # those that the fault gave where it came from: in its event, or in the simulator
    real: Array  # those of a real fault like it, at its size
    mask: Array  # (..., signal): 1 for those that the fault can move (Eq. 34)
    place: Array  # (..., signal): how near each is to the fault
    sizes: Array  # (..., size): logarithms of the component's SIZES, and of the asset's


def correctable(drafts: Sequence[EpisodeDraft]) -> Iterator[tuple[str, list[int]]]:
    """Each asset, and the places of its drafts that the KG-GAN may correct."""
    places = defaultdict(list)
    for number, draft in enumerate(drafts):
        if draft.family is not None and draft.visible:
            places[draft.asset].append(number)
    return iter(places.items())


def lessons_of(drafts: Sequence[EpisodeDraft], rules_of: RulesOf) -> Lessons:
    """Of one asset's drafts."""
    rules = rules_of(drafts[0].asset)
    course = np.stack([_levels(rules, draft.healthy, draft.onset) for draft in drafts])
    departure = np.stack([_means(draft.departure, draft.onset) for draft in drafts]) / rules.scale
    mode = np.stack([_modes(draft.mode, draft.onset) for draft in drafts])
    drafted = residuals_at(rules, course + departure, mode)
    expected, real = drafted.copy(), drafted.copy()
    for n, draft in enumerate(drafts):
        if example := draft.example:
            theirs = rules_of(example.asset)
            levels = _levels(theirs, example.values, example.onset)
            modes = _modes(example.mode, example.onset)
            found = theirs.residuals(levels, modes) / rules.tolerance[mode[n]]
            if example.size is None:  # a simulated fault has its own size, which the example is brought to
                real[n] = found * (found * drafted[n]).sum() / (np.square(found).sum() + 1e-9)
            else:
                expected[n] = real[n] = example.size * found
    mask, place, sizes = map(np.stack, zip(*(_facts(rules, draft) for draft in drafts), strict=True))
    return Lessons(course, departure, mode, drafted, expected, real, mask, place, sizes)


def residuals_at(rules: RuleSet, levels: Array, mode: np.ndarray) -> Array:
    """In tolerances, (..., rule), of an array or tensor (..., signal)."""
    found = rules.residuals(levels.reshape(-1, levels.shape[-1]), mode.ravel())
    return found.reshape(*mode.shape, -1) / like(rules.tolerance[mode], levels)


def level_verdicts(drafts: Sequence[EpisodeDraft], rules_of: RulesOf) -> list[RuleVerdicts]:
    """Whether each copy of an event, at its end, keeps the rules that the event kept."""
    verdicts = [RuleVerdicts({})] * len(drafts)
    for asset, places in correctable(drafts):
        rules, lessons = rules_of(asset), lessons_of([drafts[place] for place in places], rules_of)
        trusted = np.flatnonzero(rules.confidence >= TRUSTED)
        for place, held in zip(places, excess(lessons.drafted, lessons.expected)[:, -1] == 0, strict=True):
            verdicts[place] = RuleVerdicts({rules.names[rule]: bool(held[rule]) for rule in trusted})
    return verdicts


@lru_cache(maxsize=1024)
def knot_weights(rows: int) -> np.ndarray:
    """(knot, row): how much each row since the onset belongs to each knot. A row's weights sum to 1."""
    place = np.linspace(0, KNOTS - 1, rows)
    return (1 - abs(place - np.arange(KNOTS)[:, None])).clip(0)


def _means(values: np.ndarray, onset: int) -> np.ndarray:
    """(knot, signal) of the readings that there are."""
    weights, known = knot_weights(len(values) - onset), np.isfinite(values[onset:])
    with np.errstate(invalid="ignore"):
        return weights @ np.where(known, values[onset:], 0) / (weights @ known)


def _levels(rules: RuleSet, values: np.ndarray, onset: int) -> np.ndarray:
    return rules.completed((_means(values, onset) - rules.centre) / rules.scale)


def _modes(mode: np.ndarray | None, onset: int) -> np.ndarray:
    if mode is None:
        return np.zeros(KNOTS, dtype=int)
    return mode[onset + ((np.arange(KNOTS) + 0.5) / KNOTS * (len(mode) - onset)).astype(int)]


def _facts(rules: RuleSet, draft: EpisodeDraft) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The draft's mask, place and sizes. Where the graph does not know its site, its departure tells them."""
    moved = np.sqrt(np.square(draft.departure).mean(0)) / rules.scale
    mask, place, sizes = moved > 0, moved / (moved.max() + 1e-9), np.zeros(len(SIZES))
    if len(draft.events) == 1 and (component := draft.events[0].component):
        mask, place, sizes = _site_facts(rules, draft.events[0].fault, component) or (mask, place, sizes)
    mask = mask & ~np.isin(np.arange(len(mask)), rules.context)
    return 1.0 * mask, 1.0 * place, np.append(sizes, np.log(rules.scale).mean())


@lru_cache(maxsize=4096)
def _site_facts(
    rules: RuleSet, fault: str, component: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    graph = rules.graph
    if graph is None or fault not in graph.plant.fault_modes or not graph.plant.fault_modes[fault].like:
        return None
    plant, network, sensors = graph.plant, graph.network, plant_names(graph.plant, rules.sensors)
    # The simulator is sure of the struck valve's position, which a correction would set moving again.
    held = {name for name in graph.mounted_on(component) if plant.sensors[name].measures == "opening"}
    mask = np.isin(sensors, list(set(graph.reaches(fault, component, knock_on=True)) - held))
    entry = (
        network.branches[network.index[component]].spec
        if component in network.index
        else plant.circuits.get(component)
    )
    sizes = np.log([getattr(entry, size, None) or 1.0 for size in SIZES])
    return mask, np.isin(sensors, graph.reaches(fault, component)), sizes
