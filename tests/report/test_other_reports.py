"""The reports of an evaluation and of generation, the plant's page, and what all share."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from faultgraph.data import Recording, concatenate
from faultgraph.diagnosis import Diagnoser
from faultgraph.evaluation import evaluate
from faultgraph.plant import load_plant
from faultgraph.report import state_colours, write_evaluation_report
from faultgraph.report.generation import verdict, write_generation_report
from faultgraph.report.plant_page import write_plant_page
from faultgraph.report.words import in_words, percent, span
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
        matrix = page.get_by_role("table", name="Confusion matrix").first
        matrix.evaluate("table => { table.style.minWidth = '900px'; table.parentNode.scrollLeft = 900; }")
        names = matrix.get_by_role("rowheader")
        assert set(names.all_inner_texts()) == {"normal", *run.faults}
        assert 0 <= names.first.bounding_box()["x"] < 40  # it stays in sight
        # Each model's calibration error stands in the table and beside its diagram.
        errors = re.findall(r"([\d.]+) points", page.inner_text("main"))
        assert len(errors) == 4
        assert errors[:2] == errors[2:]


def test_every_figure_of_a_fleets_evaluation_is_that_of_its_json(run, opened, tmp_path):
    """One fault is logged on two assets and the other on one, so its windows cannot be scored."""
    faults = [(0, 205, 300)], [(0, 205, 300)], [(1, 205, 300)], [], []
    assets = [run(f"S{n}", *own, rows=400, seed=n) for n, own in enumerate(faults)]
    assets[3].values[200:300, 2] += 9  # which nobody logged
    diagnoser = Diagnoser(10, model="trees", fleet=True, generator=None)
    evaluation = evaluate(assets, diagnoser, split="assets", folds=4, jobs=1)
    evaluation.write_metrics(tmp_path / "metrics.json")
    write_evaluation_report(evaluation, tmp_path / "report.html")
    (model,) = json.loads((tmp_path / "metrics.json").read_text())["models"].values()
    counts, by_fold = model["operator"], [100 * fold["accuracy"] for fold in model["folds"]]
    caught, events, named = (counts[name] for name in ("events_caught", "events", "events_named"))
    hours, alarms, accuracy = 24 * counts["healthy_days"], counts["false_alarms"], 100 * model["accuracy"]
    wait, worst = counts["median_delay_s"] / 60, counts["longest_delay_s"] / 60

    def assert_figures(selector, *expected):
        """Each to the digits that it has."""
        shown = re.findall(r"(?<![\w.])\d[\d,]*\.?\d*", " ".join(selector.all_inner_texts()))
        assert len(shown) == len(expected), shown
        for text, value in zip(shown, expected, strict=True):
            last_digit = 10.0 ** -len(text.partition(".")[2])
            assert float(text.replace(",", "")) == pytest.approx(value, abs=0.501 * last_digit), shown

    with opened(tmp_path / "report.html") as page:
        assert "a day for each asset" in page.inner_text(".lead")
        assert_figures(page.locator("h1"), caught, events, named)
        windows = model["windows"], model["windows_left_out"]
        assert_figures(
            page.locator(".lead"), alarms, hours, counts["false_alarms_per_day"], wait, accuracy, *windows
        )
        tiles = caught, events, events - caught, caught - named, alarms, hours, wait, worst
        assert_figures(page.locator(".tile"), *tiles, accuracy, min(by_fold), max(by_fold))
        rows = page.locator("section", has_text="Fault by fault").locator("tbody tr").all()
        for row, state in zip(rows, model["states"].values(), strict=True):
            figures = state["windows"], 100 * state["recall"], 100 * state["precision"]
            assert_figures(row.locator("td:nth-child(n + 5):not(:last-child)"), *figures)
        shares = [100 * count / sum(row) for row in model["confusion"]["counts"] for count in row if count]
        assert_figures(page.locator(".confusion td"), *shares)
        keys = "accuracy", "macro_precision", "macro_recall", "macro_f1", "false_alarm_rate"
        scores = [100 * part[key] for key in keys for part in (model, model["std"])]
        scores += [100 * model["pooled"]["calibration_error"], caught, events, alarms]
        assert_figures(page.locator("section", has_text="Macro-F1").locator("td"), *scores)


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
        for row, (_, line) in zip(
            page.locator("table").first.locator("tbody tr").all(), measures.by_state.iterrows(), strict=True
        ):
            shown = sorted(map(float, row.locator(".num").all_inner_texts()))
            assert shown == pytest.approx(sorted(line), abs=0.0051)  # the lines of measures.csv
        assert not {"–", "nan", "None"} & set(page.inner_text("main").split())
        assert all(re.search(r"\(.+\)$", title) for title in page.locator("h4").all_inner_texts())


def test_the_generations_verdict_follows_the_real_faults_that_are_recognised():
    def headline(**f1):
        made = Synthesis("jitter", [Recording("one", ("a",), np.zeros((1, 1)))], {}, 1, {}, [])
        table = pd.DataFrame({"two_sample_auc": 0.6, "f1": {"normal": 0.1} | f1})
        return verdict(made, Measures(table, table["f1"].mean(), np.nan, pd.DataFrame()))[0]

    assert headline(leak=0.9, jam=np.nan) == "The generated faults are fit to train on."
    assert headline(leak=0.9, jam=0.3).endswith("except for jam.")
    assert "only those of leak are fit" in headline(leak=0.9, jam=0.3, drift=0.1)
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
        assert "Broken when the heat meter of B1 reads … kW more than its flow" in about
        page.locator("svg text", has_text="main").first.click()
        assert page.inner_text(".about h3") == "supply_main"


def test_a_long_list_on_the_plants_page_can_be_opened(opened, tmp_path):
    plant = load_plant("substation")
    write_plant_page(plant, tmp_path / "plant.html")
    with opened(tmp_path / "plant.html") as page:
        page.locator('[data-component="substation"] > text').first.click()
        more = page.locator("details.short").first
        summary = more.inner_text()
        more.get_by_text(re.compile(r"and \d+ more")).click()
        assert len(more.inner_text()) > len(summary)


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
    assert in_words("aaabcdeeee") == "a (3 times), b and 6 others"
    assert span(float("nan"), 1200) == "1,200 rows"
