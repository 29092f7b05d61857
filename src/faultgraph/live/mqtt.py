"""Rows from an MQTT broker, and alarms back to it. Both ways, a message is delivered at least once."""

import logging
import math
import queue
import re
import ssl
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import MQTT_LOG_ERR, Client, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from faultgraph.errors import InputError
from faultgraph.live.intake import Busy, Intake, Receipts
from faultgraph.register.admission import Receipt
from faultgraph.register.lines import as_json
from faultgraph.register.outbox import MQTT
from faultgraph.register.state import StateError

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_AT_LEAST_ONCE = 1
_NEVER_EXPIRES, _MOST_UNCONFIRMED = 2**32 - 1, 2**16 - 1  # the largest that MQTT allows
_PAUSE_S, _FIRST_RETRY_S, _LONGEST_RETRY_S = 0.1, 0.25, 2  # rows may be lost until it is back
_FORGOTTEN_S = 24 * 3600  # for so long a lost session is told of, unless the broker keeps the next
_ALARMS_AT_ONCE = 20
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Broker:
    host: str
    port: int
    prefix: str
    user: str | None
    password: str
    tls: ssl.SSLContext | None

    @classmethod
    def at(cls, url: str, ca: Path | None = None, cert: Path | None = None, key: Path | None = None) -> Self:
        """`url` is mqtt[s]://[USER:PASSWORD@]HOST[:PORT][/PREFIX]. The files are in PEM."""
        try:
            parts = urlsplit(url)
            host, port = parts.hostname or "", parts.port or _PORTS[parts.scheme]
            prefix = unquote(parts.path).strip("/") or "faultgraph"
            if not host or parts.scheme not in _PORTS or parts.fragment or set(prefix) & set("+#"):
                raise ValueError(url)
        except (KeyError, ValueError):
            raise InputError(
                "Write the broker as mqtt://HOST, or mqtts://USER:PASSWORD@HOST:PORT/PREFIX."
            ) from None
        if parts.scheme == "mqtt" and (ca or cert or key):
            raise InputError("Certificates are for TLS. Write the broker as mqtts://HOST.")
        tls = _tls(ca, cert, key) if parts.scheme == "mqtts" else None
        return cls(
            host, port, prefix, parts.username and unquote(parts.username), unquote(parts.password or ""), tls
        )


def _tls(ca: Path | None, cert: Path | None, key: Path | None) -> ssl.SSLContext:
    if key and not cert:
        raise InputError("--mqtt-key needs its certificate: give --mqtt-cert.")
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise InputError(f"--mqtt-ca {ca} cannot be used: {error.strerror}. Give a PEM file.") from None
    try:
        if cert:
            context.load_cert_chain(cert, key, password="")
    except OSError as error:
        raise InputError(
            f"--mqtt-cert {cert} cannot be used: {error.strerror}. Give a PEM file, and its key without a "
            "password, in the same file or by --mqtt-key."
        ) from None
    return context


def _level(name: str) -> str:
    """The name of a daily job's asset may hold what has a meaning in a topic."""
    return re.sub(r"[/+#]", "_", name)


