"""The reports of an evaluation and of generation, the plant's page, and what all share."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from faultgraph.data import Recording, concatenate
from faultgraph.diagnosis import Diagnoser
from faultgraph.evaluation import evaluate
from faultgraph.plant import load_plant
from faultgraph.report import state_colours, write_evaluation_report
from faultgraph.report.generation import verdict, write_generation_report
from faultgraph.report.plant_page import write_plant_page
from faultgraph.report.words import percent, span
from faultgraph.simulation import simulate
from faultgraph.synthesis import Measures, Synthesis, compare, measure, synthesize

DRAW_ALL = "document.querySelectorAll('details').forEach(part => part.open = true); drawAll().then(() => {})"


def test_the_evaluation_report_leads_with_its_verdict_and_has_the_papers_figures(run, runs, opened, tmp_path):
    models = {name: Diagnoser(10, model=name, preset="paper", epochs=2) for name in ("trees", "congt")}
    write_evaluation_report(evaluate(runs, models, folds=2, jobs=1), tmp_path / "report.html")
    with opened(tmp_path / "report.html", phone=True) as page:
        page.evaluate(DRAW_ALL)
        assert page.locator(".chart").count() == page.locator(".js-plotly-plot").count()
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
        ticks = page.get_by_role("figure", name="Confusion matrix").first.locator(".ytick")
        assert set(ticks.all_text_contents()) == {"normal", *run.faults}
        # Each model's calibration error stands in the table and beside its diagram.
        errors = re.findall(r"([\d.]+) points", page.inner_text("main"))
        assert len(errors) == 4
        assert errors[:2] == errors[2:]


def test_the_papers_split_is_called_flattering(runs, opened, tmp_path):
    untimed = [replace(run, times=None, step=None) for run in runs]
    evaluation = evaluate(untimed, Diagnoser(10, model="trees", preset="paper"), split="windows", folds=1)
    write_evaluation_report(evaluation, tmp_path / "report.html")
    with opened(tmp_path / "report.html") as page:
        page.evaluate(DRAW_ALL)
        assert "flatters" in page.inner_text("h1")
        assert "nan" not in page.inner_text("main").lower().split()


def test_the_generation_report_has_no_blanks_when_the_history_is_one_export(opened, tmp_path):
    plant = load_plant("two-buildings")
    episodes = simulate(plant, 3, faults=["leak"])
    export = replace(concatenate(episodes), units={}, generated=False)
    made = synthesize(plant, [export], method="simulator", episodes=4, faults=["leak"])
    measures = measure(plant, made, [export])
    assert measures.by_state.notna().all(axis=None)
    write_generation_report(
        made, measures, compare(made.recordings, [export]), tmp_path / "report.html", plant
    )
    with opened(tmp_path / "report.html", phone=True) as page:
        assert page.inner_text("h1").startswith("The generated faults are")
        assert not {"–", "nan", "None"} & set(page.inner_text("main").split())
        assert all(re.search(r"\(.+\)$", title) for title in page.locator("h4").all_inner_texts())


def test_the_generations_verdict_follows_the_real_faults_that_are_recognised():
    def headline(**f1):
        made = Synthesis("jitter", [Recording("one", ("a",), np.zeros((1, 1)))], {}, 1, {}, [])
        table = pd.DataFrame({"two_sample_auc": 0.6, "f1": {"normal": 0.1} | f1})
        return verdict(made, Measures(table, table["f1"].mean(), np.nan, pd.DataFrame()))[0]

    assert headline(leak=0.9, jam=np.nan) == "The generated faults are fit to train on."
    assert headline(leak=0.9, jam=0.3).endswith("except for jam.")
    assert "too unlike" in headline(leak=0.5)
    assert "not checked" in headline(leak=np.nan)


def test_the_generations_verdict_says_why_faults_that_trees_tell_from_real_ones_are_of_use():
    made = Synthesis("jitter", [Recording("one", ("a",), np.zeros((1, 1)))], {}, 1, {}, [])
    table = pd.DataFrame({"f1": 0.9, "two_sample_auc": 0.93, "diversity": 1.4}, ["leak"])
    headline, account = verdict(
        made, Measures(table, 0.9, np.nan, pd.DataFrame(), {"leak": ["flow", "heat"]})
    )
    assert headline.endswith("fit to train on beside your real ones.")
    assert "real leak (AUC 0.93), mostly by flow and heat. They vary 1.4 times as much" in account


def test_a_click_on_the_plants_drawing_shows_a_components_sensors_and_rules(opened, tmp_path):
    plant = load_plant("two-buildings")
    write_plant_page(plant, tmp_path / "plant.html")
    with opened(tmp_path / "plant.html") as page:
        page.locator('[data-component="B1"] > text').first.click()
        about = page.inner_text(".about")
        assert "heat balance at B1" in about
        assert all((f"\n{name}:" in about) == (sensor.at == "B1") for name, sensor in plant.sensors.items())


def test_a_fault_keeps_its_colour_among_other_states():
    colours = state_colours(["leak", "jam", "unknown", "sensor_dead"])
    assert colours == state_colours(["normal", "jam", "leak"])
    assert colours["leak"] == state_colours(["leak"])["leak"] == state_colours(["bypass", "leak"])["leak"]
    many = state_colours(f"fault {number}" for number in range(18))
    assert len(set(many.values())) == len(many)


def test_numbers_read_as_people_say_them():
    assert [percent(share) for share in (0, 0.004, 0.5, 0.996, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
    assert [span(seconds) for seconds in (45, 150, 9000, 864_000)] == [
        "45 s",
        "2.5 min",
        "2.5 hours",
        "10 days",
    ]
    assert span(float("nan"), 1200) == "1,200 rows"
