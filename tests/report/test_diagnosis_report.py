"""The report of a single plant's diagnosis."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from faultgraph.data import Recording
from faultgraph.diagnosis import Diagnoser
from faultgraph.io import write_recordings
from faultgraph.plant import load_plant
from faultgraph.report import write_diagnosis_report
from faultgraph.simulation import simulate


def report(diagnoser, recordings, folder):
    write_diagnosis_report(diagnoser.diagnose(recordings), folder / "report.html")
    return folder / "report.html"


def headline(path):
    return re.search("<h1>(.*?)</h1>", path.read_text(encoding="utf-8"))[1]


def without(recording, rows):
    kept = np.delete(np.arange(len(recording)), rows)
    return replace(recording, values=recording.values[kept], times=recording.times[kept], events=())


@pytest.fixture(scope="module")
def busy(run, diagnoser, tmp_path_factory):
    """Forty alarms, the two faults in turn. The last is open, and the 7th is the longest."""
    faults = [(n % 2, 150 * n + 100, 150 * n + (190 if n == 6 else 150)) for n in range(40)]
    recording = run("month", *faults, rows=6000, seed=9)
    return recording, report(diagnoser, recording, tmp_path_factory.mktemp("busy"))


@pytest.fixture(scope="module")
def page(busy, opened):
    """For the tests that click nothing, since Plotly takes seconds to start."""
    with opened(busy[1], viewport={"width": 1600, "height": 500}) as page:
        yield page


def test_it_opens_with_the_open_alarm_and_its_sensor_against_the_band(run, busy, page, traces):
    recording, _ = busy
    assert page.inner_text("h1") == f"1 alarm is open: {run.faults[1]}."
    card = page.locator("main.front > *").first.inner_text()
    for fact in (
        "5 Mar 2026, 03:10 CET",
        "50 min",
        "Sure of a fault",
        "Sure of its name",
        "This fault has 19 other alarms",
    ):
        assert fact in card
    assert float(re.search(r"</title>p \+([\d.]+)", card)[1]) == pytest.approx(8, abs=1)
    band, *_, reading = traces(page, f"Readings of {run.sensors[1]}")
    assert reading["x"][-1] == "2026-03-05T03:59:00.000"
    assert reading["y"][-50:] == pytest.approx(recording.values[-50:, 1], abs=1e-3)
    assert 1 < max(filter(None, band["y"])) < 4


def test_every_alarm_can_be_reached_sorted_and_filtered(run, busy, opened, traces):
    with opened(busy[1]) as page:
        rows = page.locator("#alarms tbody tr:visible")
        assert rows.count() == 25
        page.get_by_text("Show all 40").click()
        assert sorted(map(int, rows.locator("a").all_inner_texts())) == list(range(1, 41))
        for _ in range(2):
            page.get_by_role("button", name="Lasted").click()
        assert rows.first.locator("a").inner_text() == "7"
        page.get_by_role("button", name=run.faults[0]).click()
        assert rows.count() == 20
        page.get_by_label("Search").fill("1 mar 01:40")
        rows.get_by_text("1 Mar 2026, 01:40").click()
        page.locator("#subpage").get_by_text("Alarm 1, raised").wait_for()
        assert max(traces(page, f"Readings of {run.sensors[0]} (l/h)")[-1]["y"]) > 8
        page.get_by_text("Back").click()
        page.get_by_label("Open and ended").select_option("Open")
        assert rows.count() == 0


def test_daily_files_are_one_history_with_one_alarm_that_ended(run, diagnoser, opened, tmp_path):
    whole = run("whole", (0, 1000, 3500), rows=4 * 1440)
    days = [replace(whole[n * 1440 : (n + 1) * 1440], name=f"day{n}", events=()) for n in range(4)]
    write_recordings(days, tmp_path)
    with opened(report(diagnoser, tmp_path / "recordings", tmp_path)) as page:
        assert page.inner_text("h1") == f"No alarm is open. 1 came and went: {run.faults[0]}."
        assert "In 4 files that follow on from each other" in page.inner_text(".lead")
        assert re.search(r"42 hours.*ended", page.inner_text("#alarms tbody"), re.DOTALL)
        assert page.get_by_role("figure", name="Timeline").count() == 1


def test_a_fault_too_short_for_an_alarm_does_not_get_the_healthy_headline(run, diagnoser, tmp_path):
    slow = diagnoser.fitted.but(persistence=diagnoser.fitted.persistence.but(raise_after=4))
    patient = Diagnoser()
    patient.model_ = slow
    healthy = run("short", rows=40)
    assert headline(report(patient, healthy, tmp_path)) == "No alarm was raised."
    for first, words in (30, "the last readings look like"), (10, "there were signs of"):
        values = healthy.values.copy()
        values[first : first + 10, 1] += 3
        assert patient.diagnose(replace(healthy, values=values)).alarms.empty
        assert words in headline(report(patient, replace(healthy, values=values), tmp_path))


def test_the_figures_of_trust_are_those_that_training_gave(run, diagnoser, tmp_path):
    untested = Diagnoser()
    trust = diagnoser.trust_.but(false_alarms=0.0, false_alarms_range=None)
    untested.model_ = diagnoser.fitted.but(trust=trust)
    page = report(untested, run("short", rows=40), tmp_path).read_text(encoding="utf-8")
    assert f"False alarms: too few to judge, with {trust.healthy_windows} healthy windows." in page
    assert page.count(">too few to judge<") == len(trust.too_few) == 2


def test_a_silent_plant_is_not_called_healthy(run, diagnoser, tmp_path):
    silent = Recording("silent", run.sensors, np.full((100, 3), np.nan))
    assert headline(report(diagnoser, silent, tmp_path)).startswith("Too many readings are missing")


def test_a_gap_is_shown_as_one_and_a_frozen_sensor_by_its_spells(run, diagnoser, opened, traces, tmp_path):
    recording = run("day", (0, 100, 200), rows=600)
    recording.values[253:393, 2], recording.values[480:530, 2] = 0.5, 0.5
    with opened(report(diagnoser, without(recording, range(200, 230)), tmp_path)) as page:
        assert "1 gap in the readings, of 30 min" in page.inner_text(".lead")
        bars = {trace["text"]: trace["x"] for trace in traces(page, "Timeline") if trace["y"][0] < 0}
        assert bars["no data"][:2] == ["2026-03-01T03:20:00.000", "2026-03-01T03:50:00.000"]
        assert not [x for own in bars.values() for x in own if x and "03:20" < x[11:16] < "03:50"]
        spells = page.locator("#spells tbody tr").all_inner_texts()
        assert [spell.split("\t") for spell in spells] == [
            ["frozen sensor", "t", "1 Mar 2026, 04:13 CET", "1 Mar 2026, 06:32 CET", "2.3 hours"],
            ["frozen sensor", "t", "1 Mar 2026, 08:00 CET", "1 Mar 2026, 08:49 CET", "50 min"],
        ]
        page.locator("#alarms").get_by_text(run.faults[0]).last.click()
        reading = traces(page, f"Readings of {run.sensors[0]}")[-1]
        blank = [x[11:16] for x, y in zip(reading["x"], reading["y"], strict=True) if y is None]
        assert (blank[0], blank[-1], len(blank)) == ("03:20", "03:49", 30)


def test_an_alarm_whose_windows_disagree_is_not_called_sure(run, diagnoser, tmp_path):
    torn = run("torn", *((n % 2, 100 + 10 * n, 110 + 10 * n) for n in range(5)), rows=150)
    diagnosis = diagnoser.diagnose(torn)
    assert diagnosis.windows["fault"][10:].nunique() > 1
    page = report(diagnoser, torn, tmp_path).read_text(encoding="utf-8")
    assert 0 < max(map(int, re.findall(r"Sure of its name</dt><dd>(\d+)%", page))) <= 80


def test_a_fault_has_one_colour_in_every_chart(run, page, traces):
    fills = {t["fillcolor"] for t in traces(page, "Timeline") if t["text"].startswith("&#37;{x}")}
    chart = page.get_by_role("figure", name="Readings of").first
    shade = chart.evaluate("chart => draw(chart).then(() => chart.layout.shapes[0].fillcolor)")
    swatches = page.locator(".state", has_text=run.faults[1]).locator("i")
    styles = set(swatches.evaluate_all("all => all.map(one => one.getAttribute('style'))"))
    assert (fills, styles) == ({shade}, {f"background:{shade}"})


def test_units_come_from_the_plant_file_and_its_drawing_shows_the_alarms(opened, tmp_path):
    plant = load_plant("two-buildings")
    episodes = [replace(own, units={}) for own in simulate(plant, 2, rows=120, faults=["pump_failure"])]
    diagnoser = Diagnoser(10, model="trees", plant=plant, generator=None).fit(episodes)
    (alarm,) = diagnoser.diagnose(episodes[-1]).alarms.query("fault == 'pump_failure'").itertuples()
    sensor = alarm.sensors.split("; ")[0]
    with opened(report(diagnoser, episodes[-1], tmp_path)) as page:
        assert page.get_by_role("figure", name=f"{sensor} ({plant.sensors[sensor].unit})").count() == 1
        page.locator(f'.alarmed[data-component="{alarm.component}"]').click()
        page.locator(".about").get_by_role("link", name="pump_failure").click()
        assert page.inner_text("#subpage h2").startswith(f"pump_failure at {alarm.component}")


def test_a_swipe_over_a_chart_scrolls_a_phone(busy, opened):
    with opened(busy[1], phone=True) as page:
        chart = page.locator(".js-plotly-plot").first
        chart.scroll_into_view_if_needed()
        box, before = chart.bounding_box(), page.evaluate("scrollY")
        touch, x, y = page.context.new_cdp_session(page), box["x"] + 200, box["y"] + 150
        for kind, rise in ("touchStart", 0), *(("touchMove", 20 * n) for n in range(1, 7)):
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y - rise}]})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        page.wait_for_function(f"() => scrollY > {before} + 50", timeout=10_000)


def test_dark_mode_reaches_the_charts(page, traces):
    def lightness(colour):
        return int(colour[1:3], 16) if colour.startswith("#") else int(re.search(r"\d+", colour)[0])

    page.emulate_media(color_scheme="dark")
    assert lightness(page.evaluate("getComputedStyle(document.body).backgroundColor")) < 50
    assert lightness(traces(page, "Readings of")[-1]["line"]["color"]) > 200


def test_printing_crops_no_chart_and_no_table(page, sheets, tmp_path):
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    printed = "".join(sheets(tmp_path / "report.pdf"))
    assert len(re.findall(r"%\s+(open|ended)", printed)) == 40  # the last column of every row
    assert printed.count("Lasted") >= 2  # the list's heading on each sheet
    assert "Mar 5" in printed  # the timeline's last tick, which lies where paper would cut a wide chart off


@pytest.fixture(scope="module")
def heated(building):
    return Diagnoser(model="trees").fit(building(start="2024-12-01", days=60))


def test_a_few_unfamiliar_hours_are_not_rounded_up_to_a_per_cent(heated, building, tmp_path):
    days = 122, *[110] * 4  # the first reaches into a spring that training never saw
    seasons = [building(f"S{n}", start="2024-12-01", days=count) for n, count in enumerate(days)]
    page = report(heated, seasons, tmp_path).read_text(encoding="utf-8")
    assert "(under 1% of the time) could not be judged" in page


def test_a_heating_plant_has_its_signatures_and_carpet(heated, building, changed, opened, traces, tmp_path):
    new = changed(building(start="2026-01-01", days=30), "2026-01-21", "2027", T_return=lambda t: t + 5)
    daily = new.to_frame().resample("D").mean()
    with opened(report(heated, new, tmp_path), phone=True) as page:
        healthy, alarmed = traces(page, "T_return (°C) against")
        assert alarmed["text"] == [f"{day:%F}" for day in pd.date_range("2026-01-21", "2026-01-30")]
        assert healthy["x"] + alarmed["x"] == pytest.approx(daily["T_outdoor"].tolist(), abs=0.01)
        assert healthy["y"] + alarmed["y"] == pytest.approx(daily["T_return"].tolist(), abs=0.01)
        (carpet,) = traces(page, "Carpet of heat (kW)")
        assert np.transpose(carpet["z"]).ravel() == pytest.approx(new.to_frame()["heat"], rel=0.05, abs=0.5)
