"""The service's HTTP routes."""

import tempfile
from collections.abc import Callable
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query, Response
from fastapi import Path as InPath
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field
from starlette.background import BackgroundTask

from faultgraph.diagnosis import load_model
from faultgraph.errors import FaultgraphError
from faultgraph.live import history, posting
from faultgraph.live.guard import Guard
from faultgraph.live.intake import Intake
from faultgraph.live.limits import MAX_NAME, MAX_ROWS, MAX_SHELVING_MIN
from faultgraph.live.messages import line_as_json
from faultgraph.live.metrics import Metrics
from faultgraph.live.responses import array_response, explain, json_response
from faultgraph.live.service import NotFound, Service
from faultgraph.live.state.alarms import Show
from faultgraph.live.status import State, Status, Survey
from faultgraph.live.traces import traces

_PAGE = Path(__file__).parent / "page"

Newest = Annotated[int | None, Query(ge=1, lt=2**63, description="Only so many of the newest.")]
AlarmId = Annotated[int, InPath(ge=1, lt=2**63)]
SomeAlarm = Annotated[int | None, Query(ge=1, lt=2**63)]
Offset = Annotated[int, Query(ge=0, lt=2**63)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Line = dict[str, Any]


class Verdict(BaseModel, str_strip_whitespace=True, extra="forbid"):
    fault: str = Field(min_length=1, max_length=MAX_NAME, description="`normal` for a false alarm.")
    component: str | None = Field(default=None, max_length=MAX_NAME)


class Shelving(BaseModel, extra="forbid"):
    minutes: float = Field(ge=0, le=MAX_SHELVING_MIN, description="0 takes it off the shelf.")


def create_app(
    intake: Intake,
    token: str | None = None,
    stale_after_s: float | None = None,
    model_file: Path | None = None,
) -> FastAPI:
    # FastAPI's own pages about the routes load scripts from other sites.
    app = FastAPI(title="faultgraph", version=version("faultgraph"), docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token)
    app.add_exception_handler(FaultgraphError, explain)
    app.add_exception_handler(RequestValidationError, explain)
    service = intake.service
    posting.add_routes(app.router, intake)  # first, and so found soonest
    for routes in _streams(service, stale_after_s), _alarms(service), _model(service, model_file):
        app.include_router(routes)
    app.include_router(_overview(intake, stale_after_s))
    app.include_router(_downloads(service))
    app.mount("/page", StaticFiles(directory=_PAGE))
    return app


def _streams(service: Service, stale_after_s: float | None) -> APIRouter:
    routes = APIRouter(tags=["streams"])

    @routes.get("/streams", response_model=list[Status])
    def streams() -> Response:
        """How each stream stands."""
        with service.locked():
            survey = Survey(service, stale_after_s)
            found = [vars(survey.status(feed)) for _, feed in sorted(service.feeds.items())]
        return json_response(found)

    @routes.get("/stream-list")
    def stream_list(
        state: State | None = None, search: str = "", offset: Offset = 0, limit: Limit = 50
    ) -> Line:
        """One page of the streams, the most urgent first."""
        with service.locked():
            survey = Survey(service, stale_after_s)
            found = survey.listed(state, search)
            return {"total": len(found), "items": [survey.status(feed) for feed in found[offset:][:limit]]}

    @routes.get("/streams/{name}")
    def stream(name: str) -> Status:
        with service.locked():
            return Survey(service, stale_after_s).status(service.feed(name))

    @routes.delete("/streams/{name}", status_code=204)
    def delete_stream(name: str) -> None:
        """Delete a stream with its rows, windows, alarms and verdicts."""
        service.remove(name)

    @routes.get("/streams/{name}/rows", response_model=list[Line])
    def rows(name: str, newest: Annotated[int, Query(ge=1, le=MAX_ROWS)] = 100) -> Response:
        """The newest rows, as they were sent."""
        with service.locked():
            found, clock = history.rows_of(service, name, newest), service.feed(name).clock
            names = "time", *service.model.sensors.names
        times = map(clock.moment, found.times.tolist()) if clock.timed else found.numbers.tolist()
        lines = zip(times, found.values.tolist(), strict=True)
        return array_response(
            [line_as_json(dict(zip(names, (time, *row), strict=True))) for time, row in lines]
        )

    @routes.get("/streams/{name}/set-aside", response_model=list[Line])
    def set_aside(name: str) -> Response:
        """The rows that came late, or were dated far ahead."""
        with service.locked() as store:
            return array_response(store.rows.aside(service.feed(name).name))

    @routes.get("/streams/{name}/windows", response_model=list[Line])
    def windows(name: str, newest: Newest = None) -> Response:
        """The lines of windows.csv."""
        with service.locked() as store:
            return array_response(store.windows(service.feed(name).name, newest))

    @routes.get("/streams/{name}/alarms")
    def alarms(name: str, newest: Newest = None) -> list[Line]:
        """The lines of alarms.csv, each with its `id` and what an operator said of it."""
        with service.locked() as store:
            return store.alarms.lines(newest, stream=service.feed(name).name)

    @routes.get("/streams/{name}/sensors", response_model=Line)
    def sensors(name: str, alarm: SomeAlarm = None, limit: Annotated[int, Query(ge=1)] = 24) -> Response:
        """The latest readings, or those around an alarm, with the band of healthy ones: `low` to `high`."""
        return json_response(traces(service, name, alarm, limit))

    return routes


def _alarms(service: Service) -> APIRouter:
    routes = APIRouter(tags=["alarms"])

    @routes.get("/alarms")
    def all_alarms(open: bool | None = None, newest: Newest = None) -> list[Line]:
        """The alarms of all streams."""
        with service.locked() as store:
            return store.alarms.lines(newest, open=open)

    @routes.get("/alarm-list")
    def alarm_list(
        show: Show = "active",
        search: str = "",
        stream: str | None = None,
        event: SomeAlarm = None,
        offset: Offset = 0,
        limit: Limit = 50,
        also: Annotated[list[int], Query(max_length=1000, description="Ids, for `also` in the answer.")] = [],  # noqa: B006
    ) -> Line:
        """One page of the alarms: the unacknowledged first, and then the newest."""
        with service.locked() as store:
            total, items = store.alarms.listed(show, search, offset, limit, stream=stream, event=event)
            return {"total": total, "items": items, "also": store.alarms.with_ids(also)}

    @routes.get("/alarms/{alarm}")
    def one_alarm(alarm: AlarmId) -> Line:
        return service.alarm(alarm)

    @routes.post("/alarms/{alarm}/acknowledge")
    def acknowledge(alarm: AlarmId) -> Line:
        """Note that somebody has seen the alarm."""
        return service.acknowledge(alarm)

    @routes.post("/alarms/{alarm}/verdict")
    def judge(alarm: AlarmId, verdict: Verdict) -> Line:
        """Confirm or correct the alarm's fault, which acknowledges it too."""
        return service.judge(alarm, verdict.fault, verdict.component or None)

    @routes.delete("/alarms/{alarm}/verdict")
    def undo_verdict(alarm: AlarmId) -> Line:
        return service.judge(alarm, None)

    @routes.post("/alarms/{alarm}/shelve")
    def shelve(alarm: AlarmId, shelving: Shelving) -> Line:
        """Keep this fault of this stream off the list for so long, also if it comes again."""
        return service.shelve(alarm, shelving.minutes)

    return routes


def _model(service: Service, path: Path | None) -> APIRouter:
    routes = APIRouter(tags=["model"])

    @lru_cache(maxsize=1)
    def drawing(fingerprint: str) -> str | None:
        if not (plant := service.model.asset("").plant):
            return None
        from faultgraph.report.plant import plant_svg

        return plant_svg(plant.plant)

    drawing(service.fingerprint)  # now, since its imports would hold up the rows

    @routes.get("/model")
    def model() -> Line:
        """What the model reads and tells, and the drawing of its plant."""

        fitted, sensors = service.model, service.model.sensors
        return {
            "fingerprint": service.fingerprint,
            "sensors": sensors.names,
            "units": sensors.units,
            "meters": sensors.meters,
            "states": fitted.states,
            "window": fitted.window,
            "step_s": sensors.step_s,
            "stride": service.stride,
            "drawing": drawing(service.fingerprint),
        }

    @routes.post("/model/reload")
    def reload() -> Line:
        """Go on with the model that is now in the file that is served. Rows wait meanwhile."""
        if path is None:
            raise NotFound("The model was not read from a file.")
        service.swap(load_model(path))
        return model()

    return routes


def _overview(intake: Intake, stale_after_s: float | None) -> APIRouter:
    routes, service = APIRouter(tags=["overview"]), intake.service

    @routes.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html")

    @routes.get("/health")
    async def health() -> Line:
        """Whether the service works. It says nothing of the plant, and needs no token."""
        problems = list(service.problems.values())
        return {"status": "degraded", "problems": problems} if problems else {"status": "ok"}

    @routes.get("/overview")
    def overview() -> Line:
        """How many streams are in each state, how many alarms need what, and the service's own problems."""
        with service.locked() as store:
            return {
                "streams": Survey(service, stale_after_s).counts(),
                "alarms": store.alarms.counts(),
                "problems": list(service.problems.values()),
                "model": service.fingerprint,
            }

    @routes.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """For Prometheus."""
        with service.locked() as store:
            streams = list(map(Survey(service, stale_after_s).status, service.feeds.values()))
            unsent = store.alarms.unsent()
        return Response(generate_latest(Metrics(intake, streams, unsent)), media_type=CONTENT_TYPE_LATEST)

    return routes


def _downloads(service: Service) -> APIRouter:
    routes = APIRouter(tags=["downloads"], default_response_class=FileResponse)

    def download(write: Callable[[Service, Path], Path]) -> FileResponse:
        folder = tempfile.TemporaryDirectory()
        path = write(service, Path(folder.name))
        return FileResponse(path, filename=path.name, background=BackgroundTask(folder.cleanup))

    @routes.get("/events.csv")
    def fault_log() -> FileResponse:
        """The verdicts as a fault log."""
        return download(history.write_fault_log)

    @routes.get("/recordings.zip")
    def recordings() -> FileResponse:
        """The kept rows as recordings, with their fault log."""
        return download(history.write_archive)

    return routes
