"""Listening for HTTP."""

import ipaddress
import os
import socket

import uvicorn
from fastapi import FastAPI

from faultgraph.errors import InputError

_KEEP_ALIVE_S = 120  # longer than the pause between most senders' rows


def listen(host: str, port: int) -> socket.socket:
    """Take the port. Port 0 takes any that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise InputError(f"Cannot listen on {host}:{port}: {cause}. Give another --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms for an ACK
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def page_of(listener: socket.socket) -> str:
    """As another machine finds it, where the service listens on every address."""
    host, port = listener.getsockname()[:2]
    everywhere = ipaddress.ip_address(host).is_unspecified
    return f"http://{socket.gethostname()}:{port}/" if everywhere else f"{address_of(listener)}/"


def http_server(app: FastAPI) -> uvicorn.Server:
    """A server to `run([listener])`."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        lifespan="off",
        proxy_headers=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_graceful_shutdown=10,
    )
    return uvicorn.Server(config)
