import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultgraph.diagnosis import AlarmTracker, Sighting

FAULT_OF = {".": "normal", "_": "no_data", "a": "a", "b": "b"}


def alarms_of(answers, stride=10):
    """Each alarm as (fault, first window, last window)."""
    tracker = AlarmTracker(10, stride)
    seen = [
        Sighting(n, n, FAULT_OF[answer], 0.9, np.zeros(0), np.zeros(0)) for n, answer in enumerate(answers)
    ]
    ended = [*map(tracker.see, seen), tracker.close()]
    return [(alarm.fault, alarm.start, alarm.end) for alarm in ended if alarm]


@pytest.mark.parametrize(
    ("answers", "alarms"),
    [
        ("..a..a..", []),
        ("..aa....", [("a", 2, 3)]),
        ("aa..a.aa", [("a", 0, 7)]),
        ("aa...aa.", [("a", 0, 1), ("a", 5, 6)]),
        ("bbaaaaba", [("a", 0, 7)]),
        ("aa_____a", [("a", 0, 7)]),
        ("a_a.....", []),
        ("aaaaaabbbbbbb", [("a", 0, 5), ("b", 6, 12)]),
    ],
)
def test_windows_merge_with_persistence(answers, alarms):
    assert alarms_of(answers) == alarms


def test_overlapping_windows_must_cover_the_same_time():
    assert alarms_of(".aaaaa.", stride=2) == []
    assert alarms_of(".aaaaaa.", stride=2) == [("a", 1, 6)]


@given(st.lists(st.tuples(st.sampled_from("._ab"), st.integers(1, 8)), max_size=12))
def test_alarms_never_overlap_and_cover_every_lasting_fault(runs):
    answers = "".join(answer * length for answer, length in runs)
    covered = [n for _, first, last in alarms_of(answers) for n in range(first, last + 1)]
    assert covered == sorted(set(covered))
    assert all(n in covered for n in range(len(answers) - 1) if set(answers[n : n + 2]) <= set("ab"))
