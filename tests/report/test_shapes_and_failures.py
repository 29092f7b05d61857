"""A building's month with faults of several shapes and a failing logger, and what its report draws."""

import re

import numpy as np
import pandas as pd
import pytest

from faultgraph.diagnosis import Diagnoser
from faultgraph.report import write_diagnosis_report

STOPPED = {"T_supply": 22, "T_return": 21, "heat": 0, "flow": 0}


@pytest.fixture(scope="module")
def month(building, opened, tmp_path_factory):
    """The page, and a way to open the alarm that stands at some time."""
    diagnoser = Diagnoser(model="trees").fit(building(start="2024-12-01", days=60))
    frame, rng = building(start="2026-01-01", days=50).to_frame(), np.random.default_rng(0)
    frame.loc["2026-01-04":"2026-01-09"] = 0
    frame.loc["2026-01-14":"2026-01-16", ["T_supply", "T_return", "T_tap"]] = 0
    for sensor, level in STOPPED.items():
        frame.loc["2026-01-22":"2026-01-23", sensor] = level and level + rng.normal(0, 0.2, 48)
    frame.loc["2026-02-05 12:00", "flow"] = 1e6
    resting = (frame.index >= "2026-02-03") & (frame["heat"] == 0)
    frame.loc[resting, list(STOPPED)] = np.nan
    frame = frame.ffill() + resting.to_numpy()[:, None] * rng.normal(0, 0.1, frame.shape)
    diagnosis, path = diagnoser.diagnose(frame), tmp_path_factory.mktemp("month") / "report.html"
    write_diagnosis_report(diagnosis, path)

    def visit(time=None):
        place = f"#alarm-{diagnosis.alarms.query('start <= @time <= end')['id'].iloc[0]}" if time else ""
        page.evaluate("(place) => { location.hash = place; showSubpage(); }", place)
        return page

    with opened(path) as page:
        yield visit


def lines(page, traces, label):
    """The expected value and the reading, by their times."""
    found = {trace.get("name"): trace for trace in traces(page, label)}
    columns = {name: found[name]["y"] for name in ("expected", "reading")}
    return pd.DataFrame(columns, pd.to_datetime(found["reading"]["x"]), dtype=float)


def test_a_logger_and_a_device_are_each_one_line_with_their_dates(month):
    rows = [row.split("\t") for row in month().locator("#spells tbody tr").all_inner_texts()]
    assert rows == [
        ["logger down", "all", "4 Jan 2026, 00:00", "9 Jan 2026, 23:00", "6 days"],
        ["dead device", "T_supply, T_return, T_tap", "14 Jan 2026, 00:00", "16 Jan 2026, 23:00", "3 days"],
    ]
    card = month("2026-01-08").locator("#subpage .alarm")
    assert card.locator("h2").inner_text().startswith("logger down")
    assert card.get_by_role("figure").count() == 3
    assert "band" not in card.inner_text()


def test_an_outage_shows_no_heat_where_much_was_expected(month, traces):
    page = month("2026-01-23 12:00")
    assert "loss of supply" in page.inner_text("#subpage h2")
    noon = lines(page, traces, "Readings of heat").loc["2026-01-23 12:00"]
    assert noon["reading"] == pytest.approx(0, abs=0.01)
    assert noon["expected"] > 80


def test_a_lost_night_stop_shows_its_nights_and_no_stray_reading(month, traces):
    page = month("2026-02-15")
    sensor = re.search(r"(\w+) has run at .* when it should rest", page.inner_text("#subpage .findings"))[1]
    assert page.inner_text("#subpage h2").startswith(f"unknown fault ({sensor})")
    nights = lines(page, traces, f"Close-up of {sensor}")["2026-02-03":].between_time("00:00", "03:00")
    assert len(nights) >= 4
    assert (nights["reading"] > 2 * nights["expected"]).all()
    assert lines(page, traces, "Readings of flow")["reading"].max() < 10
