from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import faultgraph as fg
from faultgraph.data import Event
from faultgraph.data.findings import log_table
from faultgraph.errors import InputError
from faultgraph.evaluation import evaluate
from faultgraph.parallel import no_progress
from faultgraph.training.dating.review import review_log
from faultgraph.training.preparing import prepare, screened_at_pace
from faultgraph.training.settings import Settings

DAY = pd.Timedelta("1D")
BYPASS, COLD_TAP = {"T_return": lambda read: read + 5}, {"T_tap": lambda read: read - 6}


def logged(recordings, *lines, columns=("recording", "date", "fault")):
    return fg.read_recordings(recordings, pd.DataFrame(lines, columns=list(columns)))


def spanned(recordings, *lines):
    return logged(recordings, *lines, columns=("recording", "start", "end", "fault"))


def review(recordings, **options):
    chosen = Settings(**options)
    sensors, recordings, _ = prepare(recordings, chosen)
    pace, history = screened_at_pace(sensors, recordings, chosen)
    return review_log(sensors, history.recordings, pace, chosen, no_progress)


def spans(recording, fault):
    return [tuple(recording.times[[e.first, e.last]]) for e in recording.events if e.fault == fault]


def near(found, *expected):
    (span,) = found
    return all(abs(one - pd.Timestamp(other)) <= DAY for one, other in zip(span, expected, strict=True))


def outcomes(reviewed):
    return {(f.recording, f.logged): f.outcome for f in reviewed.findings if f.outcome != "unsure"}


@pytest.fixture(scope="module")
def site(building):
    return building(days=240)


@settings(max_examples=8)
@given(st.integers(30, 170), st.integers(3, 25), st.sampled_from(["complaint", "repair", "closing"]))
def test_an_event_is_found_from_any_day_that_logs_give(site, changed, day, days, kind):
    start, end = site.times[0] + day * DAY, site.times[0] + (day + days) * DAY
    date = {"complaint": end - min(days - 1, 9) * DAY, "repair": end, "closing": end + 8 * DAY}[kind]
    (found,) = review(
        logged(changed(site, start, end, **BYPASS), ("site", f"{date:%F}", "bypass"))
    ).recordings
    assert near(spans(found, "bypass"), start, end)


def test_a_mistaken_line_is_left_out_and_its_weeks_are_not_healthy(site):
    reviewed = review(logged(site, ("site", "2025-01-20", "bypass")))
    assert [event.fault for event in reviewed.recordings[0].events] == ["unknown"]
    assert near(spans(reviewed.recordings[0], "unknown"), "2024-12-30", "2025-01-28")
    assert "site bypass on 2025-01-20 (nothing shows)" in " ".join(reviewed.notes)


def test_an_event_is_found_across_monthly_files_and_after_the_last_row(site, changed):
    broken = changed(
        changed(site, "2024-11-25", "2024-12-05", **BYPASS), "2025-04-20", "2026-01-01", **COLD_TAP
    )
    months = [replace(broken[month:month], name=month) for month in site.times.strftime("%Y-%m").unique()]
    found = review(logged(months, ("2024-12-06", "bypass"), ("2025-05-02", "tap"), columns=("date", "fault")))
    by_name = {recording.name: recording for recording in found.recordings}
    assert near(spans(by_name["2024-11"], "bypass"), "2024-11-25", "2024-12-01")
    assert near(spans(by_name["2024-12"], "bypass"), "2024-12-01", "2024-12-05")
    assert near(spans(by_name["2025-04"], "tap"), "2025-04-20", site.times[-1])


@pytest.mark.parametrize(
    ("start", "end", "early"),
    [("2024-12-01", "2024-12-15", "found"), ("2025-01-25", "2025-02-01", "left out")],
)
def test_lines_from_within_one_long_stop_keep_their_dates(site, changed, start, end, early):
    table = changed(site, start, end, **BYPASS).to_frame()
    stopped = {"site": table.drop(table["2024-12-15":"2025-01-24"].index)}
    reviewed = review(logged(stopped, ("site", "2024-12-16", "pump"), ("site", "2025-01-24 18:00", "pump")))
    assert near(spans(reviewed.recordings[0], "pump"), start, end)
    assert len(outcomes(reviewed)) == 2
    assert outcomes(reviewed)["site", "pump on 2024-12-16"] == early


def test_a_faults_other_lines_are_evidence(building, changed):
    faint = {"T_tap": lambda read: read - 0.16}
    changes = [BYPASS, BYPASS, COLD_TAP, COLD_TAP, COLD_TAP, faint]
    fleet = [
        changed(building(f"b{n}", seed=n, days=200), "2024-12-01", "2024-12-15", **change)
        for n, change in enumerate(changes)
    ]
    names = "bypass", "bypass", "bypass", "tap", "tap", "tap"
    lines = [(f"b{n}", "2024-12-16", name) for n, name in enumerate(names)]
    reviewed = review(logged(fleet, *lines, ("b0", "2024-12-08", "bypass")), fleet=True)
    assert list(outcomes(reviewed).values()) == ["repeated", "found", "found", "left out", *["found"] * 3]
    assert "b2 bypass on 2024-12-16 (what shows is like tap" in " ".join(reviewed.notes)
    assert near(spans(reviewed.recordings[5], "tap"), "2024-12-01", "2024-12-15")
    assert set(outcomes(review(logged(fleet[5:], lines[5]), fleet=True)).values()) == {"left out"}


def test_many_complaints_about_one_event_are_no_planned_work(site, changed):
    lines = [("site", f"2024-12-{day:02}", "bypass") for day in (3, 6, 9, 12, 16)]
    reviewed = review(logged(changed(site, "2024-12-01", "2024-12-15", **BYPASS), *lines))
    assert list(outcomes(reviewed).values()) == [*["repeated"] * 4, "found"]
    assert near(spans(reviewed.recordings[0], "bypass"), "2024-12-01", "2024-12-15")


