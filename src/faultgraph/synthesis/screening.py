"""Whether a generated fault shows in the readings, and whether it keeps the rules that it should keep."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from faultgraph.data import Event
from faultgraph.plant import KnowledgeGraph, residuals, tolerances
from faultgraph.plant.rules.rule import SETTLING_S
from faultgraph.synthesis.source import EpisodeDraft

LEAST_SHOWN = 0.3  # of the rows since a fault's onset
MOST_WEIGHT = 4.0  # thresholds; one wild row counts for no more
BLOCK_ROWS = 15  # residuals are averaged over this many rows, to judge them and not their noise
BROKEN_SHARE = 0.15  # of an episode's blocks
RELIABLE = 0.8  # a rule may drop episodes only if it holds in this share of the real healthy ones
AT_ONCE = 32  # episodes


def shown_rows(departure: np.ndarray, onset: int, threshold: np.ndarray, rows: int) -> np.ndarray:
    """The rows in which some sensor departs by more than its threshold, on the mean of so many around them.

    None of them, if they are too few for the fault to count as visible. A missing reading shows nothing.
    """
    size = np.nan_to_num(abs(departure) / (threshold + 1e-12)).clip(0, MOST_WEIGHT)
    shown = np.flatnonzero((uniform_filter1d(size, rows, axis=0, mode="nearest")[onset:] > 1).any(1))
    return onset + shown[: len(shown) * (len(shown) >= LEAST_SHOWN * (len(departure) - onset))]


class RuleVerdicts(NamedTuple):
    """Of the rules on one episode."""

    held: dict[str, bool]  # for each that it put to the test
    objection: bool = False  # whether one was broken that may drop it
    heat_balance: tuple[int, int] = (0, 0)  # the readings of sound sensors that met it (Eq. 33), of all


class RuleScreen:
    """A plant's rules, row by row, on episodes of one fault.

    A fault is excused from the rules that the graph says it breaks, and from those that its `simulated`
    episodes break: where it turns the flow in a ring around, say, rules that assume a direction are wrong.
    """

    def __init__(
        self,
        graph: KnowledgeGraph,
        step_s: float,
        healthy: Sequence[EpisodeDraft],
        simulated: Sequence[EpisodeDraft] = (),
    ) -> None:
        self._graph, self._step_s = graph, step_s
        self._excuses: dict[tuple[str, str | None], np.ndarray] = {}
        self._is_heat = np.array([rule.kind == "heat_balance" for rule in graph.rules], dtype=bool)
        held, tested = np.sum([self._held(strain) for strain in self._strains(healthy)], axis=0)
        self._reliable = held >= RELIABLE * np.maximum(tested, 1)
        for draft, strain in zip(simulated, list(self._strains(simulated)), strict=True):
            held, tested = self._held(strain)
            self._excused(draft.events[0])[tested & ~held] = True

    def judge(self, drafts: Sequence[EpisodeDraft]) -> list[RuleVerdicts]:
        verdicts = []
        for strain in self._strains(drafts):
            (held, tested), heat = self._held(strain), abs(strain[:, self._is_heat])
            by_rule = {
                self._graph.rules[number].name: bool(held[number]) for number in np.flatnonzero(tested)
            }
            objection = bool((tested & ~held & self._reliable).any())
            verdicts.append(
                RuleVerdicts(by_rule, objection, (int((heat <= 1).sum()), int(np.isfinite(heat).sum())))
            )
        return verdicts

    def _strains(self, drafts: Sequence[EpisodeDraft]) -> Iterator[np.ndarray]:
        """For each draft, (row, rule): each residual over its tolerance; NaN where the fault excuses it."""
        for _, numbered in groupby(
            enumerate(drafts), lambda item: (item[0] // AT_ONCE, len(item[1].healthy))
        ):
            batch = [draft for _, draft in numbered]
            given = (
                self._graph.rules,
                np.stack([draft.healthy + draft.departure for draft in batch]),
                self._step_s,
            )
            strains = residuals(*given) / np.maximum(tolerances(*given), 1e-12)
            for draft, strain in zip(batch, strains, strict=True):
                for event in draft.events:
                    strain[event.first :, self._excused(event)] = np.nan
                yield strain

    def _excused(self, event: Event) -> np.ndarray:
        site = event.fault, event.component
        if site not in self._excuses:
            self._excuses[site] = _excused(self._graph, *site)
        return self._excuses[site]

    def _held(self, strain: np.ndarray) -> Sequence[np.ndarray]:
        """For each rule, whether it held, and whether it was tested."""
        strain = strain[min(round(SETTLING_S / self._step_s), len(strain) // 4) :]
        known, starts = np.isfinite(strain), np.arange(0, len(strain), BLOCK_ROWS)
        with np.errstate(invalid="ignore"):
            blocks = np.add.reduceat(np.where(known, strain, 0), starts) / np.add.reduceat(
                known, starts, dtype=int
            )
        judged = np.isfinite(blocks).sum(axis=0)
        return (judged > 0) & ((np.abs(blocks) > 1).sum(axis=0) <= BROKEN_SHARE * judged), judged > 0


def _excused(graph: KnowledgeGraph, fault: str, component: str | None) -> np.ndarray:
    """Which rules a fault may break. Any fault that starves the valves defeats the rules of control."""
    mode = graph.plant.fault_modes.get(fault)
    if mode is None or mode.like is None:
        return np.ones(len(graph.rules), dtype=bool)
    suspects = [component] if component else [at for name, at in graph.sites if name == fault]
    broken = {rule for at in suspects for rule in graph.breaks(fault, at)}
    of_control = [any(aspect in ("control", "guess") for aspect, _ in rule.premises) for rule in graph.rules]
    named = np.array([rule.name in broken for rule in graph.rules], dtype=bool)
    return named | (np.array(of_control, dtype=bool) & (not mode.mechanism.at_sensor))
