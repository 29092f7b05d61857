"""An alarm is a statement that was made. Most cases give the register the engine's statements by hand."""

import datetime as dt
import pickle
from contextlib import closing

import pandas as pd
import pytest

from faultgraph import Diagnoser
from faultgraph.data.clock import LOCAL
from faultgraph.live.service import Service
from faultgraph.register import actions, reconciling
from faultgraph.register.alarm import Alarm
from faultgraph.register.entries import ENTRY, AssetEntry
from faultgraph.register.grouping import regroup
from faultgraph.register.recordings import fault_log
from faultgraph.register.state import Register
from faultgraph.runtime.alarms.statement import Statement
from faultgraph.runtime.streams.checkpoint import load_checkpoint

HOUR, DAY = 3600 * 10**9, dt.timedelta(days=1)
ANSWERS = {
    "acknowledged": actions.acknowledge,
    "confirmed": lambda register, alarm: actions.judge(register, alarm, "blockage", "branch"),
    "false": lambda register, alarm: actions.judge(register, alarm, "normal"),
    "shelved": lambda register, alarm: actions.shelve(register, alarm, DAY),
}
REVISIONS = {"fault": {"fault": "leak"}, "place": {"component": "main"}, "sensors": {"sensors": ("flow",)}}


@pytest.fixture
def register():
    with closing(Register.open(None, in_memory=True)) as register, register.writing():
        for number in range(10):
            register.rows.save(AssetEntry(f"S{number}", LOCAL))
        yield register


def say(register, end, asset="S0", number=1, start=0, **said):
    usual = {"fault": "blockage", "component": "branch", "sensors": ("p", "T"), "open": True, "severity": 2}
    times = {"start": start * HOUR, "raised": (start + 1) * HOUR, "end": end * HOUR}
    statement = Statement(number=number, confidence=0.9, **times, **usual | said)
    reconciling.go_on(register.alarms, asset, [statement], statement.end)


def listed(register, show):
    return [alarm.id for alarm in register.alarms.listed(show)[1]]


@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.parametrize("answer", ANSWERS)
def test_once_answered_anything_else_is_another_alarm(register, answer, revision):
    say(register, 5)
    before = ANSWERS[answer](register, 1)
    say(register, 9, **REVISIONS[revision])
    say(register, 12, **REVISIONS[revision])
    first, *others = register.alarms.newest()
    if (answer, revision) == ("confirmed", "sensors"):  # the operator knows what and where it is
        assert (others, first.statement.sensors, first.statement.end) == ([], ("p", "T"), 12 * HOUR)
        return
    assert first.model_dump() == before.ended().model_dump()
    said = others[0].statement
    assert (said.start, said.raised, said.end, others[0].follows) == (5 * HOUR, 9 * HOUR, 12 * HOUR, 1)
    assert listed(register, "unacknowledged") == [2] or (answer, revision) == ("shelved", "sensors")
    assert [line.fault for line in fault_log([first, *others], True)][1:] == ["unknown"]


def test_until_then_it_is_revised_and_its_history_tells(register):
    say(register, 5, fault="unknown", component=None)
    say(register, 9)
    actions.judge(register, 1, "leak")
    actions.undo_verdict(register, 1)
    say(register, 12, open=False, sensors=("T", "p"))
    assert [(entry.what, entry.fault) for entry in register.alarms.history(1)] == [
        ("raised", "unknown"),
        ("revised", "blockage"),
        ("acknowledged", "blockage"),
        ("judged", "leak"),
        ("unjudged", "blockage"),
        ("ended", "blockage"),
    ]


def test_the_model_may_come_round_to_the_verdict(register):
    say(register, 5, fault="unknown", component=None)
    actions.judge(register, 1, "blockage")
    say(register, 9)
    (alarm,) = register.alarms.newest()
    assert (alarm.statement.fault, alarm.statement.end) == ("unknown", 9 * HOUR)


def test_a_shelf_covers_one_fault_at_one_place_and_always_shows(register):
    say(register, 5, open=False)
    actions.acknowledge(register, 1)
    actions.shelve(register, 1, DAY)
    assert listed(register, "shelved") == [1]
    say(register, 12, number=2, start=10)
    say(register, 12, number=3, start=10, component="main")
    assert (listed(register, "shelved"), listed(register, "active")) == ([2, 1], [3])
    actions.shelve(register, 2, dt.timedelta(0))
    assert (listed(register, "shelved"), listed(register, "active")) == ([], [3, 2])


def test_the_list_is_in_the_one_order_of_urgency(register):
    cases = [{"open": False}, {"fault": "sensor_dead"}, {"urgency": 1}, {"urgency": 3}, {"urgency": 2}]
    for number, said in enumerate(cases):
        say(register, 5, f"S{number}", **said)
    by_rank = [alarm.id for alarm in sorted(register.alarms.newest(), key=lambda alarm: alarm.rank)]
    assert listed(register, "all") == by_rank == [4, 5, 3, 2, 1]


@pytest.mark.parametrize("other", [{"fault": "leak"}, {"sensors": ("flow",)}, {"severity": -2}])
def test_unrelated_faults_are_no_event(register, fleet, other):
    for number in range(4):
        say(register, 5, f"S{number}", **other if number % 2 else {})
    regroup(register, fleet[0].fitted)
    assert sorted(listed(register, "active")) == [1, 2, 3, 4]


