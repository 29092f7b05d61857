"""Sensors against their expected band, with the weather under them, so that a fault's shape can be seen."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data.binning import Bins
from faultgraph.data.heating import is_outdoor_temperature
from faultgraph.report.charts import Chart, Shade, averaged, on_axis, readings_frame, readings_in_frame
from faultgraph.report.words import with_unit
from faultgraph.runtime.alarms.statement import Statement
from faultgraph.runtime.model import Model

MOST_POINTS = 600

_DAILY_FROM = 28  # days; over more, the swing of each day would hide the band
_FIRST_PX, _OTHER_PX, _WEATHER_PX = 200, 150, 105
_QUICK_SHAPES = "swing", "starts"  # which means would flatten
_QUICK_WINDOWS, _SLOW_WINDOWS, _FEWEST_ROWS = 4, 12, 48  # in a close-up
_CLOSER = 2.5  # how many times shorter a close-up must be, to be worth its room


class View(NamedTuple):
    """Charts of one stretch of time, by their titles."""

    name: str
    first: dict[str, Chart]  # the most telling sensor's
    others: dict[str, Chart]
    weather: dict[str, Chart]
    averaged: str

    @property
    def has_band(self) -> bool:
        return any(chart["band"] for chart in (self.first | self.others).values())


def weather_of(model: Model) -> list[str]:
    """The outdoor temperature, or else the first cause from outside, if there is any."""
    return [*filter(is_outdoor_temperature, model.sensors.names), *model.sensors.context][:1]


def alarm_views(
    model: Model, traces: pd.DataFrame, said: Statement, shade: Shade, clearest: object, points: int
) -> list[View]:
    """The whole of an alarm, and where that hides its shape, the time in which it was `clearest`."""
    if traces.empty:
        return []
    whole, times = view(model, "From its onset", traces, [shade], points), traces["time"].unique()
    for chart in whole.first.values():
        chart["onset"] = on_axis([shade[0]])[0]
    if said.shape in _QUICK_SHAPES:
        rows = int(np.clip(_QUICK_WINDOWS * model.window, _FEWEST_ROWS, MOST_POINTS))
    else:
        rows = max(_SLOW_WINDOWS * model.window, _FEWEST_ROWS)
    hidden = whole.averaged or said.shape not in ("level", "")
    if points < MOST_POINTS or not said.shape or not hidden or len(times) < _CLOSER * rows:
        return [whole]
    stop = max(int(pd.Index(times).searchsorted(clearest, "right")), rows)
    near = traces[traces["time"].between(times[stop - rows], times[stop - 1])]
    return [whole, view(model, "Close up", near, [shade], MOST_POINTS)]


def view(model: Model, name: str, traces: pd.DataFrame, shades: Iterable[Shade], points: int) -> View:
    """`traces` has one sensor after the other, the most telling first."""
    rows = len(traces) // traces["sensor"].nunique()
    times = pd.Index(traces["time"].iloc[:rows])
    if isinstance(times, pd.DatetimeIndex) and (days := (times[-1] - times[0]).days) > _DAILY_FROM:
        points = min(points, days + 2)
    bins = Bins.over(times, model.sensors.step, points)
    values = np.array([traces[column] for column in ("reading", "low", "high")]).reshape(3, -1, rows)
    values[1:, np.isnan(values[0])] = np.nan  # a mean of readings is set against that of the same rows
    if 2 * (last := bins.of_row == bins.size - 1).sum() * bins.step < bins.width:
        values[..., last] = np.nan  # a night's few hours are no day's mean
    found, frame = View(name, {}, {}, {}, averaged(bins)), readings_frame(bins, shades, expected=True)
    for place, (sensor, unit) in enumerate(
        zip(traces["sensor"][::rows], traces["unit"][::rows], strict=True)
    ):
        readings, low, high = map(bins.means, values[:, place])
        if place and sensor in weather_of(model):
            charts, band, height = found.weather, None, _WEATHER_PX
        else:
            charts, height = (found.others, _OTHER_PX) if place else (found.first, _FIRST_PX)
            band = low, high
        charts[with_unit(sensor, {sensor: unit})] = frame | readings_in_frame(readings, band, height)
    return found
