"""After a verdict a different fault raises a new alarm, even if the model has no other name for it."""

from dataclasses import replace

from faultgraph.data import UNKNOWN
from faultgraph.live.feed import Feed
from faultgraph.runtime.alarms import Alarm, Sighting
from faultgraph.runtime.explanation import explain
from faultgraph.runtime.model import Model


def note_verdict(model: Model, feed: Feed, verdict: str) -> None:
    """Unless the verdict confirms a known fault, remember the sensors that it was about."""
    feed.engine.tracker.settle()
    feed.judged_on, feed.elsewhere = (), 0
    if (alarm := _only_fault(feed)) and (alarm.fault == UNKNOWN or verdict != alarm.fault):
        feed.judged_on = tuple(
            _first_sensor(model, feed, alarm, own) for own in (alarm.clearest, alarm.latest)
        )


def end_if_elsewhere(model: Model, feed: Feed, windows: int, end: int) -> list[Alarm]:
    """After so many new windows: end the judged alarm if another sensor has come to stand out instead."""
    tracker, alarm = feed.engine.tracker, _only_fault(feed)
    if not (tracker.judged and alarm):  # it has ended, or a second fault has its own alarm already
        feed.judged_on = ()
    elif alarm.latest.end == end:
        moved = _first_sensor(model, feed, alarm, alarm.latest) not in feed.judged_on
        feed.elsewhere = feed.elsewhere + windows * tracker.weight if moved else 0
        if feed.elsewhere >= tracker.persistence.raise_after - 1e-9:
            feed.judged_on = ()
            return tracker.begin_anew(alarm.latest)
    return []


def _only_fault(feed: Feed) -> Alarm | None:
    faults = [alarm for alarm in feed.engine.tracker.open if not alarm.subjects]
    return faults[0] if len(faults) == 1 else None


def _first_sensor(model: Model, feed: Feed, alarm: Alarm, window: Sighting) -> str:
    return explain(model, feed.engine.asset, replace(alarm, clearest=window)).sensors[0]
