import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultgraph.evaluation.metrics import confusion, state_scores, window_scores

STATES = ["normal", "jam", "leak"]


def table(pairs, confidence=0.9, fold=0):
    return pd.DataFrame(pairs, columns=["truth", "answer"]).assign(confidence=confidence, fold=fold)


@given(st.lists(st.tuples(st.sampled_from(STATES), st.sampled_from([*STATES, "unknown"])), min_size=1))
def test_scores_equal_their_definitions(pairs):
    truths, answers = zip(*pairs, strict=True)
    hits = {state: pairs.count((state, state)) for state in set(truths)}
    scores = window_scores(table(pairs))
    expected = {
        "accuracy": [truth == answer for truth, answer in pairs],
        "macro_recall": [n / truths.count(state) for state, n in hits.items()],
        "macro_precision": [n / max(answers.count(state), 1) for state, n in hits.items()],
        "macro_f1": [2 * n / (truths.count(state) + answers.count(state)) for state, n in hits.items()],
    }
    for key, terms in expected.items():
        assert scores[key] == pytest.approx(np.mean(terms))


def test_unknown_is_wrong_and_on_a_healthy_window_a_false_alarm():
    windows = table([("normal", "unknown"), ("normal", "normal"), ("leak", "leak"), ("leak", "no_data")])
    assert window_scores(windows)["false_alarm_rate"] == 0.5
    assert confusion(windows) == {
        "states": ["normal", "leak", "unknown", "no_data"],
        "counts": [[1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 0, 0], [0, 0, 0, 0]],
    }


def test_a_states_recall_comes_with_its_range_over_folds():
    windows = table([("leak", "leak"), ("leak", "leak"), ("leak", "jam"), ("jam", "jam")], fold=[0, 1, 1, 1])
    leak = state_scores(windows)["leak"]
    assert (leak["recall_min"], leak["recall"], leak["recall_max"]) == pytest.approx((0.5, 2 / 3, 1))


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    random = np.random.default_rng(0)
    confidence = random.uniform(0.4, 1, 20_000)
    for gap in 0, 0.2:
        right = random.random(len(confidence)) < confidence - gap
        windows = table([("leak", "leak" if r else "jam") for r in right], confidence)
        assert window_scores(windows)["calibration_error"] == pytest.approx(gap, abs=0.015)
