"""One asset's knowledge graph: its baseline's relations as rules, and those of its plant file, if any."""

import numpy as np

from faultgraph.runtime.arrays import Array
from faultgraph.runtime.relations import DENSE, SPARSE
from faultgraph.runtime.summaries import LEVEL, SPREAD
from faultgraph.synthesis.learned.stretches import Baselines


class Rules:
    """Each signal has two rules, its sparse relation and its dense one. The plant's follow them.

    They judge levels: a window's mean of each scaled signal. A learned rule's confidence is the share of its
    signal's healthy variance that it explains in time that it was not fitted on.
    """

    def __init__(self, baselines: Baselines, name: str) -> None:
        asset, sensors, place = baselines.assets[name], baselines.sensors, baselines.features.place
        baseline, self._terms = asset.baselines[0], baselines.terms(name)
        relations, count, names = baseline.relations, self._terms.signals, sensors.signal_names
        sparse, dense = relations.weights[SPARSE], relations.weights[DENSE]
        # (mode, term, rule), where the terms are the signals' squares, the signals, and 1
        self.weights = np.concatenate([sparse, np.pad(dense, ((0, 0), (count, 0), (0, 0)))], axis=2)

        def of_rules(table: np.ndarray, summary: str) -> np.ndarray:
            return np.concatenate([table[:count, place(channel, summary)] for channel in (SPARSE, DENSE)])

        wander, swing = of_rules(baseline.scale, LEVEL), np.exp(of_rules(baseline.centre, SPREAD))
        present = asset.health.used[list(map(sensors.names.index, names))]
        # (mode, rule): how far a residual's level wanders in health
        self.tolerance = wander * relations.spread[:, [SPARSE, DENSE]].reshape(len(sparse), -1)
        self.confidence = np.nan_to_num(1 - wander**2 - swing**2).clip(0) * np.tile(present, 2)
        self.wander = baseline.scale[:count, place(0, LEVEL)]  # of each signal, about what its context says
        partners = (sparse[:, count : 2 * count] != 0).any(0) & ~np.eye(count, dtype=bool)
        self.edges = partners | partners.T
        self.names = [
            f"{own} from {', '.join(np.array(names)[read]) or 'its mean'}"
            for own, read in zip(names, partners.T, strict=True)
        ] + [f"{own} from all other sensors" for own in names]

        # A plant's rules read degrees, where the signals hold an angle's sine.
        self._written, self._step_s = (
            asset.plant.rules if asset.plant and not sensors.angles else [],
            sensors.step_s,
        )
        for rule in self._written:
            self.edges[np.ix_(rule.columns, rule.columns)] = True
        self.names += [rule.name for rule in self._written]
        self.confidence = np.append(self.confidence, [rule.confidence for rule in self._written])
        written = baseline.scale[count : count + len(self._written), place(0, LEVEL)]
        self.tolerance = np.hstack([self.tolerance, np.tile(written, (len(sparse), 1))])

    def residuals(self, levels: Array, mode: np.ndarray) -> Array:
        """An array or tensor (sample, signal) without gaps, to (sample, rule)."""
        from faultgraph.plant import residuals
        from faultgraph.plant.arrays import like, namespace

        xp = namespace(levels)
        terms = xp.concat([levels * levels, levels, xp.ones_like(levels[:, :1])], axis=1)
        learned = (terms @ like(self.weights, levels))[mode, np.arange(len(mode))]
        if not self._written:
            return learned
        readings = levels * like(self._terms.scale, levels) + like(self._terms.centre, levels)
        written = residuals(self._written, readings[:, None], self._step_s)[:, 0]
        return xp.concat([learned, xp.nan_to_num(written, posinf=0, neginf=0)], axis=1)

    def completed(self, levels: np.ndarray) -> np.ndarray:
        """The levels, with what the others imply in place of a missing one."""
        return np.where(np.isnan(levels), self._terms.implied(levels), levels)

    def slopes(self, level: np.ndarray, mode: int) -> np.ndarray:
        """(signal, learned rule): by how many tolerances a rise of each signal moves each residual."""
        squares, linear, _ = np.split(self.weights[mode], [len(level), 2 * len(level)])
        return (2 * level[:, None] * squares + linear) / self.tolerance[mode, : linear.shape[1]]


def excess(found: Array, expected: Array) -> Array:
    """f_phys (Eq. 36): how much further from 0 residuals are than a fault and healthy wander explain.

    All are in tolerances. A rule that the real fault broke may be broken as much again, and no more.
    """
    return (abs(found) - abs(expected) - 2).clip(0)
