"""One asset's evidence merged into alarms: one for each fault, and steady enough not to chatter.

The detectors raise an alarm in the very row that decides it. All else happens at the end of a window: the
scorers name alarms, or raise their own, and alarms end.
"""

from dataclasses import dataclass, field

import numpy as np

from faultgraph.data import NO_DATA, NORMAL, UNKNOWN
from faultgraph.runtime.alarms.alarm import RULE_BROKEN, SENSOR_DEAD, Known, Problem, Sighting, Suspicion
from faultgraph.runtime.alarms.evidence import Evidence
from faultgraph.runtime.alarms.lookout import Lookout
from faultgraph.runtime.detection.departures import JUMP, Departure, WatchedRows

_EPSILON = 1e-9  # windows' weights add up with rounding errors
_PAIR_AFTER = 3  # window lengths in which two faults are named together, before each has an alarm
_NAME_AFTER, _SURE_AFTER = 2, 4  # window lengths that name an unknown alarm, and that settle a sure name
_OUTAGE = 0.25  # the weight of a window without data: a logger may be away for longer than a sensor
_RECURRING, _MOST_PATIENCE = 5, 7.5  # times the usual wait: a fault's return, and the longest wait for it


@dataclass
class AlarmTracker:
    """Follows one recording or stream, in bounded memory."""

    known: Known
    weight: float  # of a window: the stride over its length, and at most 1
    evidence: Evidence = field(default_factory=Evidence)
    faults: list[Suspicion] = field(default_factory=list)  # those that stand, the newest last
    candidates: dict[str, Suspicion] = field(default_factory=dict)
    problems: list[Suspicion] = field(default_factory=list)  # failed sensors and broken rules
    count: int = 0
    last_window: int | None = None  # its end
    lookout: Lookout = field(init=False)

    def __post_init__(self) -> None:
        self.lookout = Lookout(self.known)

    @property
    def open(self) -> list[Suspicion]:
        return [alarm for alarm in self.faults + self.problems if alarm.raised is not None]

    @property
    def idle(self) -> bool:
        """Whether a healthy window would change nothing."""
        return not (self.faults or self.candidates or self.problems or self.lookout.footprint)

    def unexplained(self, start: int) -> Suspicion | None:
        """An alarm with no name whose departure has shown since that moment."""
        showing = (a for a in reversed(self.faults) if a.unnamed and a.departure and a.end >= start)
        return next(showing, None)

    def watch(self, rows: WatchedRows, part: slice) -> None:
        """Take rows, of which only the last may end a window."""
        lookout = self.lookout
        strength = rows.detected.single_strength if lookout.footprint else rows.detected.strength
        fresh = np.flatnonzero((strength[part] > lookout.bars).any(axis=(1, 2)))
        if len(fresh):
            row = part.start + int(fresh[0])
            lookout.follow(self.faults, rows, slice(part.start, row))
            self._depart(rows, row, strength[row] / lookout.bars)
            part = slice(row, part.stop)
        lookout.follow(self.faults, rows, part)

    def see(self, sighting: Sighting) -> list[Suspicion]:
        """Take the next window, and return the alarms that it ends."""
        ended = [] if sighting.fault == NO_DATA else self._follow_faults(sighting)
        self._follow_problems(sighting, ended)
        for alarm in self.faults:
            if alarm.raised is None and not alarm.quiet:
                self._announce(alarm, sighting.end)
        self.lookout.set_bars(self.faults, sighting.end)
        self.last_window = sighting.end
        return [alarm for alarm in ended if alarm.raised is not None]

    def close(self) -> list[Suspicion]:
        """End and return the open alarms, as a long break in time does."""
        ended = self.open
        self.evidence, self.faults, self.candidates, self.problems = Evidence(), [], {}, []
        self.lookout = Lookout(self.known)
        return ended

    # The detectors

    def _depart(self, rows: WatchedRows, row: int, excess: np.ndarray) -> None:
        sign = rows.detected.sign(row, *map(int, np.unravel_index(excess.argmax(), excess.shape)))
        glimpse, window = rows.glimpse(row), self.known.window * rows.step
        alarm = next((alarm for alarm in reversed(self.faults) if not alarm.departure), None)
        if alarm is None:
            start = max(rows.onset(row, sign), self.lookout.ends.get(sign.signal, -np.inf))
            if self.faults:  # their traces came before
                start = max(start, glimpse.end - rows.detected.detectors.scales[sign.scale].span * rows.step)
            alarm = Suspicion(
                UNKNOWN, int(start), glimpse.end, glimpse, glimpse, np.zeros(len(self.known.sites))
            )
            alarm.before = next((other.clearest for other in reversed(self.faults) if not other.quiet), None)
            away = (start - self.lookout.ends.get(sign.signal, -np.inf)) / window
            alarm.patience = 1.5 * away if away < _RECURRING * self.known.persistence.clear_after else 0
            alarm.departure = Departure.of(rows, sign)
            self.candidates.pop(UNKNOWN, None)
            self._raise(alarm, glimpse.end)
        alarm.departure = alarm.departure or Departure.of(rows, sign)
        alarm.peak = max(alarm.peak, sign.strength)
        self.lookout.restart(rows, glimpse.end)

    # The scorers

    def _raise(self, alarm: Suspicion, now: int) -> None:
        (self.problems if alarm.problems else self.faults).append(alarm)
        self._announce(alarm, now)

    def _announce(self, alarm: Suspicion, now: int) -> None:
        """Unless a broken rule's alarm tells of the same thing. It is then followed in silence."""
        if not any(rule.raised is not None and self._tells_of(rule, alarm) for rule in self.problems):
            self.count += 1
            alarm.raised, alarm.number = now, self.count

    def _follow_faults(self, sighting: Sighting) -> list[Suspicion]:
        self.lookout.sharpen(self.faults)
        if sighting.fault == UNKNOWN and not self.faults:
            sighting = sighting._replace(strength=sighting.strength / self.known.persistence.unnamed_from)
        self.evidence.add(sighting.strength, self.weight, self.known.persistence)
        ended = []
        if sighting.strength > 1:
            ended = self._superseded(sighting)
            self._count(sighting)
            self._name(sighting)
        elif not self.evidence.level:
            self.candidates = {}
        for alarm in list(self.faults):
            if self._has_gone(alarm, sighting):
                ended.append(self._end(alarm))
        return ended

    def _standing(self, fault: str) -> Suspicion | None:
        return next((alarm for alarm in reversed(self.faults) if alarm.fault == fault), None)

    def _superseded(self, sighting: Sighting) -> list[Suspicion]:
        """End the alarm of that window's fault if the fault is now at another place, or far larger."""
        alarm, persistence = self._standing(sighting.fault), self.known.persistence
        if alarm is None:
            return []
        if alarm.unnamed:
            differs, needed = not alarm.departure and sighting.size > JUMP * alarm.earlier_size, 2.0
        else:
            sites = np.array(self.known.sites) == alarm.fault
            now, needed = sighting.sites[sites], persistence.split_after
            differs = bool(sites.any() and now[alarm.sites[sites].argmax()] < now.max() / 3)
        if not (differs and alarm.settled):
            alarm.successor = None
            return []
        alarm.unchanged_until = alarm.unchanged_until if alarm.successor else alarm.end
        successor = alarm.successor = alarm.successor or Suspicion.of(alarm.fault, sighting)
        if successor.named + self.weight < needed - _EPSILON:
            successor.name(sighting, sighting.confidence, self.weight)
            successor.faulty = successor.named
            return []
        self._raise(successor, sighting.end)
        successor.departure, alarm.departure, alarm.end = alarm.departure, None, alarm.unchanged_until
        return [self._end(alarm)]

    def _count(self, sighting: Sighting) -> None:
        named, most = {sighting.fault: sighting.confidence}, self.known.persistence.split_after
        if pair := sighting.second != NORMAL:
            named = dict.fromkeys((sighting.fault, sighting.second), sighting.pair_confidence)
        for fault, confidence in named.items():
            alarm = self._standing(fault) or self.candidates.setdefault(fault, Suspicion.of(fault, sighting))
            alarm.name(sighting, confidence, self.weight)
        for alarm in *self.faults, *self.candidates.values():
            is_named = alarm.fault in named
            alarm.faulty += self.weight
            alarm.unnamed_for += 0 if is_named else self.weight
            alarm.sure *= is_named
            alarm.lead = min(max(alarm.lead + (self.weight if is_named else -self.weight), 0), most)
            paired = alarm.paired + (self.weight if pair and is_named else -self.weight)
            alarm.paired = min(max(paired, 0), most)

    def _name(self, sighting: Sighting) -> None:
        """Until one fault has been named for long enough, an alarm goes to that with the most support."""
        persistence = self.known.persistence
        surely = min(persistence.raise_after, _SURE_AFTER) - _EPSILON
        for fault, candidate in sorted(self.candidates.items(), key=lambda pair: -pair[1].support):
            lasting = candidate.lead >= persistence.split_after - _EPSILON
            sure = not candidate.unnamed and (candidate.sure >= surely or candidate.paired >= _PAIR_AFTER)
            if (other := self._to_rename(candidate)) is not None:
                self.faults[self.faults.index(other)] = self.candidates.pop(fault)
                candidate.take_over(other)
                candidate.faulty = max(candidate.faulty, 0 if other.unnamed else other.faulty)
                if other.named:
                    self.candidates[other.fault] = other
            elif self.evidence.raised and not self.faults:
                first = min(self.candidates.values(), key=lambda alarm: alarm.start)
                candidate.start, candidate.faulty = first.start, first.faulty
                self._raise(self.candidates.pop(fault), sighting.end)
            elif self.evidence.raised and (lasting or sure) and self.faults[-1].settled:
                self._raise(self.candidates.pop(fault), sighting.end)
            elif not candidate.lead and all(alarm.settled for alarm in self.faults) and self.faults:
                del self.candidates[fault]
        for alarm in self.faults:
            sure = not alarm.unnamed and (alarm.sure >= surely or alarm.paired >= _PAIR_AFTER)
            alarm.settled |= sure or alarm.named >= persistence.split_after - _EPSILON

    def _to_rename(self, candidate: Suspicion) -> Suspicion | None:
        """The alarm that a fault is the name of: one whose departure it explains, or that it outvotes."""
        for alarm in reversed(self.faults):
            if alarm.unnamed and alarm.departure:
                young = alarm is self.faults[-1] and self.lookout.young
                reached = alarm.departure.sign.signal in self.known.reach.get(candidate.fault, ())
                named = candidate.lead >= _NAME_AFTER - _EPSILON or candidate.sure > 0
                if named and (young or reached):
                    return alarm
            elif not alarm.settled and candidate.support > alarm.support:
                return alarm
        return None

    def _has_gone(self, alarm: Suspicion, sighting: Sighting) -> bool:
        persistence, departure = self.known.persistence, alarm.departure
        alone = len(self.faults) == 1 and sighting.strength > 1 and not (alarm.unnamed and departure)
        if alone and not (alarm.settled and alarm.unnamed_for):  # it covers windows that name something else
            alarm.end = sighting.end
        if alone or self.last_window is None or alarm.end > self.last_window:
            alarm.show(sighting.size, self.weight)
        else:
            alarm.quiet += (self.weight if alarm.quiet else 1) * (departure.heed if departure else 1)
        if departure:
            departure.end_window()
        successors = [other for other in self.faults if not other.unnamed_for and other is not alarm]
        if successors and alarm.unnamed_for >= persistence.split_after - _EPSILON:
            if departure and not alarm.unnamed and not successors[-1].departure:
                successors[-1].departure, alarm.departure = departure, None
            if not alarm.departure:
                return True
        if not departure:
            return not self.evidence.level
        patience = min(max(alarm.shown / 4, alarm.patience), _MOST_PATIENCE * persistence.clear_after)
        return alarm.quiet >= max(patience, persistence.clear_after) - _EPSILON

    def _end(self, alarm: Suspicion) -> Suspicion:
        self.faults.remove(alarm)
        if alarm.departure:
            self.lookout.ends[alarm.departure.sign.signal] = alarm.end
        if not self.faults:
            self.evidence, self.candidates = Evidence(), {}
        return alarm

    # Failed sensors and broken rules

    def _follow_problems(self, sighting: Sighting, ended: list[Suspicion]) -> None:
        """Sensors that fail in the same window share an alarm, which lasts while any of them is failed."""
        persistence = self.known.persistence
        now = {problem[:2]: problem for problem in sighting.problems}
        known = {problem[:2] for alarm in self.problems for problem in alarm.problems}
        for fault in dict.fromkeys(problem.fault for key, problem in now.items() if key not in known):
            alarm = Suspicion.of(fault, sighting)
            alarm.problems = tuple(p for key, p in now.items() if p.fault == fault and key not in known)
            alarm.start = max(problem.since for problem in alarm.problems)
            self.problems.append(alarm)
        for alarm in list(self.problems):
            if failed := tuple(now[problem[:2]] for problem in alarm.problems if problem[:2] in now):
                is_outage = sighting.fault == NO_DATA and alarm.fault == SENSOR_DEAD
                alarm.name(sighting, 1.0, self.weight * (_OUTAGE if is_outage else 1))
                alarm.show(1.0, self.weight)
                if alarm.raised is None:  # afterwards it keeps its sensors, also those that come back first
                    alarm.problems = failed
                    self._raise_problem(alarm, failed, sighting)
                continue
            alarm.quiet += self.weight
            if alarm.raised is None or alarm.quiet >= persistence.clear_after - _EPSILON:
                self.problems.remove(alarm)
                ended.append(alarm)

    def _raise_problem(self, alarm: Suspicion, failed: tuple[Problem, ...], sighting: Sighting) -> None:
        persistence = self.known.persistence
        timed = not set(alarm.subjects).isdisjoint(persistence.timed_rules)
        due = timed or alarm.named >= persistence.sensor_after - _EPSILON
        # What a sensor read as it failed is no second fault.
        for other in self.faults:
            led = other.departure and self.known.signals[other.departure.sign.signal] in alarm.subjects
            if other.unnamed and led and other.start >= alarm.start - (sighting.end - sighting.start):
                alarm.number, alarm.raised = other.number, other.raised
                self._end(other)
                return
        same = [other for other in self.faults if other.raised is not None and self._tells_of(alarm, other)]
        if alarm.fault == RULE_BROKEN:  # a fault's own alarm cites the rules that it breaks
            due = timed or (due and (bool(same) or not (self.faults or self.evidence.level)))
        elif alarm.fault != SENSOR_DEAD and sighting.fault != NO_DATA:
            due = True  # the screen has waited already
        if due and same:
            alarm.number, alarm.raised = same[0].number, same[0].raised
            alarm.start, same[0].raised = min(alarm.start, same[0].start), None
        elif due:
            self.problems.remove(alarm)
            self._raise(alarm, sighting.end)

    def _tells_of(self, problem: Suspicion, alarm: Suspicion) -> bool:
        """Whether it is a user's broken rule, and the alarm has no name and is about that rule's sensors."""
        rules = problem.subjects if problem.fault == RULE_BROKEN and alarm.unnamed else ()
        read = [signal for rule in rules for signal in self.known.user_rules.get(rule, ())]
        return bool(read) and (not alarm.departure or bool(alarm.departure.signals[read].any()))
