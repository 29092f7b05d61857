"""What every model must do."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import faultgraph as fg
from faultgraph.diagnosis import MODELS

SETTINGS = {name: {"model": name, "epochs": 2} for name in MODELS} | {
    preset: {"preset": preset, "epochs": 3} for preset in ("paper", "paper-protocol")
}


@pytest.fixture(scope="module", params=SETTINGS)
def model(request, loop_history):
    return fg.Diagnoser(window=10, **SETTINGS[request.param]).fit(loop_history)


@pytest.fixture(scope="module")
def new(loop):
    return loop("new", "blockage", seed=20)


def assert_same(left, right):
    pd.testing.assert_frame_equal(left.reset_index(drop=True), right.reset_index(drop=True), atol=1e-5)


def test_it_finds_the_fault_in_a_new_run(model, new):
    if model.preset == "paper":
        pytest.skip("the model as printed cannot tell which sensor is which")
    answers = model.diagnose(new).windows["fault"]
    assert (answers[:12] == "normal").mean() >= 0.75
    assert (answers[12:] == "blockage").mean() >= 0.8


def test_windows_have_the_stated_columns_and_probabilities(model, new):
    windows = model.diagnose(new).windows
    assert list(windows) == [
        *("recording", "start", "end", "fault", "confidence"),
        *("p_normal", "p_blockage", "p_cavitation"),
    ]
    assert list(windows["start"]) == list(new.times[::10])
    assert list(windows["end"]) == list(new.times[9::10])
    np.testing.assert_allclose(windows.filter(like="p_").sum(axis=1), 1, atol=1e-5)


def test_the_same_seed_gives_the_same_file(model, loop_history, tmp_path):
    model.save(tmp_path / "first.fgm")
    clone(model).fit(loop_history).save(tmp_path / "second.fgm")
    assert (tmp_path / "first.fgm").read_bytes() == (tmp_path / "second.fgm").read_bytes()


def test_a_saved_model_answers_alike_with_the_columns_in_any_order(model, new, tmp_path):
    model.save(tmp_path / "loop.fgm")
    loaded = fg.Diagnoser.load(tmp_path / "loop.fgm")
    reversed_columns = replace(new, sensors=new.sensors[::-1], values=new.values[:, ::-1])
    assert_same(loaded.diagnose(reversed_columns).windows, model.diagnose(new).windows)
    assert_same(loaded.diagnose(reversed_columns).alarms, model.diagnose(new).alarms)
    assert loaded.get_params() == model.get_params()
    assert loaded.trust_ == model.trust_


def test_an_answer_reads_no_later_row(model, new):
    cut = replace(new, values=new.values[:150], times=new.times[:150], events=())
    assert_same(model.diagnose(cut).windows, model.diagnose(new).windows[:15])


def test_an_answer_depends_on_neither_stride_nor_clock_nor_distance_from_the_start(model, new):
    whole = model.diagnose(new).windows
    assert_same(model.diagnose(new, stride=5).windows[::2], whole)
    late = replace(new, name="other", values=new.values[100:], times=new.times[:200], events=())
    assert_same(model.diagnose(late).windows.iloc[3:, 3:], whole.iloc[13:, 3:])


def test_gaps_never_give_nan_and_a_blank_window_is_no_data(model, new):
    values = np.where(np.random.default_rng(0).random(new.values.shape) < 0.03, np.nan, new.values)
    values[50:60], values[200, 0] = np.nan, np.inf
    windows = model.diagnose(replace(new, values=values)).windows
    assert windows["fault"][5] == "no_data"
    assert windows.drop(5).notna().all().all()


def test_a_stream_is_answered_as_a_batch_is(model, new):
    monitor = fg.Monitor(model)
    rows = pd.DataFrame(new.values, columns=new.sensors).assign(time=new.times)
    live = pd.concat(monitor.feed(rows[first : first + 37]).windows for first in range(0, len(rows), 37))
    batch = model.diagnose(new).windows
    assert list(live["fault"]) == list(batch["fault"])
    np.testing.assert_allclose(live.filter(like="p_").astype(float), batch.filter(like="p_"), atol=1e-5)
