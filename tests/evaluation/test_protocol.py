"""Whole evaluations on a small rig with planted faults."""

import re
from dataclasses import replace

import numpy as np
import pytest

from faultgraph.data import Event
from faultgraph.data.splits import split_time
from faultgraph.diagnosis import Diagnoser
from faultgraph.errors import InputError
from faultgraph.evaluation import evaluate
from faultgraph.report import write_evaluation_report


def trees(**settings):
    """The preset fits once instead of five times, which keeps these tests quick."""
    return Diagnoser(10, model="trees", preset="paper", **settings)


def answers(evaluation):
    return [trial.answers for model in evaluation.models.values() for trial in model.trials]


@pytest.fixture(scope="module")
def baseline(rig):
    return evaluate(rig, trees(), folds=2, jobs=1)


def test_planted_faults_are_caught_two_windows_after_they_begin(baseline):
    metrics = baseline.metrics["models"]["trees"]
    assert baseline.metrics["split"] == "recordings"
    assert metrics["accuracy"] == metrics["macro_f1"] == 1
    assert metrics["windows"] == 4 * 20
    counts = metrics["operator"]
    assert (counts["events_named"], counts["false_alarms"], counts["median_delay_s"]) == (4, 0, 19 * 60)


def test_noise_scores_as_chance(rig):
    """Labels that the readings say nothing of can be told only by a model that has seen the test rows."""
    noise = [
        replace(r, values=np.random.default_rng(n).normal(size=r.values.shape)) for n, r in enumerate(rig)
    ]
    for split, data in ("recordings", noise), ("recordings", noise[1:3]), ("windows", noise):
        assert (
            evaluate(data, trees(), split=split, folds=2, jobs=1).metrics["models"]["trees"]["macro_f1"] < 0.6
        )


@pytest.mark.parametrize(("split", "kept", "kind"), [("recordings", 2, "blocks"), ("windows", 4, "windows")])
def test_changing_held_out_rows_changes_nothing_that_is_fitted(rig, split, kept, kind):
    data, network = rig[1 : 1 + kept], Diagnoser(5, model="gcn", preset="paper", epochs=2)
    before = evaluate(data, network, split=split, folds=2, jobs=1)
    changed = [replace(recording, values=recording.values.copy()) for recording in data]
    for place, first, stop in before.split.folds[0].test:
        changed[place].values[first:stop] *= 100
    after = evaluate(changed, network, split=split, folds=2, jobs=1)
    assert after.split.kind == kind
    one, other = (evaluation.models["gcn"].trials[0] for evaluation in (before, after))
    assert one.history == other.history != {}
    assert one.answers != other.answers


def test_an_event_is_not_named_from_rows_that_were_trained_on(rig):
    """The leak's last third looks like a jam. The fold that tests it has trained on the rest."""
    leak, jam = (replace(run, values=run.values.copy()) for run in rig[1:3])
    leak.values[170:] += [-8, 8, 0]
    evaluation = evaluate([leak, jam], trees(), folds=3, jobs=1)
    assert evaluation.split.kind == "blocks"
    assert (0, 170, 200) in evaluation.split.folds[2].test
    assert [alarm.fault for alarm in evaluation.models["trees"].trials[2].alarms] == ["jam", "jam"]


def test_a_fault_seen_once_is_named_and_not_scored(rig):
    data = [*rig[:3], replace(rig[3], events=(Event(100, 199, "rare"),))]
    data[2] = replace(rig[0], name="third", values=rig[0].values + 0.01)
    model = evaluate(data, trees(), folds=2, jobs=1).metrics["models"]["trees"]
    assert model["unjudged"] == ["rare"]
    assert list(model["states"]) == ["normal", "leak"]
    assert (model["operator"]["events"], model["operator"]["events_named"]) == (4, 3)


