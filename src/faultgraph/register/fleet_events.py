"""What many assets see at once, such as a drop in the network's supply. It is a view over their alarms."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from faultgraph.data import UNKNOWN
from faultgraph.register.alarm import ALL_ASSETS, FLEET_EVENT, Alarm
from faultgraph.runtime.alarms.statement import PROBLEMS
from faultgraph.runtime.model import Model

_FEWEST, _LEAST_SHARE = 4, 0.2  # of the assets
_REACH = 16  # window lengths within which the alarms of one event are raised


def find_events(model: Model, alarms: Iterable[Alarm], assets: int) -> list[list[Alarm]]:
    """The members of each event: alarms that say the same of many assets, at about the same time."""
    if not model.fleet or not model.sensors.step_ns:
        return []
    reach, enough = _REACH * model.window * model.sensors.step_ns, _enough(assets)
    alike = defaultdict(list)
    for alarm in sorted(alarms, key=lambda alarm: (alarm.statement.raised, alarm.asset)):
        alike[_symptom(alarm)].append(alarm)
    events = []
    for group in alike.values():
        faults = Counter(alarm.statement.fault for alarm in group)
        # What the model could not name on some assets may be the fault that it named on the others.
        for fault, _ in sorted(faults.most_common(), key=lambda pair: pair[0] == UNKNOWN):
            named = [alarm for alarm in group if alarm.statement.fault in (fault, UNKNOWN)]
            for members in _at_once(named, reach, enough):
                events.append(members)
                taken = {alarm.id for alarm in members}
                group = [alarm for alarm in group if alarm.id not in taken]
    return sorted(events, key=lambda members: members[0].statement.raised)


def summed_up(event: int, members: Sequence[Alarm], assets: int) -> Alarm:
    """An event's line. It is acknowledged, judged or shelved only if each of its members is."""
    said = [alarm.statement for alarm in members]
    typical = sorted(members, key=lambda alarm: (alarm.statement.severity or 0, alarm.asset))[len(said) // 2]
    sensors = Counter(sensor for statement in said for sensor in statement.sensors[:1])
    seen_by = len({alarm.asset for alarm in members})
    changes = {
        "fault": typical.statement.fault if typical.statement.fault in PROBLEMS else FLEET_EVENT,
        "alike": (),
        "component": None,
        "sensors": tuple(sensor for sensor, _ in sensors.most_common(3)),
        "rules": (),
        "start": min(statement.start for statement in said),
        "raised": sorted(statement.raised for statement in said)[: _enough(assets)][-1],
        "end": max(statement.end for statement in said),
        "open": any(statement.open for statement in said),
        "confidence": round(median(statement.confidence for statement in said), 6),
        "urgency": max(statement.urgency for statement in said),
        "size": "",
        "check": "",
        "findings": (
            f"{seen_by} of {assets} assets at once",
            *(f"at {typical.asset}, {finding}" for finding in typical.statement.findings[:1]),
        ),
    }
    acknowledged = [alarm.acknowledged for alarm in members if alarm.acknowledged]
    shelved = [alarm.shelved_until for alarm in members if alarm.shelved_until]
    verdicts = [alarm.verdict for alarm in members if alarm.verdict]
    given = [verdict for verdict in verdicts if verdict.event == event]
    # A false alarm is set aside, so the event is one only if no member was found to be real.
    agreed = len(verdicts) == len(said) and (
        all(alarm.false for alarm in members) or not any(a.false and a.verdict in given for a in members)
    )
    return Alarm(
        id=event,
        asset=ALL_ASSETS,
        statement=typical.statement.model_copy(update=changes),
        acknowledged=max(acknowledged) if len(acknowledged) == len(said) else None,
        verdict=given[0] if given and agreed else None,
        shelved_until=min(shelved) if len(shelved) == len(said) else None,
    )


def _enough(assets: int) -> int:
    return max(_FEWEST, math.ceil(_LEAST_SHARE * assets))


def _symptom(alarm: Alarm) -> tuple:
    said = alarm.statement
    if said.fault in PROBLEMS:
        return said.fault, said.rules[:1] or said.sensors[:1]
    return said.sensors[:1], (said.severity or 0) > 0


def _at_once(alarms: list[Alarm], reach: int, enough: int) -> Iterator[list[Alarm]]:
    """`alarms` are in the order in which they were raised."""
    first = 0
    while first + enough <= len(alarms):
        stop = bisect_right(alarms, alarms[first].statement.raised + reach, key=lambda a: a.statement.raised)
        if stop - first < enough:
            first += 1
            continue
        start = median(alarm.statement.start for alarm in alarms[first:stop])
        end = median(alarm.statement.end for alarm in alarms[first:stop])
        # Those that notice it late belong to it. One that goes on long after the others is its asset's own.
        late = [alarm for alarm in alarms[stop:] if alarm.statement.start <= start + reach]
        members = [a for a in (*alarms[first:stop], *late) if a.statement.end <= end + 2 * (end - start)]
        if len({alarm.asset for alarm in members}) < enough:
            first += 1
            continue
        yield members
        taken = {alarm.id for alarm in members}
        alarms, first = [alarm for alarm in alarms[stop:] if alarm.id not in taken], 0
