"""The evaluation and diagnosis reports, opened in Chromium, with names that look like markup."""

import shutil
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from faultgraph.data import Event, Recording
from faultgraph.diagnosis import Diagnoser
from faultgraph.evaluation import evaluate
from faultgraph.report import state_colours, write_diagnosis_report, write_evaluation_report
from faultgraph.report.words import percent, span

FAULTS = "</script><u>leak</u>", "%{x} $a$ & 7"
SENSORS = "<u>flow</u>", "</title>p", "t"


@pytest.fixture(scope="module")
def runs():
    times, recordings = pd.date_range("2026-03-01", periods=200, freq="min", tz="Europe/Berlin"), []
    for number in range(4):
        values = np.random.default_rng(number).normal(size=(200, 3))
        values[100:, number % 2] += 8
        events = (Event(100, 199, FAULTS[number % 2]),)
        recordings.append(Recording(f"<u>run{number}", SENSORS, values, times, pd.Timedelta("1min"), events))
    return recordings


@pytest.fixture(scope="module")
def diagnoser(runs):
    return Diagnoser(10, model="trees").fit(runs)


@contextmanager
def opened(path):
    """The page with every chart drawn. It must raise no error, fetch nothing, and fit a phone."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 390, "height": 800}
        )
        trouble = []
        page.on("pageerror", trouble.append)
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda request: request.url != path.as_uri() and trouble.append(request.url))
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true); drawAll()")
        assert page.locator(".chart").count() == page.locator(".js-plotly-plot").count() > 0
        assert page.locator("u").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        yield page
        assert trouble == []


def test_the_evaluation_report_leads_with_its_verdict_and_has_the_papers_figures(runs, tmp_path):
    models = {name: Diagnoser(10, model=name, preset="paper", epochs=2) for name in ("trees", "congt")}
    write_evaluation_report(evaluate(runs, models, folds=2, jobs=1), tmp_path / "report.html")
    with opened(tmp_path / "report.html") as page:
        assert "never seen, the trees model caught 4 of 4 fault events" in page.inner_text("h1")
        for label in (
            "Training accuracy",
            "Training loss",
            "Accuracy for each state",
            "As the network sees them",
        ):
            assert page.get_by_role("figure", name=label).count() == 1
        assert page.get_by_role("figure", name="Timeline of <u>run").count() == 4
        assert page.get_by_role("img", name="Sensor graph").count() == 3
        ticks = (
            page.get_by_role("figure", name="Confusion matrix").first.locator(".ytick").all_text_contents()
        )
        assert set(ticks) == {"normal", *FAULTS}


def test_the_papers_split_is_called_flattering(runs, tmp_path):
    untimed = [replace(run, times=None, step=None) for run in runs]
    evaluation = evaluate(untimed, Diagnoser(10, model="trees", preset="paper"), split="windows", folds=1)
    write_evaluation_report(evaluation, tmp_path / "report.html")
    with opened(tmp_path / "report.html") as page:
        assert "flatters" in page.inner_text("h1")
        assert "nan" not in page.inner_text("main").lower().split()


def test_the_diagnosis_report_shows_each_alarm_with_its_readings(runs, diagnoser, tmp_path):
    values = runs[0].values.copy()
    values[20:50, 2] = np.nan
    write_diagnosis_report(diagnoser.diagnose([replace(runs[0], values=values)]), tmp_path / "report.html")
    with opened(tmp_path / "report.html") as page:
        assert page.inner_text("h1") == f"2 alarms: {FAULTS[0]} and sensor_dead."
        assert "1 Mar 2026, 01:40 CET" in page.inner_text("table")
        assert "dead: readings are missing" in page.inner_text("main")
        trace = page.get_by_role("figure", name=f"Readings of {SENSORS[0]}")
        assert trace.evaluate("chart => chart._fullData[1].y.at(-1)") == pytest.approx(values[-1, 0])


@pytest.mark.parametrize(
    ("fill", "headline"), [(1, "No alarm was raised"), (np.nan, "Too many readings are missing")]
)
def test_a_silent_plant_is_not_called_healthy(runs, diagnoser, tmp_path, fill, headline):
    quiet = Recording("quiet", SENSORS, runs[0].values[:100] * fill)
    write_diagnosis_report(diagnoser.diagnose([quiet]), tmp_path / "report.html")
    assert f"<h1>{headline}" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_fault_keeps_its_colour_in_any_order():
    colours = state_colours(["leak", "jam", "unknown"])
    assert colours == state_colours(["normal", "jam", "leak"])
    assert len(set(colours.values())) == len(colours)


def test_numbers_read_as_people_say_them():
    assert [percent(share) for share in (0, 0.004, 0.5, 0.996, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
    assert [span(seconds) for seconds in (45, 150, 9000, 864_000)] == [
        "45 s",
        "2.5 min",
        "2.5 hours",
        "10 days",
    ]
    assert span(float("nan"), 1200) == "1,200 rows"
