import re
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import faultgraph as fg


def trees(history, **settings):
    return fg.Diagnoser(**{"window": 10, "model": "trees"} | settings).fit(history)


def with_column(recording, sensor, readings, rows=slice(None)):
    values = recording.values.copy()
    values[rows, recording.sensors.index(sensor)] = readings
    return replace(recording, values=values)


def plus_column(recording, sensor, readings):
    return replace(recording, sensors=(*recording.sensors, sensor), values=np.c_[recording.values, readings])


@pytest.mark.parametrize(("fault", "sensor"), [("blockage", "inlet"), ("cavitation", "outlet")])
def test_the_planted_sensor_comes_first_and_the_alarm_goes_with_it(diagnoser, loop, fault, sensor):
    new = loop("new", fault, seed=21)
    (alarm,) = diagnoser.diagnose(new).alarms.itertuples()
    assert (alarm.fault, alarm.sensors.split("; ")[0], alarm.open) == (fault, sensor, True)
    assert abs(alarm.start - new.times[120]) <= pd.Timedelta("10min")
    assert fault not in set(diagnoser.diagnose(with_column(new, sensor, np.nan)).alarms["fault"])
    assert list(diagnoser.diagnose(with_column(new, "level", np.nan)).alarms["fault"]) == [
        "sensor_dead",
        fault,
    ]


def test_an_explanation_gives_the_planted_size_in_its_unit(diagnoser, loop):
    diagnosis = diagnoser.diagnose(loop("new", "blockage", seed=22))
    name, _, size, rest = diagnosis.alarms["explanation"][0].removeprefix("blockage: ").split(" ", 3)
    assert (name, float(size)) == ("inlet", pytest.approx(0.8, abs=0.1))
    assert re.match(r"bar above the expected [\d.]+ bar since 23 March 02:00", rest)
    assert (diagnosis.alarms["severity"][0], diagnosis.alarms["unit"][0]) == (
        pytest.approx(0.8, abs=0.1),
        "bar",
    )
    trace = diagnosis.traces(0).query("sensor == 'inlet'")
    assert (trace["reading"] - trace["expected"])[-100:].mean() == pytest.approx(0.8, abs=0.05)


def test_a_numbered_sensor_does_not_read_as_an_amount(loop_history, loop):
    def numbered(recording):
        return replace(recording, sensors=tuple(map(str, range(len(recording.sensors)))), units={})

    new = loop("new", "blockage", seed=22)
    (alarm,) = trees(list(map(numbered, loop_history))).diagnose(numbered(new)).alarms.itertuples()
    assert alarm.explanation.startswith(f"blockage: sensor {new.sensors.index('inlet')} is 0.")


def test_a_fault_that_was_never_logged_is_unknown(diagnoser, loop):
    diagnosis = diagnoser.diagnose(loop("new", "fouling", seed=23))
    assert (diagnosis.windows["fault"][12:] == "unknown").mean() >= 0.9
    assert diagnosis.alarms["sensors"].iloc[-1].startswith("supply")


def test_an_alarm_ends_with_its_fault(diagnoser, loop):
    healthy, faulty = loop("new", seed=25), loop("new", "blockage", seed=25)
    mended = with_column(faulty, "inlet", healthy.values[200:, 1], slice(200, None))
    (alarm,) = diagnoser.diagnose(mended).alarms.itertuples()
    assert (alarm.fault, alarm.open) == ("blockage", False)
    assert mended.times[199] <= alarm.end <= mended.times[209]


def test_a_known_fault_keeps_its_name_when_it_comes_stronger(diagnoser, loop):
    new = loop("new", "blockage", seed=26)
    stronger = with_column(new, "inlet", new.values[120:, 1] + 0.8, slice(120, None))
    assert (diagnoser.diagnose(stronger).windows["fault"][13:] == "blockage").mean() >= 0.9


def test_with_no_fault_log_it_tells_normal_from_unknown(loop):
    detector = fg.Diagnoser(window=10).fit([loop(f"run{seed}", seed=seed) for seed in range(5)])
    answers = detector.diagnose(loop("new", "blockage", seed=24)).windows["fault"]
    assert set(answers[12:]) == {"unknown"}
    assert (answers[:12] == "normal").mean() >= 0.9


