import getpass
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress

import httpx
import numpy as np
import pandas as pd
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.publish import multiple

from faultgraph import Diagnoser, read_recordings
from faultgraph.live.app import create_app
from faultgraph.live.intake import Intake
from faultgraph.live.server import address_of, http_server, listen
from faultgraph.live.service import Service, StateError
from faultgraph.plant import load_plant
from faultgraph.simulation import simulate


class Rig:
    """A small plant whose four sensors follow one load, with a meter that counts the flow."""

    window = 10

    @staticmethod
    def frame(*phases, seed=0):
        """Rows a minute apart, for phases of (state, rows), with the column `label`."""
        label = np.concatenate([[state] * rows for state, rows in phases])
        rng = np.random.default_rng(seed)
        load = np.sin(np.arange(len(label)) / 9 + seed)
        flow, pressure, supply, back = (
            base + load + rng.normal(0, 0.05, len(label)) for base in (10, 5, 70, 40)
        )
        return pd.DataFrame(
            {
                "time": pd.date_range("2026-01-05", periods=len(label), freq="min"),
                "flow": flow,
                "pressure": pressure - 2 * (label == "leak"),
                "supply": supply + 2 * (label == "drift"),
                "back": back,
                "energy_kwh": flow.cumsum(),
                "label": label,
            }
        ).round(dict.fromkeys(["flow", "pressure", "supply", "back", "energy_kwh"], 3))

    @classmethod
    def day(cls):
        """A leak that ends, and a drift that goes on."""
        phases = ("normal", 40), ("leak", 60), ("normal", 60), ("drift", 50)
        return cls.frame(*phases, seed=50).drop(columns="label")

    @classmethod
    def train(cls, timed=True, seed=0):
        faults = ["leak", "drift"] * 3
        frames = [cls.frame(("normal", 90), (fault, 50), seed=n) for n, fault in enumerate(faults)]
        frames = frames if timed else [frame.drop(columns="time") for frame in frames]
        return Diagnoser(cls.window, model="trees", seed=seed).fit(read_recordings(frames, label="label"))

    @staticmethod
    def rows(frame):
        """As JSON holds them."""
        cells = frame.astype(object).where(frame.notna(), None).to_dict("records")
        return json.loads(json.dumps(cells, default=pd.Timestamp.isoformat))

    @staticmethod
    @contextmanager
    def full_disk(service):
        """SQLite itself refuses to grow the file, and its free pages are used up."""
        with service.locked() as store:
            store.db.execute("CREATE TABLE IF NOT EXISTS ballast (content)")
            pages = store.db.execute("PRAGMA page_count").fetchone()[0]
            store.db.execute(f"PRAGMA max_page_count = {pages}")
        with suppress(StateError):
            while True:
                with service.locked() as store:
                    store.db.execute("INSERT INTO ballast VALUES (zeroblob(3000))")
        yield
        with service.locked() as store:
            store.db.execute("PRAGMA max_page_count = 1000000")

    @staticmethod
    def assert_same(live, whole):
        """A live table, or its JSON, against that of `diagnose`."""
        lines = live.to_dict("records") if isinstance(live, pd.DataFrame) else live
        assert len(lines) == len(whole)
        for line, expected in zip(lines, whole.drop(columns="recording").to_dict("records"), strict=True):
            for name, cell in expected.items():
                if pd.isna(cell):
                    assert pd.isna(line[name])
                elif isinstance(cell, pd.Timestamp):
                    assert pd.Timestamp(line[name]) == cell, name
                else:
                    assert line[name] == (pytest.approx(cell, abs=1e-5) if isinstance(cell, float) else cell)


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
def whole(diagnoser):
    """What `diagnose` finds in those rows."""
    return diagnoser.diagnose(Rig.day())


@pytest.fixture(scope="session")
def fleet(building):
    """A model of six buildings, and their next days: all see the supply drop, and S5 has a fault before."""
    assets = [building(f"S{n}", seed=n, start="2024-12-01", days=42, hot_water=n != 4) for n in range(6)]
    days = {
        own.name: building(seed=n, start="2025-01-12", days=16, hot_water=n != 4).to_frame()
        for n, own in enumerate(assets)
    }
    for frame in days.values():
        frame.loc["2025-01-24":, "T_supply"] -= 15
    days["S5"].loc["2025-01-13":"2025-01-15", "T_tap"] -= 12
    return Diagnoser(12, fleet=True, model="trees").fit(assets), days


@pytest.fixture(scope="session")
def rig():
    return Rig


@pytest.fixture(scope="session")
def diagnoser():
    return Rig.train()


@pytest.fixture(scope="session")
def untimed():
    return Rig.train(timed=False)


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


@pytest.fixture(scope="session")
def eventually():
    def wait(condition):
        for _ in range(3000):
            if result := condition():
                return result
            time.sleep(0.02)
        pytest.fail("It never came true.")

    return wait