def test_an_interrupted_run_resumes_and_other_runs_reuse_nothing(rig, baseline, tmp_path):
    def run(data=rig, diagnoser=None, **options):
        return evaluate(data, diagnoser or trees(), folds=2, store=tmp_path, jobs=1, **options)

    def interrupt(stage, fraction):
        if fraction:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(progress=interrupt)
    resumed = run()
    assert resumed.reused == 1
    assert answers(resumed) == answers(baseline)
    assert run().metrics == resumed.metrics

    next(tmp_path.iterdir()).write_text('{"answers": [')
    assert run().reused == 1

    nudged = rig[0].values.copy()
    nudged[7, 1] += 1e-9
    assert run([replace(rig[0], values=nudged), *rig[1:]]).reused == 0
    assert run([replace(rig[0], events=(Event(101, 199, "leak"),)), *rig[1:]]).reused == 0
    assert run(diagnoser=trees(false_alarms=0.01)).reused == 0


def test_processes_give_the_same_answers(rig, baseline):
    assert answers(evaluate(rig, trees(), folds=2, jobs=2)) == answers(baseline)


def test_a_dask_cluster_does_the_work_and_gives_the_same_answers(rig, baseline):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **local) as cluster:
        evaluation = evaluate(rig, trees(), folds=2, dask=cluster.scheduler_address)
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) == 2
    assert answers(evaluation) == answers(baseline)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"split": "random"}, "no split"),
        ({"diagnosers": {"a": trees(), "b": Diagnoser(10, model="tres")}}, '^There is no model "tres"'),
        ({"diagnosers": {"a": Diagnoser(10), "b": Diagnoser(20)}}, "same window"),
        ({"diagnosers": Diagnoser(500)}, "shorter than one window"),
    ],
)
def test_mistakes_are_refused_before_any_training(rig, arguments, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(rig, **arguments, progress=lambda *_: pytest.fail("training began"))


def test_a_split_by_time_trains_on_the_past_alone(building):
    recording = building(days=100)
    folds = split_time([recording], 6, 2).folds
    assert [fold.test for fold in folds] == [((0, 1200, 1800),), ((0, 1800, 2400),)]
    for fold in folds:
        (seen,) = fold.training([recording])
        assert list(np.flatnonzero(~np.isnan(seen.values).all(1))) == list(range(fold.test[0].first))


def test_with_no_fault_log_it_counts_false_alarms_and_plants_faults(building, tmp_path):
    evaluation = evaluate([building(start="2024-11-15", days=90)], folds=1)
    assert evaluation.split.kind == "time"
    metrics = evaluation.metrics["models"]["default"]
    assert (metrics["operator"]["healthy_days"], metrics["operator"]["false_alarms_per_year"]) == (45, 0)
    smallest = {entry["sensor"]: entry["offset"] for entry in metrics["sensitivity"]}
    assert 0.1 < smallest["T_tap"] < 1  # its noise is 0.2
    shapes = evaluation.models["default"].shapes.set_index(["sensor", "shape"])
    assert list(shapes.loc["T_tap"].index) == ["offset", "drift", "noise", "swing", "some hours", "stuck"]
    assert shapes.loc["T_tap", "caught"].all()
    assert shapes.loc[("T_tap", "drift"), "size"] >= smallest["T_tap"]
    assert shapes.loc["flow", "caught"][["stop", "lost rest"]].all()
    assert shapes.loc[("flow", "stop"), "delay_s"] < 86_400
    write_evaluation_report(evaluation, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "no fault was logged" in page
    assert "answered right" not in page
    assert f"<b>{shapes['caught'].sum()} of {len(shapes)}</b>" in page
    cells = re.findall(r'data-label="([a-z ]+)">([\d.,]+|caught|missed)', page)
    for (shape, shown), entry in zip(cells, metrics["shapes"], strict=True):
        assert (shape, shown == "missed") == (entry["shape"], not entry["caught"])
        if shown[0].isdigit():
            assert float(shown.replace(",", "")) == entry["size"]
