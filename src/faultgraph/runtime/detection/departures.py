"""Following what the detectors have found: since when it shows, whether it still does, and what is new."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from faultgraph.runtime.detection.detectors import DOWN, UP, Detected, Scale, Sign
from faultgraph.runtime.detection.shapes import Shape, as_means

JUMP = 2.5  # times its strength so far, from which a departure is another one
_HEALTHY = 0.4  # of a detector's limit: healthy scores seldom stay above it
_STILL_SHOWS = 0.3  # of a departure's mean score
_UNSEEN = 0.15  # what time counts for in which a departure could not have shown, as while the plant rests


class Glimpse(NamedTuple):
    """The rows up to some moment. Moments are nanoseconds, or rows where a recording has no times."""

    end: int
    span: np.ndarray  # (span, sensor), screened
    clock: float


class WatchedRows(NamedTuple):
    """Some rows of one stream, as the detectors saw them."""

    ticks: np.ndarray
    step: int
    clock: np.ndarray
    detected: Detected
    glimpse: Callable[[int], Glimpse]  # at a row
    scores_of: Callable[[Glimpse], np.ndarray]  # (span, shape, signal)

    def onset(self, row: int, sign: Sign) -> int:
        """When the change began: where a step of its size fits the scores best (Page's estimate)."""
        scale, means = self.detected.detectors.scales[sign.scale], self.detected.blocks_before(row, sign)
        half = np.sort(means[:: scale.apart])[-scale.needed] / 2
        rows = (len(means) - scale.apart * _first_raised(means[:: scale.apart], half)) * scale.rows
        scores = self.scores_of(self.glimpse(row))[:, sign.shape, sign.signal]
        if scale.apart == 1 and rows + scale.rows <= len(scores):
            rows = len(scores) - _first_raised(sign.side * scores, half)
        return int(self.ticks[row]) - (rows - 1) * self.step


def _first_raised(scores: np.ndarray, half: float) -> int:
    gains = np.cumsum(np.nan_to_num(scores - half)[::-1])
    return len(scores) - 1 - int(gains.argmax())


@dataclass
class Departure:
    """One shape of one signal that leads an alarm. It shows for as long as its scores outweigh the
    healthy ones.
    """

    sign: Sign
    healthy: float  # the score that it must pass
    signals: np.ndarray  # bool (signal,): all that fired along with it
    shortfall: float = 0.0  # of its scores, summed since it last showed
    total: float = 0.0  # of its scores
    rows: int = 0
    bar: float = 0.0  # `healthy`, or more for a large one
    heed: float = 0.0  # how well the rows since the last window could have shown it, from 0 to 1
    modes: set[int] = field(default_factory=set)  # in which it has shown
    # For each hour of the day, the rows past the bar and all rows
    by_hour: np.ndarray = field(default_factory=lambda: np.zeros((2, 24), np.int64))
    by_hour_shown: np.ndarray = field(
        default_factory=lambda: np.zeros((2, 24), np.int64)
    )  # when it last showed

    @classmethod
    def of(cls, rows: WatchedRows, sign: Sign) -> Self:
        limits = rows.detected.detectors.limits
        calmest = as_means(_HEALTHY * limits[:, UP if sign.side > 0 else DOWN].min(axis=0))
        healthy = float(calmest[sign.shape, sign.signal])
        return cls(sign, healthy, np.arange(limits.shape[-1]) == sign.signal, bar=healthy)

    def follow(self, rows: WatchedRows, part: slice, most: float) -> int | None:
        """The last of those rows in which it showed. Its shortfall is kept to that of `most` healthy rows."""
        of_signal = rows.detected.scores[part, :, self.sign.signal]
        quick = [n for n, scale in enumerate(rows.detected.detectors.scales) if scale.rows == 1]
        fired = (rows.detected.strength[part, quick][..., self.signals] > 1).any(axis=(1, 2))
        scores = self.sign.side * of_signal[:, self.sign.shape]
        # What shows at some hours only may never outweigh the others.
        fired |= (rows.detected.strength[part, self.sign.scale, self.sign.signal] > 1) & (
            scores > 2 * self.bar
        )
        columns = (
            scores,
            ~np.isnan(of_signal[:, : Shape.ON_OFF]).all(axis=1),
            np.isnan(of_signal[:, Shape.MODE_LEVEL :]).argmin(axis=1),
            np.nan_to_num(rows.clock[part]).astype(int) % 24,
            np.asarray(fired),
        )
        shown = None
        for row, (score, is_read, mode, hour, at_once) in enumerate(
            zip(*(c.tolist() for c in columns), strict=True)
        ):
            could_show = (
                score < 0 if self.sign.shape == Shape.ON_OFF else mode in self.modes or not self.modes
            )
            self.heed = max(self.heed, is_read * (1 if could_show else _UNSEEN))
            if score == score:
                self.shortfall = min(max(self.shortfall + self.bar - score, 0), most * self.bar)
                self.total, self.rows = self.total + score, self.rows + 1
                self.by_hour[:, hour] += score > 2 * self.bar, 1
            if at_once or (score > self.bar and not self.shortfall):
                shown, self.by_hour_shown[:] = part.start + row, self.by_hour
            if score > 2 * self.bar:
                self.modes.add(mode)
        return shown

    def end_window(self) -> None:
        self.bar, self.heed = max(self.healthy, _STILL_SHOWS * self.total / max(self.rows, 1)), 0

    def hours(self) -> tuple[int, int] | None:
        """The hours of the day from and until which it shows, if it has kept to those for days."""
        past, rows = self.by_hour_shown
        shown = (past >= 2) & (2 * past > rows)
        first = np.flatnonzero(shown & ~np.roll(shown, 1))
        only_then = rows[~shown].all() and past[~shown].sum() < rows[~shown].sum() / 10
        if len(first) != 1 or shown.sum() > 12 or not only_then or self.sign.shape == Shape.STARTS:
            return None
        return int(first[0]), int(first[0] + shown.sum()) % 24


@dataclass
class Footprint:
    """How strong each detector has been under the alarms that stand, to tell a new fault from their traces.

    Strengths count only once they are older than a detector's span, or a new fault would excuse itself.
    """

    spans: np.ndarray  # (scale,) in ticks
    settling: int  # the ticks that even the quickest detector's strengths wait
    turned: np.ndarray  # (scale,) when the newest strengths began
    turns: np.ndarray  # (scale,) since the newest alarm
    peaks: np.ndarray  # (3, scale, signal): the old, the newer and the newest

    @classmethod
    def new(cls, scales: tuple[Scale, ...], signals: int, step: int, settling: int) -> Self:
        spans, unset = np.array([scale.span * step for scale in scales]), np.zeros(len(scales), np.int64)
        return cls(spans, settling, unset, unset.copy(), np.zeros((3, len(scales), signals)))

    @property
    def young(self) -> bool:
        """Whether the newest alarm may still be unfolding."""
        return bool(self.turns.max() < 2)

    def restart(self, now: int) -> None:
        self.turned[:], self.turns[:] = now, 0

    def add(self, strength: np.ndarray) -> None:
        self.peaks[2] = np.maximum(self.peaks[2], strength.max(axis=0, initial=0))

    def turn(self, now: int) -> None:
        if (due := now - self.turned >= self.spans.clip(self.settling)).any():
            old, newer, newest = self.peaks[:, due]
            self.peaks[:, due] = np.maximum(old, newer), newest, 0 * newest
            self.turned[due], self.turns[due] = now, self.turns[due] + 1

    def bars(self, departures: list[Departure]) -> np.ndarray:
        """The strength from which each scale and signal shows something else.

        Traces grow with their lead. A signal that has fired already must jump, which only a quick scale
        tells.
        """
        leads, fired = [d.sign.signal for d in departures], np.any([d.signals for d in departures], axis=0)
        old, now = self.peaks[0], self.peaks.max(axis=0)
        growth = (now[:, leads].max(axis=0) / old[:, leads].max(axis=0).clip(1)).max(initial=1)
        growth = np.where(np.isin(np.arange(old.shape[1]), leads), 1, growth)
        bars = (JUMP * np.maximum(old, old.max(axis=0) / 2) * growth).clip(1)
        bars[(self.turns[:, None] < 2) | (fired & (self.spans[:, None] > self.settling))] = np.inf
        return bars
