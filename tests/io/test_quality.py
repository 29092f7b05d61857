"""Which readings are not to be trusted, in a file and in a stream."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from faultgraph.errors import InputError
from faultgraph.io import is_good, read_value

BAD = np.arange(240) % 12 == 7


def with_status(hours, heading, good, bad):
    """The supply reads 0 wherever its status is `bad`."""
    return hours.assign(supply=hours.supply.mask(BAD, 0), **{heading: np.where(BAD, bad, good)}).to_csv()


@pytest.mark.parametrize(
    ("heading", "good", "bad"),
    [
        ("Status", "{ok}", "{down,stale}"),
        ("Status", "{alarm,unackedAlarm}", "{fault}"),
        ("Status", "Good", "Bad"),
        ("StatusCode", 0, 0x8031_0000),
        ("supply.StatusCode", 0x96_0000, 0x8031_0000 - 2**32),
        ("supply status", "OK", "Comm Failure"),
        ("supply quality", 137, 64),
        ("supply quality", 0xA4, 0x1C),
    ],
)
def test_bad_readings_are_missing(read, hours, heading, good, bad):
    recording = read(with_status(hours, heading, good, bad))
    assert recording.sensors == tuple(hours)
    assert_array_equal(recording.values[:, 0], hours.supply.mask(BAD))
    assert is_good(good, recording.reading.get("good_quality", ()))
    assert not is_good(bad, recording.reading.get("good_quality", ()))


@pytest.mark.parametrize(
    ("heading", "good", "bad", "options"),
    [
        ("supply::status", 0, 2, {"good_quality": 0}),
        ("supply status", "OK", "Error", {"quality": "* status"}),
    ],
)
def test_a_doubtful_status_is_asked_about(read, refusal, hours, heading, good, bad, options):
    text = with_status(hours, heading, good, bad)
    assert f"--{next(iter(options)).replace('_', '-')}" in refusal(text)
    assert_array_equal(read(text, **options).values, hours.assign(supply=hours.supply.mask(BAD)))


@pytest.mark.parametrize(("good", "other"), [("OK", "Tripped"), ("Normal", "Fault"), (1, 0)])
def test_the_plants_own_status_erases_nothing(read, hours, good, other):
    recording = read(hours.assign(**{"flow status": np.where(BAD, other, good)}).to_csv())
    assert_array_equal(recording.values[:, :3], hours)


def test_status_codes_that_are_all_good_are_no_sensor(read, hours):
    assert read(hours.assign(StatusCode=0).to_csv()).to_frame().equals(read(hours.to_csv()).to_frame())


def test_a_lone_code_that_is_ambiguous_is_asked_about():
    with pytest.raises(InputError, match="--good-quality"):
        is_good(0)
    assert (is_good(0, ["0"]), is_good(192, ["0"]), is_good(None), is_good(0, ["opc"])) == (
        True,
        False,
        True,
        False,
    )


def test_a_stream_reads_a_cell_as_a_file_does(read):
    cells = ["1.5 kW", "900 W", "Bad", "", "9.9e37", "-1e30", "inf", "-99", "(2.5)", " 7 ", "Off", "3 {ok}"]
    text = "time,a\n" + "".join(f"2026-01-20 00:{10 + row},{cell}\n" for row, cell in enumerate(cells))
    streamed = [read_value(cell, [-99], "kW") for cell in cells]
    assert_array_equal(streamed, [1.5, 0.9, *[np.nan] * 6, -2.5, 7, np.nan, 3])
    assert_array_equal(read(text, missing=-99).values[:, 0], streamed)
    assert_array_equal(
        [read_value(c, switch=True) for c in ("On", False, None, [], 10**400)], [1, 0, *[np.nan] * 3]
    )


def test_a_dead_sensors_number_is_missing_only_far_from_its_readings(read, hours):
    dead = hours.assign(outdoor=hours.outdoor.mask(BAD, -39.9))
    assert_array_equal(read(dead.to_csv()).values, hours.assign(outdoor=hours.outdoor.mask(BAD)))
    assert_array_equal(read(dead.to_csv(), missing="nan").values, dead)
    cold = hours.assign(outdoor=np.linspace(-39.9, -20, 240).round(1))
    assert_array_equal(read(cold.to_csv()).values, cold)


def test_readings_in_alarm_are_kept(read, hours):
    long = hours.melt(ignore_index=False, var_name="tag").assign(
        status=np.tile(np.where(BAD, "High alarm", "OK"), 3)
    )
    assert_array_equal(read(long.to_csv()).values, hours)
    assert_array_equal(read(hours.assign(Status=np.where(BAD, "Fault", "Good")).to_csv()).values, hours)
