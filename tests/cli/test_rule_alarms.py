"""The user's rules on recordings, with no model."""

from pathlib import Path

import pandas as pd
import pytest

RULES = """
sensors: {F_in: {}, F_a: {}, FT-305: {}, pump: {}}
rules:
  header: {relation: F_in = F_a + "FT-305", unit: kg/s, tolerance: 0.2}
  delivery: {relation: F_in >= 2, while: pump > 10, for_min: 30}
"""


@pytest.fixture
def rows():
    """Ten hours in which the rules hold, since the pump is off while nothing flows."""
    times = pd.date_range("2026-02-01", periods=600, freq="min", name="time")
    frame = pd.DataFrame({"F_in": 3.0, "F_a": 1.0, "FT-305": 2.0, "pump": 50.0}, times)
    frame[100:200] = 0.0
    return frame


@pytest.fixture
def alarms(command):
    def check(*frames):
        Path("rules.yaml").write_text(RULES)
        for name, frame in zip("ab", frames, strict=False):
            frame.to_csv(f"{name}.csv")
        files = ["a.csv", "b.csv"][: len(frames)]
        status, printed, _ = command("plant", "check", "rules.yaml", *files, "--alarms", "alarms.csv")
        table = pd.read_csv("alarms.csv")
        assert status == 0
        assert f"Your own rules raise {len(table)} alarm" in printed
        return table

    return check


def test_each_break_is_an_alarm_with_its_rules_name(alarms, rows):
    rows.iloc[[20, 21, 50], 1] += 1  # too brief
    rows.iloc[[*range(220, 225), *range(227, 230)], 1] -= 0.5  # with too brief a pause
    rows.iloc[300:320, :3] /= 2  # shorter than `for_min`
    rows.iloc[500:, :3] /= 2
    found = alarms(rows[:510], rows[510:])
    times = found[["start", "raised", "end"]].map(lambda time: rows.index.get_loc(pd.Timestamp(time)))
    assert times.values.tolist() == [[220, 222, 229], [500, 530, 599]]
    assert found[["fault", "rules", "open", "severity"]].values.tolist() == [
        ["rule_broken", "header", False, 0.5],
        ["rule_broken", "delivery", True, -0.5],
    ]
    assert "F_in is 0.5 kg/s above F_a + 'FT-305' since 1 February 03:40" in found.explanation[0]


def test_time_in_which_a_rule_is_not_tested_mends_nothing(alarms, rows):
    assert alarms(rows).empty
    rows.iloc[40:300, :3] /= 2
    assert alarms(rows)[["rules", "start", "end"]].values.tolist() == [
        ["delivery", "2026-02-01T00:40:00", "2026-02-01T04:59:00"]
    ]


def test_a_few_rows_without_times_do(alarms, rows):
    rows.iloc[4:, 1] += 1
    assert alarms(rows[:8].set_index("pump"))[["start", "end", "open"]].values.tolist() == [[4, 7, True]]


def test_alarms_need_rules(refused):
    assert "`rules` of your own" in refused("plant", "check", "two-buildings", "a.csv", "--alarms", "b.csv")
