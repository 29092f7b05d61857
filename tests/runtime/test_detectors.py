"""The detectors and the screen against literal, row-by-row formulas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from faultgraph.data import Recording
from faultgraph.runtime.baselines.terms import Terms
from faultgraph.runtime.detection.detectors import Detectors, Scale
from faultgraph.runtime.detection.shapes import SHAPES
from faultgraph.runtime.screening.screen import Trouble
from faultgraph.runtime.screening.spells import find_spells
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.screening.screen import fit_screen

SCALES = Scale(1, 3, 2), Scale(4, 5, 3), Scale(3, 5, 4, 4)


@given(st.integers(0, 1000), st.sets(st.integers(1, 149), max_size=8), st.integers(0, 11), st.integers(0, 30))
def test_a_detector_reaches_what_most_of_its_last_blocks_do(seed, cuts, first_slot, gap):
    rng = np.random.default_rng(seed)
    scores = np.where(rng.random((1, 150, SHAPES, 1)) < 0.2, np.nan, rng.normal(size=(1, 150, SHAPES, 1)))
    slots = first_slot + np.arange(150) + gap * (np.arange(150) >= 70)
    detectors = Detectors(scales=SCALES, limits=np.ones((3, 2, SHAPES, 1)))
    memory, found = detectors.new_memory()[None], [{} for _ in SCALES]
    for rows in np.split(np.arange(150), sorted({*cuts, 70})):
        blocks = detectors(scores[:, rows].astype("f"), memory, slots[rows[0]], gap * (rows[0] == 70))
        for reached, completed in zip(found, blocks, strict=True):
            reached |= dict(zip(slots[rows[completed.row]], completed.reached[0][0, :, 1, 0], strict=True))
    for scale, reached in zip(SCALES, found, strict=True):
        blocks = pd.Series(scores[0, :, 1, 0]).groupby(slots // scale.rows)
        means = blocks.sum() / blocks.count().clip(scale.rows / 2)
        assert set(reached) == {slot for slot in slots if (slot + 1) % scale.rows == 0}
        for slot, value in reached.items():
            last = [means.get(slot // scale.rows - n * scale.apart, 0) for n in range(scale.blocks)]
            assert value == pytest.approx(sorted(last)[-scale.needed], abs=1e-5)


def test_a_holiday_has_sundays_hours_also_when_it_is_looked_back_on():
    sensors = Sensors(names=("a",), holidays=np.array(["2026-01-01"], "datetime64[D]").astype(int))
    times = pd.date_range("2025-12-31 22:00", "2026-01-02 01:00", freq="h", unit="ns")
    clock, none = sensors.clock(times.asi8, None), np.zeros(0)
    terms = Terms(centre=none, scale=none, fill=none, knots=none, step_h=1)
    hours = [2 * 24 + 22, 2 * 24 + 23, *range(6 * 24, 7 * 24), 4 * 24, 4 * 24 + 1]
    assert terms.hours_of_week(clock[None], len(times)).astype(int).tolist() == [hours]
    assert terms.hours_of_week(clock[-1:], len(times)).astype(int).tolist() == [hours]


def rows_of(seed, count=400):
    rng = np.random.default_rng(seed)
    running = np.arange(count) % 24 < 16
    values = rng.normal([5, 70, 40, 100], [3, 2, 1, 10], (count, 4)) * np.c_[np.ones((count, 3)), running]
    return values.round(2)


NAMES = "T_outdoor", "T_supply", "T_return", "heat"
SCREEN = fit_screen(Sensors(names=NAMES, context=NAMES[:1]), [Recording("a", NAMES, rows_of(0))], 6)


@pytest.mark.parametrize(
    ("sensors", "reading", "trouble"),
    [
        ([1], np.nan, Trouble.MISSING),
        ([1], 0, Trouble.DROPOUT),
        ([0], -39.9, Trouble.DROPOUT),
        ([1, 2, 3], 0, Trouble.DROPOUT),
        ([0, 1, 2, 3], 0, Trouble.LOGGER_DOWN),
        ([0, 1, 2, 3], "held", Trouble.LOGGER_STUCK),
        ([2], "held", Trouble.FROZEN),
        ([3], "held", Trouble.FROZEN),
        ([2], np.linspace(110, 111, 40)[:, None], Trouble.IMPLAUSIBLE),
        ([3], np.linspace(8e6, 9e6, 40)[:, None], Trouble.IMPLAUSIBLE),
    ],
)
def test_each_trouble_is_one_spell_with_its_rows(sensors, reading, trouble):
    rows = rows_of(1)
    rows[100:140, sensors] = rows[100, sensors] if isinstance(reading, str) else reading
    screened = SCREEN.whole(Recording("b", NAMES, rows))
    assert find_spells(screened, SCREEN.used, 6) == [(trouble, tuple(sensors), 100, 139)]
    assert np.isnan(screened.readings[120:140, sensors]).all()


@pytest.mark.parametrize(
    ("sensor", "reading"), [(3, 0), (2, np.linspace(40, 130, 40)), (1, np.linspace(20, 21, 40))]
)
def test_a_stop_an_overheating_and_a_cold_pipe_are_believed(sensor, reading):
    rows = rows_of(1)
    rows[100:140, sensor] = reading
    assert not SCREEN.whole(Recording("b", NAMES, rows)).trouble.any()


@given(st.integers(0, 1000), st.sets(st.integers(1, 399), max_size=10))
def test_the_screen_finds_the_same_however_the_rows_are_cut(seed, cuts):
    rng, rows = np.random.default_rng(seed), rows_of(seed)
    for first, sensor, reading in zip(
        rng.integers(380, size=4), rng.integers(4, size=4), (np.nan, 0, 41.37, 500), strict=True
    ):
        rows[first : first + 30, sensor] = reading
    memory, parts = SCREEN.new_memory()[None], []
    for part in np.split(rows, sorted(cuts)):
        _, trouble, _, memory = SCREEN(part[None], memory)
        parts.append(trouble[0])
    assert np.array_equal(np.concatenate(parts), SCREEN.whole(Recording("b", NAMES, rows)).trouble)
