"""The routes that take rows."""

import asyncio
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from faultgraph.live.intake import Intake
from faultgraph.live.limits import MAX_ROWS
from faultgraph.live.responses import json_response, status_code
from faultgraph.register.admission import OUTCOMES, Receipt


class _Direct(APIRoute):
    """Skips FastAPI's checks of the parameters, which take a third of a small request's time."""

    def get_route_handler(self) -> Callable:
        async def handle(request: Request) -> Response:
            return await self.endpoint(request, **request.path_params)

        return handle


def add_routes(routes: APIRouter, intake: Intake) -> None:
    usual, routes.route_class = routes.route_class, _Direct
    cells = {sensor: {"type": ["number", "null"]} for sensor in intake.service.model.sensors.names}
    row = {"type": "object", "properties": {"time": {"type": "string", "format": "date-time"}, **cells}}
    batch = {"type": "array", "maxItems": MAX_ROWS, "items": row}

    def taking(schema: dict[str, Any]) -> dict[str, Any]:
        body = {"required": True, "content": {"application/json": {"schema": schema}}}
        return {"tags": ["rows"], "openapi_extra": {"requestBody": body}}

    @routes.post("/streams/{name}/rows", response_model=Receipt, **taking(batch))
    async def add_rows(request: Request, name: str) -> Response:
        """Answers once the rows are on disk; 409 if none of them is new, and some were set aside."""
        receipt = (await asyncio.wrap_future(intake.submit(name, await request.body())))[name]
        if isinstance(receipt, Exception):
            raise receipt
        content = {key: getattr(receipt, key) for key in (*OUTCOMES, "notes")}
        return json_response(
            content, 409 if (receipt.late or receipt.ahead) and not receipt.accepted else 200
        )

    @routes.post("/rows", **taking({"type": "object", "additionalProperties": batch}))
    async def add_rows_of_many_streams(request: Request) -> Response:
        """The sum of the streams' receipts. 207 if some were `refused`, and the others taken."""
        receipts = await asyncio.wrap_future(intake.submit(None, await request.body()))
        taken, notes, refused = [], {}, {}
        for name, receipt in receipts.items():
            if isinstance(receipt, Exception):
                refused[name] = receipt
                continue
            taken.append(receipt)
            if receipt.notes:
                notes[name] = receipt.notes
        code = (
            200
            if not refused
            else 207
            if len(refused) < len(receipts)
            else status_code(next(iter(refused.values())))
        )
        reasons = {name: str(error) for name, error in refused.items()}
        return json_response(
            {key: sum(getattr(receipt, key) for receipt in taken) for key in OUTCOMES}
            | {"notes": notes, "refused": reasons},
            code,
        )

    routes.route_class = usual
