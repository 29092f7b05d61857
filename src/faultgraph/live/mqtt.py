"""Rows from an MQTT broker, and alarms back to it. Both ways, a message is delivered at least once."""

import json
import logging
import threading
from concurrent.futures import Future
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from faultgraph.errors import InputError
from faultgraph.live.intake import Intake
from faultgraph.live.service import Receipt

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_AT_LEAST_ONCE = 1
_PAUSE_S, _LONGEST_RETRY_S = 0.1, 10
_log = logging.getLogger(__name__)


class Bridge:
    """Reads `PREFIX/<stream>/rows`, and writes `PREFIX/<stream>/alarms` and `PREFIX/<stream>/notes`.

    `url` is mqtt[s]://[USER:PASSWORD@]HOST[:PORT][/PREFIX].
    """

    def __init__(self, intake: Intake, url: str) -> None:
        self._intake, self._service = intake, intake.service
        try:
            parts = urlsplit(url)
            self.host, self.port = parts.hostname or "", parts.port or _PORTS[parts.scheme]
            self.prefix = unquote(parts.path).strip("/") or "faultgraph"
            if not self.host or parts.scheme not in _PORTS or parts.fragment or set(self.prefix) & set("+#"):
                raise ValueError(url)
        except (KeyError, ValueError):
            raise InputError(
                "Write the broker as mqtt://HOST, or mqtts://USER:PASSWORD@HOST:PORT/PREFIX."
            ) from None
        # With a lasting name and session, the broker keeps the rows that come while the service is down.
        name = f"faultgraph:{self.prefix}"
        client = self._client = Client(
            CallbackAPIVersion.VERSION2, name, clean_session=False, manual_ack=True
        )
        if parts.username:
            client.username_pw_set(unquote(parts.username), unquote(parts.password or ""))
        if parts.scheme == "mqtts":
            client.tls_set()
        client.reconnect_delay_set(1, _LONGEST_RETRY_S)
        client.on_connect, client.on_message = self._connected, self._received
        client.on_connect_fail = lambda *_: self._tell("cannot be reached; trying again")
        client.on_disconnect = lambda *_: self._lost()
        self._news = ""
        self._stop = threading.Event()
        self._announcer = threading.Thread(target=self._announce, name="mqtt", daemon=True)
        self._service.announcing = True
        client.connect_async(self.host, self.port)
        client.loop_start()
        self._announcer.start()

    def close(self) -> None:
        self._stop.set()
        self._announcer.join()
        self._client.disconnect()
        self._client.loop_stop()

    def _connected(self, client: Client, data: Any, flags: Any, reason: ReasonCode, properties: Any) -> None:
        if reason.is_failure:
            self._tell(f"refuses us ({reason}); trying again")
        else:
            client.subscribe(f"{self.prefix}/+/rows", _AT_LEAST_ONCE)
            self._tell("is connected")

    def _lost(self) -> None:
        if self._news == "is connected" and not self._stop.is_set():
            self._tell("was lost; trying again")

    def _tell(self, news: str) -> None:
        if news != self._news:
            _log.info("The broker at %s:%d %s.", self.host, self.port, news)
        self._news = news

    def _received(self, client: Client, data: Any, message: MQTTMessage) -> None:
        name = message.topic.split("/")[-2]

        def settle(result: Future[Receipt]) -> None:
            error = result.exception()
            if notes := [str(error)] if error else result.result().notes:
                client.publish(f"{self.prefix}/{name}/notes", json.dumps(notes))
            if error is None or isinstance(error, InputError):  # after our own failure the broker keeps it
                client.ack(message.mid, message.qos)

        self._intake.submit(name, bytes(message.payload), wait=True).add_done_callback(settle)

    def _announce(self) -> None:
        """Empty the outbox. A message leaves it only when the broker has confirmed it."""
        while not self._stop.wait(_PAUSE_S):
            try:
                with self._service.locked() as store:
                    waiting = store.outbox()
                for number, name, line in waiting:
                    if not self._published(f"{self.prefix}/{name}/alarms", line):
                        break
                    with self._service.locked() as store:
                        store.sent(number)
            except Exception:
                _log.exception("Alarms could not be published")
                self._stop.wait(_LONGEST_RETRY_S)

    def _published(self, topic: str, line: str) -> bool:
        if not self._client.is_connected():
            return False
        sending = self._client.publish(topic, line, _AT_LEAST_ONCE)
        while not (sending.rc or sending.is_published() or self._stop.is_set()):
            sending.wait_for_publish(_PAUSE_S)
        return not sending.rc and sending.is_published()
