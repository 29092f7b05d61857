"""The report of a fleet's diagnosis, and of its daily job."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from faultgraph.cli.diagnose import print_diagnosis
from faultgraph.io import read_recordings
from faultgraph.report import write_diagnosis_report

FACTS = """(card) => Object.fromEntries(
    [...card.querySelectorAll("dt")].map((name) => [name.textContent, name.nextSibling.textContent]))"""


@pytest.fixture(scope="module")
def today(mornings):
    return mornings[1]


@pytest.fixture(scope="module")
def shared_page(today, opened):
    with opened(today.report) as page:
        yield page


@pytest.fixture
def visit(shared_page):
    """Goes to a place in one open page, since Plotly takes seconds to start."""

    def go(place=""):
        shared_page.evaluate("(place) => { location.hash = place; showSubpage(); }", place)
        return shared_page

    return go


def recordings(days):
    return [replace(read_recordings(frame)[0], name=name) for name, frame in days.items()]


def alarm_of(morning, asset):
    return next(morning.alarms.query("recording == @asset and fault != 'sensor_dead'").itertuples())


def assert_shows(text, value, unit=""):
    """To the digits that it has."""
    number, shown_unit = re.fullmatch(r"[+±]?(−?[\d,.]+)\s?(.*)", text.strip()).groups()
    last_digit = 10.0 ** -len(number.partition(".")[2])
    assert float(number.replace(",", "").replace("−", "-")) == pytest.approx(value, abs=0.501 * last_digit)
    assert shown_unit == unit


def assert_waste(text, line, ending):
    shown = re.findall(r"[\d,.]+ (?:kWh|m³|EUR)", text)
    units = {"wasted_energy": "kWh", "wasted_water": "m³", "cost": "EUR"}
    wasted = [(line[name + ending], unit) for name, unit in units.items() if line[name + ending] > 0]
    for amount, (value, unit) in zip(shown, wasted, strict=True):
        assert_shows(amount, value, unit)


def assert_lasted(text, line):
    hours = (pd.Timestamp(line["end"]) - pd.Timestamp(line["start"])) / pd.Timedelta("1h") + 1
    assert_shows(text, *((hours / 24, "days") if hours >= 48 else (hours, "hours")))


def assert_size(text, line):
    if pd.isna(line["severity"]):
        assert text == ""
    else:
        assert_shows(text.split(" ", 1)[1], line["severity"], "" if pd.isna(line["unit"]) else line["unit"])


def sureness(line):
    """Of a model that knows no fault's name."""
    return f"{min(line['certainty'], 0.99):.0%}" if line["fault"] == "unknown" else ""


def test_it_opens_with_what_is_new_what_ended_what_stands_and_who_is_silent(mornings, visit):
    page = visit()
    panels = {
        tile.locator("span").inner_text(): {
            text.split(":")[0] for text in tile.locator("a").all_inner_texts()
        }
        for tile in page.locator("main.front > #news .tile").all()
    }
    assert "S0" in panels["New"] and {"S1", "S3"} <= panels["Still open"]
    assert (panels["Ended"], panels["Silent"]) == ({"S2"}, {"S4"})
    assert page.inner_text("h1").endswith("1 silent asset. Start with S0: unknown fault (T_tap).")
    assert "No readings since 29 Jan 2025, 23:00" in page.inner_text("#news")
    assert page.inner_text("h1") not in mornings[0].report.read_text(encoding="utf-8")