class Bridge:
    """Reads `PREFIX/<stream>/rows` and `/tags/<tag>`, and writes `PREFIX/<stream>/alarms` and `/notes`."""

    def __init__(self, intake: Intake, broker: Broker) -> None:
        self._intake, self._broker, self._service = intake, broker, intake.service
        self._protocol = MQTTv5  # only this tells of a refused message
        self._stop = threading.Event()
        with self._service.writing() as register:
            register.outbox.subscribe(MQTT)
        self._service.problems = self._service.problems | {"broker": "The broker is not connected yet."}
        self._thread = threading.Thread(target=self._stay_connected, name="mqtt", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join()

    def _stay_connected(self) -> None:
        pause = _FIRST_RETRY_S
        while not self._stop.is_set():
            connection = _Connection(self._intake, self._broker, self._protocol, self._stop)
            try:
                connection.run()
            except Exception as error:
                _log.exception("The connection to the broker failed")
                connection.end(f"failed ({error})")
            if connection.too_new and self._protocol == MQTTv5:
                _log.info("The broker has no MQTT 5. With 3.1.1 it does not tell when it refuses an alarm.")
                self._protocol = MQTTv311
            elif not self._stop.is_set():
                self._service.report("broker", f"The broker {connection.cause}. Trying again.")
                pause = _FIRST_RETRY_S if connection.accepted else min(2 * pause, _LONGEST_RETRY_S)
                self._stop.wait(pause)


class _Connection:
    """One connection. Paho can reconnect by itself, but does not tell why it fails to."""

    def __init__(self, intake: Intake, broker: Broker, protocol: Any, stop: threading.Event) -> None:
        self._intake, self._service, self._broker, self._stop = intake, intake.service, broker, stop
        self._modern = protocol == MQTTv5
        self._topics = [f"{broker.prefix}/+/rows", f"{broker.prefix}/+/tags/#"]
        self.cause, self.accepted, self.too_new = "", False, False
        self._ended = threading.Event()
        self._answers: queue.SimpleQueue[tuple[int, ReasonCode]] = queue.SimpleQueue()  # to our messages
        self._subscribe_at: float | None = None
        self._session_present: bool | None = None  # until it has been heeded
        self._forgotten_until = math.inf
        # With a lasting name and session, the broker keeps the rows that come while the service is down.
        client = self._client = Client(
            CallbackAPIVersion.VERSION2,
            f"faultgraph:{broker.prefix}",
            clean_session=None if self._modern else False,
            protocol=protocol,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        if broker.user:
            client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        client.on_connect, client.on_subscribe = self._connected, self._subscribed
        client.on_message, client.on_log = self._received, self._logged
        client.on_publish = lambda _, __, message, reason, ___: self._answers.put((message, reason))
        client.on_disconnect = self._disconnected

    def run(self) -> None:
        """Until it ends."""
        settings: dict[str, Any] = {}
        if self._modern:
            settings = {"clean_start": False, "properties": (properties := Properties(PacketTypes.CONNECT))}
            # Rows that the broker has sent wait here, and do not count against its queue's limit.
            properties.SessionExpiryInterval, properties.ReceiveMaximum = _NEVER_EXPIRES, _MOST_UNCONFIRMED
        try:
            self._client.connect(self._broker.host, self._broker.port, **settings)
        except ssl.SSLCertVerificationError as error:
            return self.end(
                f"fails TLS: its certificate is not trusted ({error.verify_message}). See --mqtt-ca"
            )
        except ssl.SSLError as error:
            return self.end(f"fails TLS ({error.reason or error}). Check the port, and --mqtt-cert")
        except ConnectionResetError:
            return self.end(self._hung_up())
        except OSError as error:
            return self.end(f"cannot be reached ({error.strerror or error})")
        self._client.loop_start()
        try:
            announce_at = 0.0
            while not self._ended.wait(_PAUSE_S) and not self._stop.is_set():
                now = time.monotonic()
                if self._subscribe_at is not None and now >= self._subscribe_at:
                    self._subscribe()
                if now >= self._forgotten_until:
                    self._service.report("session", None, "The broker has kept its session for a day.")
                if self.accepted and now >= announce_at:
                    with suppress(StateError):
                        self._heed_session()
                        announce_at = now + (0 if self._announce() else _LONGEST_RETRY_S)
        finally:
            self._client.disconnect()
            self._client.loop_stop()

    def end(self, cause: str) -> None:
        self.cause = self.cause or cause
        self._ended.set()

    def _connected(self, client: Client, data: Any, flags: Any, reason: ReasonCode, properties: Any) -> None:
        if reason.is_failure:
            self.too_new = reason == "Unsupported protocol version"
            return self.end(f"refuses the connection ({reason})")
        self.accepted, self._session_present, client.on_log = True, flags.session_present, None
        self._service.report(
            "broker", None, f"The broker at {self._broker.host}:{self._broker.port} is connected."
        )
        return self._subscribe()

    def _heed_session(self) -> None:
        """A broker that has forgotten our session has dropped all rows until we subscribed again."""
        if self._session_present is None:
            return
        address, problem = f"{self._broker.host}:{self._broker.port}/{self._broker.prefix}", None
        with self._service.writing() as register:
            known = register.fact("broker") == address
            register.set_fact("broker", address)
        if known and not self._session_present:
            self._forgotten_until = time.monotonic() + _FORGOTTEN_S
            problem = (
                f"The broker had forgotten this service at {time.strftime('%Y-%m-%d %H:%M')}, so rows "
                "published shortly before are lost. Send them again. For Mosquitto, set `persistence true`, "
                "and a `persistence_location` that it can write."
            )
        self._service.report("session", problem, "The broker has kept the session.")
        self._session_present = None

    def _disconnected(
        self, client: Client, data: Any, flags: Any, reason: ReasonCode, properties: Any
    ) -> None:
        told = f" ({reason})" if flags.is_disconnect_packet_from_server else ""
        self.end(f"was lost{told}" if self.accepted else self._hung_up())

    def _hung_up(self) -> str:
        if self._broker.tls:
            return "hangs up during TLS. Check the port, and whether it wants --mqtt-cert"
        return "hangs up. If that port is for TLS, write mqtts://"

    def _logged(self, client: Client, data: Any, level: int, text: str) -> None:
        """In TLS 1.3 a client's certificate is refused after the handshake, which Paho only logs."""
        if level == MQTT_LOG_ERR and "[SSL" in text:
            self.end(f"fails TLS ({text.partition('] ')[2].partition(' (')[0]}). Check --mqtt-cert")

    def _subscribe(self) -> None:
        self._subscribe_at = None
        options: Any = SubscribeOptions(_AT_LEAST_ONCE, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        self._client.subscribe(
            [(topic, options if self._modern else _AT_LEAST_ONCE) for topic in self._topics]
        )

    def _subscribed(self, client: Client, data: Any, message: int, reasons: list[ReasonCode], _: Any) -> None:
        pairs, problem = list(zip(self._topics, reasons, strict=False)), None
        if refused := [f"{topic} ({reason})" for topic, reason in pairs if reason.is_failure]:
            problem = (
                f"The broker refuses the subscription to {' and '.join(refused)}. No rows come from there."
            )
            self._subscribe_at = time.monotonic() + _LONGEST_RETRY_S
        elif any(reason.value < _AT_LEAST_ONCE for reason in reasons):
            problem = "The broker grants only QoS 0, so rows are lost while the service is down."
        self._service.report("subscription", problem, "The broker grants the subscription.")

    def _received(self, client: Client, data: Any, message: MQTTMessage) -> None:
        # The broker repeats a retained message of some earlier time to each newcomer. An empty one clears it.
        if message.retain or not message.payload:
            client.ack(message.mid, message.qos)
            return
        name, _, rest = message.topic.removeprefix(f"{self._broker.prefix}/").partition("/")

        def settle(result: Future[Receipts]) -> None:
            outcome = result.exception() or result.result()[name]
            if isinstance(outcome, StateError):  # the service is stopping, and the broker keeps the message
                return
            if notes := outcome.notes if isinstance(outcome, Receipt) else [str(outcome)]:
                client.publish(f"{self._broker.prefix}/{name}/notes", as_json(notes))
            client.ack(message.mid, message.qos)

        tag = rest.partition("/")[2] or None
        while not self._stop.is_set():
            try:
                self._intake.submit(name, bytes(message.payload), tag, patient=True).add_done_callback(settle)
                return
            except Busy:
                self._stop.wait(_PAUSE_S)

    def _announce(self) -> bool:
        """Empty the outbox, and tell whether all went. An alarm stays until the broker has taken it."""
        refused: dict[str, str] = {}  # by stream, whose later alarms must not overtake the refused one
        after = 0
        with suppress(queue.Empty):
            while True:  # notes are confirmed too, and nobody waits for those
                self._answers.get_nowait()
        while True:
            with self._service.register.reading() as register:
                waiting = register.outbox.waiting(MQTT, after, _ALARMS_AT_ONCE)
            if not waiting:
                break
            sent = []
            for after, name, line in waiting:
                if name not in refused:
                    reason = self._publish(topic := f"{self._broker.prefix}/{_level(name)}/alarms", line)
                    if reason is None:
                        return False
                    if reason.is_failure:
                        refused[name] = f"The broker refuses alarms on {topic} ({reason}). They stay queued."
                    else:
                        sent.append(after)
            with self._service.writing() as register:
                register.outbox.delivered(sent)
        self._service.report(
            "publishing", next(iter(refused.values()), None), "The broker takes alarms again."
        )
        return not refused

    def _publish(self, topic: str, line: str) -> ReasonCode | None:
        """The broker's answer; None if the connection ends first."""
        sending = self._client.publish(topic, line, _AT_LEAST_ONCE)
        while not (self._ended.is_set() or self._stop.is_set()):
            with suppress(queue.Empty):
                message, reason = self._answers.get(timeout=_PAUSE_S)
                if message == sending.mid:
                    return reason
        return None
