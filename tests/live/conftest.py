import getpass
import json
import os
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack, closing, contextmanager

import httpx
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.publish import multiple

from faultgraph import Diagnoser
from faultgraph.live.app import create_app
from faultgraph.live.intake import Intake
from faultgraph.live.server import address_of, http_server, listen
from faultgraph.live.service import Service
from faultgraph.plant import load_plant
from faultgraph.simulation import simulate


class Mosquitto:
    """A broker on loopback that keeps its sessions across restarts."""

    def __init__(self, program, folder, eventually):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url, self.log = f"mqtt://127.0.0.1:{self.port}/site/east", folder / "broker.log"
        self.program, self.folder, self.eventually = program, folder, eventually

    @contextmanager
    def running(self, *lines):
        settings = self.folder / "mosquitto.conf"
        settings.write_text(
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\nuser {getpass.getuser()}\n"
            f"persistence true\npersistence_location {self.folder}/\nlog_type all\n" + "\n".join([*lines, ""])
        )
        with (
            self.log.open("w") as log,
            subprocess.Popen([self.program, "-c", settings], stderr=log) as process,
        ):
            try:
                self.wait_for(" running")
                yield
            finally:
                process.terminate()

    def wait_for(self, words):
        self.eventually(lambda: words in self.log.read_text())

    def publish(self, *messages, retain=False):
        """Pairs of a topic after the prefix and its content. The broker has confirmed them on return."""
        texts = [(topic, own if isinstance(own, str) else json.dumps(own)) for topic, own in messages]
        multiple([(f"site/east/{topic}", text, 1, retain) for topic, text in texts], "127.0.0.1", self.port)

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
    return Mosquitto(program, tmp_path, eventually)


@pytest.fixture
def rows(rig):
    return rig.rows(rig.day())


@pytest.fixture(scope="session")
def whole(rig, diagnoser):
    """What `diagnose` finds in those rows."""
    return diagnoser.diagnose(rig.day())


@pytest.fixture(scope="session")
def fleet(six_buildings):
    return six_buildings


@pytest.fixture(scope="session")
def diagnoser(rig_diagnoser):
    return rig_diagnoser


@pytest.fixture(scope="session")
def untimed(rig):
    return rig.train(timed=False)


@pytest.fixture(scope="session")
def episodes():
    return simulate(load_plant("two-buildings"), 4, rows=120, faults=["pump_failure"], seed=0)


@pytest.fixture(scope="session")
def plant_diagnoser(episodes):
    return Diagnoser(10, plant="two-buildings", generator=None, epochs=1).fit(episodes)


@pytest.fixture
def serving(diagnoser):
    """Start the service on a free loopback port, and give a client with its `intake` and `stop`."""
    with ExitStack() as running:

        def start(model=diagnoser, state=None, token=None, stale_after_s=None, model_file=None, **settings):
            parts = running.enter_context(ExitStack())
            service = parts.enter_context(closing(Service(model.fitted, state, **settings)))
            intake = parts.enter_context(closing(Intake(service)))
            listener = parts.enter_context(listen("127.0.0.1", 0))
            server = http_server(create_app(intake, token, stale_after_s, model_file))
            thread = threading.Thread(target=server.run, args=([listener],))
            client = httpx.Client(base_url=address_of(listener), timeout=60, trust_env=False)
            thread.start()
            parts.callback(thread.join)
            parts.callback(setattr, server, "should_exit", True)
            parts.enter_context(client)
            client.intake, client.service, client.stop = intake, service, parts.close
            return client

        yield start
