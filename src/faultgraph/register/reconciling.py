"""Bringing an asset's stored alarms into line with what the engine says now.

An alarm that nobody has answered follows the engine's, and is revised with it. A frozen one does not change
its fault or place: where the engine no longer agrees, it ends, and another alarm asks for attention.
"""

from collections.abc import Callable, Sequence

from faultgraph.register.alarm import Alarm
from faultgraph.register.alarm_log import AlarmLog
from faultgraph.runtime.alarms.statement import PROBLEMS, Statement


def go_on(log: AlarmLog, asset: str, said: Sequence[Statement], tick: int) -> None:
    """The engine has gone on to that tick, and knows its alarms by the same numbers as before."""
    earliest = min((statement.start for statement in said), default=tick)
    stored = log.where("asset = ? AND (open OR last >= ?) AND NOT withdrawn", asset, earliest)
    linked = {alarm.number: alarm for alarm in stored}
    carried = [alarm for alarm in stored if alarm.number is None and alarm.statement.open]
    for statement in said:
        if alarm := linked.get(statement.number):
            _follow(log, alarm, statement, tick)
        elif alarm := next((alarm for alarm in carried if alarm.agrees_with(statement)), None):
            carried.remove(alarm)
            _follow(log, alarm, statement, tick)
        else:
            _raise(log, asset, statement, tick)


def after_replay(
    log: AlarmLog, asset: str, said: Sequence[Statement], ticks: tuple[int, int], since: int, same_model: bool
) -> None:
    """The engine has had the rows of those ticks anew, and its numbers mean nothing. They differ `since`.

    Each statement goes to a stored alarm of its time. With the `same_model`, an alarm that is left over would
    not have been raised, and is withdrawn unless frozen. Another model changes nothing that was said.
    """
    (first, tick), changes = ticks, {} if same_model else {"frozen": True, "pinned": True}
    stored = [log.put(alarm.but(number=None, **changes), alarm) for alarm in log.of_asset(asset)]
    # Of two that have become one, the one that still asks for attention goes on.
    spare = sorted(
        (alarm for alarm in stored if same_model or alarm.statement.open),
        key=lambda alarm: (alarm.frozen, not alarm.statement.open, alarm.id),
    )
    homeless = list(said)
    for fits in Alarm.agrees_with, _may_give_way:
        for statement in list(homeless):
            if alarm := next((a for a in spare if _overlap(a, statement) and fits(a, statement)), None):
                spare.remove(alarm)
                homeless.remove(statement)
                if statement.open or statement.end >= since or _was_undecided(alarm, since):
                    _follow(log, alarm, statement, tick)
    for statement in homeless:
        if statement.open or max(statement.raised, statement.end) >= since:
            late = not same_model and statement.raised < since  # this model was not there to raise it
            _raise(log, asset, statement, tick, {"raised": since - 1} if late else {})
    for left in spare:
        replayed = first <= left.statement.end and left.statement.start <= tick
        if not left.frozen and replayed and _was_undecided(left, since):
            log.put(left.ended().but(withdrawn=True), left)
        elif same_model and not left.pinned:
            log.put(left.ended(), left)


def end_carried(log: AlarmLog, asset: str, missed: Callable[[Alarm], bool]) -> bool:
    """End the open alarms that the engine has not found again, if it had the chance. Is any still open?"""
    standing = False
    for alarm in log.where("asset = ? AND open", asset):
        if alarm.number is None and missed(alarm):
            log.put(alarm.ended(), alarm)
        else:
            standing = True
    return standing


def _follow(log: AlarmLog, alarm: Alarm, later: Statement, tick: int) -> None:
    said, linked = alarm.statement, alarm.but(number=later.number, closed=None if later.open else tick)
    if not alarm.frozen or alarm.agrees_with(later):
        log.put(linked.updated(later), alarm)
    elif later.end > said.end:
        log.put(alarm.ended(), alarm)
        pinned = {"start": max(later.start, said.end), "raised": min(tick, later.end)}
        _raise(log, alarm.asset, later, tick, pinned, follows=alarm.id)
    else:  # it tells the same rows in another way, and there is nothing new yet
        log.put(linked if later.open else alarm.ended(), alarm)


def _raise(
    log: AlarmLog,
    asset: str,
    said: Statement,
    tick: int,
    pinned: dict | None = None,
    follows: int | None = None,
) -> None:
    alarm = Alarm(id=log.new_id(), asset=asset, statement=said.model_copy(update=pinned), number=said.number)
    log.put(alarm.but(closed=None if said.open else tick, pinned=bool(pinned), follows=follows), None)


def _was_undecided(alarm: Alarm, since: int) -> bool:
    """Whether rows from that tick on had a part in how it ended."""
    return alarm.statement.open or (alarm.closed is not None and alarm.closed >= since)


def _overlap(alarm: Alarm, other: Statement) -> bool:
    """An open alarm reaches up to now."""
    said = alarm.statement
    return (said.open and other.open) or (said.start <= other.end and other.start <= said.end)


def _may_give_way(alarm: Alarm, other: Statement) -> bool:
    """To another fault, or to the same problem of other sensors. A frozen one only while it is open."""
    faults = {alarm.statement.fault, other.fault}
    return (alarm.statement.open or not alarm.frozen) and (len(faults) == 1 or faults.isdisjoint(PROBLEMS))