def test_every_figure_of_the_front_page_is_that_of_the_tables(today, visit):
    page, statuses = visit(), today.alarms["status"].value_counts()
    counts = [*statuses[["new", "ended", "standing"]], (today.ranking["fault"] == "no_data").sum()]
    assert list(map(int, page.locator("#news b").all_inner_texts())) == counts
    assert list(map(int, re.findall(r"\b\d+", page.inner_text("h1")))) == counts
    lead = re.fullmatch(
        r"(\d+) asset has a loss of supply. The open faults waste (.*) a day. "
        r"In (\d+) assets, from (.*) to (.*), (\S+) of the time looked normal.",
        page.inner_text(".lead"),
    )
    assert (int(lead[1]), int(lead[3])) == (today.ranking["supply_lost"].sum(), len(today.ranking))
    assert_waste(lead[2], today.ranking.sum(numeric_only=True), "_a_day")
    assert list(pd.to_datetime([lead[4], lead[5]])) == list(
        pd.to_datetime([min(today.out.start), max(today.out.end)])
    )
    assert_shows(lead[6], 100 * (today.out["fault"] == "normal").mean(), "%")

    rows = page.locator("#ranking tbody tr").all()
    for place, (row, line) in enumerate(zip(rows, today.ranking.to_dict("records"), strict=True), 1):
        number, asset, fault, since, size, *wastes, sure, _ = row.locator("td").all_inner_texts()
        assert (number, asset.split("\n")[0]) == (str(place), line["asset"])
        assert ("loss of supply" in fault) == line["supply_lost"]
        if line["open_alarms"]:
            assert pd.Timestamp(since) == pd.Timestamp(line["since"]).normalize()
            assert_size(size.split("\n")[0], line)
            assert sure == sureness(line)
            cost, *amounts = (cell.partition("\n") for cell in wastes)
            for part, ending in (0, "_a_day"), (2, ""):
                assert_waste(" ".join(cell[part] for cell in (*amounts, cost)), line, ending)
        elif peers := re.match("(.*) more water", size):
            assert_shows(peers[1], line["excess_volume"], "m³")

    lines = today.alarms.set_index("id").to_dict("index")
    for row in page.locator("#alarms tbody tr").all():
        number, _, asset, start, end, lasted, size, sure, state = row.locator("td").all_inner_texts()
        line = lines.pop(int(number))
        assert (asset, sure, state.startswith("open")) == (line["recording"], sureness(line), line["open"])
        assert pd.Timestamp(start) == pd.Timestamp(line["start"])
        assert end == "" if line["open"] else pd.Timestamp(end) == pd.Timestamp(line["end"])
        assert_lasted(lasted, line)
        assert_size(size, line)
    assert not lines


def test_every_figure_on_an_alarms_card_is_that_of_its_line(today, visit):
    for line in today.alarms.to_dict("records"):
        card = visit(f"#alarm-{line['id']}").locator("#subpage .alarm")
        facts, is_open = card.evaluate(FACTS), line["open"]
        assert facts.pop("Asset") == line["recording"]
        assert pd.Timestamp(facts.pop("Since" if is_open else "From")) == pd.Timestamp(line["start"])
        end = facts.pop("Last seen", line["end"]) if is_open else facts.pop("Until")
        assert pd.Timestamp(end) == pd.Timestamp(line["end"])
        assert_lasted(facts.pop("So far" if is_open else "Lasted"), line)
        sizes = ["Size now", "Size when last seen"] if is_open else ["Size at its clearest"]
        assert_size("".join(facts.pop(name, "") for name in sizes), line)
        assert_waste(facts.pop("Wasted so far" if is_open else "Wasted", ""), line, "")
        assert_waste(facts.pop("Each day", ""), line, "_a_day")
        assert facts.pop("Sure of a fault", "") == sureness(line)
        assert facts == {}
        assert card.locator(".callout").inner_text() == line["check"].replace("`", "")
        raised = re.search(r"raised (.*?)\.", card.locator(".note").inner_text())[1]
        assert pd.Timestamp(raised) == pd.Timestamp(line["raised"])


def test_a_link_opens_the_same_asset_each_day_and_back_stays_in_the_report(mornings, today, opened, visit):
    link = visit().locator("#ranking").get_by_role("link", name="Møllevej").get_attribute("href")
    with opened(mornings[0].report, link) as page:
        assert page.inner_text("#subpage h1") == today.odd
        assert page.title() == f"{today.odd} · Fleet, 27 Jan 2025, 23:00 · faultgraph"
        page.get_by_text("Back").click()
        page.locator("#ranking").get_by_role("link", name="S1").click()
        page.go_back()
        page.go_back()
        page.get_by_text("Back").click()  # on the first entry of the tab's history again
        page.wait_for_selector("#ranking")
        assert page.url.startswith(mornings[0].report.as_uri())
    assert visit(f"#alarm-{alarm_of(mornings[0], 'S1').id}").title().count("S1: unknown fault") == 1
    assert "has no alarm" in visit(f"#alarm-{alarm_of(mornings[0], 'S5').id}").inner_text("#not-here")


def test_an_asset_has_its_weeks_also_without_an_alarm_or_new_readings(today, visit, traces):
    page = visit("#asset-S5")
    assert re.search(
        r"No open alarm.*Earlier alarms\s+Alarm \d+, unknown fault \(T_tap\): 14 Jan",
        page.inner_text("#subpage"),
        re.S,
    )
    assert traces(page, "Timeline")[0]["x"][0].startswith("2025-01-12")
    for asset in "S5", "S4":
        reading = traces(visit(f"#asset-{asset}"), "Readings of heat (kW)")[-1]
        assert reading["x"][0].startswith("2025-01-12")
        assert np.mean(reading["y"]) == pytest.approx(today.days[asset]["heat"].mean(), rel=0.02)


