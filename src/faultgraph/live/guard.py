"""Who may talk to the service, and how much they may send."""

import base64
import ipaddress
import secrets
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from faultgraph.errors import InputError
from faultgraph.live.limits import TooMuch, check_bytes

SHORTEST_TOKEN = 16

_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}
_RAW_HEADERS = [(name.encode(), value.encode()) for name, value in _HEADERS.items()]


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    return False


def check_exposure(host: str, token: str | None) -> None:
    way_out = "Set FAULTGRAPH_TOKEN, for instance to the output of `openssl rand -hex 16`."
    if token is None and not is_loopback(host):
        raise InputError(f"Other machines could reach --host {host}, so it needs a token. {way_out}")
    if token is not None and len(token) < SHORTEST_TOKEN:
        raise InputError(f"A token has at least {SHORTEST_TOKEN} characters. {way_out}")


class Guard:
    """ASGI middleware that refuses strangers, other sites' pages and oversized requests."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers, received = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}, 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            try:
                check_bytes(max(received, int(headers.get("content-length", 0))))
            except TooMuch as error:
                raise HTTPException(413, str(error)) from None
            return message

        async def hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_RAW_HEADERS]
            await send(message)

        await (self._refusal(scope["path"], headers) or self.app)(scope, counted, hardened)
        return None

    def _refusal(self, path: str, headers: dict[str, str]) -> JSONResponse | None:
        host = headers.get("host", "")
        # Another site can point its own name at 127.0.0.1, and the browser then takes us for that site.
        if self.token is None and not _names_loopback(host):
            return JSONResponse({"detail": "Without a token the service answers only as localhost."}, 403)
        foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and path != "/"
        if foreign or headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return JSONResponse({"detail": "Pages of other sites may not use this service."}, 403)
        if (
            self.token
            and path != "/health"
            and not secrets.compare_digest(_shown(headers), self.token.encode())
        ):
            detail = 'Send the token as "Authorization: Bearer TOKEN", or in a browser as the password.'
            detail = f"The token is wrong. {detail}" if _shown(headers) else detail
            # A browser holds a script's request while it asks for a password, which looks like an outage.
            scheme = "Bearer" if "x-requested-with" in headers else "Basic"
            return JSONResponse({"detail": detail}, 401, {"www-authenticate": f'{scheme} realm="faultgraph"'})
        return None


@lru_cache(maxsize=16)
def _names_loopback(header: str) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{header}").hostname)
    return False


def _shown(headers: dict[str, str]) -> bytes:
    """The token that a request shows: as a bearer token, or as the password of any user."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return credentials.encode("latin-1")
