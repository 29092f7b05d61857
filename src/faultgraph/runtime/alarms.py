"""One asset's windows merged into alarms: one for each fault, and steady enough not to chatter."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from faultgraph.data import NO_DATA, NORMAL, UNKNOWN
from faultgraph.runtime.evidence import GROSS, Evidence, Persistence

# Alarms that need no example
SENSOR_DEAD, SENSOR_FROZEN, RULE_BROKEN = PROBLEMS = "sensor_dead", "sensor_frozen", "rule_broken"

_RECENT, _EARLIER = 4, 28  # window lengths that an alarm's size is averaged over, to tell its trend


_JUMP = 2.0  # times an alarm's size so far
_PAIR_AFTER = 3  # window lengths in which two faults are named together, before each has an alarm
_OUTAGE = 0.25  # the weight of a window without data: a logger may be away for longer than a sensor


class Sighting(NamedTuple):
    """One window's answer. Moments are nanoseconds, or rows where a recording has no times."""

    start: int
    end: int
    fault: str
    confidence: float
    strength: float
    size: float
    second: str  # a further fault, or `normal`
    pair_confidence: float
    problems: tuple[tuple[str, str], ...]  # one of PROBLEMS, and the sensor or rule that has it
    sites: np.ndarray  # the probability of each of the model's fault sites
    span: np.ndarray  # the rows that the answer read
    clock: float
    frozen_since: int | None = None  # when the last of its frozen sensors stopped moving

    @property
    def clarity(self) -> float:
        """Sure before large, since a plant far gone shows the fault's effects rather than its cause."""
        return min(self.confidence, 0.9) * min(self.strength, GROSS)


@dataclass
class Alarm:
    """All that speaks for one fault. It is only a candidate until it is `raised`."""

    fault: str
    start: int
    end: int
    clearest: Sighting
    latest: Sighting
    sites: np.ndarray  # summed over its windows
    raised: int | None = None
    number: int = 0  # counts a stream's alarms; it stays when an alarm's fault is revised
    subjects: tuple[str, ...] = ()  # the sensors or rules that have one of PROBLEMS
    # In window lengths: the faulty ones since its start, and those of them that named its fault
    faulty: float = 0.0
    named: float = 0.0
    support: float = 0.0  # the latter's summed confidence
    lead: float = 0.0  # how far those that name it outnumber the others of late
    paired: float = 0.0  # the same, of those that name it together with another
    unnamed_for: float = 0.0  # since the last that named it
    recent_size: float = 0.0
    earlier_size: float = 0.0

    @property
    def confidence(self) -> float:
        """Windows that named another fault count against it."""
        return self.support / self.faulty

    def extend(self, sighting: Sighting, confidence: float, weight: float) -> None:
        self.end, self.latest, self.sites = sighting.end, sighting, self.sites + sighting.sites
        if sighting.clarity > self.clearest.clarity:
            self.clearest = sighting
        self.named += weight
        self.support += confidence * weight
        self.unnamed_for = 0
        self.recent_size += (sighting.size - self.recent_size) * weight / min(self.named, _RECENT)
        self.earlier_size += (sighting.size - self.earlier_size) * weight / min(self.named, _EARLIER)


