"""The service's HTTP routes."""

import asyncio
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi import Path as InPath
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field
from starlette.background import BackgroundTask

from faultgraph.errors import FaultgraphError, InputError
from faultgraph.live import history
from faultgraph.live.guard import Guard
from faultgraph.live.history import moments
from faultgraph.live.intake import Intake
from faultgraph.live.limits import MAX_NAME, MAX_ROWS, TooMuch
from faultgraph.live.metrics import Metrics
from faultgraph.live.service import NotFound, Receipt, Service
from faultgraph.live.status import Status, statuses
from faultgraph.live.store import as_json
from faultgraph.report import state_colours
from faultgraph.report.plant import plant_svg

_PAGE = Path(__file__).parent / "page"
_STATUS_CODES = {NotFound: 404, TooMuch: 413, InputError: 422, FaultgraphError: 503}

Newest = Annotated[int | None, Query(ge=1, lt=2**63, description="Only so many of the newest.")]
AlarmId = Annotated[int, InPath(ge=1, lt=2**63)]
Line = dict[str, Any]


class Verdict(BaseModel, str_strip_whitespace=True, extra="forbid"):
    fault: str = Field(min_length=1, max_length=MAX_NAME, description="`normal` for a false alarm.")
    component: str | None = Field(default=None, max_length=MAX_NAME)


def create_app(intake: Intake, token: str | None = None, stale_after_s: float | None = None) -> FastAPI:
    # FastAPI's own pages about the routes load scripts from other sites.
    app = FastAPI(title="faultgraph", version=version("faultgraph"), docs_url=None, redoc_url=None)
    app.add_middleware(Guard, token=token)
    app.add_exception_handler(FaultgraphError, _explain)
    service = intake.service
    for routes in _rows(intake), _answers(service), _overview(intake, stale_after_s), _downloads(service):
        app.include_router(routes)
    app.mount("/page", StaticFiles(directory=_PAGE))
    return app


async def _explain(request: Request, error: Exception) -> JSONResponse:
    code = next(code for kind, code in _STATUS_CODES.items() if isinstance(error, kind))
    # A sender's text can hold halves of characters, which JSON cannot.
    return JSONResponse({"detail": str(error).encode(errors="replace").decode()}, code)


def _rows(intake: Intake) -> APIRouter:
    routes, service = APIRouter(tags=["rows"]), intake.service
    cells = {sensor: {"type": ["number", "null"]} for sensor in service.model.sensors.names}
    row = {"type": "object", "properties": {"time": {"type": "string", "format": "date-time"}, **cells}}
    content = {"application/json": {"schema": {"type": "array", "maxItems": MAX_ROWS, "items": row}}}

    @routes.post(
        "/streams/{name}/rows", openapi_extra={"requestBody": {"required": True, "content": content}}
    )
    async def add_rows(name: str, request: Request, response: Response) -> Receipt:
        """Answers once the rows and all that follows from them are on disk; 409 if the only news is late."""
        receipt = await asyncio.wrap_future(intake.submit(name, await request.body()))
        if receipt.late and not receipt.accepted:
            response.status_code = 409
        return receipt

    @routes.get("/streams/{name}/rows", response_model=list[Line])
    def rows(name: str, newest: Annotated[int, Query(ge=1, le=MAX_ROWS)] = 100) -> Response:
        """The newest rows, as they were sent."""
        with service.locked():
            recording, taken = history.recording_of(service, name, newest), service.stream(name).taken
        untimed = taken - len(recording) if recording.times is None else 0
        times = moments(recording, untimed + np.arange(len(recording)))
        lines = zip(times, recording.values.tolist(), strict=True)
        names = "time", *recording.sensors
        return _array([as_json(dict(zip(names, (time, *values), strict=True))) for time, values in lines])

    @routes.delete("/streams/{name}", status_code=204)
    def delete_stream(name: str) -> None:
        """Delete a stream with its rows, windows, alarms and verdicts."""
        service.remove(name)

    return routes


def _answers(service: Service) -> APIRouter:
    routes = APIRouter(tags=["answers"])

    @routes.get("/streams/{name}/windows", response_model=list[Line])
    def windows(name: str, newest: Newest = None) -> Response:
        """The lines of windows.csv."""
        with service.locked() as store:
            return _array(store.windows(service.stream(name).name, newest))

    @routes.get("/streams/{name}/alarms")
    def alarms(name: str, newest: Newest = None) -> list[Line]:
        """The lines of alarms.csv, each with its `id` and what an operator said of it."""
        with service.locked() as store:
            return store.alarms(newest, stream=service.stream(name).name)

    @routes.get("/alarms")
    def all_alarms(open: bool | None = None, newest: Newest = None) -> list[Line]:
        """The alarms of all streams."""
        with service.locked() as store:
            return store.alarms(newest, open=open)

    @routes.post("/alarms/{alarm}/acknowledge")
    def acknowledge(alarm: AlarmId) -> Line:
        """Note that somebody has seen the alarm."""
        return service.acknowledge(alarm)

    @routes.post("/alarms/{alarm}/verdict")
    def judge(alarm: AlarmId, verdict: Verdict) -> Line:
        """Confirm or correct the alarm's fault, which acknowledges it too."""
        return service.acknowledge(alarm, verdict.fault, verdict.component or None)

    return routes


def _overview(intake: Intake, stale_after_s: float | None) -> APIRouter:
    routes, service = APIRouter(tags=["overview"]), intake.service
    fitted, sensors = service.model, service.model.sensors
    plant = fitted.asset("").plant

    @routes.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html")

    @routes.get("/health")
    async def health() -> dict[str, str]:
        """Whether the service runs. It says nothing of the plant, and needs no token."""
        return {"status": "ok"}

    @routes.get("/model")
    def model() -> Line:
        """What the model reads and tells, and the drawing of its plant."""
        return {
            "sensors": sensors.names,
            "units": sensors.units,
            "meters": sensors.meters,
            "states": fitted.states,
            "window": fitted.window,
            "step_s": sensors.step_s,
            "stride": service.stride,
            "colours": state_colours(fitted.states),
            "drawing": plant_svg(plant.plant) if plant else None,
        }

    @routes.get("/streams")
    def streams() -> list[Status]:
        """How each stream stands."""
        return statuses(service, stale_after_s)

    @routes.get("/metrics", response_class=Response)
    def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(Metrics(intake, streams())), media_type=CONTENT_TYPE_LATEST)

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


def _array(lines: list[str]) -> Response:
    return Response(f"[{','.join(lines)}]", media_type="application/json")
