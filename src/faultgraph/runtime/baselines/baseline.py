"""What one asset does when it is well: its baselines, its sensors' habits and its plant."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from faultgraph.runtime.arrays import Array, columns, filled, highest_present, mean_of_present, namespace
from faultgraph.runtime.baselines.bands import Bands, Expected
from faultgraph.runtime.baselines.relations import Relations
from faultgraph.runtime.baselines.terms import Terms
from faultgraph.runtime.detection.detectors import Detectors, Scale
from faultgraph.runtime.detection.shapes import Shapes
from faultgraph.runtime.screening.screen import Screen
from faultgraph.runtime.stage import Stage

if TYPE_CHECKING:
    from faultgraph.plant import Plant, Rule


class Coverage(Stage):
    """The context that a history had, in scaled signals."""

    low: np.ndarray  # (context,)
    high: np.ndarray
    trend: np.ndarray  # (signal, context): the context that the other signals' levels speak for
    offset: np.ndarray  # (context,)
    reach: np.ndarray  # (node, 1): how much each follows the context or the others, from 0 to 1; 0 for a rule

    def beyond(self, levels: Array, context: tuple[int, ...]) -> Array:
        """How far each window's context lies outside the range, in widths of it, given its signals' levels.

        That counts only as far as the plant goes along with it: one that stands cold in a harder frost than
        it has known is at fault all the same. (window, signal) to (window,).
        """
        xp, middle, width = namespace(levels), (self.low + self.high) / 2, self.high - self.low
        read = (columns(levels, context) - middle) / width
        implied = (filled(levels) @ self.trend + self.offset - middle) / width
        along = xp.minimum(xp.maximum(2 * xp.sign(read) * implied, 0.0), 1.0)
        return xp.max(filled(xp.maximum(xp.abs(read) - 0.5, 0.0) * along), axis=1)


class Baseline(Stage):
    """The relations of one stretch of healthy history, and how their residuals' summaries scatter in it."""

    relations: Relations
    bands: Bands
    centre: np.ndarray  # (node, feature)
    scale: np.ndarray  # (node, feature)
    coverage: Coverage | None = None  # None without a context
    # The mean logarithm of its scale over the first baseline's, as wider spreads make any fault look smaller
    vagueness: float = 0.0
    later: "Baseline | None" = None  # judges the signals that are unknown to this one's terms

    def expect(
        self, signals: np.ndarray, clock: np.ndarray, rounding: np.ndarray, rows: int, scaled_as: Terms
    ) -> Expected:
        """See `Bands` for the arguments. What is expected is given in the scale of those terms."""
        expected, terms = self.bands(self.relations, signals, clock, rounding, rows), self.relations.terms
        if terms is not scaled_as:
            size, moved = terms.scale / scaled_as.scale, (terms.centre - scaled_as.centre) / scaled_as.scale
            expected = expected._replace(
                value=expected.value * size + moved,
                residual=expected.residual * size,
                spread=expected.spread * size,
            )
        if self.later:
            later, unknown = self.later.expect(signals, clock, rounding, rows, scaled_as), list(terms.unknown)
            for name in "value", "residual", "spread":
                getattr(expected, name)[..., unknown] = getattr(later, name)[..., unknown]
        return expected


class Layout(Stage):
    """What all baselines of a model have in common, and a new one is fitted by."""

    terms: Terms  # of an asset of average size
    partners: tuple[tuple[int, ...], ...]  # for each signal, those in its sparse relation
    groups: tuple[tuple[int, ...], ...] = ()  # of a wide plant's signals, which explain each other
    scales: tuple[Scale, ...] = ()  # of the detectors
    rows_per_alarm: float = 0.0  # healthy ones, in which the detectors may raise one false alarm
    mode_names: tuple[str, ...] = ()  # in words, such as "stopped"
    angles: tuple[int, ...] = ()  # the signals that are sines
    seasonal: bool = False  # the history had weeks or more, and windows are judged by their look-back
    sized: tuple[int, ...] = ()  # the signals that grow with an asset's size, such as heat and flow
    moments: np.ndarray | None = None  # (mode, term, term): the mean products of a fleet's terms