def test_the_false_alarm_rate_holds_on_new_runs_when_faults_are_invisible(loop):
    invisible = (fg.Event(300, 599, "nothing"),)
    history = [replace(loop(f"run{seed}", seed=seed, rows=600), events=invisible) for seed in range(15)]
    new = [loop(f"new{seed}", seed=seed, rows=600) for seed in range(30, 50)]
    rare, often = (
        (trees(history, false_alarms=rate).diagnose(new).windows["fault"] != "normal").mean()
        for rate in (0.02, 0.2)
    )
    assert rare <= 0.02
    assert 0.05 <= often <= 0.2  # the folds' noise cancels in their joint vote, so less than all is spent


@pytest.mark.parametrize(("reading", "problem"), [(np.nan, "dead"), (-39.9, "dead"), (25.0, "frozen")])
def test_a_failed_sensor_is_reported_and_diagnosis_goes_on(diagnoser, loop, reading, problem):
    new = with_column(loop("new", "blockage", seed=25), "return", reading, slice(50, None))
    diagnosis = diagnoser.diagnose(new)
    assert diagnosis.sensors.to_numpy().tolist() == [
        ["new", "return", problem, new.times[50], new.times[-1], 25]
    ]
    assert list(diagnosis.alarms["fault"]) == [f"sensor_{problem}", "blockage"]
    assert (diagnosis.alarms["sensors"][0], diagnosis.alarms["start"][0]) == ("return", new.times[50])


def test_a_logger_that_repeats_its_last_row_is_no_data(diagnoser, loop):
    new = loop("new", seed=26)
    stuck = replace(new, values=np.r_[new.values[:100], np.tile(new.values[99], (200, 1))])
    assert set(diagnoser.diagnose(stuck).windows["fault"][10:]) == {"no_data"}


def test_an_absent_column_is_refused_unless_allowed(diagnoser, loop):
    new = loop("new", "blockage", seed=27)
    fewer = replace(new, sensors=new.sensors[:-1], values=new.values[:, :-1])
    with pytest.raises(fg.InputError, match='no sensor "level"'):
        diagnoser.diagnose(fewer)
    assert list(diagnoser.diagnose(fewer, allow_missing=True).sensors["sensor"]) == ["level"]


@pytest.mark.parametrize("reading", [0.1, np.nan])
def test_a_constant_or_blank_sensor_in_training_does_no_harm(loop, loop_history, reading):
    model = trees([with_column(recording, "level", reading) for recording in loop_history])
    diagnosis = model.diagnose(with_column(loop("new", "blockage", seed=28), "level", reading))
    assert diagnosis.windows.notna().all().all()
    assert list(diagnosis.alarms["fault"]) == ["blockage"]
    assert diagnosis.sensors.empty


def test_blank_rows_in_training_are_not_learned_from(loop_history):
    def blanked(recording):
        return replace(recording, values=np.where(np.arange(300)[:, None] < 120, recording.values, np.nan))

    history = [blanked(r) if r.states()[-1] == "cavitation" else r for r in loop_history]
    model = trees(history)
    assert model.states_ == ("normal", "blockage")
    assert any(note.startswith("cavitation is not learned") for note in model.notes_)


def test_a_label_flag_is_left_out_and_a_meter_becomes_a_rate(loop, loop_history):
    def exported(recording, offset=0):
        flagged = plus_column(recording, "state", recording.states() != "normal")
        return plus_column(flagged, "volume meter", offset + recording.values[:, 0].cumsum())

    model = trees([exported(recording) for recording in loop_history])
    assert "state" not in model.sensors_
    new = loop("new", "blockage", seed=29)
    pd.testing.assert_frame_equal(
        model.diagnose(exported(new, offset=1e6)).windows, model.diagnose(exported(new)).windows, atol=1e-4
    )


def test_trust_names_the_faults_with_too_few_examples(loop, loop_history):
    trust = trees([*loop_history, loop("once", "fouling", seed=30)]).trust_
    assert {entry.fault: entry.events for entry in trust.faults} == {
        "blockage": 3,
        "cavitation": 3,
        "fouling": 1,
    }
    assert trust.too_few == ["fouling"]
    assert not trust.whole_recordings


