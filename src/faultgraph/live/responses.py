"""Content and errors as HTTP responses."""

from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError

from faultgraph.errors import FaultgraphError, InputError
from faultgraph.live.limits import Outdated, TooMuch
from faultgraph.register.alarm_log import NotFound
from faultgraph.register.lines import as_json

_STATUS_CODES = {NotFound: 404, Outdated: 409, TooMuch: 413, InputError: 422, FaultgraphError: 503}


async def explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        return json_response(
            {"detail": [{key: fault[key] for key in ("type", "loc", "msg")} for fault in error.errors()]}, 422
        )
    return json_response({"detail": str(error)}, status_code(error))


def status_code(error: Exception) -> int:
    return next(code for kind, code in _STATUS_CODES.items() if isinstance(error, kind))


def json_response(content: Any, status: int = 200) -> Response:
    return Response(as_json(content), status, media_type="application/json")
