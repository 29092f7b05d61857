import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from faultgraph.data import Resampler, TagResampler
from faultgraph.data.recording import Logged
from faultgraph.data.sampling import on_step
from faultgraph.errors import InputError

STEP = 60
SPACINGS = st.lists(st.sampled_from([60, 60, 60, 60, 58, 63, 120, 1, 20, 95, 400, 900]), max_size=120)
CUTS = st.lists(st.integers(0, 130), max_size=40)
MAX_GAPS = st.sampled_from([None, None, 100, 500])


def in_batches(resampler, batches):
    """All rows, from a resampler that is saved as JSON and restored between batches."""
    parts = []
    for number, batch in enumerate(batches, 1):
        parts.append(resampler.push(*batch, final=number == len(batches)))
        resampler = type(resampler)(**json.loads(json.dumps(vars(resampler))))
    return [np.concatenate(field) for field in zip(*parts, strict=True)]


def assert_same(one, other):
    for field, expected in zip(one, other, strict=True):
        assert_array_equal(field, expected)


@settings(max_examples=200)
@given(SPACINGS, CUTS, MAX_GAPS)
def test_rows_in_any_batches_give_what_one_batch_gives(spacings, cuts, max_gap):
    times = np.cumsum([1000, *spacings])
    values = np.random.default_rng(0).normal(size=(len(times), 2))
    whole = Resampler(STEP, 2, max_gap).push(times, values, final=True)
    batches = list(zip(np.split(times, sorted(cuts)), np.split(values, sorted(cuts)), strict=True))
    assert_same(in_batches(Resampler(STEP, 2, max_gap), batches), whole)
    assert_array_equal(whole.values, pd.DataFrame(values, times).reindex(whole.times, method="ffill"))
    assert (np.abs(np.diff(whole.times) - STEP)[~whole.opens[1:]] <= STEP / 4).all()


@settings(max_examples=150)
@given(SPACINGS, CUTS, MAX_GAPS, st.integers(0, 99))
def test_tags_in_any_batches_give_what_one_batch_gives(spacings, cuts, max_gap, seed):
    rng = np.random.default_rng(seed)
    moments = np.cumsum([1000, *spacings])
    rows, tags = np.nonzero(rng.random((len(moments), 3)) < [0.9, 0.4, 0.05])
    times, values = moments[rows], rng.integers(0, rng.choice([3, 1000]), len(rows)).astype(float)

    def batch(at):
        return ({tag: (times[at][tags[at] == tag], values[at][tags[at] == tag]) for tag in range(3)},)

    everything = np.arange(len(rows))
    whole = TagResampler(STEP, 3, max_gap).push(*batch(everything), final=True)
    batches = [batch(at) for at in np.split(everything, sorted(cuts))]
    assert_same(in_batches(TagResampler(STEP, 3, max_gap), batches), whole)
    for tag, (own, readings) in batch(everything)[0].items():
        last, known = pd.Series(readings, own).reindex(whole.times, method="ffill"), whole.values[:, tag] >= 0
        assert_array_equal(whole.values[known, tag], last[known])


def test_a_row_on_time_comes_out_at_once():
    resampler = Resampler(STEP, 1)
    resampler.push(np.array([0, 60]), np.zeros((2, 1)))
    assert resampler.push(np.array([121]), np.ones((1, 1))).times.tolist() == [121]


def test_a_step_far_too_fine_is_refused_before_any_row_is_made():
    logged = Logged((np.arange(2000) * 60 * 10**9,), (np.zeros(2000),), False, pd.Timedelta("90s"))
    with pytest.raises(InputError, match="119,940,000 rows on a step of 1ms"):
        on_step(logged, pd.Timedelta("1ms"), "run.csv")
