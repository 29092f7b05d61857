"""How long windows are, how long evidence must last, and how false alarms are counted."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from faultgraph.data import Recording
from faultgraph.data.windows import FORTNIGHT, choose_window, healthy_time, window_rows
from faultgraph.errors import InputError
from faultgraph.runtime.alarms.evidence import Persistence
from faultgraph.runtime.model import Model
from faultgraph.training.settings import Budget, Settings

_YEAR, _DAY = pd.Timedelta(days=365.25), pd.Timedelta(days=1)
# Where the budget is a share of windows: the detectors' part of it, and the windows that a false alarm covers
_DETECTORS_SHARE, _ALARM_WINDOWS = 0.1, 20
_UNNAMED_FROM = 1.5
_OVERLAP = 4  # training windows that begin within one window's length


class Pace(NamedTuple):
    window: int  # rows
    length: pd.Timedelta | None  # of a window, where there are times
    seasonal: bool  # whether there are weeks of healthy history, and not just some runs
    budget: Budget

    @property
    def persistence(self) -> Persistence:
        """Over weeks, an alarm outlasts the night's stop and a logger's weekend away."""
        unnamed_from = _UNNAMED_FROM if self.budget.a_year else 1
        if not self.seasonal or self.length is None:
            return Persistence(unnamed_from=unnamed_from)
        a_day = _DAY / self.length
        return Persistence(
            raise_after=16,
            clear_after=max(6, a_day),
            split_after=max(8, a_day),
            sensor_after=4,
            cycle=max(6, a_day),
            unnamed_from=unnamed_from,
            longest_break=max(3 * a_day, 1),
        )

    @property
    def rows_per_alarm(self) -> float:
        """The healthy rows in which the detectors may raise one false alarm."""
        if self.budget.a_year:
            return self.window / self.years(1) / self.budget.a_year
        return self.window * _ALARM_WINDOWS / (_DETECTORS_SHARE * (self.budget.share or 0))

    def stride(self, fleet: bool) -> int:
        """Between training windows. A fleet has enough without any overlap."""
        return self.window if fleet else max(1, self.window // _OVERLAP)

    def years(self, windows: int) -> float:
        assert self.length is not None
        return windows * (self.length / _YEAR)


def pace_of(model: Model) -> Pace:
    step, seasonal = model.sensors.step, model.layout.seasonal
    budget = Settings.of(model.settings).budget(seasonal, max(len(model.assets) - 1, 1))
    return Pace(model.window, step and step * model.window, seasonal, budget)


def choose_pace(recordings: Sequence[Recording], step: pd.Timedelta | None, settings: Settings) -> Pace:
    window = choose_window(recordings) if settings.window is None else window_rows(settings.window, step)
    seasonal = healthy_time(recordings) >= FORTNIGHT
    assets = {recording.asset or recording.name for recording in recordings}
    budget = settings.budget(seasonal, len(assets) if settings.fleet else 1)
    if budget.a_year and step is None:
        raise InputError(
            "False alarms a year need recordings with times. Give --false-alarms a share, such as 0.01."
        )
    return Pace(window, step and step * window, seasonal, budget)
