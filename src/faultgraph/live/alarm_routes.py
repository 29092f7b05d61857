"""The routes about alarms, and what operators do with them."""

import datetime as dt
from collections.abc import Callable, Sequence
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi import Path as InPath
from pydantic import BaseModel, Field

from faultgraph.live.limits import MAX_NAME, Outdated
from faultgraph.live.responses import json_response
from faultgraph.live.service import Service
from faultgraph.live.status import StreamStates
from faultgraph.register import actions
from faultgraph.register.alarm import ALL_ASSETS, Alarm, HistoryLine
from faultgraph.register.alarm_log import Show
from faultgraph.register.lines import Line, full_line
from faultgraph.register.state import Register

Newest = Annotated[int | None, Query(ge=1, lt=2**63, description="Only so many of the newest.")]
AlarmId = Annotated[int, InPath(ge=1, lt=2**63)]
SomeAlarm = Annotated[int | None, Query(ge=1, lt=2**63)]
Offset = Annotated[int, Query(ge=0, lt=2**63)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Seen = Annotated[str | None, Query(description="The line's `gist` as it was shown. 409 if that has changed.")]


class GivenVerdict(BaseModel, str_strip_whitespace=True, extra="forbid"):
    fault: str = Field(min_length=1, max_length=MAX_NAME, description="`normal` for a false alarm.")
    component: str | None = Field(default=None, max_length=MAX_NAME)


class Shelving(BaseModel, extra="forbid"):
    minutes: float = Field(ge=0, le=actions.LONGEST_SHELF.total_seconds() / 60, description="0 ends it.")


def lines_of(register: Register, alarms: Sequence[Alarm]) -> list[Line]:
    return [full_line(a, register.clock_of(a)) | {"gist": _gist(register, a)} for a in alarms]


def _gist(register: Register, alarm: Alarm) -> str:
    """What an operator answers: a fault at a place, or an event's members."""
    if alarm.asset != ALL_ASSETS:
        return f"{alarm.statement.fault} at {alarm.place}"[:200]
    count, total = register.db.execute(
        "SELECT count(*), sum(id) FROM alarms WHERE event = ?", (alarm.id,)
    ).fetchone()
    return f"{count} alarms, {total}"


def alarm_routes(service: Service, stale_after_s: float | None) -> APIRouter:
    routes, register = APIRouter(tags=["alarms"]), service.register

    def act(alarm: int, seen: str | None, action: Callable[..., Alarm], *details: object) -> Response:
        with service.writing():
            if seen is not None and seen != _gist(register, register.alarms.get(alarm)):
                raise Outdated("The alarm has changed since it was shown. Look at it again.")
            return json_response(lines_of(register, [action(register, alarm, *details)])[0])

    @routes.get("/alarms", response_model=list[Line])
    def all_alarms(open: bool | None = None, newest: Newest = None) -> Response:
        """The alarms of all streams."""
        with register.reading():
            return json_response(lines_of(register, register.alarms.newest(newest, open=open)))

    @routes.get("/alarm-list", response_model=Line)
    def alarm_list(
        show: Show = "active",
        search: str = "",
        stream: str | None = None,
        event: SomeAlarm = None,
        offset: Offset = 0,
        limit: Limit = 50,
        also: Annotated[list[int], Query(max_length=1000, description="Ids, for `also` in the answer.")] = [],  # noqa: B006
    ) -> Response:
        """One page of the alarms: the unacknowledged, then the others, each by urgency."""
        with register.reading():
            total, items = register.alarms.listed(show, search, offset, limit, stream, event)
            states = StreamStates(service.watch, stale_after_s)
            found = {
                "items": lines_of(register, items),
                "also": lines_of(register, register.alarms.with_ids(also)),
            }
            for line in (*found["items"], *found["also"]):
                asset = states.assets.get(line["recording"])
                line["stale"] = asset is not None and states.is_stale(asset)
            streams = len(states.named_like(search)) if search.strip() else 0
        return json_response({"total": total, "streams": streams} | found)

    @routes.get("/alarms/{alarm}", response_model=Line)
    def one_alarm(alarm: AlarmId) -> Response:
        with register.reading():
            return json_response(lines_of(register, [register.alarms.get(alarm)])[0])

    @routes.get("/alarms/{alarm}/history")
    def history(alarm: AlarmId) -> list[HistoryLine]:
        """What was said and answered, the oldest first."""
        with register.reading():
            return register.alarms.history(register.alarms.get(alarm).id)

    @routes.post("/alarms/{alarm}/acknowledge", response_model=Line)
    def acknowledge(alarm: AlarmId, seen: Seen = None) -> Response:
        """Note that somebody has seen the alarm."""
        return act(alarm, seen, actions.acknowledge)

    @routes.post("/alarms/{alarm}/verdict", response_model=Line)
    def judge(alarm: AlarmId, verdict: GivenVerdict, seen: Seen = None) -> Response:
        """Confirm or correct the alarm's fault, which acknowledges it too."""
        return act(alarm, seen, actions.judge, verdict.fault, verdict.component)

    @routes.delete("/alarms/{alarm}/verdict", response_model=Line)
    def undo_verdict(alarm: AlarmId) -> Response:
        return act(alarm, None, actions.undo_verdict)

    @routes.post("/alarms/{alarm}/shelve", response_model=Line)
    def shelve(alarm: AlarmId, shelving: Shelving, seen: Seen = None) -> Response:
        """Keep this fault at this place off the list for so long, also if it comes again."""
        return act(alarm, seen, actions.shelve, dt.timedelta(minutes=shelving.minutes))

    return routes
