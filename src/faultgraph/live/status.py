"""How each stream stands now."""

import time
from dataclasses import dataclass
from typing import Literal

from faultgraph.data import NO_DATA, NORMAL
from faultgraph.data.sampling import GAP_STEPS
from faultgraph.live.service import Service, Watched

State = Literal["alarm", "stale", "suspect", "no_data", "waiting", "normal"]

_LEAST_PATIENCE_S = 10
_UNTIMED_STEP_S = 60


@dataclass(frozen=True)
class Status:
    name: str
    state: State
    fault: str | None  # of the open alarm, which a stale stream can have too
    silent_s: float  # since its last new row came
    rows: int  # taken in all
    failed_sensors: tuple[str, ...]
    timeline: list[str]  # the answers of its latest windows


def statuses(service: Service, stale_after_s: float | None = None) -> list[Status]:
    """By default a stream is stale after a silence that would be a break in time."""
    with service.locked():
        return [_status(watched, stale_after_s) for _, watched in sorted(service.watched.items())]


def _status(watched: Watched, stale_after_s: float | None) -> Status:
    stream, silent_s = watched.stream, time.time() - watched.heard
    step_s = stream.grid.step / 1e9 if stream.grid.step else _UNTIMED_STEP_S
    alarm = stream.tracker.open
    state: State
    if silent_s > (stale_after_s or max(GAP_STEPS * step_s, _LEAST_PATIENCE_S)):
        state = "stale"
    elif alarm:
        state = "alarm"
    elif stream.filling or not watched.timeline:
        state = "waiting"
    elif watched.timeline[-1] == NO_DATA:
        state = "no_data"
    else:
        state = "normal" if watched.timeline[-1] == NORMAL else "suspect"
    fault = alarm.fault if alarm else None
    return Status(
        stream.name, state, fault, round(silent_s, 1), stream.taken, stream.failed, [*watched.timeline]
    )
