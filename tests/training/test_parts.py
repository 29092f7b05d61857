"""The parts of the model against independent references."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import trim_mean
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score

import faultgraph as fg
from faultgraph import InputError
from faultgraph.diagnosis import GraphClassifier
from faultgraph.nn import NetworkSettings, SensorNetwork
from faultgraph.runtime.arrays import trimmed_mean
from faultgraph.runtime.baselines.relations import DENSE, SPARSE
from faultgraph.runtime.baselines.summaries import summarise
from faultgraph.runtime.scoring.scorers import Votes
from faultgraph.training.deciding.blend import fit_blend
from faultgraph.training.deciding.trust import calibration_error
from faultgraph.training.examples import in_folds, label_windows, with_generated
from faultgraph.training.scoring.linear import fit_linear
from faultgraph.training.scoring.networks import as_samples, logits_of, train_network
from faultgraph.training.scoring.recipes import Schedule
from faultgraph.training.scoring.scorers import TrainingSet
from faultgraph.training.scoring.trees import TreeRows, as_arrays, grow_forest, joined


@given(st.integers(0, 1000))
def test_the_forest_answers_as_scikit_learn_does(seed):
    rng = np.random.default_rng(seed)
    features, labels = rng.normal(size=(80, 5)).astype("f"), rng.choice([0, 1, 3], 80)
    grown = ExtraTreesClassifier(5, min_samples_leaf=2, random_state=seed).fit(features[:50], labels[:50])
    for tree in grown.estimators_:
        tree.classes_ = grown.classes_  # the forest's own trees count the classes from 0
    ours = as_arrays(grown.estimators_, 4)(features[:, None])
    np.testing.assert_allclose(ours[:, grown.classes_], grown.predict_proba(features), atol=1e-6)
    assert not ours[:, 2].any()


def test_joined_forests_vote_by_their_trees_and_skip_windows_without_weight():
    features = np.random.default_rng(0).normal(size=(200, 2, 3)).astype("f")
    labels = (features[:, 0, 0] > 0).astype(int)
    rows = TreeRows.of(features, labels, 2 * (labels & (features[:, 1, 1] > 0)))
    every, healthy = grow_forest(rows, np.ones(200), 3, 6, 0), grow_forest(rows, 1.0 - labels, 3, 2, 1)
    np.testing.assert_allclose(healthy(features), np.tile([1, 0, 0, 0], (200, 1)))
    both = joined([every, healthy])(features)
    np.testing.assert_allclose(both, (6 * every(features) + 2 * healthy(features)) / 8, atol=1e-6)


@given(st.integers(0, 1000))
def test_summaries_equal_their_formulas_with_gaps(seed):
    rng = np.random.default_rng(seed)
    signal = np.where(rng.random(50) < 0.05, np.nan, rng.normal(3, 2, 50))
    window, context = signal[-10:], signal[-40:]
    formulas = [
        np.nanmean(window),
        np.log(np.nanstd(window) + 0.002),
        np.nanmean(window[5:]) - np.nanmean(window[:5]),
        np.log(np.nanmean(np.abs(np.diff(window))) + 0.002),
        np.nanmean(context),
        np.log(np.nanstd(context) + 0.002),
    ]
    np.testing.assert_allclose(summarise(signal[None, :, None], 10)[0, 0], formulas)


@given(st.integers(0, 1000))
def test_the_trimmed_mean_is_scipys_of_the_present_rows(seed):
    rng = np.random.default_rng(seed)
    rows = np.where(rng.random(24) < 0.2, np.nan, rng.standard_cauchy(24))
    assert trimmed_mean(rows[None, :, None], 0.15).item() == pytest.approx(
        trim_mean(rows[~np.isnan(rows)], 0.15)
    )


def expected_values(rows, channel):
    model = fg.Diagnoser(10).fit(pd.DataFrame(rows).add_prefix("s")).fitted
    relations = model.assets[""].baselines[0].relations
    residuals = relations(rows[None], np.zeros(1), len(rows))[0].reshape(len(rows), 4, -1)
    return rows - residuals[:, channel] * relations.terms.scale


def test_expected_values_are_each_sensors_regression_on_the_others():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(5000, 1)) * [1, 2, -1] + rng.normal(size=(5000, 3)) + [5, 0, 100]
    regression = LinearRegression().fit(rows[:, 1:], rows[:, 0]).predict(rows[:, 1:])
    assert np.abs(expected_values(rows, DENSE)[:, 0] - regression).mean() < 0.08


def test_the_sparse_relation_finds_a_square_law_among_bystanders():
    rng = np.random.default_rng(0)
    rows = rng.uniform(-1, 1, (2000, 6))
    rows[:, 0] = rows[:, 4] ** 2 + rng.normal(0, 0.01, 2000)
    assert (rows - expected_values(rows, SPARSE))[:, 0].std() == pytest.approx(0.01, rel=0.1)


def test_the_blend_calibrates_overconfident_votes_and_finds_the_scorer_that_knows():
    rng = np.random.default_rng(0)
    truth, noise = rng.dirichlet([2, 2, 2], (2, 5000))
    labels = (rng.random((5000, 1)) > truth.cumsum(1)).sum(1)
    votes = Votes(truth**2 / (truth**2).sum(1, keepdims=True), noise, noise[::-1], np.zeros(5000))

    def error(probabilities):
        return calibration_error(probabilities.max(1), probabilities.argmax(1) == labels)

    blend = fit_blend(votes, labels, np.ones(5000), events=5000)
    assert error(votes.network) > 0.1
    assert error(blend(votes)) < 0.03
    assert blend.network_share > 0.9
    assert fit_blend(votes, labels, np.ones(5000), events=3).network_share < 0.5


@pytest.mark.parametrize("seen", [[0, 2], [0, 1, 3]])
def test_the_regression_answers_as_scikit_learn_and_all_but_rules_out_an_unseen_state(seen):
    rng = np.random.default_rng(0)
    labels = rng.choice(seen, 600)
    features = rng.normal(size=(600, 3, 2)).astype(np.float32) + labels[:, None, None] * np.float32([0.5, 0])
    ours = fit_linear(features, labels, np.ones(600), states=4)(features)
    inputs = np.hstack([flat := features.reshape(600, -1), abs(flat)])
    theirs = LogisticRegression(C=30 / 600, tol=1e-8).fit(inputs, labels).predict_proba(inputs)
    np.testing.assert_allclose(ours[:, seen], theirs, atol=0.03)
    assert np.delete(ours, seen, axis=1).max() < 0.01


def test_calibration_error_by_hand():
    confidence, right = np.array([0.95, 0.95, 0.55, 0.55]), np.array([1, 0, 1, 1])
    assert calibration_error(confidence, right) == pytest.approx((0.45 + 0.45) / 2)


def test_folds_hold_out_whole_recordings_or_blocks_that_share_no_row(loop, loop_history):
    history = [*loop_history, loop("once", "fouling", seed=30)]
    examples = in_folds(label_windows(history, 10, 2, fleet=False), seasonal=False, seed=0)
    table = examples.table.assign(start=examples.windows.start)
    assert (table.query("state != 'fouling'").groupby("recording")["fold"].nunique() == 1).all()
    once = table.query("state == 'fouling'")
    assert once["fold"].nunique() == 5
    for window in once[once["judged"]].itertuples():
        assert (abs(once["start"][once["fold"] != window.fold] - window.start) >= 10).all()


def test_a_copy_of_a_held_out_event_stays_out_of_that_folds_training(loop_history):
    copy = replace(loop_history[1], name="copy", generated=True)
    examples = label_windows([*loop_history, copy], 10, 10, fleet=False)
    made = examples.column("generated")
    real = in_folds(examples[np.flatnonzero(~made)], seasonal=False, seed=0)
    fold = real.table.groupby("recording")["fold"].first()
    host = next(number for number in (0, 3, 6) if fold[number] != fold[1])
    table = with_generated(real, examples[np.flatnonzero(made)], {"copy": (f"run{host}", "run1")}).table
    data = TrainingSet(np.empty(0), table, (), [])
    assert {n for n in range(5) if not data.outside(n)[table["generated"]].any()} == {fold[host], fold[1]}


def test_training_stops_early_and_keeps_the_best_epoch():
    torch.manual_seed(0)
    train, validation = (
        as_samples(
            torch.randn(60, 3, 4).numpy(), torch.randint(2, (60,)).numpy(), np.zeros(60, int), np.ones(60), 2
        )
        for _ in "ab"
    )
    network = SensorNetwork(3, 4, 2, NetworkSettings(width=16, layers=2))
    history = train_network(network, train, validation, Schedule(epochs=200, patience=5, learning_rate=0.01))
    kept = torch.nn.functional.cross_entropy(logits_of(network, validation.inputs), validation.targets)
    assert len(history) < 200
    assert kept.item() == pytest.approx(min(epoch.validation_loss for epoch in history), abs=1e-5)


def test_the_classifier_works_in_scikit_learn():
    rng = np.random.default_rng(0)
    windows, labels = rng.normal(size=(120, 4, 12)), np.array(["low", "high"] * 60)
    windows[labels == "high", 2] += 2
    assert cross_val_score(GraphClassifier(epochs=2), windows, labels, cv=2).mean() > 0.9
    with pytest.raises(InputError, match="three axes"):
        GraphClassifier().fit(windows[:, 0], labels)
