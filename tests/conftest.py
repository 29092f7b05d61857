import base64
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import faultgraph as fg
from faultgraph.data import Event, Recording
from faultgraph.diagnosis.costs import COST_TYPES
from faultgraph.register.lines import as_json, full_line
from faultgraph.register.state import StateError

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("FAULTGRAPH_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the benchmark data: set FAULTGRAPH_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def eventually():
    def wait(condition):
        for _ in range(3000):
            if result := condition():
                return result
            time.sleep(0.02)
        pytest.fail("It never came true.")

    return wait


def _loop(name, fault=None, *, seed, rows=300, onset=120):
    """A made-up loop of six sensors driven by one load, with a fault planted in a known sensor."""
    rng = np.random.default_rng(seed)
    load = rng.uniform(4, 6) + np.sin(np.arange(rows) / 23 + rng.uniform(0, 6))
    values = np.column_stack([load, 2 * load, 10 - load, 50 + 3 * load, 20 + load, np.full(rows, 8.0)])
    values += rng.normal(0, 0.05, values.shape)
    if fault == "blockage":
        values[onset:, 1] += 0.8
    if fault == "cavitation":
        values[onset:, 2] += rng.normal(0, 0.5, rows - onset)
    if fault == "fouling":
        values[onset:, 3] -= 3
    sensors, step = ("flow", "inlet", "outlet", "supply", "return", "level"), pd.Timedelta("1min")
    times = pd.date_range(pd.Timestamp("2026-03-01") + pd.Timedelta(days=seed), periods=rows, freq=step)
    events = (Event(onset, rows - 1, fault),) if fault else ()
    return Recording(name, sensors, values.round(4), times, step, events, {"inlet": "bar"})


@pytest.fixture(scope="session")
def loop():
    """Makes recordings: blockage lifts `inlet`, cavitation shakes `outlet`, fouling cools `supply`."""
    return _loop


@pytest.fixture(scope="session")
def loop_history():
    faults = [None, "blockage", "cavitation"] * 3
    return [_loop(f"run{number}", fault, seed=number) for number, fault in enumerate(faults)]


@pytest.fixture(scope="session")
def substation():
    """Makes the built-in substation with all its numbers given, and with keys of its entries changed."""
    import yaml

    from faultgraph.plant import built_in_text, plant_from

    numbers = {
        "substations": {"substation": {"supply_curve": [[-16, 104], [12, 72]]}},
        "circuits": {
            "heating": {
                "design_kw": 240,
                "design_drop_k": 18,
                "curve": [[-20, 76], [0, 55], [12, 39], [20, 26]],
                "outdoor_lag_h": 2,
                "setback_k": 6,
                "setback_hours": [21, 5],
                "summer_stop_c": 16,
                "ua_kw_k": 18,
                "max_flow_kg_h": 7000,
            }
        },
        "water_heaters": {
            "hot_water": {"set_point_c": 57, "mean_kw": 20, "circulation_share": 0.2, "ua_kw_k": 3}
        },
    }

    def make(**sections):
        content = yaml.safe_load(built_in_text("substation")) | {"name": "substation"}
        for section, entries in (*numbers.items(), *sections.items()):
            for entry, keys in entries.items():
                own = content.setdefault(section, {})
                own[entry] = own.get(entry, {}) | keys
        return plant_from(content)

    return make


def _building(name="site", *, seed=0, start="2024-09-01", days=365, size=1.0, hot_water=True):
    """A made-up heated building, by the hour. It stops at night and on warm days; all share the weather."""
    rng, times = np.random.default_rng(seed), pd.date_range(start, periods=24 * days, freq="h")
    hours = ((times - pd.Timestamp("2024-01-15")) / pd.Timedelta("1h")).to_numpy()
    daily = 10 - 11 * np.cos(2 * np.pi * hours / 8766) + 3 * np.sin(hours / 41) + 2 * np.sin(hours / 97)
    outdoor = daily - 3 * np.cos(2 * np.pi * (hours - 3) / 24)
    running = (daily < 15) & (times.hour >= 5) & (times.hour < 22)
    heat = running * size * 5 * (24 - outdoor) * rng.normal(1, 0.03, len(times))
    supply = np.where(running, 60 - 1.2 * outdoor + seed % 5 - 2, 22)
    back = np.where(running, 0.45 * supply + 12, 21)
    columns = {"T_outdoor": outdoor, "T_supply": supply, "T_return": back, "T_tap": np.full(len(times), 55.0)}
    table = pd.DataFrame(columns, times) + rng.normal(0, 0.2, (len(times), 4))
    table = table.assign(heat=heat, flow=heat / (1.16 * np.maximum(supply - back, 1))).round(2)
    table = table if hot_water else table.drop(columns="T_tap")
    units = {"T_supply": "°C", "T_return": "°C", "heat": "kW", "flow": "m³/h"}
    return Recording(name, tuple(table), table.to_numpy(), times, pd.Timedelta("1h"), units=units)


def _changed(recording, start, end, fault=None, **changes):
    """The recording with each named sensor changed by a function in that time; a `fault` is logged."""
    rows, values = (
        np.flatnonzero((recording.times >= start) & (recording.times < end)),
        recording.values.copy(),
    )
    for sensor, change in changes.items():
        column = recording.sensors.index(sensor)
        values[rows, column] = change(values[rows, column])
    events = (*recording.events, Event(int(rows[0]), int(rows[-1]), fault)) if fault else recording.events
    return replace(recording, values=values, events=events)


@pytest.fixture(scope="session")
def building():
    return _building


@pytest.fixture(scope="session")
def changed():
    return _changed


# Columns that one run and many need not agree on, and those that the service does not have
ITS_OWN = ["recording", "id", "status", "event", *COST_TYPES]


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
        return fg.Diagnoser(cls.window, model="trees", seed=seed).fit(
            fg.read_recordings(frames, label="label")
        )

    @staticmethod
    def rows(frame):
        """As JSON holds them."""
        cells = frame.astype(object).where(frame.notna(), None).to_dict("records")
        return json.loads(json.dumps(cells, default=pd.Timestamp.isoformat))

    @staticmethod
    @contextmanager
    def full_disk(service):
        """SQLite itself refuses to grow the file, and its free pages are used up."""
        with service.writing() as store:
            store.db.execute("CREATE TABLE IF NOT EXISTS ballast (content)")
            pages = store.db.execute("PRAGMA page_count").fetchone()[0]
            store.db.execute(f"PRAGMA max_page_count = {pages}")
        with suppress(StateError):
            while True:
                with service.writing() as store:
                    store.db.execute("INSERT INTO ballast VALUES (zeroblob(3000))")
        yield
        with service.writing() as store:
            store.db.execute("PRAGMA max_page_count = 1000000")

    @staticmethod
    def windows(service, name):
        with service.register.reading() as register:
            clock, found = register.asset(name).clock, list(register.windows.read(name))
        return [
            window | {edge: clock.moment(window[edge]) for edge in ("start", "end")} for window in found[::-1]
        ]

    @staticmethod
    def alarms(service, name=None):
        """As JSON holds them, in the order in which they began."""
        with service.register.reading() as register:
            found = sorted(register.alarms.newest(asset=name), key=lambda alarm: alarm.statement.raised)
            return json.loads(as_json([full_line(alarm, register.clock_of(alarm)) for alarm in found]))

    @staticmethod
    def assert_same(live, whole):
        """A live table, or its JSON, against that of `diagnose`."""
        lines = live.to_dict("records") if isinstance(live, pd.DataFrame) else live
        assert len(lines) == len(whole)
        for line, expected in zip(
            lines, whole.drop(columns=ITS_OWN, errors="ignore").to_dict("records"), strict=True
        ):
            for name, cell in expected.items():
                if pd.isna(cell):
                    assert pd.isna(line[name])
                elif isinstance(cell, pd.Timestamp):
                    assert pd.Timestamp(line[name]) == cell, name
                else:
                    assert line[name] == (pytest.approx(cell, abs=1e-5) if isinstance(cell, float) else cell)


@pytest.fixture(scope="session")
def six_buildings(building):
    """A model of six buildings, and their next days: all see the supply drop, and S5 has a fault before."""
    assets = [building(f"S{n}", seed=n, start="2024-12-01", days=42, hot_water=n != 4) for n in range(6)]
    days = {
        own.name: building(seed=n, start="2025-01-12", days=16, hot_water=n != 4).to_frame()
        for n, own in enumerate(assets)
    }
    for frame in days.values():
        frame.loc["2025-01-24":, "T_supply"] -= 15
    days["S5"].loc["2025-01-13":"2025-01-15", "T_tap"] -= 12
    return fg.Diagnoser(12, fleet=True, model="trees").fit(assets), days


@pytest.fixture(scope="session")
def rig():
    return Rig


@pytest.fixture(scope="session")
def rig_diagnoser():
    return Rig.train()


class Firefox:
    """Driven by its makers' Marionette, since Playwright needs a build of its own."""

    def __init__(self, driver, folder, eventually):
        self.driver, self._folder, self._eventually = driver, folder, eventually

    def open(self, url):
        self.driver.navigate("about:blank")
        self.driver.navigate(url)

    def texts(self, selector):
        """Of the elements that show, as soon as there is one."""
        script = "return [...document.querySelectorAll(arguments[0])].filter((one) => one.checkVisibility())"
        script += ".map((one) => one.innerText ?? one.textContent)"
        return self._eventually(lambda: self.driver.execute_script(script, [selector]))

    def click(self, selector):
        self.texts(selector)
        self.driver.find_element("css selector", selector).click()

    def printed(self):
        """The text of each sheet of A4."""
        settings = {"background": True, "page": {"width": 21, "height": 29.7}}
        content = self.driver._send_message("WebDriver:Print", settings, key="value")
        (self._folder / "printed.pdf").write_bytes(base64.b64decode(content))
        return sheets_of(self._folder / "printed.pdf")


def sheets_of(pdf):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext: apt-get install poppler-utils")
    return subprocess.check_output(["pdftotext", "-layout", pdf, "-"], text=True).split("\f")[:-1]


@pytest.fixture(scope="session")
def sheets():
    return sheets_of


@pytest.fixture(scope="module")
def firefox(tmp_path_factory, eventually):
    marionette = pytest.importorskip("marionette_driver.marionette")
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox on the PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, folder = free.getsockname()[1], tmp_path_factory.mktemp("firefox")
    driver = marionette.Marionette(port=port, bin=program, headless=True, gecko_log=str(folder / "log"))
    try:
        driver.start_session()
        yield Firefox(driver, folder, eventually)
    finally:
        driver.cleanup()


class Postgres:
    """A server of the tests' own, on loopback, that asks for a password."""

    password = "p@ss:w/rd#%1"

    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        self._user = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
        if self._user:
            shutil.chown(folder, "postgres")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"postgresql://plant:{quote(self.password, safe='')}@127.0.0.1:{self.port}/postgres"
        (folder / "password").write_text(self.password)
        self._run(
            "initdb", "-U", "plant", "--pwfile=password", "-A", "md5", "-N", "-E", "UTF8", "--no-locale"
        )

    def _run(self, program, *words):
        command = [self._programs / program, "-D", "data", *words]
        subprocess.run(command, cwd=self._folder, check=True, stdout=subprocess.DEVNULL, **self._user)

    def start(self):
        settings = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off -c timezone=America/Denver"
        self._run("pg_ctl", "start", "--wait", "-l", "log", "-o", settings)

    def kill(self):
        """As a crash does: no connection is told, and nothing is saved."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")


@pytest.fixture(scope="session")
def postgres_server():
    for module in "sqlalchemy", "psycopg":
        pytest.importorskip(module, reason="needs the extra sql")
    found = [
        *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")),
        *filter(None, [shutil.which("initdb")]),
    ]
    if not found:
        pytest.skip("needs the PostgreSQL server: apt-get install postgresql")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(found[0]).parent, Path(folder))
        server.start()
        yield server
        server.kill()


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    """An empty database: its `url`, and an `engine` for pandas."""
    sqlalchemy = pytest.importorskip("sqlalchemy", reason="needs the extra sql")
    if request.param == "sqlite":
        engine = sqlalchemy.create_engine(url := f"sqlite:///{tmp_path / 'plant.sqlite'}")
        return SimpleNamespace(url=url, engine=engine, server=None)
    server = request.getfixturevalue("postgres_server")
    engine = sqlalchemy.create_engine(server.url.replace("://", "+psycopg://"), poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return SimpleNamespace(url=server.url, engine=engine, server=server)
