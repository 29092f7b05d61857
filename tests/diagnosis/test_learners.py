"""The parts of the model against independent references."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

from faultgraph import InputError
from faultgraph.diagnosis import GraphClassifier, calibration_error
from faultgraph.diagnosis.decision import Votes, fit_blend
from faultgraph.diagnosis.examples import fold_of_recordings, in_folds, label_windows
from faultgraph.diagnosis.expectation import fit_expectation
from faultgraph.diagnosis.forest import Forest
from faultgraph.diagnosis.summaries import summarise
from faultgraph.diagnosis.training import Samples, Schedule, logits_of, train_network
from faultgraph.nn import NetworkSettings, SensorNetwork


@given(st.integers(0, 1000))
def test_the_forest_answers_as_scikit_learn_does(seed):
    rng = np.random.default_rng(seed)
    features, labels = rng.normal(size=(80, 5)).astype("f"), rng.choice([0, 1, 3], 80)
    grown = ExtraTreesClassifier(5, min_samples_leaf=2, random_state=seed).fit(features[:50], labels[:50])
    ours = Forest.of(grown, 4)(torch.tensor(features)).numpy()
    np.testing.assert_allclose(ours[:, grown.classes_], grown.predict_proba(features), atol=1e-6)
    assert not ours[:, 2].any()


@given(st.integers(0, 1000))
def test_summaries_equal_their_formulas_with_gaps(seed):
    rng = np.random.default_rng(seed)
    signal = np.where(rng.random(50) < 0.05, np.nan, rng.normal(3, 2, 50))
    window, context = signal[-10:], signal[-40:]
    expected = [
        np.nanmean(window),
        np.log(np.nanstd(window) + 0.002),
        np.nanmean(window[5:]) - np.nanmean(window[:5]),
        np.log(np.nanmean(np.abs(np.diff(window))) + 0.002),
        np.nanmean(context),
        np.log(np.nanstd(context) + 0.002),
    ]
    np.testing.assert_allclose(summarise(torch.tensor(signal)[None], 10)[0], expected)


def test_expected_values_are_each_sensors_regression_on_the_others():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(5000, 3, 1)) * [1, 2, -1] + rng.normal(size=(5000, 3, 3)) + [5, 0, 100]
    now = rows[:, -1]
    expected = fit_expectation(rows, now.mean(0), now.std(0)).expected(torch.tensor(now)[None])[0]
    regression = LinearRegression().fit(now[:, 1:], now[:, 0]).predict(now[:, 1:])
    assert np.abs(expected[:, 0].numpy() - regression).mean() < 0.08


def test_the_sparse_relation_finds_a_square_law_among_bystanders():
    rng = np.random.default_rng(0)
    rows = rng.uniform(-1, 1, (2000, 3, 6))
    rows[..., 0] = rows[..., 4] ** 2 + rng.normal(0, 0.01, (2000, 3))
    expectation = fit_expectation(rows, rows[:, -1].mean(0), rows[:, -1].std(0))
    residual = expectation(torch.tensor(rows))[:, -1, 1, 0] * expectation.scale[0]
    assert residual.std() == pytest.approx(0.01, rel=0.1)


def test_the_blend_calibrates_overconfident_votes():
    generator = torch.Generator().manual_seed(0)
    truth = torch.randn(5000, 3, generator=generator).softmax(1)
    labels = torch.multinomial(truth, 1, generator=generator)[:, 0].numpy()
    votes = Votes(*[(truth.log() * 2).softmax(1)] * 2)

    def error(probabilities):
        return calibration_error(probabilities.amax(1).numpy(), probabilities.argmax(1).numpy() == labels)

    assert error(votes.trees) > 0.1
    assert error(fit_blend(votes, labels, np.ones(5000))(votes)) < 0.03


def test_calibration_error_by_hand():
    confidence, right = np.array([0.95, 0.95, 0.55, 0.55]), np.array([1, 0, 1, 1])
    assert calibration_error(confidence, right) == pytest.approx((0.45 + 0.45) / 2)


def test_folds_hold_out_whole_recordings_or_blocks_that_share_no_row(loop, loop_history):
    history = [*loop_history, loop("once", "fouling", seed=30)]
    examples = in_folds(label_windows(history, 10, 2, np.random.default_rng(0)), fold_of_recordings(history))
    table = examples.table.assign(start=examples.windows.start)
    assert (table.query("state != 'fouling'").groupby("recording")["fold"].nunique() == 1).all()
    once = table.query("state == 'fouling'")
    assert once["fold"].nunique() == 5
    for window in once[once["judged"]].itertuples():
        assert (abs(once["start"][once["fold"] != window.fold] - window.start) >= 10).all()


def test_training_stops_early_and_keeps_the_best_epoch():
    torch.manual_seed(0)
    train, validation = (
        Samples(torch.randn(60, 3, 4), torch.randint(2, (60,)), torch.ones(60)) for _ in "ab"
    )
    network = SensorNetwork(3, 4, 2, NetworkSettings(width=16, layers=2))
    history = train_network(network, train, validation, Schedule(epochs=200, patience=5, learning_rate=0.01))
    kept = torch.nn.functional.cross_entropy(logits_of(network, validation.inputs), validation.labels)
    assert len(history) < 200
    assert kept.item() == pytest.approx(min(epoch.validation_loss for epoch in history), abs=1e-5)


def test_the_classifier_works_in_scikit_learn():
    rng = np.random.default_rng(0)
    windows, labels = rng.normal(size=(120, 4, 12)), np.array(["low", "high"] * 60)
    windows[labels == "high", 2] += 2
    assert cross_val_score(GraphClassifier(epochs=2), windows, labels, cv=2).mean() > 0.9
    with pytest.raises(InputError, match="three axes"):
        GraphClassifier().fit(windows[:, 0], labels)
