"""Training's optimiser, threads, generated healthy windows and limits."""

import copy
import threading
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, logit
from scipy.stats import norm

import faultgraph as fg
from faultgraph import parallel
from faultgraph.runtime.baselines.features import Features
from faultgraph.runtime.baselines.summaries import BASIC
from faultgraph.runtime.scoring.decision import UNKNOWN_STATE, Distances, Limits
from faultgraph.training.deciding.limits import HeldOut, fit_limits
from faultgraph.training.pace import Pace
from faultgraph.training.scoring.mixing import mirror_healthy
from faultgraph.training.scoring.networks import _AdamW
from faultgraph.training.settings import Budget


def test_the_optimiser_steps_as_pytorchs_class_does():
    torch.manual_seed(0)
    inputs, ours = torch.randn(20, 3), torch.nn.Linear(3, 2)
    theirs = copy.deepcopy(ours)
    optimiser, reference = _AdamW(ours, 0.05), torch.optim.AdamW(theirs.parameters(), 0.1, weight_decay=0.05)
    for _ in range(5):
        optimiser.descend(ours(inputs).square().mean(), 0.1)
        reference.zero_grad()
        theirs(inputs).square().mean().backward()
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_a_seed_gives_the_same_model_on_any_number_of_cores(loop, loop_history, monkeypatch):
    answers = []
    for cores, seed in (1, 3), (4, np.int64(3)):
        monkeypatch.setattr(parallel, "cores", lambda cores=cores: cores)
        diagnoser = fg.Diagnoser(10, epochs=1, seed=seed).fit(loop_history)
        answers.append(diagnoser.diagnose(loop("new", "blockage", seed=20)).windows)
    pd.testing.assert_frame_equal(*answers, check_exact=True)


def test_an_interruption_stops_the_networks_of_all_folds(loop_history):
    before, interruptions = set(threading.enumerate()), [KeyboardInterrupt]

    def progress(stage, done):
        if stage == "Training the networks" and threading.current_thread() in before and interruptions:
            raise interruptions.pop()

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(parallel, "cores", lambda: 2)
        fg.Diagnoser(10, epochs=10**6).fit(loop_history, progress)
    assert not [thread for thread in set(threading.enumerate()) - before if not thread.daemon]


def test_the_waiting_thread_takes_the_tasks_that_have_not_begun(monkeypatch):
    monkeypatch.setattr(parallel, "cores", lambda: 2)
    begun, released = threading.Event(), threading.Event()

    def blocked():
        begun.set()
        return released.wait(60)

    with parallel.meanwhile([blocked, released.set, partial(pow, 2, 3)]) as finish:
        begun.wait(60)
        assert finish() == [True, None, 8]


def test_mirroring_turns_levels_and_slopes_together_and_keeps_the_fold():
    table = pd.DataFrame({"state": "normal", "fold": [3, 3]})
    stage, features = Features(window=10, span=40, summaries=BASIC), np.ones((2, 5, 12), "f")
    made = mirror_healthy(stage, features, table, 400, np.random.default_rng(0))
    turned = made.features[:, 0, 0] < 0
    assert turned.mean() == pytest.approx(0.5, abs=0.1)
    assert (np.sign(made.features[turned]) == [-1, 1, -1, 1, -1, 1] * 2).all()
    assert (made.features[~turned] > 0).all()
    assert made.table.drop_duplicates().to_dict("records") == [
        {"state": "normal", "fold": 3, "generated": True, "judged": False}
    ]


def limit_on(healthy, faulty):
    """The limit on `p_normal` for 3% false alarms, from held-out windows with those probabilities."""
    normal = np.r_[healthy, faulty]
    labels = (np.arange(len(normal)) >= len(healthy)).astype(int)
    table = pd.DataFrame({"recording": labels}).assign(
        judged=True, generated=False, recovering=False, in_step=True
    )
    held = HeldOut(table, labels, np.c_[normal, 1 - normal], Distances(*np.ones((3, len(normal)))))
    return fit_limits(
        held, Pace(10, None, False, Budget(share=0.03)), np.random.default_rng(0)
    ).normal_probability


def test_a_dozen_healthy_windows_keep_new_ones_within_the_budget():
    """The lowest of twelve alone would be undercut by one new window in thirteen."""
    rng = np.random.default_rng(0)
    limits = [limit_on(expit(rng.normal(size=12)), [1e-4]) for _ in range(200)]
    assert 0.015 < norm.cdf(logit(limits), scale=1.5**0.5).mean() < 0.035  # new runs differ as well


def test_a_few_scattered_healthy_windows_do_not_put_the_limit_below_every_fault():
    faulty = np.linspace(0.010, 0.012, 100)
    assert np.mean(faulty < limit_on([0.05, 0.9, 0.99], faulty)) == pytest.approx(0.8, abs=0.02)


def test_a_run_that_looks_like_one_fault_hides_no_slight_case_of_another():
    normal = np.random.default_rng(0).uniform(0.6, 1, 1000)
    normal[:100] /= 10  # the first of ten runs
    table = pd.DataFrame({"recording": np.arange(1000) // 100})
    table = table.assign(judged=True, generated=False, recovering=False, in_step=True)
    probabilities = np.c_[normal, 0.9 * (1 - normal), 0.1 * (1 - normal)]
    held = HeldOut(table, np.zeros(1000, int), probabilities, Distances(*np.ones((3, 1000))))
    limits = fit_limits(held, Pace(10, None, False, Budget(share=0.03)), np.random.default_rng(0))
    assert (limits(probabilities, held.distances).state != 0).mean() < 0.11
    slight = np.array([[0.11, 0.89, 0], [0.11, 0, 0.89]])
    assert limits(slight, Distances(*np.ones((3, 2)))).state.tolist() == [0, 2]


@pytest.mark.parametrize(("leniency", "state"), [({}, 1), ({"leniency": 0.25}, UNKNOWN_STATE)])
def test_limits_without_a_leniency_keep_the_square_root_that_they_were_set_with(leniency, state):
    limits = Limits(normal_probability=0.5, healthy_distance=5, novelty=1, **leniency)
    apart = Distances(healthy=np.array([256.0]), unjudged=np.array([256.0]), fault=np.array([8.0]))
    assert limits(np.array([[0.1, 0.9]]), apart).state == [state]
