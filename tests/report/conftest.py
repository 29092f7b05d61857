"""Chromium for the reports' tests, and a small plant whose names look like markup."""

import shutil
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from faultgraph.cli import app
from faultgraph.data import Event, Recording
from faultgraph.diagnosis import Diagnoser

FAULTS = "</script><u>leak</u>", "%{x} $a$ & 7"
SENSORS = "<u>flow</u>", "</title>p", "t"
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="package")
def run():
    """Makes a recording by the minute. Each fault is (its number, first row, stop), and lifts that sensor."""

    def make(name, *faults, rows=200, seed=0):
        values = np.random.default_rng(seed).normal(size=(rows, 3))
        for number, first, stop in faults:
            values[first:stop, number] += 8
        events = tuple(Event(first, stop - 1, FAULTS[number]) for number, first, stop in faults)
        times = pd.date_range("2026-03-01", periods=rows, freq="min", tz="Europe/Berlin")
        return Recording(name, SENSORS, values, times, pd.Timedelta("1min"), events, {SENSORS[0]: "l/h"})

    make.faults, make.sensors = FAULTS, SENSORS
    return make


@pytest.fixture(scope="package")
def runs(run):
    return [run(f"<u>run{number}", (number % 2, 100, 200), seed=number) for number in range(4)]


@pytest.fixture(scope="package")
def diagnoser(runs):
    return Diagnoser(10, model="trees").fit(runs)


@pytest.fixture(scope="package")
def mornings(building, six_buildings, tmp_path_factory):
    """Two runs of a daily job, with their `report` and tables.

    On the second, S0's fault is new and S2's has ended. S1 wastes heat and has a dead sensor too, S3 swings,
    S4 is silent, and S5 had a fault weeks ago. The model has no history of the `odd` one.
    """
    folder, odd, runs = tmp_path_factory.mktemp("mornings"), "Møllevej 3 #1+&%41 <u>", []
    six_buildings[0].save(folder / "fleet.fgm")
    days = {
        name: building(seed=seed, start="2025-01-12", days=20, hot_water=seed != 4).to_frame()
        for seed, name in enumerate([*six_buildings[1], odd])
    }
    days["S0"].loc["2025-01-29":, "T_tap"] -= 12
    days["S1"].loc["2025-01-20":, ["heat", "flow"]] *= 2
    days["S1"].loc["2025-01-23":, "T_tap"] = np.nan
    days["S2"].loc["2025-01-22":"2025-01-27", "T_tap"] += 12
    days["S3"].loc["2025-01-18":, "T_tap"] += 6 * np.sin(np.arange(14 * 24) * 2 * np.pi / 4 + 1)
    days["S4"] = days["S4"][:"2025-01-29"]
    days["S5"].loc["2025-01-14":"2025-01-16", "T_tap"] -= 12
    for name, period in ("first", slice("2025-01-27")), ("second", slice("2025-01-28", None)):
        (out := folder / name).mkdir()
        export = pd.concat({asset: frame[period] for asset, frame in days.items()}, names=["asset", "time"])
        export.to_csv(out / "export.csv")
        words = ["diagnose", folder / "fleet.fgm", out / "export.csv", "--asset=asset", "--price=90 EUR/MWh"]
        words += [f"--{table}={out / table}.csv" for table in ("alarms", "ranking", "out")]
        app(
            [*map(str, words), f"--state={folder}/state", f"--report={out}/report.html"],
            standalone_mode=False,
        )
        tables = {table: pd.read_csv(out / f"{table}.csv") for table in ("alarms", "ranking", "out")}
        runs.append(SimpleNamespace(report=out / "report.html", days=days, odd=odd, **tables))
    return runs


@pytest.fixture(scope="module")  # a process can run only one Playwright, and the live page has its own
def opened():
    """Opens a page. It must raise no error, fetch nothing, leave users' text text, and fit the screen."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")

    @contextmanager
    def open_page(path, place="", phone=False, **options):
        with browser.new_context(timezone_id="Asia/Tokyo", **(PHONE if phone else {}), **options) as context:
            page, trouble = context.new_page(), []
            page.on("pageerror", trouble.append)
            page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
            page.on("request", lambda request: request.url != path.as_uri() and trouble.append(request.url))
            page.goto(path.as_uri() + place)
            yield page
            assert page.locator("u").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
            assert trouble == []

    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        yield open_page


@pytest.fixture(scope="package")
def traces():
    """What Plotly was given for the visible chart with that label."""

    def of(page, label):
        chart = page.get_by_role("figure", name=label).first
        return chart.evaluate("chart => draw(chart).then(() => chart.data)")

    return of
