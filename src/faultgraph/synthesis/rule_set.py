"""One asset's rules as the KG-GAN sees them: on levels, which are scaled signals' means over some rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from faultgraph.plant import KnowledgeGraph, Plant, Rule, residuals, sensor_edges, tolerances
from faultgraph.plant.arrays import Array, like, namespace
from faultgraph.plant.recorded import plant_names

SIMULATED_WANDER = 0.02  # of a sensor's healthy spread: about how far the simulator may be wrong


@dataclass(frozen=True, eq=False)
class RuleSet:
    """Those that a baseline has learned, if any, and then those written in a plant file."""

    names: list[str]
    confidence: np.ndarray  # (rule,)
    tolerance: np.ndarray  # (mode, rule): how far a residual's level wanders in health
    weights: np.ndarray  # (mode, term, learned rule); the terms are the signals' squares, the signals, and 1
    edges: np.ndarray  # bool (signal, signal)
    centre: np.ndarray  # (signal,); a level is (mean − centre) / scale
    scale: np.ndarray
    wander: np.ndarray  # (signal,) of each level in health
    context: Sequence[int] = ()  # the signals that no fault changes, such as the weather
    implied: Callable[[np.ndarray], np.ndarray] = np.zeros_like  # each level as the others tell it
    written: Sequence[Rule] = ()
    plant: Plant | None = None
    sensors: Sequence[str] = ()  # the columns that the written rules read
    step_s: float | None = None

    @classmethod
    def of_plant(
        cls, graph: KnowledgeGraph, sensors: Sequence[str], healthy: np.ndarray, step_s: float
    ) -> Self:
        """The graph's rules, which read these `sensors`, scaled by `healthy` readings (row, sensor)."""
        rules, known = graph.rules, np.ma.masked_invalid(healthy)
        centre = known.mean(0).filled(0.0)
        scale = np.fmax(known.std(0).filled(0.0), 1e-3 * abs(centre) + 1e-9)
        return cls(
            names=[rule.name for rule in rules],
            confidence=np.array([rule.confidence for rule in rules]),
            tolerance=np.fmax(tolerances(rules, centre[None], step_s), 1e-6),
            weights=np.zeros((1, 2 * len(sensors) + 1, 0)),
            edges=sensor_edges(graph.plant, sensors),
            centre=centre,
            scale=scale,
            wander=np.full(len(sensors), SIMULATED_WANDER),
            written=rules,
            plant=graph.plant,
            sensors=sensors,
            step_s=step_s,
        )

    @cached_property
    def graph(self) -> KnowledgeGraph | None:
        return KnowledgeGraph(self.plant, self.sensors) if self.plant and self.written else None

    @cached_property
    def heat_meters(self) -> dict[int, int]:
        """For each heat balance, by its place among the rules, the column of the meter that it tests."""
        if self.plant is None:
            return {}
        sensors = list(map(self.plant.sensors.get, plant_names(self.plant, self.sensors)))
        return {
            number: column
            for number, rule in enumerate(self.written, self.weights.shape[2])
            for column in rule.columns
            if rule.kind == "heat_balance" and (sensor := sensors[column]) and sensor.measures == "heat"
            if sensor.at == rule.components[0]
        }

    def residuals(self, levels: Array, mode: np.ndarray) -> Array:
        """An array or tensor (sample, signal) without gaps, to (sample, rule)."""
        xp = namespace(levels)
        terms = xp.concat([levels * levels, levels, xp.ones_like(levels[:, :1])], axis=1)
        learned = (terms @ like(self.weights, levels))[mode, np.arange(len(mode))]
        if not self.written:
            return learned
        readings = levels * like(self.scale, levels) + like(self.centre, levels)
        written = residuals(self.written, readings[:, None], self.step_s)[:, 0]
        return xp.concat([learned, xp.nan_to_num(written, posinf=0, neginf=0)], axis=1)

    def completed(self, levels: np.ndarray) -> np.ndarray:
        """The levels, with what the others imply in place of a missing one."""
        return np.where(np.isnan(levels), self.implied(levels), levels)

    def slopes(self, level: np.ndarray, mode: int) -> np.ndarray:
        """(signal, learned rule): by how many tolerances a rise of each signal moves each residual."""
        squares, linear, _ = np.split(self.weights[mode], [len(level), 2 * len(level)])
        return (2 * level[:, None] * squares + linear) / self.tolerance[mode, : linear.shape[1]]


def excess(found: Array, expected: Array) -> Array:
    """f_phys (Eq. 36): how much further from 0 residuals are than a fault and healthy wander explain.

    All are in tolerances. A rule that the real fault broke may be broken as much again, and no more.
    """
    return (abs(found) - abs(expected) - 2).clip(0)
