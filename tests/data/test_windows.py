import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from faultgraph.data import Recording
from faultgraph.data.windows import choose_window, cut_windows


@given(st.lists(st.integers(1, 30), max_size=4), st.integers(2, 8), st.integers(1, 9))
def test_windows_and_their_past_never_cross_a_break(stretches, length, stride):
    minutes = np.concatenate([1000 * n + np.arange(rows) for n, rows in enumerate([8, *stretches])])
    times = pd.Timestamp("2026-01-01") + pd.to_timedelta(minutes, "min")
    recording = Recording("run", ("minute",), minutes[:, None] * 1.0, times, pd.Timedelta("1min"))
    spans = cut_windows([recording, recording], length, stride).spans(2 * length)[..., 0]
    starts = [
        1000 * n + s for n, rows in enumerate([8, *stretches]) for s in range(0, rows - length + 1, stride)
    ]
    expected = [[s + k if s % 1000 + k >= 0 else np.nan for k in range(-length, length)] for s in starts]
    np.testing.assert_array_equal(spans, expected * 2)


def test_the_chosen_window_fits_the_events(loop):
    assert choose_window([loop("run", "blockage", seed=0, rows=2000)]) == 50
    assert choose_window([loop("run", "blockage", seed=0, rows=170)]) == 10
