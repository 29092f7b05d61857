import getpass
import json
import os
import shutil
import socket
import subprocess
import threading
from contextlib import closing, contextmanager

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.publish import single

from faultgraph import InputError
from faultgraph.live.mqtt import Bridge


class Broker:
    """A Mosquitto on loopback that keeps its sessions across restarts."""

    def __init__(self, program, folder, eventually):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url, self.log = f"mqtt://127.0.0.1:{self.port}/site/east", folder / "broker.log"
        settings = folder / "mosquitto.conf"
        settings.write_text(
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\nuser {getpass.getuser()}\n"
            f"persistence true\npersistence_location {folder}/\nlog_type all\n"
        )
        self.command, self.eventually = [program, "-c", settings], eventually

    @contextmanager
    def running(self):
        with self.log.open("w") as log, subprocess.Popen(self.command, stderr=log) as process:
            try:
                self.wait_for(" running")
                yield
            finally:
                process.terminate()

    def wait_for(self, words):
        self.eventually(lambda: words in self.log.read_text())

    def publish(self, stream, payload):
        single(f"site/east/{stream}/rows", payload, qos=1, hostname="127.0.0.1", port=self.port)

    @contextmanager
    def listening(self):
        """Collect the alarms and notes, in a session that lasts."""
        heard, subscribed = [], threading.Event()
        client = Client(CallbackAPIVersion.VERSION2, "listener", clean_session=False)
        client.on_message = lambda _, __, message: heard.append((message.topic, json.loads(message.payload)))
        client.on_subscribe = lambda *_: subscribed.set()
        client.connect("127.0.0.1", self.port)
        client.subscribe([("site/east/+/alarms", 1), ("site/east/+/notes", 1)])
        client.loop_start()
        assert subscribed.wait(60)
        yield heard
        client.disconnect()
        client.loop_stop()


@pytest.fixture
def broker(tmp_path, eventually):
    program = shutil.which("mosquitto", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    if program is None:
        pytest.skip("needs the MQTT broker Mosquitto, on PATH or in /usr/sbin")
    return Broker(program, tmp_path, eventually)


def test_rows_come_and_alarms_go_across_outages(rig, diagnoser, serving, broker, eventually, tmp_path):
    day = rig.frame(("normal", 40), ("leak", 60), ("normal", 100), ("drift", 50)).drop(columns="label")
    rows, whole = rig.rows(day), diagnoser.diagnose(day)
    client = serving(state=tmp_path / "state")
    with closing(Bridge(client.intake, broker.url)):  # before the broker is up
        with broker.running(), broker.listening() as heard:
            broker.wait_for("SUBACK to faultgraph")
            broker.publish("b", "no JSON")
            broker.publish("a", json.dumps(rows[0]))
            broker.publish("a", json.dumps(rows[1:80]))
            eventually(lambda: len(heard) == 2)
        (notes_topic, notes), (alarm_topic, raised) = heard
        assert (notes_topic, "not JSON" in notes[0]) == ("site/east/b/notes", True)
        assert (alarm_topic, raised["fault"], raised["open"]) == ("site/east/a/alarms", "leak", True)
        assert client.post(f"/alarms/{raised['id']}/acknowledge").json()["start"] == raised["start"]

        client.post("/streams/a/rows", json=rows[80:200])  # the leak ends while the broker is down
        with broker.running(), broker.listening() as heard:
            eventually(lambda: any(not alarm["open"] for _, alarm in heard))
    client.stop()

    with broker.running(), broker.listening() as heard:
        broker.publish("a", json.dumps(rows[200:]))  # while the service is down
        client = serving(state=tmp_path / "state")
        with closing(Bridge(client.intake, broker.url)):
            eventually(lambda: any(alarm["fault"] == "drift" for _, alarm in heard))
    rig.assert_same(client.get("/streams/a/windows").json(), whole.windows)
    rig.assert_same(client.get("/streams/a/alarms").json(), whole.alarms)


@pytest.mark.parametrize("url", ["localhost", "http://localhost:1", "mqtt://", "mqtt://localhost:x/+"])
def test_a_misspelt_broker_is_refused(serving, url):
    with pytest.raises(InputError, match="mqtt://HOST"):
        Bridge(serving().intake, url)
