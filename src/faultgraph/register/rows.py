"""Readings as they came: whole rows, or single tags that each have their own time."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from faultgraph.data import Recording, match_sensors
from faultgraph.data.matching import select
from faultgraph.data.recording import Logged
from faultgraph.data.times import FOREVER, NO_TIME
from faultgraph.errors import InputError


class RawReadings(NamedTuple):
    """In order of time, unless they have only just come. A tag is kept like a row of one sensor."""

    times: np.ndarray  # (row,)
    values: np.ndarray  # (row, sensor), or (row, 1) of tags; NaN is a missing reading
    places: np.ndarray | None = None  # (row,) each tag's sensor

    @classmethod
    def of_log(cls, logged: Logged) -> "RawReadings":
        if not logged.on_change:
            return cls(logged.times[0], np.stack(logged.values, axis=1))
        places = np.repeat(np.arange(len(logged.times)), [len(times) for times in logged.times])
        return cls(np.concatenate(logged.times), np.concatenate(logged.values)[:, None], places)

    @property
    def size(self) -> int:
        return len(self.times)

    def only(self, chosen: np.ndarray | slice) -> "RawReadings":
        places = None if self.places is None else self.places[chosen]
        return RawReadings(self.times[chosen], self.values[chosen], places)

    def between(self, first: int = NO_TIME, last: int = FOREVER) -> "RawReadings":
        return self.only(slice(self.times.searchsorted(first), self.times.searchsorted(last, "right")))

    def instants(self) -> np.ndarray:
        """The distinct times."""
        return self.times if self.places is None else np.unique(self.times)

    def as_tags(self) -> "RawReadings":
        """A sensor that has no reading in any of the rows was not logged."""
        if self.places is not None:
            return self
        places = np.flatnonzero(~np.isnan(self.values).all(axis=0))
        values = self.values[:, places].reshape(-1, 1)
        return RawReadings(self.times.repeat(len(places)), values, np.tile(places, self.size))

    def by_tag(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Each sensor's times and values."""
        assert self.places is not None
        order = np.argsort(self.places, kind="stable")
        places, firsts = np.unique(self.places[order], return_index=True)
        pairs = zip(places.tolist(), np.split(order, firsts[1:]), strict=False)
        return {place: (self.times[rows], self.values[rows, 0]) for place, rows in pairs}

    def distinct(self) -> tuple["RawReadings", "RawReadings"]:
        """In order: the first that came for each time, and those that repeat one."""
        if self.size < 2 or (self.times[1:] > self.times[:-1]).all():
            return self, self.only(slice(0))
        keys = (self.times,) if self.places is None else (self.places, self.times)
        order = np.lexsort(keys)
        first = np.append(True, np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0))
        return self.only(order[first]), self.only(order[~first])

    def found_in(self, others: "RawReadings") -> np.ndarray:
        """The row among the others, which are in order, of each of these; -1 where there is none."""
        if not others.size:
            return np.full(self.size, -1)
        keys, known = self.times, others.times
        if self.places is not None and others.places is not None:
            instants = np.union1d(keys, known)
            width = max(self.places.max(initial=0), others.places.max()) + 1
            keys = instants.searchsorted(keys) * width + self.places
            known = instants.searchsorted(known) * width + others.places
        rows = known.searchsorted(keys).clip(max=len(known) - 1)
        return np.where(known[rows] == keys, rows, -1)


def merged(parts: Sequence[RawReadings]) -> RawReadings:
    """In order of time. Of those for one time, the last counts."""
    if len(parts) > 1:
        times, values, places = zip(*parts, strict=True)
        joined = None if places[0] is None else np.concatenate(places)
        parts = [RawReadings(np.concatenate(times), np.concatenate(values), joined)]
    (whole,) = parts
    if whole.size < 2 or (whole.times[1:] > whole.times[:-1]).all():
        return whole
    return whole.only(slice(None, None, -1)).distinct()[0]


class Columns(NamedTuple):
    """The sensors of some readings, and their units. They change with the model."""

    sensors: tuple[str, ...]
    units: tuple[str, ...]

    def with_units_of(self, earlier: "Columns") -> Self:
        """A model that knows no unit for a sensor is taken to read it as the one before it did."""
        places = match_sensors(self.sensors, earlier.sensors)
        pairs = zip(self.units, places, strict=True)
        return self._replace(units=tuple(u or ("" if at is None else earlier.units[at]) for u, at in pairs))

    def converted(self, readings: RawReadings, into: "Columns") -> RawReadings:
        if into == self:
            return readings
        sources, scale, offset = _conversion(self, into)
        if readings.places is None:
            return RawReadings(readings.times, readings.values[:, sources] * scale + offset)
        targets = np.full(len(self.sensors), -1)
        targets[sources[sources >= 0]] = np.flatnonzero(sources >= 0)
        places = targets[readings.places]
        values = readings.values * scale[places, None] + offset[places, None]
        return RawReadings(readings.times, values, places).only(places >= 0).distinct()[0]

    def packed(self, readings: RawReadings) -> bytes:
        rows = np.empty(readings.size, _row_type(len(self.sensors), readings.places is not None))
        rows["time"], rows["values"] = readings.times, readings.values
        if readings.places is not None:
            rows["place"] = readings.places
        return rows.tobytes()

    def unpacked(self, content: bytes, tagged: bool) -> RawReadings:
        rows = np.frombuffer(content, _row_type(len(self.sensors), tagged))
        return RawReadings(rows["time"], rows["values"], rows["place"] if tagged else None)


@cache
def _row_type(sensors: int, tagged: bool) -> np.dtype:
    if tagged:
        return np.dtype([("time", "<i8"), ("place", "<i8"), ("values", "<f8", (1,))])
    return np.dtype([("time", "<i8"), ("values", "<f8", (sensors,))])


@cache
def _conversion(source: Columns, target: Columns) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each target sensor its source or -1, and the line that converts its unit; NaN without a source."""
    probe = np.repeat([[0.0], [1.0]], len(source.sensors), axis=1)
    recording = Recording("The state", source.sensors, probe, units=dict(zip(*source, strict=True)))
    try:
        zero, one = select(recording, target.sensors, dict(zip(*target, strict=True))).values
    except InputError as error:
        raise InputError(str(error).partition(" Export it")[0]) from None
    places = match_sensors(target.sensors, source.sensors)
    return np.array([-1 if place is None else place for place in places]), one - zero, zero
