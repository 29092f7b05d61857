"""From spans of readings to what the scorers see: (window, node, feature), NaN where unknown.

A node is a signal or a rule. Each feature is measured in its own healthy spread, so that it means the
same in a small asset and a large one, and is squashed by asinh, so that the first stage of a fault and
its last both stay in sight.
"""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from faultgraph.data import MAX_WINDOW
from faultgraph.data.windows import MIN_WINDOW
from faultgraph.runtime.arrays import Array, anywhere, columns, filled, mean_of_present, namespace
from faultgraph.runtime.baselines.baseline import Baseline
from faultgraph.runtime.baselines.relations import CHANNELS, Relations
from faultgraph.runtime.baselines.summaries import IN_WINDOW, LEVEL, LOOK_BACK, summarise
from faultgraph.runtime.stage import Stage

LARGEST = 8.0  # of a squashed feature: 1,500 healthy spreads
_ENDED = 3.0  # a lasting fault stands out at most twice as far in the look-back as in the window
# Outside the covered context, a relation's spread is taken to grow by this factor for each width of that
# range and each standard deviation that it leaves unexplained. A tight one is a law, and holds there too.
_WIDENING = 300.0
_UNCOVERED = 25.0  # what a width outside its context counts against a baseline, when the nearest is chosen


class Seen(NamedTuple):
    features: Array  # (window, node, feature), with wider spreads where the context is unfamiliar
    unwidened: Array  # the same, as if it were familiar
    beyond: Array  # (window,) how far the context is outside the covered range
    baseline: Array  # (window,) the number of the asset's baseline that fits best


