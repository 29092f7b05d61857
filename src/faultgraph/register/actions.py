"""What an operator can do with an alarm. Each of these freezes it: anything else is then another alarm.

What is done with a fleet event is done with the members that it has then.
"""

import datetime as dt
from collections.abc import Callable

from faultgraph.data.labels import fault_key, state_of
from faultgraph.errors import InputError
from faultgraph.register.alarm import ALL_ASSETS, FLEET_EVENT, Alarm, Verdict
from faultgraph.register.alarm_log import now
from faultgraph.register.grouping import sum_up_again
from faultgraph.register.state import Register

MAX_NAME = 80  # characters of a stream, a fault or a component
LONGEST_SHELF = dt.timedelta(days=7)


def acknowledge(register: Register, alarm: int) -> Alarm:
    return _change(register, alarm, _acknowledged)


def judge(register: Register, alarm: int, fault: str, component: str | None = None) -> Alarm:
    """Note what it turned out to be, which acknowledges it too. A member keeps a verdict of its own."""
    fault, component = fault.strip(), (component or "").strip() or None
    if not fault or max(len(fault), len(component or "")) > MAX_NAME or fault == FLEET_EVENT:
        raise InputError(f"A verdict is a fault's name of up to {MAX_NAME} characters, or `normal`.")
    fault = _as_spelled_before(register, state_of(fault))

    def judged(member: Alarm) -> Alarm:
        event = None if member.id == alarm else alarm
        if event and member.verdict and member.verdict.event != event:
            return member
        verdict = Verdict(fault=fault, component=component, until=member.statement.end, event=event)
        return _acknowledged(member).but(verdict=verdict)

    return _change(register, alarm, judged)


def undo_verdict(register: Register, alarm: int) -> Alarm:
    """Of an event, only those verdicts that were given for it."""

    def undone(member: Alarm) -> Alarm:
        given_here = member.id == alarm or (member.verdict and member.verdict.event == alarm)
        return member.but(verdict=None) if given_here else member

    return _change(register, alarm, undone)


def shelve(register: Register, alarm: int, length: dt.timedelta) -> Alarm:
    """Keep this fault at this place off the list for so long, also if it comes again. No time ends that."""
    if length > LONGEST_SHELF:
        raise InputError(f"An alarm can be shelved for up to {LONGEST_SHELF.days} days.")
    log, until = register.alarms, dt.datetime.now(dt.UTC) + length if length else None

    def shelved(member: Alarm) -> Alarm:
        log.set_shelf(member, until)
        for other in log.of_asset(member.asset):
            alike = (other.statement.fault, other.place) == (member.statement.fault, member.place)
            active = other.statement.open or not other.acknowledged
            if alike and other.id != member.id and (active or other.shelved_until):
                log.put(other.but(shelved_until=until), other)
                sum_up_again(register, other.event)
        return member.but(shelved_until=until, frozen=True)

    return _change(register, alarm, shelved)


def _acknowledged(alarm: Alarm) -> Alarm:
    return alarm.but(acknowledged=alarm.acknowledged or now(), frozen=True)


def _change(register: Register, chosen: int, change: Callable[[Alarm], Alarm]) -> Alarm:
    log, alarm = register.alarms, register.alarms.get(chosen)
    if alarm.asset != ALL_ASSETS:
        log.put(change(alarm), alarm)
        sum_up_again(register, alarm.event)
        return log.get(chosen)
    for member in log.where("event = ?", chosen):
        log.put(change(member := log.get(member.id)), member)
    sum_up_again(register, chosen)
    return log.get(chosen)


def _as_spelled_before(register: Register, fault: str) -> str:
    """So that "Pump failure" and "pump_failure" are learned as one fault."""
    given = register.db.execute("SELECT DISTINCT verdict FROM alarms WHERE verdict IS NOT NULL")
    known = (*register.fact("states", ()), *(name for (name,) in given))
    return next((name for name in known if fault_key(name) == fault_key(fault)), fault)
