"""A fitted model: the stages in a row. A window is answered, and a row scored, from its span alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from faultgraph.data import UNKNOWN, Recording
from faultgraph.data.findings import LogFinding
from faultgraph.data.times import nanoseconds
from faultgraph.data.windows import Windows
from faultgraph.runtime.alarms.evidence import Persistence
from faultgraph.runtime.arrays import Array, blanked, count, namespace
from faultgraph.runtime.baselines.bands import Expected
from faultgraph.runtime.baselines.baseline import Asset, Layout
from faultgraph.runtime.baselines.features import Features, Seen
from faultgraph.runtime.baselines.terms import LAGS
from faultgraph.runtime.detection.shapes import Scored
from faultgraph.runtime.scoring.decision import (
    NO_DATA_STATE,
    OTHER_ANSWERS,
    UNFAMILIAR_STATE,
    Decided,
    Decision,
)
from faultgraph.runtime.scoring.kept import KeptExamples
from faultgraph.runtime.scoring.scorers import Scorers, Votes
from faultgraph.runtime.sensors import Sensors
from faultgraph.runtime.stage import Stage
from faultgraph.runtime.trust import Epoch, Trust

ANY_ASSET = ""  # the name of a single plant's asset, and in a fleet of the one that stands in for newcomers
_REACHED = 0.25  # of a fault's largest departure


def asset_of(recording: Recording, fleet: bool) -> str:
    """The name of the asset that learns from it."""
    return recording.asset or recording.name if fleet else ANY_ASSET


class Spans(NamedTuple):
    """Some windows of one asset, each with the rows before it."""

    asset: str
    readings: (
        np.ndarray
    )  # (window, span, sensor), screened; NaN before a recording's start or a break in time
    clock: np.ndarray  # (window,) at the last row; NaN without times
    frozen: np.ndarray | None = None  # bool (window, sensor): in the last row


def spans_of(windows: Windows, asset: str, sensors: Sensors, rows: int) -> Iterator[Spans]:
    """Chosen windows of one asset's screened recordings, a batch at a time."""
    for batch in windows.batches(rows):
        clock = np.full(len(batch), np.nan)
        for number in np.unique(batch.recording):
            if (times := batch.recordings[number].times) is not None:
                chosen = batch.recording == number
                ends = nanoseconds(times[batch.start[chosen] + batch.length - 1])
                clock[chosen] = sensors.clock(ends, times.tz)
        yield Spans(asset, batch.spans(rows), clock)


class Observed(NamedTuple):
    """What an asset's own stages make of its windows."""

    seen: Seen
    failed: Array  # bool (window, sensor)
    blind: Array  # bool (window,): over half the sensors have failed


class Answers(NamedTuple):
    fault: np.ndarray  # (window,) a state, `unknown`, `unfamiliar` or `no_data`
    confidence: np.ndarray  # (window,) NaN for the last two
    strength: np.ndarray  # (window,) above 1 where the window is faulty
    size: np.ndarray  # (window,) of its largest departure, in healthy spreads
    probabilities: np.ndarray  # (window, state), NaN for `no_data`
    second: np.ndarray  # (window,) a further fault that is present, or `normal`
    pair_confidence: np.ndarray  # (window,) that both are
    sites: np.ndarray  # (window, site)
    beyond: np.ndarray  # (window,) how far the context is outside the range that the baseline covers
    failed: np.ndarray  # bool (window, sensor): dead, frozen or implausible
    broken: np.ndarray  # bool (window, rule)