class Features(Stage):
    window: int = Field(ge=MIN_WINDOW, le=MAX_WINDOW)
    span: int = Field(ge=MIN_WINDOW, le=100 * MAX_WINDOW)  # rows that an answer reads
    summaries: tuple[str, ...]  # with none, the features are the window's scaled readings, as in the paper

    def __call__(
        self,
        baselines: tuple[Baseline, ...],
        signals: Array,
        rules: Array | None,
        clock: Array,
        rounding: Array | None = None,
    ) -> Seen:
        """Each window as seen from the baseline that is nearest to it in context, and then in features.

        `rounding` (window, signal) is the step of readings that are coarser than in training.
        """
        xp = namespace(signals)
        best, least = self._seen_from(baselines[0], signals, rules, clock, rounding), None
        for number, baseline in enumerate(baselines[1:], 1):
            seen = self._seen_from(baseline, signals, rules, clock, rounding)
            least, misfit = _misfit(best) if least is None else least, _misfit(seen) + baseline.vagueness
            nearer, least = misfit < least, xp.minimum(misfit, least)
            best = Seen(
                xp.where(nearer[:, None, None], seen.features, best.features),
                xp.where(nearer[:, None, None], seen.unwidened, best.unwidened),
                xp.where(nearer, seen.beyond, best.beyond),
                xp.where(nearer, number, best.baseline),
            )
        return best

    def place(self, channel: int, summary: str) -> int:
        """A summary's number among a node's features. A rule's are all in the first channel."""
        return channel * len(self.summaries) + self.summaries.index(summary)

    def summarise(self, relations: Relations, signals: Array, rules: Array | None, clock: Array) -> Array:
        """The features before they are scaled."""
        xp = namespace(signals)
        residuals = relations(signals, clock, LOOK_BACK * self.window)
        count, width = signals.shape[-1], len(CHANNELS) * len(self.summaries)
        by_channel = xp.reshape(
            summarise(residuals, self.window, self.summaries), (-1, len(CHANNELS), count, len(self.summaries))
        )
        of_signals = xp.reshape(xp.permute_dims(by_channel, (0, 2, 1, 3)), (-1, count, width))
        if rules is None:
            return of_signals
        of_rules = xp.astype(summarise(rules, self.window, self.summaries), of_signals.dtype)
        padded = xp.concat([of_rules, *[xp.zeros_like(of_rules)] * (len(CHANNELS) - 1)], axis=-1)
        return xp.concat([of_signals, padded], axis=1)

    def scaled(
        self, baseline: Baseline, summaries: Array, beyond: Array, rounding: Array | None = None
    ) -> Seen:
        xp = namespace(summaries)
        spreads = (self._without_ended(baseline, summaries) - baseline.centre) / baseline.scale
        levels = [self.place(channel, LEVEL) for channel in range(len(CHANNELS)) for _ in self.summaries]
        if rounding is not None and anywhere(rounding > 0):
            blur = self._blur(baseline, rounding) / columns(baseline.scale, levels) ** 2
            spreads = spreads / xp.sqrt(1 + blur)
        features = unwidened = squashed(spreads)
        if baseline.coverage and anywhere(beyond > 0):
            widening = _WIDENING * columns(baseline.scale, levels) * baseline.coverage.reach
            features = squashed(spreads / (1 + beyond[:, None, None] * widening))
        return Seen(features, unwidened, beyond, xp.zeros_like(beyond, dtype=xp.int64))

    def beyond(self, baseline: Baseline, signals: Array) -> Array:
        """How far each window's context is outside the range that the baseline covers."""
        xp, terms = namespace(signals), baseline.relations.terms
        if baseline.coverage is None:
            return xp.zeros_like(signals[:, 0, 0], dtype=xp.float32)
        levels = mean_of_present(terms.scaled(signals[:, -LOOK_BACK * self.window :, :]))
        return xp.astype(baseline.coverage.beyond(levels, terms.context), xp.float32)

    def _blur(self, baseline: Baseline, rounding: Array) -> Array:
        """The variance that rounding adds to each feature's residual, (window, node, feature)."""
        xp, relations = namespace(rounding), baseline.relations
        error = xp.astype(rounding / (2 * relations.terms.scale), relations.terms.fill.dtype)
        by_channel = xp.permute_dims(relations.blur(error * error), (0, 2, 1))
        signals = np.arange(baseline.centre.shape[0])
        blur = columns(by_channel, np.repeat(range(len(CHANNELS)), len(self.summaries)).tolist())
        is_signal = xp.asarray((signals < relations.terms.signals)[:, None])
        return xp.where(is_signal, xp.take(blur, xp.asarray(signals % relations.terms.signals), axis=1), 0.0)

    def _seen_from(
        self, baseline: Baseline, signals: Array, rules: Array | None, clock: Array, rounding: Array | None
    ) -> Seen:
        xp, beyond = namespace(signals), self.beyond(baseline, signals)
        if self.summaries:
            summaries = self.summarise(baseline.relations, signals, rules, clock)
            seen = self.scaled(baseline, summaries, beyond, rounding)
            if not baseline.later:
                return seen
            later = self._seen_from(baseline.later, signals, rules, clock, rounding)
            nodes = np.arange(baseline.centre.shape[0])[:, None]
            unknown = xp.asarray(np.isin(nodes, baseline.relations.terms.unknown))
            return seen._replace(
                features=xp.where(unknown, later.features, seen.features),
                unwidened=xp.where(unknown, later.unwidened, seen.unwidened),
            )
        readings = baseline.relations.terms.scaled(signals[:, -self.window :, :])
        features = xp.astype(
            (xp.permute_dims(readings, (0, 2, 1)) - baseline.centre) / baseline.scale, xp.float32
        )
        return Seen(features, features, beyond, xp.zeros_like(beyond, dtype=xp.int64))

    def _without_ended(self, baseline: Baseline, summaries: Array) -> Array:
        """Where the look-back shows something that the window does not, the window stands in for it.

        Otherwise a fault would be answered until it had left the look-back. Signals are judged by signals
        alone, so that a plant's rules never change what the baseline sees.
        """
        xp = namespace(summaries)
        stand_in = [
            self.place(channel, IN_WINDOW.get(name, name))
            for channel in range(len(CHANNELS))
            for name in self.summaries
        ]
        sizes = filled(xp.abs((summaries - baseline.centre) / baseline.scale))
        if unknown := baseline.relations.terms.unknown:
            sizes = xp.where(xp.asarray(np.isin(range(sizes.shape[1]), unknown)[:, None]), 0.0, sizes)
        kinds = [
            [n for n, other in enumerate(stand_in) if (n == other) == in_window]
            for in_window in (False, True)
        ]

        def has_ended(nodes: int) -> Array:
            largest = xp.max(sizes[:, :nodes, :], axis=1)
            long, short = (xp.max(columns(largest, kind), axis=1) for kind in kinds)
            return (long > _ENDED * short)[:, None, None]

        signals, nodes = baseline.relations.terms.signals, baseline.centre.shape[0]
        ended = has_ended(signals)
        if nodes > signals:
            is_rule = xp.asarray((np.arange(nodes) >= signals)[:, None])
            ended = (ended & ~is_rule) | (has_ended(nodes) & is_rule)
        return xp.where(ended, columns(summaries, stand_in), summaries) if anywhere(ended) else summaries


def squashed(spreads: Array) -> Array:
    xp = namespace(spreads)
    features = xp.asinh(xp.astype(spreads, xp.float32))
    return xp.where(xp.abs(features) > LARGEST, xp.sign(features) * LARGEST, features)


def _misfit(seen: Seen) -> Array:
    xp = namespace(seen.features)
    return xp.mean(xp.abs(filled(seen.unwidened)), axis=(1, 2)) + _UNCOVERED * seen.beyond