def test_a_fault_that_comes_back_has_an_event_for_each_line(site, changed):
    twice = changed(changed(site, "2024-12-01", "2024-12-10", **BYPASS), "2024-12-19", "2024-12-21", **BYPASS)
    (found,) = review(
        logged(twice, ("site", "2024-12-11", "bypass"), ("site", "2024-12-21", "bypass"))
    ).recordings
    first, second = spans(found, "bypass")
    assert near([first], "2024-12-01", "2024-12-10")
    assert near([second], "2024-12-19", "2024-12-21")


def test_planned_work_is_no_fault_and_leaves_most_time_healthy(site, changed):
    lines = [("site", f"{day:%F}", "service") for day in pd.date_range("2024-09-20", periods=10, freq="21D")]
    (found,) = review(logged(changed(site, "2024-11-10", "2024-11-21", **BYPASS), *lines)).recordings
    assert {event.fault for event in found.events} == {"unknown"}
    assert found.healthy().mean() > 0.65


@pytest.mark.parametrize(
    ("start", "end", "outcome"),
    [
        ("2024-12-01", "2024-12-14", "as logged"),
        ("2024-11-20", "2024-12-14", "corrected"),
        ("2024-12-10", "2024-12-24", "corrected"),
    ],
)
def test_a_span_is_held_against_the_readings(site, changed, start, end, outcome):
    history = spanned(changed(site, "2024-12-01", "2024-12-15", **BYPASS), ("site", start, end, "bypass"))
    reviewed = review(history)
    assert near(spans(reviewed.recordings[0], "bypass"), "2024-12-01", "2024-12-15")
    assert list(outcomes(reviewed).values()) == [outcome]
    assert not reviewed.recordings[0].healthy()[~history[0].healthy()].any()
    assert review(history, exact_log=True).recordings[0].events == history[0].events


def test_a_span_in_which_nothing_shows_is_believed(site):
    history = spanned(site, ("site", "2024-12-01", "2024-12-14", "bypass"))
    assert review(history).recordings[0].events == history[0].events


def test_a_short_run_loses_only_a_start_that_shows_nothing(loop, loop_history):
    early = replace(loop("early", "blockage", seed=20, onset=200), events=(Event(80, 299, "blockage"),))
    *others, trimmed = review([*loop_history, early], window=10).recordings
    assert [run.events for run in others] == [run.events for run in loop_history]
    assert trimmed.events == (Event(80, 199, "unknown"), Event(200, 299, "blockage"))


def test_a_span_is_not_cut_to_something_that_its_fault_never_does(loop, loop_history):
    disturbed = replace(loop("odd", "fouling", seed=20, onset=200), events=(Event(80, 299, "blockage"),))
    assert review([*loop_history, disturbed], window=10).recordings[-1].events == disturbed.events


def test_a_repair_is_followed_though_the_plant_then_stands_for_most_of_the_time(building, changed):
    year = changed(building(), "2025-03-01", "2025-03-10", **COLD_TAP)
    year = changed(year, "2025-03-10", "2026-01-01", T_return=lambda read: read - 3 * (read > 25))
    assert "settle elsewhere from 2025-03-10" in " ".join(
        review(logged(year, ("site", "2025-03-11", "tap"))).notes
    )


def test_the_written_log_gives_the_same_events(site, changed):
    broken = changed(site, "2024-12-01", "2024-12-15", **BYPASS)
    first = review(logged(broken, ("site", "2024-12-16", "bypass"), ("site", "2025-03-01", "tap")))
    again = fg.read_recordings(broken, log_table(first.findings))
    assert again[0].events == first.recordings[0].events == review(again).recordings[0].events


def test_a_fault_that_was_not_mended_is_no_new_normal(site, changed):
    history = spanned(
        changed(site, "2025-03-01", "2026-01-01", **COLD_TAP), ("site", "2025-03-01", "2025-03-10", "tap")
    )
    reviewed = review(history)
    assert not reviewed.since_repairs
    assert not reviewed.recordings[0].between("2025-03-01").healthy().any()


def test_dates_cannot_be_scored(site):
    with pytest.raises(InputError, match="--write-log"):
        evaluate(logged(site, ("site", "2025-01-20", "bypass")))


@pytest.mark.parametrize(
    ("repaired", "adapted"), [("2024-10-15", False), ("2025-07-01", False), ("2025-09-20", True)]
)
def test_the_baseline_follows_a_repair(building, changed, repaired, adapted):
    """The tap water fails, and is set 4 K warmer than before. To go back to the old state is then a fault."""
    year = changed(building(days=500), pd.Timestamp(repaired) - 8 * DAY, repaired, **COLD_TAP)
    year = changed(year, repaired, "2025-12-20", T_tap=lambda read: read + 4)
    line, diagnoser = ("site", repaired, "tap"), fg.Diagnoser(model="trees", generator=None)
    if adapted:
        diagnoser.fit(year[:"2025-08"]).adapt(logged(year["2025-09":"2025-10"], line))
    else:
        diagnoser.fit(logged(year[:"2025-08"], line))
    assert "settle elsewhere" in " ".join(diagnoser.notes_)
    raised = diagnoser.diagnose(year["2025-11":]).alarms.raised
    assert pd.Timestamp("2025-12-20") <= raised.min() < pd.Timestamp("2025-12-23")
    found = diagnoser.log_.query("fault == 'tap'")[["start", "end"]].map(pd.Timestamp)
    assert near(found.to_numpy(), pd.Timestamp(repaired) - 8 * DAY, repaired)