@dataclass
class AlarmTracker:
    """Follows one recording or stream, a window at a time, in bounded memory."""

    persistence: Persistence
    weight: float  # of a window: the stride over its length, and at most 1
    evidence: Evidence = field(default_factory=Evidence)
    faults: dict[str, Alarm] = field(default_factory=dict)  # each that was named since all was well
    settled: bool = False  # whether the alarms keep their faults' names
    last_faulty: int = 0
    problems: list[Alarm] = field(default_factory=list)  # failed sensors and broken rules
    count: int = 0
    judged: bool = False  # whether an operator has given a verdict on one of `faults`

    @property
    def open(self) -> list[Alarm]:
        """The alarms that stand now."""
        standing = self._raised()
        if len(standing) == 1 and not self.judged:  # it covers the windows that named something else too
            standing = [replace(standing[0], end=self.last_faulty)]
        return standing + [alarm for alarm in self.problems if alarm.raised is not None]

    @property
    def idle(self) -> bool:
        """Whether a healthy window would change nothing."""
        return not (self.faults or self.problems)

    def see(self, sighting: Sighting) -> list[Alarm]:
        """Take the next window, and return the alarms that it ends."""
        ended = [] if sighting.fault == NO_DATA else self._follow_faults(sighting)
        return ended + self._follow_problems(sighting)

    def settle(self) -> None:
        """Keep the open alarms' names, after a verdict. Another fault gets an alarm as soon as a first."""
        if self._raised():
            self.settled = self.judged = True
            self.faults = {f: own for f, own in self.faults.items() if own.lead or own.raised is not None}

    def begin_anew(self, sighting: Sighting) -> list[Alarm]:
        """End and return the faults' alarms, as this latest window shows another fault of that name."""
        return self._end_faults() + self._follow_faults(sighting)

    def close(self) -> list[Alarm]:
        """End and return the open alarms, as a long break in time does."""
        ended = self.open
        self.evidence, self.faults, self.settled, self.problems = Evidence(), {}, False, []
        self.judged = False
        return ended

    def _raised(self) -> list[Alarm]:
        return [alarm for alarm in self.faults.values() if alarm.raised is not None]

    def _raise(self, alarm: Alarm, sighting: Sighting) -> None:
        self.count += 1
        alarm.raised, alarm.number = sighting.end, self.count

    def _follow_faults(self, sighting: Sighting) -> list[Alarm]:
        self.evidence.add(sighting.strength, self.weight, self.persistence)
        if not self.evidence.level:
            return self._end_faults()
        if sighting.strength <= 1:
            return []
        if self._overtaken(sighting):
            return self.begin_anew(sighting)
        self.last_faulty = sighting.end
        self._count(sighting)
        if not self.evidence.raised:
            return []
        if not self.settled:
            self._name_first_alarm(sighting)
        return self._split(sighting) if self.settled else []

    def _end_faults(self) -> list[Alarm]:
        ended = [alarm for alarm in self.open if not alarm.subjects]
        self.faults, self.settled, self.judged = {}, False, False
        return ended

    def _overtaken(self, sighting: Sighting) -> bool:
        """Whether something far larger has come upon an unknown fault, which no change of name would tell."""
        standing = self._raised()
        if not self.settled or [alarm.fault for alarm in standing] != [UNKNOWN] or sighting.fault != UNKNOWN:
            return False
        return min(sighting.size, standing[0].latest.size) > _JUMP * standing[0].earlier_size

    def _count(self, sighting: Sighting) -> None:
        named, most = {sighting.fault: sighting.confidence}, self.persistence.split_after
        if pair := sighting.second != NORMAL:
            named = dict.fromkeys((sighting.fault, sighting.second), sighting.pair_confidence)
        for fault, confidence in named.items():
            if fault not in self.faults:
                self.faults[fault] = _candidate(fault, sighting)
            self.faults[fault].extend(sighting, confidence, self.weight)
        for fault, alarm in self.faults.items():
            alarm.faulty += self.weight
            alarm.unnamed_for += 0 if fault in named else self.weight
            alarm.lead = min(max(alarm.lead + (self.weight if fault in named else -self.weight), 0), most)
            paired = alarm.paired + (self.weight if pair and fault in named else -self.weight)
            alarm.paired = min(max(paired, 0), most)

    def _name_first_alarm(self, sighting: Sighting) -> None:
        """Until one fault has been named for long enough, the alarm goes to that with the most support."""
        leader = max(self.faults.values(), key=lambda alarm: alarm.support)
        first = min(self.faults.values(), key=lambda alarm: alarm.start)
        leader.start, leader.faulty = first.start, first.faulty
        if not (before := self._raised()):
            self._raise(leader, sighting)
        elif before[0] is not leader:
            leader.raised, leader.number, before[0].raised = before[0].raised, before[0].number, None
        self.settled = leader.named >= self.persistence.split_after or leader.paired >= _PAIR_AFTER

    def _split(self, sighting: Sighting) -> list[Alarm]:
        """Raise an alarm for a fault that joins or follows another, and end that of one that has gone."""
        lasting = self.persistence.split_after - 1e-9
        needed = min(self.persistence.raise_after - 1e-9, lasting) if self.judged else lasting
        for fault, alarm in list(self.faults.items()):
            if alarm.raised is None and (alarm.lead >= needed or alarm.paired >= _PAIR_AFTER):
                self._raise(alarm, sighting)
            elif alarm.raised is None and not alarm.lead:
                del self.faults[fault]
        gone = [alarm for alarm in self._raised() if alarm.unnamed_for >= lasting]
        return [self.faults.pop(alarm.fault) for alarm in gone] if len(gone) < len(self._raised()) else []

    def _follow_problems(self, sighting: Sighting) -> list[Alarm]:
        """Sensors that fail in the same window share an alarm, which lasts while any of them is failed."""
        for problem in PROBLEMS if sighting.problems else ():
            known = {
                subject for alarm in self.problems if alarm.fault == problem for subject in alarm.subjects
            }
            new = tuple(name for kind, name in sighting.problems if kind == problem and name not in known)
            if new:
                since = sighting.frozen_since if problem == SENSOR_FROZEN else None
                start = sighting.start if since is None else since
                self.problems.append(replace(_candidate(problem, sighting), subjects=new, start=start))
        ended, going_on = [], []
        weight = self.weight * (_OUTAGE if sighting.fault == NO_DATA else 1)
        for alarm in self.problems:
            failed = tuple(name for name in alarm.subjects if (alarm.fault, name) in sighting.problems)
            if failed:
                alarm.extend(sighting, 1.0, weight)
                alarm.subjects, alarm.faulty = failed, alarm.named
                # A fault's own alarm cites the rules that it breaks.
                explained = alarm.fault == RULE_BROKEN and bool(self.evidence.level)
                timed = not set(failed).isdisjoint(self.persistence.timed_rules)
                if alarm.raised is None and (
                    timed or (alarm.named >= self.persistence.sensor_after and not explained)
                ):
                    self._raise(alarm, sighting)
            else:
                alarm.unnamed_for += self.weight
            if failed or (alarm.raised is not None and alarm.unnamed_for < self.persistence.clear_after):
                going_on.append(alarm)
            elif alarm.raised is not None:
                ended.append(alarm)
        self.problems = going_on
        return ended


def _candidate(fault: str, sighting: Sighting) -> Alarm:
    return Alarm(fault, sighting.start, sighting.end, sighting, sighting, np.zeros_like(sighting.sites))
