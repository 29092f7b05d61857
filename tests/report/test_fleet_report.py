"""The report of a fleet's diagnosis."""

import re

import pytest

from faultgraph.diagnosis import Diagnoser
from faultgraph.report import write_diagnosis_report
from faultgraph.simulation.fleet import Planned, simulate_fleet

COLD = [
    Planned(2, "hot_water_cold", 9, "2025-02-20"),
    Planned(0, "hot_water_cold", 9, "2025-02-05", "2025-02-10"),
]


@pytest.fixture(scope="module")
def fleet():
    return simulate_fleet(4, "2024-11-01", "2025-03-01", COLD)


@pytest.fixture(scope="module")
def diagnoser(fleet):
    return Diagnoser(fleet=True, model="trees").fit([asset[:"2025-01"] for asset in fleet])


def test_it_opens_on_the_ranking_which_sorts_filters_and_leads_on(diagnoser, fleet, opened, traces, tmp_path):
    diagnosis = diagnoser.diagnose([asset["2025-02":] for asset in fleet])
    write_diagnosis_report(diagnosis, tmp_path / "report.html")
    with opened(tmp_path / "report.html", phone=True) as page:
        assert page.inner_text("h1") == "1 of 4 assets needs a visit. Start with S03: unknown fault."
        rows = page.locator("main.front > :first-child tbody tr:visible")
        assert rows.locator("a").all_inner_texts() == list(diagnosis.ranking["asset"])
        assert re.search(
            r"20 Feb 2025.*hot_water_supply −(9|8.9|9.1)\sK.*\d%", rows.first.inner_text(), re.DOTALL
        )
        limit, course = rows.first.locator("path").evaluate_all(
            "all => all.map(one => one.getAttribute('d'))"
        )
        dotted, levels = int(limit[3:].split("H")[0]), [int(y) for y in re.findall(r"\d+", course)[1::2]]
        assert levels[0] > dotted > levels[-1]  # from the top
        page.locator("#ranking").get_by_role("button", name="Asset").click()
        assert rows.locator("a").all_inner_texts() == ["S01", "S02", "S03", "S04"]
        page.get_by_label("All assets").select_option("unknown fault")
        assert rows.count() == 1
        rows.click()
        page.wait_for_selector("#subpage h1")
        assert page.inner_text("#subpage h1") == "S03"
        assert traces(page, "Readings of hot_water_supply (°C)")[-1]["y"][-1] == pytest.approx(48, abs=1)
        assert len(traces(page, "Carpet of heat (kW)")[0]["x"]) == 28


def test_a_daily_job_reports_alarms_that_began_earlier_and_assets_that_sent_nothing(
    diagnoser, fleet, opened, tmp_path
):
    diagnoser.diagnose([asset["2025-02":"2025-02-26"] for asset in fleet], state=tmp_path / "state")
    for sent, day, words in (fleet, "2025-02-27", "Timeline"), (fleet[:2], "2025-02-28", "no new readings"):
        diagnosis = diagnoser.diagnose([asset[day:day] for asset in sent], state=tmp_path / "state")
        write_diagnosis_report(diagnosis, tmp_path / "report.html")
        with opened(tmp_path / "report.html") as page:
            page.locator("#ranking").get_by_role("link", name="S03").click()
            page.wait_for_selector("#subpage h1")
            assert re.search(
                "20 Feb 2025.*" + words + "|" + words + ".*20 Feb 2025",
                page.inner_text("#subpage"),
                re.DOTALL,
            )
            page.evaluate("drawAll().then(() => {})")
