"""How each stream stands now."""

import time
from dataclasses import dataclass
from typing import Literal

from faultgraph.data import NO_DATA, NORMAL
from faultgraph.data.resampling import GAP_STEPS
from faultgraph.live.service import Service, Watched

State = Literal["alarm", "stale", "suspect", "no_data", "waiting", "normal"]

_LEAST_PATIENCE_S = 10
_UNTIMED_STEP_S = 60


@dataclass(frozen=True)
class Status:
    name: str
    state: State
    fault: str | None  # of the open alarm, which a stale stream can have too
    missed: bool  # the last alarm to end is not acknowledged
    silent_s: float  # since its last new row came
    rows: int  # taken in all
    failed_sensors: tuple[str, ...]
    timeline: list[str]  # the answers of its latest windows
    notes: list[str]  # what its sender should mend


def statuses(service: Service, stale_after_s: float | None = None) -> list[Status]:
    """By default a stream is stale after a silence that would be a break in time."""
    with service.locked() as store:
        streams = sorted(service.watched.items())
        return [_status(watched, store.missed(name), stale_after_s) for name, watched in streams]


def _status(watched: Watched, missed: bool, stale_after_s: float | None) -> Status:
    stream, silent_s = watched.stream, time.time() - watched.heard
    step_s = stream.engine.step / 1e9 if stream.engine.step else _UNTIMED_STEP_S
    alarm = next(iter(stream.engine.tracker.open), None)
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
    return Status(
        name=stream.name,
        state=state,
        fault=alarm.fault if alarm else None,
        missed=missed,
        silent_s=round(silent_s, 1),
        rows=stream.taken,
        failed_sensors=stream.failed,
        timeline=[*watched.timeline],
        notes=stream.notes,
    )
