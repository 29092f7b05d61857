"""How long windows are, how long evidence must last, and how false alarms are counted."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from faultgraph.data import Recording
from faultgraph.data.windows import FORTNIGHT, choose_window, healthy_time, window_rows
from faultgraph.errors import InputError
from faultgraph.runtime.evidence import Persistence
from faultgraph.training.settings import Budget, Settings

_YEAR, _DAY = pd.Timedelta(days=365.25), pd.Timedelta(days=1)


class Pace(NamedTuple):
    window: int  # rows
    length: pd.Timedelta | None  # of a window, where there are times
    seasonal: bool  # whether there are weeks of healthy history, and not just some runs
    budget: Budget

    @property
    def persistence(self) -> Persistence:
        """Over weeks, an alarm outlasts the night's stop and a logger's weekend away."""
        if not self.seasonal or self.length is None:
            return Persistence()
        a_day = _DAY / self.length
        return Persistence(
            raise_after=16,
            clear_after=max(6, a_day),
            split_after=max(8, a_day),
            sensor_after=4,
            longest_break=max(3 * a_day, 1),
        )

    def years(self, windows: int) -> float:
        assert self.length is not None
        return windows * (self.length / _YEAR)


def choose_pace(recordings: Sequence[Recording], step: pd.Timedelta | None, settings: Settings) -> Pace:
    window = choose_window(recordings) if settings.window is None else window_rows(settings.window, step)
    seasonal = not settings.preset and healthy_time(recordings) >= FORTNIGHT
    budget = settings.budget(seasonal)
    if budget.a_year and step is None:
        raise InputError(
            "False alarms a year need recordings with times. Give --false-alarms a share, such as 0.01."
        )
    return Pace(window, step and step * window, seasonal, budget)
