"""A stream's sensors against the band in which its baseline expects them."""

from typing import Any

import numpy as np

from faultgraph.live.feed import Feed, Record
from faultgraph.live.history import recording_of
from faultgraph.live.service import NotFound, Service
from faultgraph.live.state.alarms import Stored
from faultgraph.live.state.rows import Rows
from faultgraph.runtime.expected import against_baseline
from faultgraph.runtime.model import Model, Spans
from faultgraph.runtime.tables import named_columns

_WINDOWS, _MARGIN, _MOST_WINDOWS = 12, 4, 48  # window lengths: of the latest rows, around an alarm, in all
_POINTS = 240


def traces(service: Service, name: str, alarm: int | None, most: int) -> dict[str, Any]:
    """The latest rows, or those around an alarm, whose sensors then come first."""
    with service.locked() as store:
        feed, model = service.feed(name), service.model
        found = store.alarms.stored(id=alarm, stream=name) if alarm else []
        if alarm and not found:
            raise NotFound(f"That stream has no alarm {alarm}.")
        named = store.alarms.lines(id=alarm)[0]["sensors"] if found else ""
        first, rows = _rows(service, feed, found[0] if found else None)
    recording = recording_of(feed, model.sensors.names, rows, feed.engine.step)
    ticks = rows.numbers if recording.times is None else recording.ticks()
    begin = int(ticks.searchsorted(first))
    if begin >= len(recording) - 1 or feed.notes:
        return {"times": [], "sensors": [], "more": 0}
    baseline = _nearest_baseline(model, feed, recording.values, int(ticks[-1]))
    readings, value, band = against_baseline(model, recording, begin, len(recording), baseline)
    shown = slice((len(readings) - 1) % (every := len(readings) // _POINTS + 1), None, every)
    asset, places = model.asset(feed.name), named_columns(model, named)
    order = list(dict.fromkeys([*places, *np.flatnonzero(asset.health.used).tolist()]))
    sensors = []
    for rank, column in enumerate(order[:most]):
        channel = asset.baselines[baseline].relations.best
        if found and not rank and found[0].channel is not None:
            channel = found[0].channel
        middle, width = value[shown, channel, column], band[shown, channel, column]
        sensor = model.sensors.names[column]
        if sensor in model.sensors.context:  # a cause from outside is not expected to be anything
            middle = middle + np.nan
        series = {"reading": readings[shown, column], "low": middle - width, "high": middle + width}
        about: Record = {"name": sensor, "unit": model.sensors.unit(sensor), "named": column in places}
        sensors.append(about | {key: _numbers(own) for key, own in series.items()})
    times = ticks[begin:][shown].tolist() if recording.times is None else list(recording.times[begin:][shown])
    return {"times": times, "sensors": sensors, "more": len(order[most:])}


def _rows(service: Service, feed: Feed, alarm: Stored | None) -> tuple[int, Rows]:
    """Where the picture begins, and the rows from a span before that."""
    model, kept, timed = service.model, service.store.rows, feed.clock.timed
    step = (feed.engine.step or 1) if timed else 1
    window, last = model.window * step, (feed.entrance.newest or 0) if timed else feed.taken - 1
    first = last - _WINDOWS * window
    if alarm:
        last = last if alarm.open else min(last, alarm.last + _MARGIN * window)
        first = max(
            min(alarm.first - _MARGIN * window, last - _WINDOWS * window), last - _MOST_WINDOWS * window
        )
    return first, (kept.between if timed else kept.numbered)(feed.name, first - model.span * step, last)


def _nearest_baseline(model: Model, feed: Feed, values: np.ndarray, end: int) -> int:
    if len(model.asset(feed.name).baselines) == 1:
        return 0
    span = np.full((model.span, values.shape[1]), np.nan)
    span[-len(values) :] = model.sensors.rates(values[-model.span :])
    clock = model.sensors.clock(np.array([end]), feed.clock.zone_name) if feed.clock.timed else [np.nan]
    return int(model.see(Spans(feed.engine.asset, span[None], np.array(clock))).baseline[0])


def _numbers(values: np.ndarray) -> list[float | None]:
    return [float(f"{value:.7g}") if abs(value) < np.inf else None for value in values.tolist()]