def test_an_event_is_a_view_over_alarms_that_stay_themselves(register, fleet):
    def verdicts():
        return [alarm.verdict and alarm.verdict.fault for alarm in register.alarms.where("event = 5")]

    for number in range(4):
        say(register, 5, f"S{number}")
    regroup(register, fleet[0].fitted)
    actions.judge(register, 2, "leak")
    assert listed(register, "unacknowledged") == [5]
    actions.judge(register, 5, "network")
    assert (verdicts(), listed(register, "unacknowledged")) == (["network", "leak", "network", "network"], [])
    say(register, 6, "S7", start=2)
    regroup(register, fleet[0].fitted)
    assert (listed(register, "unacknowledged"), register.alarms.get(6).acknowledged) == ([5], None)
    actions.undo_verdict(register, 5)
    assert verdicts() == [None, "leak", None, None, None]


def test_the_members_of_an_event_do_not_rank_as_normal(fleet):
    ranking = fleet[0].diagnose(fleet[1]).ranking
    assert ("normal" in set(ranking.fault), ranking.open_alarms.min()) == (False, 1)


@pytest.mark.parametrize("answer", [None, "acknowledged", "false"])
def test_a_short_fault_is_not_lost_in_the_next(rig, diagnoser, answer):
    rows = rig.rows(rig.frame(("normal", 40), ("leak", 40), ("drift", 100)).drop(columns="label"))
    with closing(Service(diagnoser.fitted)) as service:
        service.receive([("a", rows[:80])])
        if answer:
            with service.writing() as register:
                ANSWERS[answer](register, 1)
        for first in range(80, 180, 10):
            service.receive([("a", rows[first : first + 10])])
        leak, drift = rig.alarms(service)
    assert (leak["fault"], drift["fault"], drift["acknowledged"]) == ("leak", "drift", None)
    assert drift["start"] >= rows[79]["time"]


@pytest.mark.parametrize("sensor", ["supply", "pressure"], ids=["elsewhere", "a jump"])
def test_a_false_unknown_hides_no_later_fault(rig, sensor):
    healthy = [rig.frame(("normal", 200), seed=seed).drop(columns="label") for seed in range(3)]
    day = rig.frame(("normal", 30), ("leak", 80)).drop(columns="label")
    day.loc[60:, sensor] -= 6
    with closing(Service(Diagnoser(rig.window, model="trees").fit(healthy).fitted)) as service:
        service.receive([("a", rig.rows(day[:60]))])
        with service.writing() as register:
            ANSWERS["false"](register, 1)
        service.receive([("a", rig.rows(day[60:90]))])
        assert [alarm["acknowledged"] for alarm in rig.alarms(service)][1:] == [None]


def test_the_command_lists_and_answers(rig, diagnoser, state, command):
    assert "There is no state" in command("alarms state")[1]
    diagnoser.diagnose(rig.day(), state=state)
    listing = command("alarms state")[1]
    assert listing.index("Alarm 2: plant, open, not acknowledged") < listing.index("Alarm 1: plant, ended")
    assert "found to be leak at P1" in command("alarms state --id 1 --verdict LEAK --component P1")[1]
    command("alarms state --id 2 --acknowledge --shelve 2h")
    assert "0 open alarms, 0 not acknowledged, 1 shelved." in command("alarms state --out all.csv")[1]
    table = pd.read_csv("all.csv")[["id", "status", "verdict"]].fillna("")
    assert table.to_numpy().tolist() == [[1, "ended", "leak"], [2, "standing", ""]]
    assert "judged: leak at P1" in command("alarms state --id 1")[1]
    for line, cause in {
        "--id 1 --id 9 --undo": "no alarm 9",
        "--verdict leak": "--id",
        "--id 1 --shelve 8d": "up to 7 days",
    }.items():
        status, printed = command(f"alarms state {line}")
        assert (status, cause in printed) == (1, True)
    assert "found to be leak" in command("alarms state --show all")[1]


def test_the_stored_names_are_those_of_format_3():
    """A state outlasts the code. These must open whole in every later release."""
    said = (
        '{"number":1,"fault":"leak","alike":[],"component":null,"sensors":["p"],"rules":[],"start":0,'
        '"raised":1,"end":2,"open":true,"confidence":0.9,"severity":1.0,"unit":"K","trend":"steady",'
        '"size":"","check":"","findings":[],"explained":2,"urgency":1.0,"ways":[],"certainty":0.9,'
        '"shape":"level"}'
    )
    Alarm.model_validate_json(
        f'{{"id":1,"asset":"a","statement":{said},"number":1,"closed":null,"frozen":true,"pinned":false,'
        '"follows":null,"withdrawn":false,"event":null,"acknowledged":"2026-01-05T00:00:00Z",'
        '"verdict":{"fault":"leak","component":null,"until":2,"event":null},"shelved_until":null}',
        extra="forbid",
    )
    ENTRY.validate_json(
        '{"name":"a","clock":{"kind":"a time with a zone","offset_s":0,"named":"Europe/Berlin"},'
        '"form":"rows","step":1,"max_gap":null,"by_files":true,"absent":[],"paths":{},"rows":1,"heard":0,"newest":0,'
        '"front":0,"doubted":null,"resumed":null,"slow":0,"interval":0,"folded":0,"dropped":null,'
        '"made_with":"","checkpoints":0,"answered":0,"changed":null}',
        extra="forbid",
    )


def test_a_checkpoint_builds_only_our_own_records(tmp_path):
    assert load_checkpoint(pickle.dumps(tmp_path)) is None
    assert load_checkpoint(pickle.dumps(Register.open)) is None
    assert load_checkpoint(pickle.dumps([LOCAL])) == [LOCAL]
