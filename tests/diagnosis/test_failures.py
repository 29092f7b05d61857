"""Sensors that fail together are told as their device or their logger."""

from faultgraph.data.clock import clock_of
from faultgraph.diagnosis.failures import failed_spells, failure_notes
from faultgraph.runtime.screening.screen import Trouble
from faultgraph.runtime.streams.follow import Failure, Followed


def asset(name, *spells):
    """Each spell is its sensors' letters, its trouble, and its first and last row."""
    failures = [Failure(sensor, *spell, 1) for sensors, *spell in spells for sensor in sensors]
    blank = Followed(*[None] * len(Followed._fields))
    return blank._replace(name=name, clock=clock_of(None), files=[], failures=failures)


def test_a_meter_that_is_seen_dead_only_while_the_plant_runs_joins_its_device():
    plant = asset(
        "plant",
        ("abm", Trouble.DROPOUT, 0, 9),
        ("ab", Trouble.DROPOUT, 100, 200),
        ("m", Trouble.DROPOUT, 105, 130),
        ("m", Trouble.MISSING, 180, 202),
        ("x", Trouble.DROPOUT, 190, 210),  # of another device
        ("y", Trouble.DROPOUT, 150, 160),  # at rest
        ("m", Trouble.DROPOUT, 300, 900),  # which outlasts its device's failure
        ("ab", Trouble.DROPOUT, 400, 420),
    )
    assert [
        (spell.name, "".join(spell.sensors), spell.start, spell.end) for spell in failed_spells([plant])
    ] == [
        ("dead sensor", "m", 300, 900),
        ("dead device", "abm", 100, 202),
        ("dead sensor", "x", 190, 210),
        ("dead device", "ab", 400, 420),
        ("dead device", "abm", 0, 9),
    ]
    assert failure_notes([plant], []) == [
        "m was dead in plant from row 300 to 900.",
        'The device with "a", "b", "m" was dead in plant from row 100 to 202, and in 2 more spells.',
        "x was dead in plant from row 190 to 210.",
    ]


def test_a_loggers_failure_is_one_sentence_that_names_each_asset():
    one = asset("one", ("ab", Trouble.LOGGER_DOWN, 10, 50), ("m", Trouble.LOGGER_DOWN, 30, 51))
    other = asset("other", ("ab", Trouble.LOGGER_DOWN, 10, 20))
    assert failure_notes([other, one], []) == [
        'The logger wrote 0 for every sensor in one from row 10 to 51, and in 1 more spell in "other".'
    ]
