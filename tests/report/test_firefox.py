"""One report of each kind in Firefox: it opens, draws its charts, answers a click and prints."""

import re

import pytest

from faultgraph.cli import app
from faultgraph.io import write_recordings
from faultgraph.plant import load_plant
from faultgraph.report import write_diagnosis_report
from faultgraph.simulation import simulate


def printed_words(firefox):
    return " ".join(" ".join(firefox.printed()).split())


def test_a_daily_report_sorts_leads_on_goes_back_and_prints_its_sheet(mornings, firefox):
    today = mornings[1]
    firefox.open(today.report.as_uri())
    assert firefox.texts("#ranking tbody a") == list(today.ranking["asset"])
    firefox.click("#ranking th:nth-child(2) button")
    assert firefox.texts("#ranking tbody a") == sorted(today.days)
    firefox.click("#ranking a[href='#asset-S3']")
    assert firefox.texts("#subpage .annotation") == ["onset"]
    (sheet,) = firefox.printed()
    assert all(words in sheet for words in ("S3", "31 Jan 2025", "onset", "T_outdoor", "Found on site"))
    firefox.click(".back")
    assert firefox.texts("#news span") == ["New", "Ended", "Still open", "Silent"]
    assert "Which to visit first" in printed_words(firefox)


def test_a_plants_diagnosis_prints_charts_that_were_never_on_the_screen(run, diagnoser, firefox, tmp_path):
    write_diagnosis_report(diagnoser.diagnose(run("day", (0, 500, 600), rows=600)), tmp_path / "report.html")
    firefox.open((tmp_path / "report.html").as_uri())
    assert firefox.texts("h1") == [f"1 alarm is open: {run.faults[0]}."]
    assert re.search("Sure of its name.*onset.*Timeline.*Answers.*Every alarm", printed_words(firefox))


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    write_recordings(simulate(load_plant("two-buildings"), 3, rows=120, faults=["leak"]), folder)
    return f"{folder}/recordings --events {folder}/events.csv"


@pytest.mark.parametrize(
    ("words", "drawn"),
    [
        ("inspect {history} --report {out}/report.html", ".list td a"),
        ("evaluate {history} --models trees --window 10 --folds 2 --jobs 1 --out {out}", ".chart .ytick"),
        ("generate two-buildings {history} --method simulator --episodes 2 --out {out}", ".chart .ytick"),
        ("plant show two-buildings --out {out}/report.html", "svg.plant text"),
    ],
    ids=["inspect", "evaluate", "generate", "plant"],
)
def test_the_other_reports_draw_and_print(history, firefox, tmp_path, words, drawn):
    app(words.format(history=history, out=tmp_path).split(), standalone_mode=False)
    firefox.open((tmp_path / "report.html").as_uri())
    firefox.driver.execute_script("document.querySelector('.chart')?.scrollIntoView()")
    printed = printed_words(firefox)
    for text in *firefox.texts("h1, main.front h2"), firefox.texts(drawn)[0]:
        assert text in printed
    if words.startswith("inspect"):  # each recording's charts are on a page of its own
        firefox.click(drawn)
        assert firefox.texts("#subpage .ytick")
