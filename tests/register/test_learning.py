"""`adapt --state`: from verdicts to a new model in one step."""

from pathlib import Path

from faultgraph import Diagnoser


def shifted(rig, seed, **shifts):
    day = rig.frame(("normal", 220), seed=seed).drop(columns="label")
    return day.assign(
        **{name: day[name] + by * day.index.isin(range(60, 160)) for name, by in shifts.items()}
    )


def test_a_false_alarm_is_learned_once_and_can_be_put_back(rig, diagnoser, command, state, tmp_path):
    diagnoser.save(model := tmp_path / "rig.fgm")
    before = model.read_bytes()
    diagnoser.diagnose(shifted(rig, 7, back=1.5), state=state)
    assert "no verdict" in command("adapt rig.fgm --state state")[1]
    command("alarms state --id 1 --verdict normal")
    assert "1 of 1 false alarm would not have come" in command("adapt rig.fgm --state state --dry-run")[1]
    assert model.read_bytes() == before
    assert command("adapt rig.fgm --state state")[0] == 0
    adapted = Diagnoser.load(model)
    assert adapted.diagnose(shifted(rig, 8, back=1.5)).alarms.empty
    assert list(adapted.diagnose(rig.day()).alarms.start) == list(rig.day().time[[40, 160]])
    assert adapted.fitted.sensors == diagnoser.fitted.sensors
    assert "no verdict" in command("adapt rig.fgm --state state")[1]
    assert command("adapt rig.fgm --undo")[0] == 0
    assert model.read_bytes() == before
    assert command("adapt rig.fgm --state state --out next.fgm")[0] == 0
    assert (model.read_bytes(), Path("next.fgm").exists()) == (before, True)


def test_only_what_was_judged_is_learned(rig, diagnoser, command, state, tmp_path, monkeypatch):
    taught = []
    monkeypatch.setattr(
        Diagnoser, "adapt", lambda self, recordings, *_, **__: taught.extend(recordings) or self
    )
    diagnoser.save(tmp_path / "rig.fgm")
    diagnoser.diagnose(rig.day()[:190], state=state)
    command("alarms state --id 1 --verdict burst --component P1")
    command("alarms state --id 2 --verdict normal")
    diagnoser.diagnose(rig.day()[190:], state=state)
    command("adapt rig.fgm --state state")
    (recording,) = taught
    states = dict(zip(recording.times, recording.states(), strict=True))
    assert [states.get(rig.day().time[row]) for row in (39, 40, 95, 130, 160, 189, 190)] == [
        *("unknown", "burst", "burst", "unknown", "normal", "normal", None)
    ]
    assert [event.component for event in recording.events if event.fault == "burst"] == ["P1"]


def test_a_new_name_is_learned_by_a_model_without_a_fault_log(rig, command, state, tmp_path):
    healthy = [rig.frame(("normal", 200), seed=seed).drop(columns="label") for seed in range(3)]
    Diagnoser(rig.window, model="trees").fit(healthy).save(tmp_path / "rig.fgm")
    Diagnoser.load("rig.fgm").diagnose(shifted(rig, 7, back=1.5), state=state)
    command("alarms state --id 1 --verdict bypass")
    assert 'It now knows "bypass".' in command("adapt rig.fgm --state state")[1]
    assert list(Diagnoser.load("rig.fgm").diagnose(shifted(rig, 8, back=1.5)).alarms.fault) == ["bypass"]
