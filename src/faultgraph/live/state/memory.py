"""What a stream remembers, as JSON and back. It is kept in three parts, which change at different rates.

The entrance is saved whenever rows wait in it, and the alarm tracker whenever a window is not healthy.
The last rows are saved with each block: the rows after it are taken again, but need not be answered again.
"""

import json
from dataclasses import fields, replace
from typing import Any

import numpy as np

from faultgraph.data import Resampler, TagResampler
from faultgraph.live.clock import Clock
from faultgraph.live.feed import Feed
from faultgraph.live.ordering import Entrance
from faultgraph.runtime.alarms import AlarmTracker
from faultgraph.runtime.checkpoint import KINDS, packed, unpacked

_KINDS = KINDS | {"Resampler": Resampler}
_OF_ROWS = "early", "resampler", "gathered", "taken", "slow", "interval"


def dump_entrance(entrance: Entrance) -> str:
    clock = entrance.clock and {part.name: getattr(entrance.clock, part.name) for part in fields(Clock)}
    held = [
        (time, [(place, float(value)) for place, value in readings.items()])
        for time, readings in entrance.held.items()
    ]
    parts = {"clock": clock, "held": held, "doubted": list(entrance.doubted)}
    return json.dumps(vars(entrance) | parts | {"tags": entrance.tags and vars(entrance.tags)})


def load_entrance(text: str) -> Entrance:
    parts: dict[str, Any] = json.loads(text)
    parts["clock"] = Clock(**parts["clock"])
    parts["held"] = {time: dict(readings) for time, readings in parts.get("held", ())}
    parts["doubted"] = set(parts.get("doubted", ()))
    parts["tags"] = TagResampler(**parts["tags"]) if parts.get("tags") else None
    return Entrance(**parts)


def dump_checkpoint(feed: Feed) -> str:
    engine = replace(feed.engine, tracker=None)  # type: ignore[arg-type]
    parts = {"engine": engine, "readings": np.frombuffer(feed.readings).copy()}
    return json.dumps(packed(parts | {name: getattr(feed, name) for name in _OF_ROWS}))


def load_checkpoint(feed: Feed, text: str) -> None:
    parts = unpacked(json.loads(text), _KINDS)
    parts["engine"].tracker = feed.engine.tracker
    vars(feed).update(parts, readings=bytearray(parts["readings"].tobytes()))


def dump_tracker(feed: Feed) -> str | None:
    """None where there is nothing to remember."""
    tracker = feed.engine.tracker
    parts = tracker, feed.failed, feed.judged_on, feed.elsewhere
    return None if tracker.idle and not feed.failed else json.dumps(packed(parts))


def load_tracker(feed: Feed, text: str) -> None:
    tracker, feed.failed, feed.judged_on, feed.elsewhere = unpacked(json.loads(text))
    assert isinstance(tracker, AlarmTracker)
    feed.engine.tracker = tracker
