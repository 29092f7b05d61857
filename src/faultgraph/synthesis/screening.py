"""Generated episodes before the plant's rules: which are kept, and how each rule fared."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from faultgraph.plant import KnowledgeGraph, residuals, tolerances
from faultgraph.plant.rules.rule import SETTLING_S
from faultgraph.simulation import Fault
from faultgraph.synthesis.episode import Episode
from faultgraph.synthesis.history import History
from faultgraph.synthesis.result import BREAKS_RULE, UNSEEN, RuleCount

BLOCK_ROWS = 15  # residuals are averaged over this many rows, to judge them and not their noise
BROKEN_SHARE = 0.15  # of an episode's blocks
RELIABLE = 0.8  # a rule may drop episodes only if it holds in this share of the real healthy ones
AT_ONCE = 32  # episodes


def excused(graph: KnowledgeGraph, fault: str, component: str | None) -> np.ndarray:
    """Which rules a fault may break. Any fault that starves the valves defeats the rules of control."""
    mode = graph.plant.fault_modes.get(fault)
    if mode is None or mode.like is None:
        return np.ones(len(graph.rules), dtype=bool)
    suspects = [component] if component else [at for name, at in graph.sites if name == fault]
    broken = {rule for at in suspects for rule in graph.breaks(fault, at)}
    of_control = [any(aspect in ("control", "guess") for aspect, _ in rule.premises) for rule in graph.rules]
    named = np.array([rule.name in broken for rule in graph.rules], dtype=bool)
    return named | (np.array(of_control, dtype=bool) & (not mode.mechanism.at_sensor))


class Screen:
    """Judges episodes, and keeps the tally.

    A fault is also excused from the rules that its `simulated` episodes break: where it turns the flow in
    a ring around, say, rules that assume a direction are wrong and the episode is right.
    """

    def __init__(self, graph: KnowledgeGraph, history: History, simulated: Sequence[Episode] = ()) -> None:
        self._graph, self._history = graph, history
        self._excuses: dict[tuple[str, str | None], np.ndarray] = {}
        self._is_heat = np.array([rule.kind == "heat_balance" for rule in graph.rules], dtype=bool)
        held, tested = np.sum([self._judge(strain) for strain in self.strains(history.healthy)], axis=0)
        self._reliable = held >= RELIABLE * np.maximum(tested, 1)
        for episode, strain in zip(simulated, list(self.strains(simulated)), strict=True):
            held, tested = self._judge(strain)
            if episode.fault:
                self._excused(episode.fault)[tested & ~held] = True
        self._tally = np.zeros((2, len(graph.rules)), dtype=int)
        self._heat_readings = Counter[bool]()

    def objection(self, episode: Episode, strain: np.ndarray) -> str | None:
        """Why the episode should be dropped, if it should. It counts for or against each rule."""
        held, tested = self._judge(strain)
        self._tally += held, tested
        heat = np.abs(strain[:, self._is_heat])
        self._heat_readings.update({True: int((heat <= 1).sum()), False: int((heat > 1).sum())})
        if (tested & ~held & self._reliable).any():
            return BREAKS_RULE
        if episode.fault and episode.departure is not None:
            size = np.sqrt(np.mean(episode.departure[episode.fault.onset :] ** 2, axis=0))
            if not (size > self._history.noise).any():
                return UNSEEN
        return None

    @property
    def verdicts(self) -> dict[str, RuleCount]:
        tallies = zip(self._graph.rules, self._tally.T.tolist(), strict=True)
        return {rule.name: RuleCount(*tally) for rule, tally in tallies}

    @property
    def heat_balance(self) -> float | None:
        """The share of single readings, from sound sensors, that met their heat balance (Eq. 33)."""
        total = self._heat_readings.total()
        return self._heat_readings[True] / total if total else None

    def strains(self, episodes: Sequence[Episode]) -> Iterator[np.ndarray]:
        """For each episode, (row, rule): each residual over its tolerance; NaN where the fault excuses it."""
        batches = groupby(enumerate(episodes), lambda item: (item[0] // AT_ONCE, len(item[1].values)))
        for _, numbered in batches:
            batch = [episode for _, episode in numbered]
            given = self._graph.rules, np.stack([episode.values for episode in batch]), self._history.step_s
            strains = residuals(*given) / np.maximum(tolerances(*given), 1e-12)
            for episode, strain in zip(batch, strains, strict=True):
                if episode.fault:
                    strain[episode.fault.onset :, self._excused(episode.fault)] = np.nan
                yield strain

    def _excused(self, fault: Fault) -> np.ndarray:
        site = fault.name, fault.component
        if site not in self._excuses:
            self._excuses[site] = excused(self._graph, *site)
        return self._excuses[site]

    def _judge(self, strain: np.ndarray) -> Sequence[np.ndarray]:
        """For each rule, whether it held, and whether it was tested."""
        strain = strain[min(round(SETTLING_S / self._history.step_s), len(strain) // 4) :]
        known, starts = np.isfinite(strain), np.arange(0, len(strain), BLOCK_ROWS)
        with np.errstate(invalid="ignore"):
            blocks = np.add.reduceat(np.where(known, strain, 0), starts) / np.add.reduceat(
                known, starts, dtype=int
            )
        judged = np.isfinite(blocks).sum(axis=0)
        return (judged > 0) & ((np.abs(blocks) > 1).sum(axis=0) <= BROKEN_SHARE * judged), judged > 0