def test_a_card_shows_the_onset_the_swing_and_the_weather(today, visit, traces):
    alarm = alarm_of(today, "S3")
    page, frame = visit(f"#alarm-{alarm.id}"), today.days["S3"]
    assert "±" in page.locator("#subpage .alarm").evaluate(FACTS)["Size now"]
    whole = page.get_by_role("figure", name="Readings of T_tap")
    onset = whole.evaluate("chart => draw(chart).then(() => chart.layout.annotations[0].x)")
    assert traces(page, "Readings of T_tap")[-1]["x"][0] < onset
    assert pd.Timestamp(onset) == pd.Timestamp(alarm.start)
    for sensor in "T_tap", "T_outdoor":
        close = traces(page, f"Close-up of {sensor}")[-1]
        assert len(close["x"]) < 60
        assert close["y"] == pytest.approx(frame[sensor][pd.to_datetime(close["x"])].tolist(), abs=0.01)


def test_all_days_with_an_alarm_are_coloured(today, visit, traces):
    _, *alarmed = traces(visit("#asset-S1"), "heat (kW) against")
    days = pd.date_range(pd.Timestamp(alarm_of(today, "S1").start).normalize(), "2025-01-31")
    assert sorted(day for trace in alarmed for day in trace["text"]) == list(days.strftime("%F"))


def test_the_technicians_sheet_is_one_dated_page(visit, sheets, tmp_path):
    for asset in "S1", "S3":
        page = visit(f"#asset-{asset}")
        assert page.get_by_role("button", name="Print the technician's sheet").count() == 1
        page.pdf(path=tmp_path / "sheet.pdf", format="Letter")
        (sheet,) = sheets(tmp_path / "sheet.pdf")
        assert all(words in sheet for words in (asset, "31 Jan 2025", "Check ", "onset", "Found on site"))


def test_on_a_phone_the_ranking_sorts_and_finds_second_faults(today, opened):
    with opened(today.report, phone=True) as page:
        rows = page.locator("#ranking tbody tr:visible")
        limit, course = rows.first.locator("path").evaluate_all(
            "all => all.map(one => one.getAttribute('d'))"
        )
        dotted, levels = int(limit[3:].split("H")[0]), [int(y) for y in re.findall(r"\d+", course)[1::2]]
        assert levels[0] > dotted > levels[-1]  # from the top
        assert min(button.bounding_box()["height"] for button in page.locator("th button").all()) >= 44
        page.locator("#ranking").get_by_role("button", name="Asset").click()
        assert rows.locator("a").all_inner_texts() == sorted(today.days)
        page.get_by_label("All assets").select_option("dead sensor")
        assert rows.locator("a").all_inner_texts() == ["S1"]


def test_a_size_that_is_a_day_old_is_not_called_that_of_now(six_buildings, opened, tmp_path):
    diagnoser, days = six_buildings
    diagnosis = diagnoser.diagnose(recordings({"S5": days["S5"][:"2025-01-16"]}))
    write_diagnosis_report(diagnosis, tmp_path / "report.html")
    with opened(tmp_path / "report.html") as page:
        facts = page.locator("main.front .alarm").evaluate(FACTS)
        assert pd.Timestamp(facts["Last seen"]) < pd.Timestamp("2025-01-16 12:00")
        assert "Size when last seen" in facts


def test_the_console_gives_the_latest_size_of_an_alarm_told_earlier(six_buildings, tmp_path, capsys):
    diagnoser, days = six_buildings
    frame = days["S0"][:"2025-01-20"].copy()
    frame.loc["2025-01-15":, "T_tap"] += np.linspace(5, 15, 6 * 24)
    for part in frame[:"2025-01-17"], frame["2025-01-18":]:
        diagnosis = diagnoser.diagnose(recordings({"S0": part}), state=tmp_path / "state")
    print_diagnosis(diagnosis)
    latest = re.search(r"Latest departure: T_tap \+([\d.]+)\.", capsys.readouterr().out)[1]
    assert float(latest) == pytest.approx(14.5, abs=1)


def test_the_members_of_a_fleet_event_are_not_shown_as_well(six_buildings, opened, tmp_path):
    diagnoser, days = six_buildings
    diagnosis = diagnoser.diagnose(recordings(days))
    write_diagnosis_report(diagnosis, tmp_path / "report.html")
    with opened(tmp_path / "report.html") as page:
        assert page.inner_text("h1") == "1 alarm is open: fleet-wide event."
        rows = page.locator("#ranking tbody tr")
        assert rows.get_by_text("part of a fleet-wide event").count() == rows.count() == 6
        assert "no open alarm" not in page.inner_text("#ranking tbody")
        rows.first.click()
        page.get_by_role("link", name="the fleet-wide event").click()
        page.locator("#subpage").get_by_text("6 of 6 assets at once").wait_for()
        assert page.locator("#subpage .alarm a").count() == 6
