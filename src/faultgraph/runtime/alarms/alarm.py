"""An alarm, and one window's part in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from faultgraph.data import UNKNOWN
from faultgraph.runtime.alarms.evidence import GROSS, Persistence
from faultgraph.runtime.detection.departures import Departure, Glimpse
from faultgraph.runtime.screening.screen import Trouble

# Alarms that need no example
SENSOR_DEAD, SENSOR_FROZEN, SENSOR_IMPLAUSIBLE = "sensor_dead", "sensor_frozen", "sensor_implausible"
RULE_BROKEN, SETTING_CHANGED = "rule_broken", "setting_changed"
PROBLEMS = SENSOR_DEAD, SENSOR_FROZEN, SENSOR_IMPLAUSIBLE, RULE_BROKEN
PROBLEM_OF = {
    Trouble.MISSING: SENSOR_DEAD,
    Trouble.DROPOUT: SENSOR_DEAD,
    Trouble.LOGGER_DOWN: SENSOR_DEAD,
    Trouble.LOGGER_STUCK: SENSOR_FROZEN,
    Trouble.FROZEN: SENSOR_FROZEN,
    Trouble.IMPLAUSIBLE: SENSOR_IMPLAUSIBLE,
}

_RECENT, _EARLIER = 4, 28  # window lengths that an alarm's size is averaged over, to tell its trend
_SURE = 0.95


class Known(NamedTuple):
    """What the tracker needs of a model."""

    persistence: Persistence
    window: int
    signals: tuple[str, ...]  # the sensor behind each
    context: list[int]  # signals
    sites: tuple[str, ...]  # the fault of each
    reach: Mapping[str, frozenset[int]]  # the signals in which each fault shows
    user_rules: Mapping[str, frozenset[int]]  # the signals that each of the user's own rules reads


class Problem(NamedTuple):
    """A sensor that has failed, or a rule that is broken."""

    fault: str  # one of PROBLEMS
    subject: str
    since: int
    trouble: Trouble = Trouble.NONE
    reading: float = np.nan  # what the sensor gave


class Sighting(NamedTuple):
    """One window's answer."""

    start: int
    rows: Glimpse
    fault: str
    confidence: float
    strength: float
    size: float
    second: str  # a further fault, or `normal`
    pair_confidence: float
    sites: np.ndarray  # the probability of each of the model's fault sites
    problems: tuple[Problem, ...] = ()

    @property
    def end(self) -> int:
        return self.rows.end

    @property
    def clarity(self) -> float:
        """Sure before large, since a plant far gone shows the fault's effects rather than its cause."""
        return min(self.confidence, 0.9) * min(self.strength, GROSS)


@dataclass(eq=False)
class Suspicion:
    """All that speaks for one fault. It is only a candidate until it is `raised`."""

    fault: str
    start: int
    end: int
    clearest: Glimpse  # the rows that explain it
    latest: Glimpse  # those in which it last showed
    sites: np.ndarray  # summed over its windows
    raised: int | None = None
    number: int = 0  # counts a stream's alarms; it stays when an alarm's fault is revised
    settled: bool = False  # whether it keeps its fault, place and sensors
    problems: tuple[Problem, ...] = ()  # where its fault is one of PROBLEMS
    departure: Departure | None = None  # where the detectors see it
    before: Glimpse | None = None  # the plant as it was before, if another alarm stood then
    successor: "Suspicion | None" = None  # while windows name its fault at another place, or far larger
    unchanged_until: int = 0  # its end before they did
    clarity: float = 0.0  # of the clearest window
    peak: float = 0.0  # its greatest strength
    patience: float = 0.0  # the least window lengths that it waits for its fault to come back
    # In window lengths: the faulty ones since its start, those of them that named its fault, and did so
    # surely
    faulty: float = 0.0
    named: float = 0.0
    sure: float = 0.0
    support: float = 0.0  # the named ones' summed confidence
    lead: float = 0.0  # how far those that name it outnumber the others of late
    paired: float = 0.0  # the same, of those that name it together with another
    unnamed_for: float = 0.0  # faulty ones since the last that named it
    shown: float = 0.0  # those in which it showed
    quiet: float = 0.0  # those with data since the last of them
    recent_size: float = 0.0
    earlier_size: float = 0.0

    @classmethod
    def of(cls, fault: str, sighting: Sighting) -> Self:
        rows = sighting.rows
        return cls(fault, sighting.start, sighting.end, rows, rows, np.zeros_like(sighting.sites))

    @property
    def subjects(self) -> tuple[str, ...]:
        return tuple(problem.subject for problem in self.problems)

    @property
    def unnamed(self) -> bool:
        return self.fault == UNKNOWN

    @property
    def certainty(self) -> float:
        """That something is wrong: a half at the limit, and more as it grows and lasts."""
        odds = min(max(self.peak, 1), 100) ** 4 * max(self.shown / _RECENT, 1)
        return 1.0 if self.problems else odds / (1 + odds)

    @property
    def confidence(self) -> float:
        """In its name. Windows that named another fault count against it."""
        return self.certainty if self.unnamed or self.problems else self.support / self.faulty

    def name(self, sighting: Sighting, confidence: float, weight: float) -> None:
        """Take a window that names its fault."""
        if not self.settled:
            self.sites = self.sites + sighting.sites
        if not (self.unnamed and self.departure):  # or its detector tells more closely when it shows
            self.end, self.latest = max(self.end, sighting.end), sighting.rows
            if sighting.clarity > self.clarity and not self.settled:
                self.clearest, self.clarity = sighting.rows, sighting.clarity
        self.named += weight
        self.sure = self.sure + weight if confidence >= _SURE else 0
        self.support += confidence * weight
        self.peak, self.unnamed_for = max(self.peak, sighting.strength), 0

    def show(self, size: float, weight: float) -> None:
        """Take a window in which it shows."""
        self.shown, self.quiet = self.shown + weight, 0
        self.recent_size += (size - self.recent_size) * weight / min(self.shown, _RECENT)
        self.earlier_size += (size - self.earlier_size) * weight / min(self.shown, _EARLIER)

    def take_over(self, other: "Suspicion") -> None:
        """Become what that alarm was, under another name."""
        self.number, self.raised, self.start = other.number, other.raised, min(self.start, other.start)
        self.departure, self.before, self.patience = other.departure, other.before, other.patience
        self.end, self.peak = max(self.end, other.end), max(self.peak, other.peak)
        self.shown, self.recent_size, self.earlier_size = other.shown, other.recent_size, other.earlier_size
        other.raised, other.departure = None, None
