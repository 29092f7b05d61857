"""Keeping the stored fleet events in step with their members."""

from collections import Counter

from faultgraph.register.alarm import ALL_ASSETS
from faultgraph.register.fleet_events import find_events, summed_up
from faultgraph.register.state import Register
from faultgraph.runtime.model import Model

_LOOKED_AT = 2_000  # alarms that have ended, the latest first


def regroup(register: Register, model: Model) -> None:
    """An event keeps its id for as long as any of its members is in an event."""
    log, assets = register.alarms, register.rows.assets
    recent = (
        "SELECT id, event FROM alarms WHERE (open OR NOT acknowledged) AND open UNION ALL "
        f"SELECT * FROM (SELECT id, event FROM alarms ORDER BY last DESC LIMIT {_LOOKED_AT})"
    )
    alarms = log.where(
        f"asset != ? AND (id IN (SELECT id FROM ({recent})) OR event IN (SELECT event FROM ({recent})))",
        ALL_ASSETS,
    )
    timed = [alarm for alarm in alarms if assets[alarm.asset].clock.timed and not alarm.withdrawn]
    event_of: dict[int, int] = {}
    for members in find_events(model, timed, len(assets)):
        earlier = Counter(
            alarm.event for alarm in members if alarm.event not in (None, *{*event_of.values()})
        )
        event = earlier.most_common(1)[0][0] if earlier else None
        if event is None:
            event = log.put(summed_up(log.new_id(), members, len(assets)), None).id
        event_of |= dict.fromkeys((alarm.id for alarm in members), event)
    for alarm in alarms:
        if alarm.event != event_of.get(alarm.id):
            log.store(alarm.but(event=event_of.get(alarm.id)))
    for event in {*event_of.values(), *(alarm.event for alarm in alarms)}:
        sum_up_again(register, event)


def forget_asset(register: Register, name: str) -> None:
    events = {alarm.event for alarm in register.alarms.of_asset(name)}
    register.remove(name)
    for event in events:
        sum_up_again(register, event)


def sum_up_again(register: Register, event: int | None) -> None:
    """An event that has lost its members is withdrawn."""
    if event is not None:
        log = register.alarms
        before, members = log.get(event), log.where("event = ?", event)
        gone = before.ended().but(withdrawn=True, shelved_until=None)
        log.put(summed_up(event, members, len(register.rows.assets)) if members else gone, before)
