"""The service's HTTP routes."""

import mimetypes
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, FastAPI, Query, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.background import BackgroundTask

from faultgraph.errors import FaultgraphError
from faultgraph.live import downloads, posting
from faultgraph.live.alarm_routes import Limit, Newest, Offset, SomeAlarm, alarm_routes, lines_of
from faultgraph.live.guard import Guard
from faultgraph.live.intake import Intake
from faultgraph.live.limits import MAX_ROWS
from faultgraph.live.metrics import Metrics
from faultgraph.live.model_routes import model_routes
from faultgraph.live.responses import explain, json_response
from faultgraph.live.service import Service
from faultgraph.live.status import State, StreamStates, StreamStatus
from faultgraph.live.traces import traces
from faultgraph.register.follower import Stepper
from faultgraph.register.grouping import forget_asset
from faultgraph.register.lines import Line
from faultgraph.register.state import Register

_PAGE = Path(__file__).parent / "page"
_STREAM = "/streams/{name:path}"  # the name of a daily job's asset may hold a slash


def create_app(
    intake: Intake,
    token: str | None = None,
    stale_after_s: float | None = None,
    model_file: Path | None = None,
) -> FastAPI:
    # On Windows the types come from the registry, where a script may be plain text. Browsers refuse that.
    for kind, suffix in ("text/javascript", ".js"), ("text/css", ".css"), ("text/html", ".html"):
        mimetypes.add_type(kind, suffix)
    # FastAPI's own pages about the routes load scripts from other sites.
    app = FastAPI(title="faultgraph", version=version("faultgraph"), docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token)
    app.add_exception_handler(FaultgraphError, explain)
    app.add_exception_handler(RequestValidationError, explain)
    service = intake.service
    posting.add_routes(app.router, intake)  # first, and so found soonest
    app.include_router(_streams(service, stale_after_s))
    app.include_router(alarm_routes(service, stale_after_s))
    app.include_router(model_routes(service, model_file))
    app.include_router(_overview(intake, stale_after_s))
    app.include_router(_downloads(service.register))
    app.mount("/page", StaticFiles(directory=_PAGE))
    return app


def _streams(service: Service, stale_after_s: float | None) -> APIRouter:
    routes, register = APIRouter(tags=["streams"]), service.register

    @routes.get("/streams", response_model=list[StreamStatus])
    def streams() -> Response:
        """How each stream stands."""
        with register.reading():
            states = StreamStates(service.watch, stale_after_s)
            return json_response([states.status(asset) for _, asset in sorted(states.assets.items())])

    @routes.get("/stream-list")
    def stream_list(
        state: State | None = None, search: str = "", offset: Offset = 0, limit: Limit = 50
    ) -> Line:
        """One page of the streams, the most urgent first."""
        with register.reading():
            states = StreamStates(service.watch, stale_after_s)
            found = states.listed(state, search)
            return {"total": len(found), "items": [states.status(asset) for asset in found[offset:][:limit]]}

    @routes.get(f"{_STREAM}/rows", response_model=list[Line])
    def rows(name: str, newest: Annotated[int, Query(ge=1, le=MAX_ROWS)] = 100) -> Response:
        """The newest rows, as they were sent. Tags are joined into rows."""
        with register.reading():
            asset, names = register.asset(name), register.rows.columns.sensors
            times, values, _ = readings = register.rows.newest(asset, newest)
            if asset.tagged:
                times, values, _ = Stepper.new(asset, register.rows.columns).push(readings, silent=True)
            times, values = times[-newest:], values[-newest:]
            moments = (
                asset.clock.moments(times)
                if asset.clock.timed
                else range(asset.rows - len(times), asset.rows)
            )
        lines = zip(moments, values.tolist(), strict=True)
        return json_response([dict(zip(("time", *names), (time, *row), strict=True)) for time, row in lines])

    @routes.get(f"{_STREAM}/set-aside", response_model=list[Line])
    def set_aside(name: str) -> Response:
        """The rows whose time had other readings already, or that were dated far ahead."""
        with register.reading():
            lines = register.rows.aside(register.asset(name).name)
        return Response(f"[{','.join(lines)}]", media_type="application/json")

    @routes.get(f"{_STREAM}/windows", response_model=list[Line])
    def windows(name: str, newest: Newest = None) -> Response:
        """The lines of windows.csv."""
        with register.reading():
            clock, found = register.asset(name).clock, list(register.windows.read(name, newest))
        for window in found:
            window |= {edge: clock.moment(window[edge]) for edge in ("start", "end")}
            window.pop("strength", None)
        return json_response([{"recording": name} | window for window in reversed(found)])

    @routes.get(f"{_STREAM}/alarms", response_model=list[Line])
    def alarms(name: str, newest: Newest = None) -> Response:
        """The lines of alarms.csv, each with what an operator said of it."""
        with register.reading():
            return json_response(
                lines_of(register, register.alarms.newest(newest, register.asset(name).name))
            )

    @routes.get(f"{_STREAM}/sensors", response_model=Line)
    def sensors(name: str, alarm: SomeAlarm = None, limit: Annotated[int, Query(ge=1)] = 24) -> Response:
        """The latest readings, or those around an alarm, with the band of healthy ones: `low` to `high`."""
        return json_response(traces(register, service.model, name, alarm, limit))

    @routes.get(_STREAM)
    def stream(name: str) -> StreamStatus:
        with register.reading():
            return StreamStates(service.watch, stale_after_s).status(register.asset(name))

    @routes.delete(_STREAM, status_code=204)
    def delete_stream(name: str) -> None:
        """Delete a stream with its rows, windows, alarms and verdicts."""
        with service.writing():
            forget_asset(register, name)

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
        with service.register.reading() as register:
            return {
                "streams": StreamStates(service.watch, stale_after_s).counts(),
                "alarms": register.alarms.counts(),
                "problems": list(service.problems.values()),
                "model": service.watch.fingerprint,
            }

    @routes.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """For Prometheus."""
        with service.register.reading() as register:
            states = StreamStates(service.watch, stale_after_s)
            streams = [states.status(asset, with_timeline=False) for asset in states.assets.values()]
            unsent = register.outbox.count()
        return Response(generate_latest(Metrics(intake, streams, unsent)), media_type=CONTENT_TYPE_LATEST)

    return routes


def _downloads(register: Register) -> APIRouter:
    routes = APIRouter(tags=["downloads"], default_response_class=FileResponse)

    def download(write: Callable[[Register, Path], Path]) -> FileResponse:
        folder = tempfile.TemporaryDirectory()
        path = write(register, Path(folder.name))
        return FileResponse(path, filename=path.name, background=BackgroundTask(folder.cleanup))

    @routes.get("/events.csv")
    def fault_log() -> FileResponse:
        """The verdicts as a fault log."""
        return download(downloads.write_fault_log)

    @routes.get("/recordings.zip")
    def recordings() -> FileResponse:
        """The kept rows as recordings, with their fault log."""
        return download(downloads.write_archive)

    return routes
