"""Handing one stream's rows and windows to its tracker, in the order in which they came."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from faultgraph.data import NORMAL, UNFAMILIAR, UNKNOWN
from faultgraph.runtime.alarms.alarm import PROBLEM_OF, RULE_BROKEN, Problem, Sighting, Suspicion
from faultgraph.runtime.alarms.tracker import AlarmTracker
from faultgraph.runtime.arrays import last_marked
from faultgraph.runtime.baselines.expected import scored
from faultgraph.runtime.detection.departures import Glimpse, WatchedRows
from faultgraph.runtime.detection.detectors import Detected
from faultgraph.runtime.model import Answers, Model
from faultgraph.runtime.screening.screen import Trouble
from faultgraph.runtime.screening.spells import first_rows

_NEVER = np.iinfo(np.int64).min // 2


class Troubles(NamedTuple):
    """The last trouble that each sensor had by some rows. Each is (row, sensor)."""

    kind: np.ndarray
    since: np.ndarray  # ticks
    until: np.ndarray
    reading: np.ndarray

    @classmethod
    def none(cls, sensors: int) -> Self:
        never = np.full((1, sensors), _NEVER)
        return cls(np.zeros((1, sensors), np.int8), never, never, np.full((1, sensors), np.nan))

    def standing(self, kind: Trouble, ticks: np.ndarray) -> np.ndarray:
        return (self.kind == kind) & (self.until == ticks[:, None])

    def after(
        self,
        kind: np.ndarray,
        still: np.ndarray,
        rows: np.ndarray,
        ticks: np.ndarray,
        step: int,
        ends: np.ndarray,
    ) -> tuple["Troubles", "Troubles"]:
        """Given the troubles of further rows, those by each of the rows `ends`, and by the last."""
        if not kind.any():
            return Troubles(*(part.repeat(len(ends), axis=0) for part in self)), self
        until = np.broadcast_to(ticks[:, None], kind.shape)
        new = kind, until - first_rows(kind, still) * step, until, rows
        kind, since, until, reading = (np.concatenate(pair) for pair in zip(self, new, strict=True))
        begins = (kind[1:] != kind[:-1]) | (until[1:] - until[:-1] > 1.5 * step)
        began = last_marked(np.vstack([begins[:1], begins])[None])[0]
        latest = last_marked(kind[None] > 0)[0][np.r_[ends + 1, -1]]
        whole = kind, np.take_along_axis(since, began, axis=0), until, reading
        found = [np.take_along_axis(part, latest, axis=0) for part in whole]
        return Troubles(*(part[:-1] for part in found)), Troubles(*(part[-1:].copy() for part in found))


class Cut(NamedTuple):
    """Screened rows of one stream, and the windows that they complete."""

    ticks: np.ndarray  # (row,)
    step: int
    readings: np.ndarray  # (span + row, sensor)
    clock: np.ndarray  # (span + row,)
    ends: np.ndarray  # (window,) the last row of each
    starts: np.ndarray  # (window,) ticks
    troubles: Troubles  # by each window's end
    absent: tuple[str, ...]

    def glimpse(self, row: int) -> Glimpse:
        end = row + 1 + len(self.readings) - len(self.ticks)
        # A view would keep its whole batch alive.
        return Glimpse(int(self.ticks[row]), self.readings[row + 1 : end].copy(), float(self.clock[end - 1]))


def track(
    model: Model, asset: str, tracker: AlarmTracker, cut: Cut, answers: Answers, detected: Detected | None
) -> list[Suspicion]:
    """Returns the alarms that ended. A window in which only the detectors see a fault is made `unknown`."""
    rows = detected and WatchedRows(
        *(cut.ticks, cut.step, cut.clock[model.span :], detected, cut.glimpse),
        lambda glimpse: scored(model, asset, glimpse).scores[0],
    )
    failed = answers.failed & (model.asset(asset).history != "none")  # a newcomer may simply lack the sensor
    if cut.absent:
        failed = failed & ~np.isin(model.sensors.names, cut.absent)
    eventful = (answers.strength > 1) | failed.any(axis=1) | answers.broken.any(axis=1)
    fired = np.zeros(len(cut.ends) + 1, bool)
    if detected and detected.fired:
        fired[cut.ends.searchsorted(np.flatnonzero((detected.strength > 1).any(axis=(1, 2))))] = True
    ended, first = [], 0
    for n, stop in enumerate([*(cut.ends + 1).tolist(), len(cut.ticks)]):
        if rows and first < stop and (fired[n] or tracker.lookout.footprint):
            tracker.watch(rows, slice(first, stop))
        first = stop
        if n < len(cut.ends) and (eventful[n] or not tracker.idle):
            problems = tuple(_problems(model, cut, n, failed[n], answers.broken[n])) if eventful[n] else ()
            ended += tracker.see(_sighting(cut, answers, n, problems))
            if answers.fault[n] in (NORMAL, UNFAMILIAR) and (alarm := tracker.unexplained(cut.starts[n])):
                answers.fault[n], answers.confidence[n] = UNKNOWN, alarm.certainty
                answers.strength[n] = max(alarm.peak, np.nextafter(1, 2))
    return ended


def _sighting(cut: Cut, answers: Answers, n: int, problems: tuple[Problem, ...]) -> Sighting:
    strength = float(answers.strength[n])
    return Sighting(
        start=int(cut.starts[n]),
        rows=cut.glimpse(int(cut.ends[n])),
        fault=answers.fault[n],
        confidence=float(answers.confidence[n]) if strength > 1 else 0.0,
        strength=strength,
        size=float(answers.size[n]),
        second=answers.second[n],
        pair_confidence=float(answers.pair_confidence[n]),
        sites=answers.sites[n].copy(),
        problems=problems,
    )


def _problems(model: Model, cut: Cut, n: int, failed: np.ndarray, broken: np.ndarray) -> Iterator[Problem]:
    for sensor in np.flatnonzero(failed).tolist():
        kind, since, until, reading = (part[n, sensor].item() for part in cut.troubles)
        if (
            until < cut.starts[n]
        ):  # frozen in a block of an older model, with too many gaps to be noticed sooner
            kind, since = Trouble.FROZEN, int(cut.starts[n])
        yield Problem(PROBLEM_OF[Trouble(kind)], model.sensors.names[sensor], since, Trouble(kind), reading)
    for rule in np.flatnonzero(broken).tolist():
        yield Problem(RULE_BROKEN, model.rules[rule], int(cut.starts[n]))