class Model(Stage):
    sensors: Sensors
    layout: Layout
    assets: dict[str, Asset]
    features: Features
    scorers: Scorers
    decision: Decision
    persistence: Persistence = Persistence()
    trust: Trust
    history: tuple[Epoch, ...] = ()  # of the first network
    kept: KeptExamples | None = None
    log: tuple[LogFinding, ...] = ()  # what became of the lines of the fault log
    notes: tuple[str, ...] = ()  # what training chose or left out, a sentence each
    remarks: dict[str, tuple[str, ...]] = Field(
        default_factory=dict
    )  # the log's on each fault, the latest first
    settings: dict[str, Any] = Field(default_factory=dict)  # what it was trained with

    @property
    def window(self) -> int:
        return self.features.window

    @property
    def span(self) -> int:
        return self.features.span

    @property
    def memory(self) -> int:
        """The rows that an alarm can rest on."""
        return self.span + max(asset.detectors.memory for asset in self.assets.values())

    @property
    def states(self) -> tuple[str, ...]:
        return self.scorers.states

    @property
    def answers(self) -> tuple[str, ...]:
        """All that a window can be answered, in the order of the decision's numbers."""
        return (*self.states, *OTHER_ANSWERS)

    @property
    def probable(self) -> tuple[str, ...]:
        """The answers that have a probability."""
        return self.states if len(self.states) > 1 else (*self.states, UNKNOWN)

    @property
    def fleet(self) -> bool:
        return len(self.assets) > 1

    @property
    def rules(self) -> tuple[str, ...]:
        plant = self.assets[ANY_ASSET].plant
        return plant.rule_names if plant else ()

    @cached_property
    def reach(self) -> dict[str, frozenset[int]]:
        """The signals in which each fault shows."""
        if not (profiles := self.decision.profiles):
            return {}
        node = profiles.watched // self.assets[ANY_ASSET].baselines[0].centre.shape[1]
        size = np.abs(profiles.centre - profiles.centre[0]) * (node < self.layout.terms.signals)
        plain = size > np.maximum(size.max(axis=1, keepdims=True) * _REACHED, 1)
        return {
            state: frozenset(node[marks].tolist()) for state, marks in zip(self.states, plain, strict=True)
        }

    @cached_property
    def user_rules(self) -> dict[str, frozenset[int]]:
        """The signals that each of the user's own rules reads."""
        plant = self.assets[ANY_ASSET].plant
        rules = plant.rules if plant and plant.content.get("rules") else []
        return {rule.name: frozenset(rule.columns) for rule in rules if rule.kind == "relation"}

    def believed(self, recording: Recording) -> Recording:
        """A conformed recording with its meters as rates, less the readings that the screen rejects."""
        rates = self.sensors.with_rates(recording)
        return replace(rates, values=self.asset(recording.name).screen.whole(rates).readings)

    def asset(self, name: str) -> Asset:
        return self.assets.get(name) or self.assets[ANY_ASSET]

    def answer(self, batches: Sequence[Spans]) -> Answers:
        """Answer the window that ends each span. The scorers take all assets' windows together."""
        with np.errstate(all="ignore"):  # a mean of no readings is NaN, as it should be
            parts, broken = zip(*map(self._observe_with_rules, batches), strict=True)
            seen, *failures = zip(*parts, strict=True)
            observed = Observed(
                Seen(*map(np.concatenate, zip(*seen, strict=True))), *map(np.concatenate, failures)
            )
            decided, votes = self.decide(observed)
        names, faulty = np.array(self.answers, dtype=object), decided.strength > 1
        second, pair_confidence = self.scorers.second_fault(decided.state, observed.seen.features, votes)
        sites = np.zeros((len(faulty), len(self.scorers.sites)), np.float32)
        size = np.ones(len(faulty))
        if faulty.any():
            if profiles := self.decision.profiles:
                size[faulty] = profiles(observed.seen.features[faulty]).clip(1)
            sites[faulty] = self.scorers.locate(observed.seen.features[faulty])
        return Answers(
            *(names[decided.state], decided.confidence, decided.strength, size, decided.probabilities),
            *(names[second], pair_confidence, sites),
            *(observed.seen.beyond, observed.failed, np.concatenate(broken)),
        )

    def no_answers(self) -> Answers:
        """The answers to no windows."""
        names, numbers = np.empty(0, object), np.empty(0)
        probabilities, sites = np.empty((0, len(self.probable))), np.empty((0, len(self.scorers.sites)))
        failed, broken = (np.empty((0, len(part)), bool) for part in (self.sensors.names, self.rules))
        return Answers(
            names, numbers, numbers, numbers, probabilities, names, numbers, sites, numbers, failed, broken
        )

    def observe(
        self, asset: Asset, readings: Array, failed: Array, rules: Array | None, clock: Array
    ) -> Observed:
        """`rules` are the residuals of the plant's rules, (window, span, rule)."""
        rounding = self.sensors.rounding_of_signals(asset.screen.rounding(readings[:, -self.window :, :]))
        seen = self.features(asset.baselines, self.sensors.signals(readings), rules, clock, rounding)
        blind = 2 * count(failed, 1) > count(asset.screen.used, 0)
        return Observed(seen, failed, blind)

    def decide(self, observed: Observed) -> tuple[Decided, Votes]:
        xp, votes = namespace(observed.blind), self.scorers(observed.seen.features)
        state, confidence, strength, probabilities = self.decision(observed.seen, votes)
        # A score that is no number must never pass for `normal`.
        blind = observed.blind | ~xp.isfinite(strength + xp.sum(probabilities, axis=1))
        state = xp.where(blind, NO_DATA_STATE, state)
        confidence = blanked(confidence, blind | (state == UNFAMILIAR_STATE))
        return Decided(
            state, confidence, xp.where(blind, 0.0, strength), blanked(probabilities, blind[:, None])
        ), votes

    def trusted(self, spans: Spans) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The readings without failed sensors, which those are, and the residuals of the plant's rules."""
        asset = self.asset(spans.asset)
        readings, failed = asset.screen.without_failed(spans.readings, self.window, spans.frozen)
        return readings, failed, asset.rule_residuals(readings, self.sensors.step_s, spans.clock)

    def see(self, spans: Spans) -> Seen:
        with np.errstate(all="ignore"):
            return self.observe(self.asset(spans.asset), *self.trusted(spans), spans.clock).seen

    def _observe_with_rules(self, spans: Spans) -> tuple[Observed, np.ndarray]:
        asset, (readings, failed, rules) = self.asset(spans.asset), self.trusted(spans)
        broken = np.zeros((len(spans.clock), len(self.rules)), bool)
        if asset.plant and asset.plant.watched and rules is not None:
            strain = asset.plant.strain(readings, rules, self.sensors.step_s, self.window)
            broken = strain > [asset.plant.watched.get(name, np.inf) for name in self.rules]
        return self.observe(asset, readings, failed, rules, spans.clock), broken


def score_rows(sensors: Sensors, asset: Asset, readings: np.ndarray, clock: np.ndarray, rows: int) -> Scored:
    """The last `rows` of screened readings (stream, row, sensor). `clock` is that of every row."""
    expected = expect_rows(sensors, asset, readings, clock, rows + asset.shapes.lag)
    with np.errstate(all="ignore"):
        return asset.shapes(expected)


def expect_rows(
    sensors: Sensors, asset: Asset, readings: np.ndarray, clock: np.ndarray, rows: int
) -> Expected:
    read = rows + LAGS
    if (lacking := read + 1 - readings.shape[1]) > 0:
        readings = np.pad(readings, [(0, 0), (lacking, 0), (0, 0)], constant_values=np.nan)
        clock = np.pad(clock, [(0, 0), (lacking, 0)], "edge")
    with np.errstate(all="ignore"):
        pairs = np.stack([readings[:, -read - 1 : -1], readings[:, -read:]], axis=2)
        rounding = sensors.rounding_of_signals(asset.screen.rounding(pairs))
        return asset.expect(sensors.signals(readings), clock[:, -read:], rounding, rows)
