"""How each stream stands now."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from faultgraph.data import NO_DATA, NORMAL, UNFAMILIAR
from faultgraph.data.resampling import GAP_STEPS
from faultgraph.live.feed import Feed
from faultgraph.live.service import Service

State = Literal[
    "alarm", "stale", "no_data", "suspect", "unfamiliar", "waiting", "normal"
]  # most urgent first
STATES: tuple[State, ...] = get_args(State)

_LEAST_PATIENCE_S = 10
_UNTIMED_STEP_S = 60
_OF_WINDOWS: dict[str, State] = {NORMAL: "normal", NO_DATA: "no_data", UNFAMILIAR: "unfamiliar"}
_QUIET = None, False, False


@dataclass(frozen=True)
class Status:
    name: str
    state: State
    fault: str | None  # of the newest open alarm, or its verdict; a stale stream can have one too
    unacknowledged: bool  # an open alarm is
    missed: bool  # an alarm has ended, and is not acknowledged
    silent_s: float  # since its last new row came
    rows: int  # taken in all
    failed_sensors: tuple[str, ...]
    timeline: list[str]  # the answers of its latest windows
    notes: list[str]  # what its sender should mend


class Survey:
    """The streams at one moment. It is made and used inside `service.locked()`."""

    def __init__(self, service: Service, stale_after_s: float | None) -> None:
        self._service, self._stale_after_s, self._now = service, stale_after_s, time.time()
        self._alarms = service.store.alarms.by_stream()

    def state(self, feed: Feed) -> State:
        """By default a stream is stale after a silence that would be a break in time."""
        step = feed.engine.step or self._service.pace.step if feed.clock.timed else None
        step_s = step / 1e9 if step else _UNTIMED_STEP_S
        if self._now - feed.heard > (self._stale_after_s or max(GAP_STEPS * step_s, _LEAST_PATIENCE_S)):
            return "stale"
        if self._alarms.get(feed.name, _QUIET)[0]:
            return "alarm"
        if feed.filling or not feed.timeline:
            return "waiting"
        return _OF_WINDOWS.get(feed.timeline[-1], "suspect")

    def status(self, feed: Feed) -> Status:
        entrance = feed.entrance
        return Status(
            feed.name,
            self.state(feed),
            *self._alarms.get(feed.name, _QUIET),
            silent_s=round(self._now - feed.heard, 1),
            rows=feed.taken + (0 if entrance.tags else len(entrance.held) - len(entrance.doubted)),
            failed_sensors=feed.failed,
            timeline=[*feed.timeline],
            notes=feed.notes + self._on_its_asset(feed),
        )

    def counts(self) -> dict[State, int]:
        found = Counter(map(self.state, self._service.feeds.values()))
        return {state: found[state] for state in STATES}

    def listed(self, state: State | None, search: str) -> list[Feed]:
        """The most urgent first."""
        wanted, ranks = search.casefold().strip(), {state: rank for rank, state in enumerate(STATES)}
        feeds: Iterable[Feed] = (
            feed for feed in self._service.feeds.values() if wanted in feed.name.casefold()
        )
        found: list[Any] = [
            (ranks[own], feed.name, feed) for feed in feeds if state in (None, own := self.state(feed))
        ]
        return [feed for *_, feed in sorted(found)]

    def _on_its_asset(self, feed: Feed) -> list[str]:
        model = self._service.model
        if not model.fleet or model.asset(feed.name).history != "none":
            return []
        return [
            "The model has no history of this asset, and sees only gross faults. `faultgraph adapt` adds it."
        ]
