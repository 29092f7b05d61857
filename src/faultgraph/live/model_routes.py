"""The routes about the model: what it is, another in its place, and learning from the verdicts."""

import logging
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter

from faultgraph.diagnosis import learning, load_model
from faultgraph.diagnosis.hindsight import check_same_plant
from faultgraph.errors import FaultgraphError, InputError
from faultgraph.live.service import Service
from faultgraph.register.alarm_log import NotFound
from faultgraph.runtime.model import Model

_log = logging.getLogger(__name__)


class Lesson(threading.Thread):
    """Learning takes a while, and the service goes on meanwhile."""

    def __init__(self, service: Service) -> None:
        super().__init__(name="learning", daemon=True)
        self._register, self.pupil = service.register, service.model
        self.state: Literal["working", "ready", "failed"] = "working"
        self.account: list[str] = []
        self.model: Model | None = None
        self.start()

    def run(self) -> None:
        try:
            self.model, self.account = learning.learn(self._register, self.pupil)
        except Exception as error:
            if not isinstance(error, FaultgraphError):
                _log.exception("Learning failed")
            self.account = [str(error)]
        self.state = "ready" if self.model else "failed"


def model_routes(service: Service, path: Path | None) -> APIRouter:
    routes, changing = APIRouter(tags=["model"]), threading.Lock()
    lessons: list[Lesson] = []  # one at most

    def served_file() -> Path:
        if path is None:
            raise NotFound("The model was not read from a file.")
        return path

    @lru_cache(maxsize=1)
    def drawing(fingerprint: str) -> str | None:
        if not (plant := service.model.asset("").plant):
            return None
        from faultgraph.report.plant import plant_svg

        return plant_svg(plant.plant)

    drawing(service.watch.fingerprint)  # now, since its imports would hold up the rows

    @routes.get("/model")
    def model() -> dict[str, Any]:
        """What the model reads and tells, and the drawing of its plant."""
        watch, sensors = service.watch, service.model.sensors
        return {
            "fingerprint": watch.fingerprint,
            "sensors": sensors.names,
            "units": sensors.units,
            "meters": sensors.meters,
            "states": watch.model.states,
            "window": watch.model.window,
            "step_s": sensors.step_s,
            "stride": watch.stride,
            "drawing": drawing(watch.fingerprint),
        }

    @routes.post("/model/reload")
    def reload() -> dict[str, Any]:
        """Go on with the model that is now in the file that is served, unless it is another plant's."""
        with changing:
            loaded = load_model(served_file())
            check_same_plant(service.register, service.model, loaded)
            service.swap(loaded)
        return model()

    @routes.get("/model/learning")
    def lesson() -> dict[str, Any]:
        """`idle`, `working`, `failed`, or `ready` with an `account` of what would have changed."""
        found = {"state": lessons[0].state, "account": lessons[0].account} if lessons else {"state": "idle"}
        return {"account": []} | found | {"earlier": bool(path and learning.earlier_file(path).is_file())}

    @routes.post("/model/learning", status_code=202)
    def learn() -> dict[str, Any]:
        """Begin to learn from the verdicts. Nothing changes until that is accepted."""
        with changing:
            served_file()
            if not (lessons and lessons[0].is_alive()):
                lessons[:] = [Lesson(service)]
        return lesson()

    @routes.delete("/model/learning")
    def discard() -> dict[str, Any]:
        with changing:
            lessons[:] = [begun for begun in lessons if begun.is_alive()]
        return lesson()

    @routes.post("/model/accept")
    def accept() -> dict[str, Any]:
        """Go on with what was learned, and write it to the file that is served."""
        with changing:
            if not (lessons and lessons[0].model and lessons[0].pupil is service.model):
                raise InputError("Nothing has been learned with the model that is served now. Learn again.")
            learning.replace_model(served_file(), lessons[0].model)
            service.swap(load_model(served_file()))
            lessons.clear()
        return model()

    @routes.post("/model/undo")
    def undo() -> dict[str, Any]:
        """Put back the model that was served before the last was accepted."""
        with changing:
            learning.put_back(served_file())
            service.swap(load_model(served_file()))
        return model()

    return routes
