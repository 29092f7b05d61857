import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultgraph.runtime.alarms.alarm import Sighting
from faultgraph.runtime.alarms.evidence import Persistence
from faultgraph.runtime.alarms.tracker import AlarmTracker, Known
from faultgraph.runtime.detection.departures import Glimpse
from faultgraph.training.deciding.limits import count_alarms

# A window's fault, strength and second fault. A capital is a gross one, and + is both faults at once.
WINDOWS = {
    ".": ("normal", 0.5, "normal"),
    "_": ("no_data", 0.0, "normal"),
    "a": ("a", 1.5, "normal"),
    "b": ("b", 1.5, "normal"),
    "A": ("a", 4.0, "normal"),
    "+": ("a", 1.5, "b"),
    "u": ("unknown", 1.5, "normal"),
    "U": ("unknown", 6.0, "normal"),
}


PLACES = {"a": (0.9, 0.1), "x": (0.1, 0.9)}  # x is fault a at another place
SURE = {"p": "a", "q": "b"}  # those faults, at 99%


def seen(answers):
    for n, letter in enumerate(answers):
        fault, strength, second = WINDOWS[(SURE | {"x": "a"}).get(letter, letter)]
        rows, sites = Glimpse(n, np.zeros(0), 0.0), np.array(PLACES.get(letter, PLACES["a"]))
        yield Sighting(
            n, rows, fault, 0.99 if letter in SURE else 0.9, strength, strength, second, 0.8, sites
        )


def track(answers, weight=1.0, persistence=None):
    tracker = AlarmTracker(Known(persistence or Persistence(), 1, (), [], ("a", "a"), {}, {}), weight)
    return [alarm for sighting in seen(answers) for alarm in tracker.see(sighting)] + tracker.close()


def alarms_of(answers, **options):
    """Each alarm as (fault, first window, last window)."""
    return [(alarm.fault, alarm.start, alarm.end) for alarm in track(answers, **options)]


@pytest.mark.parametrize(
    ("answers", "alarms"),
    [
        ("..a..a..", []),
        ("..aa....", [("a", 2, 3)]),
        ("..A.....", [("a", 2, 2)]),
        ("aa..a.aa", [("a", 0, 7)]),
        ("aa...aa.", [("a", 0, 1), ("a", 5, 6)]),
        ("bbaaaaba", [("a", 0, 7)]),
        ("aa_____a", [("a", 0, 7)]),
        ("aaaaaabbbbbbb", [("a", 0, 5), ("b", 6, 12)]),
        ("aaaaaaabaabaaa", [("a", 0, 13)]),
        ("aa+++++aaaaaaa", [("b", 2, 6), ("a", 0, 13)]),
        ("uuuuuuuuUUUU", [("unknown", 0, 7), ("unknown", 8, 11)]),
    ],
)
def test_windows_merge_with_persistence(answers, alarms):
    assert alarms_of(answers) == alarms


def test_overlapping_windows_must_cover_the_same_time():
    assert alarms_of(".aaaaa.", weight=0.2) == []
    assert alarms_of(".aaaaaa.", weight=0.2) == [("a", 1, 6)]


def test_slight_evidence_adds_up_across_a_healthy_window():
    (alarm,) = track("aaa.aaaaa", persistence=Persistence(raise_after=16))
    assert (alarm.start, alarm.raised) == (0, 6)  # each adds or takes (1.5 − 1) / (3.5 − 1) of what is needed


def test_an_alarm_whose_windows_disagree_is_not_sure():
    assert track("aaaa")[0].confidence == pytest.approx(0.9)
    assert track("abaab")[0].confidence == pytest.approx(0.9 * 3 / 5)


@pytest.mark.parametrize(
    ("answers", "alarms"),
    [
        ("ppppbbbbbbb", [("a", 0, 3), ("b", 4, 10)]),
        ("ppqq...", [("a", 0, 1), ("b", 2, 3)]),
        ("pppb...", [("a", 0, 2)]),
        ("aaaaaaxxxxxxx", [("a", 0, 5), ("a", 6, 12)]),
        ("aaaaaaxaxaxaa", [("a", 0, 12)]),
    ],
)
def test_a_sure_fault_keeps_its_alarm_and_another_place_gets_its_own(answers, alarms):
    assert alarms_of(answers) == alarms


def runs_of(letters):
    runs = st.lists(st.tuples(st.sampled_from(letters), st.integers(1, 8)), max_size=12)
    return runs.map(lambda runs: "".join(answer * length for answer, length in runs))


@given(runs_of("._ab+u"))
def test_each_alarm_is_raised_once_within_its_span_and_lasting_faults_have_one(answers):
    alarms = track(answers)
    assert sorted(alarm.number for alarm in alarms) == list(range(1, len(alarms) + 1))
    assert all(alarm.start <= alarm.raised <= alarm.end and 0 < alarm.confidence <= 1 for alarm in alarms)
    assert bool(alarms) >= any(pair in answers for pair in ("aa", "ab", "bu", "++"))


@given(runs_of(".aA"))
def test_training_counts_alarms_as_they_are_raised(answers):
    strengths = np.array([WINDOWS[answer][1] for answer in answers])
    assert count_alarms(strengths, Persistence()) == len(track(answers))
