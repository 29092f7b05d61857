"""The options of `serve` for OPC UA."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from faultgraph.errors import InputError
from faultgraph.extras import require

if TYPE_CHECKING:
    from faultgraph.live.intake import Intake
    from faultgraph.live.opcua.subscriber import Subscriber
    from faultgraph.runtime.model import Model


def _option(metavar: str | None, text: str, *flags: str, **more: Any) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text, rich_help_panel="OPC UA", **more)


Url = Annotated[
    str | None, _option("URL", "Take rows from this server: opc.tcp://HOST:PORT.", envvar="FAULTGRAPH_OPCUA")
]
Map = Annotated[Path | None, _option("FILE", "The sensors' nodes, where their names do not tell.")]
Trust = Annotated[
    list[str] | None, _option("FILE", "The server's certificate, its fingerprint, or its authority's.")
]
Cert = Annotated[
    Path | None, _option("FILE", "The certificate to show the server.", show_default="one in the state")
]
Key = Annotated[Path | None, _option("FILE", "Its private key, unless that is in the same file.")]
Insecure = Annotated[bool, _option(None, "Neither verify the server nor encrypt.", "--opcua-insecure")]


def subscriber(
    url: str,
    map_file: Path | None,
    trust: list[str],
    cert: Path | None,
    key: Path | None,
    insecure: bool,
    model: "Model",
) -> Callable[["Intake"], "Subscriber"]:
    """The options are checked now. What it gives subscribes, once the service is there."""
    require("opcua", "asyncua")
    from faultgraph.live.opcua.access import Identity, Server
    from faultgraph.live.opcua.matching import read_map
    from faultgraph.live.opcua.subscriber import Subscriber

    if not model.sensors.step_ns:
        raise InputError("--opcua needs a model that was trained with times, which tell its step.")
    if key and not cert:
        raise InputError("--opcua-key needs its certificate: give --opcua-cert.")
    server, identity = Server.at(url, trust, insecure), cert and Identity.read(cert, key)
    maps = read_map(map_file, model.sensors.names) if map_file else {}

    def subscribe(intake: "Intake") -> Subscriber:
        state = intake.service.register.path
        return Subscriber(intake, server, identity or Identity.kept_in(state and state.parent), maps)

    return subscribe
