"""Days that come late, twice or never, by file or by the service, among verdicts, reloads and restarts."""

import datetime as dt
import os
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from faultgraph.live.service import Service
from faultgraph.register import actions

ROUNDS = int(os.environ.get("FAULTGRAPH_ROUNDS", "3"))
DAYS, DAY = 8, 55  # rows, which are no whole number of windows
PHASES = st.lists(
    st.tuples(st.integers(45, 90), st.sampled_from(["leak", "drift"]), st.integers(35, 110)),
    min_size=4,
    max_size=4,
)
ALARMS = st.integers(0, 20)


def like(said, alarms):
    pairs = ((alarm, alarm.statement) for alarm in alarms)
    return [a for a, s in pairs if s.fault == said.fault and s.start <= said.end and said.start <= s.end]


def machine(rig, diagnosers, with_people):
    class Site(RuleBasedStateMachine):
        @initialize(phases=PHASES, seed=st.integers(0, 99))
        def begin(self, phases, seed):
            planned = [phase for calm, *fault in phases for phase in (("normal", calm), tuple(fault))]
            self.frame = rig.frame(*planned, ("normal", DAYS * DAY), seed=seed)[: DAYS * DAY]
            self.folder = tempfile.TemporaryDirectory()
            self.state, self.diagnoser, self.reloaded = Path(self.folder.name), diagnosers[0], False
            self.service = Service(self.diagnoser.fitted, self.state)
            self.sent, self.verdicts, self.frozen, self.histories, self.new = set(), {}, {}, {}, []

        def alarms(self):
            with self.service.register.reading() as register:
                return register.alarms.where("1")

        def answer(self, number, action, *details):
            alarm = (alarms := self.alarms())[number % len(alarms)]
            with self.service.writing() as register:
                action(register, alarm.id, *details)
            if action is not actions.undo_verdict:
                self.frozen.setdefault(alarm.id, alarm.statement)
            return alarm.id

        def deliver(self, day, by_file):
            rows = self.frame[day * DAY :][:DAY].drop(columns="label")
            if by_file:
                alarms = self.diagnoser.diagnose(rows, state=self.state).alarms
                self.new += [] if day in self.sent else list(alarms.id[alarms.status == "new"])
            else:
                self.service._spare_since = 0
                (receipt,) = self.service.receive([("plant", rig.rows(rows))])
                assert receipt.accepted == DAY * (day not in self.sent)
            self.sent.add(day)

        @rule(by_file=st.booleans(), skipped=st.sampled_from([0, 0, 0, 1, 2]))
        def next_day(self, by_file, skipped):
            self.deliver(min(max(self.sent, default=-1) + 1 + skipped, DAYS - 1), by_file)

        @rule(day=st.integers(0, DAYS - 1), by_file=st.booleans())
        def any_day(self, day, by_file):
            self.deliver(day, by_file)

        @rule(cache=st.sampled_from(["kept", "lost", "damaged"]))
        def restart(self, cache):
            with self.service.writing() as register:
                if cache != "kept":
                    lose = (
                        "DELETE FROM checkpoints"
                        if cache == "lost"
                        else "UPDATE checkpoints SET content = x'80'"
                    )
                    register.db.execute(lose)
            self.service.close()
            self.service = Service(self.diagnoser.fitted, self.state)

        @precondition(lambda self: with_people)
        @rule(number=st.integers(0, 1))
        def reload(self, number):
            if changes := self.diagnoser is not diagnosers[number]:
                self.frozen = {alarm.id: alarm.statement for alarm in self.alarms()} | self.frozen
            self.diagnoser, self.reloaded = diagnosers[number], self.reloaded or changes
            self.service.swap(self.diagnoser.fitted)
            if self.sent:
                self.deliver(max(self.sent), by_file=True)

        @precondition(lambda self: with_people and self.alarms())
        @rule(number=ALARMS, verdict=st.sampled_from(["normal", "burst", "ack", "shelve", "undo"]))
        def operator(self, number, verdict):
            if verdict == "ack":
                self.answer(number, actions.acknowledge)
            elif verdict == "shelve":
                self.answer(number, actions.shelve, dt.timedelta(days=1))
            elif verdict == "undo":
                self.verdicts.pop(self.answer(number, actions.undo_verdict), None)
            else:
                self.verdicts[self.answer(number, actions.judge, verdict)] = verdict

        @invariant()
        def nothing_that_was_answered_changes(self):
            alarms = {alarm.id: alarm for alarm in self.alarms()}
            assert {id: alarm.verdict.fault for id, alarm in alarms.items() if alarm.verdict} == self.verdicts
            for id, said in self.frozen.items():
                now = alarms[id].statement
                assert (now.fault, now.component, now.sensors) == (said.fault, said.component, said.sensors)
            with self.service.register.reading() as register:
                histories = {id: register.alarms.history(id) for id in alarms}
            assert all(histories[id][: len(before)] == before for id, before in self.histories.items())
            self.histories = histories
            assert len(self.new) == len(set(self.new))

        def teardown(self):
            if hasattr(self, "service"):
                try:
                    if self.sent:
                        self.deliver(max(self.sent), by_file=True)
                        self.is_as_one_long_run()
                finally:
                    self.service.close()
                    self.folder.cleanup()

        def is_as_one_long_run(self):
            rows = pd.concat(self.frame[day * DAY :][:DAY] for day in sorted(self.sent))
            whole = self.diagnoser.diagnose(rows.drop(columns="label"))
            if not self.reloaded:
                rig.assert_same(rig.windows(self.service, "plant"), whole.windows)
            if not self.frozen and not self.reloaded:
                rig.assert_same(rig.alarms(self.service), whole.alarms.sort_values("raised", kind="stable"))
            # A fault has an alarm of its own name, which still asks for attention or was answered as that.
            alarms = [alarm for alarm in self.alarms() if not alarm.withdrawn]
            models = diagnosers if self.reloaded else [self.diagnoser]
            runs = [diagnoser.diagnose(rows.drop(columns="label")).records for diagnoser in models]
            for said in (alarm.statement for alarm in whole.records):
                if said.fault in ("leak", "drift") and all(like(said, run) for run in runs):
                    assert (found := like(said, alarms))
                    assert all(alarm.id in self.frozen or not alarm.acknowledged for alarm in found)
                    assert any(alarm.statement.open for alarm in found) >= said.open

    return Site


@pytest.mark.parametrize("with_people", [False, True], ids=["deliveries", "operators"])
def test_nothing_is_lost_or_hidden(rig, diagnoser, with_people):
    run_state_machine_as_test(
        machine(rig, (diagnoser, rig.train(seed=1) if with_people else None), with_people),
        settings=settings(
            max_examples=4 * ROUNDS,
            stateful_step_count=25,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