class FittedPlant(Stage):
    """A plant file with its numbers fitted to one asset. It is parsed only when it is needed."""

    content: dict[str, Any]
    sensors: tuple[str, ...]
    rule_names: tuple[str, ...]  # of those whose residuals are features, in that order
    # The rules that raise an alarm by staying broken, each with the strain from which it is
    watched: dict[str, float] = Field(default_factory=dict)
    skip_start: bool = True  # whether a rule that remembers is unknown until it has settled

    @cached_property
    def plant(self) -> "Plant":
        from faultgraph.plant import Plant

        return Plant.model_validate(self.content)

    @cached_property
    def rules(self) -> "list[Rule]":
        from faultgraph.plant import derive_rules

        derived = {rule.name: rule for rule in derive_rules(self.plant, self.sensors)}
        return [derived[name] for name in self.rule_names]

    def residuals(self, readings: np.ndarray, step_s: float | None, clock: np.ndarray) -> np.ndarray | None:
        """(window, row, sensor) to (window, row, rule); None without rules."""
        if not self.rule_names:
            return None
        from faultgraph.plant import residuals

        found = residuals(self.rules, readings, step_s, skip_start=self.skip_start, clock=clock)
        return np.where(np.isfinite(found), found, np.nan)

    def misses(self, residuals: np.ndarray) -> np.ndarray:
        """By how much each rule is off in (row, rule): on the mean, or at its worst if it has a duration."""
        worst = np.take_along_axis(residuals, np.nan_to_num(np.abs(residuals)).argmax(0)[None], 0)[0]
        return np.where(
            [rule.duration_s > 0 for rule in self.rules], worst, mean_of_present(residuals[None])[0]
        )

    def strain(
        self, readings: np.ndarray, residuals: np.ndarray, step_s: float | None, rows: int
    ) -> np.ndarray:
        """Each rule's residual over its tolerance, (window, rule): on the mean of the last `rows`, or in the
        worst of them if the rule has a duration of its own.
        """
        from faultgraph.plant import tolerances

        residuals, allowed = residuals[:, -rows:], tolerances(self.rules, readings, step_s)[:, -rows:]
        on_average = np.abs(mean_of_present(residuals)) / mean_of_present(allowed)
        timed = [rule.duration_s > 0 for rule in self.rules]
        return np.where(timed, highest_present(np.abs(residuals) / allowed, 1), on_average)


class Asset(Stage):
    screen: Screen
    baselines: tuple[Baseline, ...] = Field(min_length=1)  # training's, then one for each `adapt`
    shapes: Shapes
    detectors: Detectors
    plant: FittedPlant | None = None
    history: Literal["own", "short", "none"] = "own"  # with a short one or none, it borrows from its peers
    unlike_peers: dict[str, float] = Field(default_factory=dict)  # sensors, and by how much in their units

    def rule_residuals(
        self, readings: np.ndarray, step_s: float | None, clock: np.ndarray
    ) -> np.ndarray | None:
        return self.plant.residuals(readings, step_s, clock) if self.plant else None

    def expect(self, signals: np.ndarray, clock: np.ndarray, rounding: np.ndarray, rows: int) -> Expected:
        """Each row as the baseline sees it under which it is likeliest, in the first one's scale and modes.

        See `Bands` for the arguments.
        """
        first, *later = self.baselines
        best = first.expect(signals, clock, rounding, rows, first.relations.terms)
        for baseline in later:
            other = baseline.expect(signals, clock, rounding, rows, first.relations.terms)
            better = _misfit(other) < _misfit(best)
            for name in set(Expected._fields) - {"signals", "error", "mode"}:
                getattr(best, name)[better] = getattr(other, name)[better]
        return best


def _misfit(expected: Expected) -> np.ndarray:
    """Minus the log likelihood of each row, by Student's t with four degrees of freedom."""
    spreads = expected.residual / expected.spread
    # A baseline of another season must not excuse a row merely by knowing nothing of its like.
    spread = expected.spread * expected.doubt[..., None, None] ** 2
    return np.nansum(2.5 * np.log1p(spreads**2 / 4) + np.log(spread), axis=(2, 3))