def test_logged_components_are_named_in_alarms(loop):
    def at(component, fault, seed):
        recording = loop(f"run{seed}", fault, seed=seed)
        return replace(recording, events=(fg.Event(120, 299, "wear", component),))

    model = trees(
        [at("pipe", "blockage", s) for s in range(3)] + [at("pump", "cavitation", s) for s in (3, 4, 5)]
    )
    alarms = model.diagnose([at(None, "cavitation", 40), at(None, "blockage", 41)]).alarms
    assert list(alarms["component"]) == ["pump", "pipe"]


@pytest.mark.parametrize(("sensors", "window"), [(1, 10), (2, 2), (6, 3)])
def test_the_smallest_inputs_train(loop_history, sensors, window):
    history = [
        replace(r, sensors=r.sensors[:sensors], values=r.values[:, :sensors]) for r in loop_history[:2]
    ]
    windows = fg.Diagnoser(window, epochs=1).fit(history).diagnose(history[1]).windows
    assert len(windows) == 300 // window
    assert windows.notna().all().all()


def test_training_leaves_the_callers_random_state_alone(loop_history):
    before = torch.get_rng_state()
    fg.Diagnoser(window=10, epochs=1).fit(loop_history[:2])
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "lstm"}, "no model"),
        ({"preset": "fast"}, "no preset"),
        ({"window": 10**6}, "A window has"),
        ({"window": 400}, "shorter than one window"),
        ({"window": 200}, "No logged event lasts a whole window"),
        ({"false_alarms": 5}, "a share between 0 and 1"),
        ({"epochs": 0}, "at least 1 epoch"),
    ],
)
def test_bad_settings_are_refused(loop_history, settings, message):
    with pytest.raises(fg.InputError, match=message):
        trees(loop_history, **settings)


def test_it_needs_healthy_time(loop):
    with pytest.raises(fg.InputError, match="too little healthy time"):
        trees([loop("run", "blockage", seed=0, onset=0)])


def test_data_that_never_moves_is_refused(loop):
    run = loop("run", seed=0)
    with pytest.raises(fg.InputError, match="No sensor ever moves"):
        trees([replace(run, values=np.full_like(run.values, 3.0))])


def test_x_and_y_get_a_way_out():
    with pytest.raises(fg.InputError, match="label="):
        fg.Diagnoser().fit(pd.DataFrame({"a": [1.0, 2.0]}), [0, 1])


@pytest.mark.parametrize("window", [np.int64(10), "10min", pd.Timedelta("10min"), "10"], ids=repr)
def test_a_window_is_rows_or_a_duration_and_can_be_saved(loop_history, window, tmp_path):
    trees(loop_history[:3], window=window).save(tmp_path / "loop.fgm")
    assert fg.Diagnoser.load(tmp_path / "loop.fgm").window_ == 10


def test_empty_tables_have_the_types_of_full_ones(diagnoser, loop):
    quiet = diagnoser.diagnose(loop("new", seed=25))
    busy = diagnoser.diagnose(with_column(loop("new", "blockage", seed=25), "return", np.nan))
    assert quiet.alarms.empty
    assert quiet.alarms.dtypes.to_dict() == busy.alarms.dtypes.to_dict()
    assert quiet.sensors.dtypes.to_dict() == busy.sensors.dtypes.to_dict()
    assert (quiet.alarms["start"].dt.year.tolist(), quiet.alarms["open"].dtype) == ([], bool)


def test_without_faults_the_probabilities_agree_with_the_answer(loop):
    detector = fg.Diagnoser(window=10).fit([loop(f"run{seed}", seed=seed) for seed in range(3)])
    windows = detector.diagnose(loop("new", "blockage", seed=24)).windows
    assert list(windows["p_normal"] < 0.5) == list(windows["fault"] == "unknown")
    np.testing.assert_allclose(windows["p_normal"] + windows["p_unknown"], 1, atol=1e-5)


