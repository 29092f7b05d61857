import json
import threading
import time
from contextlib import ExitStack, closing

import httpx
import numpy as np
import pandas as pd
import pytest

from faultgraph import Diagnoser, read_recordings
from faultgraph.live.app import create_app
from faultgraph.live.intake import Intake
from faultgraph.live.server import address_of, http_server, listen
from faultgraph.live.service import Service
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


@pytest.fixture(scope="session")
def rig():
    return Rig


@pytest.fixture(scope="session")
def diagnoser():
    return Rig.train()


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

        def start(model=diagnoser, state=None, token=None, stale_after_s=None, **settings):
            parts = running.enter_context(ExitStack())
            service = parts.enter_context(closing(Service(model.fitted, state, **settings)))
            intake = parts.enter_context(closing(Intake(service)))
            listener = parts.enter_context(listen("127.0.0.1", 0))
            server = http_server(create_app(intake, token, stale_after_s))
            thread = threading.Thread(target=server.run, args=([listener],))
            client = httpx.Client(base_url=address_of(listener), timeout=60, trust_env=False)
            thread.start()
            parts.callback(thread.join)
            parts.callback(setattr, server, "should_exit", True)
            parts.enter_context(client)
            client.intake, client.stop = intake, parts.close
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
