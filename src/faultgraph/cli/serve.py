"""`faultgraph serve`."""

import gc
import logging
import signal
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from faultgraph.cli import console, opcua_options
from faultgraph.cli.notifying import Link, Notify, service_notifier
from faultgraph.cli.reading import Read, reads_data
from faultgraph.extras import require

_ACCESS, _MQTT, _REPLAY = "Access", "MQTT", "Replay"


@reads_data
def serve(
    model: Annotated[Path, typer.Argument(metavar="MODEL.fgm", help="A model file from `train`.")],
    read: Read,
    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep rows, alarms and verdicts here. A daily job may share it."),
    ] = None,
    stride: Annotated[
        int | None, typer.Option(metavar="ROWS", help="Rows between windows.", show_default="one window")
    ] = None,
    stale_after: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION", help="The silence that makes a stream stale.", show_default="5 steps"
        ),
    ] = None,
    wait: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION",
            help="How long each row waits for those that it overtook.",
            show_default="5 steps, after a gap",
        ),
    ] = None,
    keep_rows: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Rows kept of each stream.", show_default="100000")
    ] = None,
    max_streams: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The most streams.", show_default="10000")
    ] = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 takes a free one.", rich_help_panel=_ACCESS)
    ] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token.", rich_help_panel=_ACCESS)
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(envvar="FAULTGRAPH_TOKEN", help="Every request must show it.", rich_help_panel=_ACCESS),
    ] = None,
    mqtt: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            envvar="FAULTGRAPH_MQTT",
            help="Take rows from this broker and publish alarms there: mqtt://HOST:PORT/PREFIX.",
            rich_help_panel=_MQTT,
        ),
    ] = None,
    mqtt_ca: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Trust the broker if this authority signed it.", rich_help_panel=_MQTT
        ),
    ] = None,
    mqtt_cert: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A client certificate to show the broker.", rich_help_panel=_MQTT),
    ] = None,
    mqtt_key: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Its private key, unless that is in the same file.", rich_help_panel=_MQTT
        ),
    ] = None,
    opcua: opcua_options.Url = None,
    opcua_map: opcua_options.Map = None,
    opcua_trust: opcua_options.Trust = None,
    opcua_cert: opcua_options.Cert = None,
    opcua_key: opcua_options.Key = None,
    opcua_insecure: opcua_options.Insecure = False,
    replay: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Play a recording, or a folder of them.", rich_help_panel=_REPLAY),
    ] = None,
    speed: Annotated[
        float | None,
        typer.Option(
            metavar="ROWS",
            min=0.01,
            help="Rows a second.",
            show_default="one window",
            rich_help_panel=_REPLAY,
        ),
    ] = None,
    notify: Notify = None,
    link: Link = None,
) -> None:
    """Diagnose a running plant: take rows over HTTP, MQTT or OPC UA, and show a page for the control room."""
    require("serve", "fastapi", "uvicorn", "prometheus_client")
    if mqtt:
        require("mqtt", "paho")

    from faultgraph.data import duration
    from faultgraph.diagnosis import load_model
    from faultgraph.io.options import towards
    from faultgraph.live.app import create_app
    from faultgraph.live.guard import check_exposure
    from faultgraph.live.intake import Intake
    from faultgraph.live.limits import MAX_STREAMS
    from faultgraph.live.replay import Replay
    from faultgraph.live.server import address_of, http_server, listen, page_of
    from faultgraph.live.service import Service
    from faultgraph.parallel import one_thread_each

    check_exposure(host, token)
    patience, waiting = duration(stale_after, "--stale-after"), duration(wait, "--wait")
    if mqtt:
        from faultgraph.live.mqtt import Bridge, Broker

        broker = Broker.at(mqtt, mqtt_ca, mqtt_cert, mqtt_key)
    fitted = load_model(model)
    subscribe = opcua and opcua_options.subscriber(
        opcua, opcua_map, opcua_trust or [], opcua_cert, opcua_key, opcua_insecure, fitted
    )
    read.options = towards(fitted.sensors.names, read.options)
    recordings = read(replay, remembered=fitted.sensors.reading) if replay else []
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("faultgraph").setLevel(logging.INFO)
    with ExitStack() as parts, one_thread_each(), suppress(KeyboardInterrupt):
        # Uvicorn raises the signal again once it has stopped, and by default that skips closing the state.
        parts.callback(
            signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler)
        )
        listener = parts.enter_context(listen(host, port))
        service = Service(
            fitted,
            state,
            stride=stride,
            wait=waiting,
            options=read.options,
            keep_rows=keep_rows,
            max_streams=max_streams or MAX_STREAMS,
            announcing=bool(mqtt),
        )
        parts.enter_context(closing(service))
        stale_after_s = patience.total_seconds() if patience else None
        if notify:
            notifier = service_notifier(notify, model, service, link or page_of(listener), stale_after_s)
            parts.enter_context(closing(notifier))
        intake = parts.enter_context(closing(Intake(service)))
        if mqtt:
            parts.enter_context(closing(Bridge(intake, broker)))
        if subscribe:
            parts.enter_context(closing(subscribe(intake)))
        if recordings:
            parts.enter_context(closing(Replay(intake, recordings, speed)))
        server = http_server(create_app(intake, token, stale_after_s, model))
        console.out.print(f"Serving {model} at {address_of(listener)} until Ctrl+C.")
        if state is None:
            console.out.print("Nothing is kept when it stops. --state DIR keeps rows, alarms and verdicts.")
        gc.freeze()  # or each full collection walks all that was imported, and holds up every stream
        server.run([listener])