def test_another_unit_is_converted(diagnoser, loop):
    new = loop("new", seed=25)
    in_kpa = replace(with_column(new, "inlet", 100 * new.values[:, 1]), units={"inlet": "kPa"})
    pd.testing.assert_frame_equal(
        diagnoser.diagnose(in_kpa).windows, diagnoser.diagnose(new).windows, atol=1e-4
    )


def test_a_huge_stride_answers_the_first_window(diagnoser, loop):
    assert len(diagnoser.diagnose(loop("new", seed=25), stride=10**30).windows) == 1


def test_files_that_follow_on_are_one_history(diagnoser, loop):
    healthy, faulty = loop("new", seed=25), loop("new", "blockage", seed=25)
    whole = with_column(faulty, "inlet", healthy.values[250:, 1], slice(250, None))
    days = [replace(whole[first : first + 100], name=f"day{first}") for first in (200, 0, 100)]
    diagnosis = diagnoser.diagnose(days)
    assert diagnosis.alarms[["recording", "fault", "open"]].to_numpy().tolist() == [
        ["day100", "blockage", False]
    ]
    assert diagnosis.windows["recording"].value_counts().to_dict() == {"day0": 10, "day100": 10, "day200": 10}


def test_separate_frozen_spells_stay_apart(diagnoser, loop):
    new = with_column(
        with_column(loop("new", seed=25), "flow", 5.0, slice(50, 80)), "flow", 5.0, slice(200, 240)
    )
    spells = diagnoser.diagnose(new).sensors
    assert spells[["start", "windows"]].to_numpy().tolist() == [[new.times[50], 3], [new.times[200], 4]]


@pytest.mark.parametrize("first", [53, 60, 67])
def test_a_frozen_spell_is_timed_by_its_readings_and_not_by_its_windows(diagnoser, loop, first):
    new = with_column(loop("new", seed=25), "flow", 5.0, slice(first, first + 140))
    diagnosis = diagnoser.diagnose(with_column(new, "flow", 4.321, slice(first + 140, first + 180)))
    assert diagnosis.sensors[["start", "end"]].to_numpy(object).tolist() == [
        [new.times[first], new.times[first + 179]]
    ]
    assert diagnosis.alarms.query("fault == 'sensor_frozen'")["start"].iloc[0] == new.times[first]


def test_two_faults_at_once_get_an_alarm_each_though_never_seen_together(loop_history, loop):
    new = loop("new", "cavitation", seed=31)
    both = with_column(new, "inlet", new.values[120:, 1] + 0.8, slice(120, None))
    alarms = trees(loop_history).diagnose(both).alarms
    assert sorted(alarms["fault"]) == ["blockage", "cavitation"]
    assert alarms["open"].all()


def test_adapting_to_a_new_operating_point_keeps_the_faults(loop_history, loop):
    def moved(recording):
        return replace(recording, values=recording.values + np.array([0, 1.5, -1, 6, 0, 2]))

    model = trees(loop_history)
    assert (model.diagnose(moved(loop("new", seed=32))).windows["fault"] != "normal").all()
    model.adapt(moved(loop("new", seed=33)))
    for change in moved, lambda recording: recording:
        answers = model.diagnose(change(loop("new", "blockage", seed=32))).windows["fault"]
        assert (answers[:12] == "normal").mean() >= 0.9
        assert (answers[12:] == "blockage").mean() >= 0.9


def test_a_new_operating_point_at_which_the_relations_hold_raises_no_alarm(loop):
    model = fg.Diagnoser(window=10).fit([loop(f"run{seed}", seed=seed) for seed in range(5)])
    new = loop("new", seed=34)
    diagnosis = model.diagnose(replace(new, values=new.values + 5 * np.array([1, 2, -1, 3, 1, 0])))
    assert diagnosis.alarms.empty
    assert "unfamiliar" in set(diagnosis.windows["fault"])
    assert "operating point" in diagnosis.notes[0]


def test_training_leaves_the_filters_of_warnings_alone(loop_history):
    trees(loop_history[:3])  # imports may add filters of their own
    with warnings.catch_warnings(action="error"):
        before = list(warnings.filters)
        trees(loop_history)
        assert warnings.filters == before
