"""Windows: places in recordings, whose readings are copied only when they are asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from numbers import Integral

import numpy as np
import pandas as pd

from faultgraph.data.limits import MAX_WINDOW
from faultgraph.data.names import spell_step
from faultgraph.data.recording import UNKNOWN, Recording
from faultgraph.data.times import duration
from faultgraph.errors import InputError

MIN_WINDOW = 2  # rows
FORTNIGHT = pd.Timedelta(days=14)  # from so much healthy time on, a history shows a plant's rhythms
_SHIFT = pd.Timedelta(hours=7)
_PARTS_OF_A_DAY = (
    "6h",
    "3h",
    "2h",
    "1h",
    "30min",
    "20min",
    "10min",
    "5min",
    "2min",
    "1min",
    "30s",
    "10s",
    "1s",
)
_MOST_CHOSEN = 120  # rows
BATCH_READINGS = 250_000  # so many stay in the processor's cache


@dataclass(frozen=True)
class Windows:
    """Windows of `length` rows. None crosses from one recording to the next, or a break in time."""

    recordings: Sequence[Recording]
    length: int
    recording: np.ndarray  # (window,) its place in `recordings`
    start: np.ndarray  # (window,) its first row
    earliest: np.ndarray  # (window,) the first row that it may look back to

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Windows":
        return replace(
            self, recording=self.recording[chosen], start=self.start[chosen], earliest=self.earliest[chosen]
        )

    def spans(self, rows: int) -> np.ndarray:
        """The `rows` rows that end with each window: (window, row, sensor), NaN before `earliest`."""
        wanted = self.start[:, None] + np.arange(self.length - rows, self.length)
        spans = np.empty((len(self), rows, len(self.recordings[0].sensors)))
        for number in np.unique(self.recording):
            in_recording = self.recording == number
            spans[in_recording] = self.recordings[number].values[wanted[in_recording].clip(0)]
        spans[wanted < self.earliest[:, None]] = np.nan
        return spans

    def batches(self, rows: int) -> Iterator["Windows"]:
        size = spans_at_once(rows, len(self.recordings[0].sensors))
        return (self[first : first + size] for first in range(0, len(self), size))


def spans_at_once(rows: int, sensors: int) -> int:
    """So few that they stay in the processor's cache."""
    return BATCH_READINGS // (rows * sensors) + 1


def cut_windows(recordings: Sequence[Recording], length: int, stride: int | None = None) -> Windows:
    """Windows `stride` rows apart, from the first row of each recording and the first after each break."""
    check_window(length, stride)
    parts = []
    for number, recording in enumerate(recordings):
        check_long_enough(recording, length)
        for first, end in recording.stretches():
            starts = np.arange(first, end - length + 1, min(stride or length, end))
            parts.append(np.stack([np.full_like(starts, number), starts, np.full_like(starts, first)]))
    return Windows(recordings, length, *np.concatenate(parts, axis=1))


def check_long_enough(recording: Recording, length: int) -> None:
    stretches = recording.stretches()
    longest = max(end - first for first, end in stretches)
    if longest < length:
        between = " between breaks in time" if len(stretches) > 1 else ""
        raise InputError(
            f"{recording.origin} is shorter than one window: it has {longest} rows{between}, and a "
            f"window needs {length}. Give a longer recording, or train with a shorter --window."
        )


def check_window(length: int, stride: int | None = None) -> None:
    if not MIN_WINDOW <= length <= MAX_WINDOW:
        raise InputError(f"A window has {MIN_WINDOW} to {MAX_WINDOW:,} rows, not {length:,}.")
    if stride is not None and stride < 1:
        raise InputError(f"The stride is at least 1 row, not {stride}.")


def window_rows(window: int | str | pd.Timedelta, step: pd.Timedelta | None) -> int:
    """A window's length in rows, given so or as a duration such as "1d"."""
    if isinstance(window, Integral) or str(window).strip().lstrip("-").isdigit():
        rows = int(str(window))
    else:
        length = duration(window if isinstance(window, timedelta) else str(window), "--window")
        if step is None or length is None:
            raise InputError(f"--window {window} is a duration, and the recordings have no times. Give rows.")
        rows = round(length / step)
        if not MIN_WINDOW <= rows <= MAX_WINDOW:
            raise InputError(
                f"--window {window} is {length / step:,.6g} rows at a step of "
                f"{spell_step(step)}. A window has "
                f"{MIN_WINDOW} to {MAX_WINDOW:,} rows. Choose another, or resample with --step."
            )
    check_window(rows)
    return rows


def healthy_time(recordings: Sequence[Recording]) -> pd.Timedelta:
    """How much of the calendar the measured healthy rows fill. Recordings side by side count once, and runs
    too short to show a day's rhythm not at all.
    """
    steps, step = [np.empty(0, np.int64)], pd.Timedelta(0)
    for recording in recordings:
        if recording.times is not None and recording.step is not None and not recording.generated:
            step, ticks = recording.step, recording.ticks()
            healthy = recording.healthy() & ~np.isnan(recording.values).all(axis=1)
            long = ((first, end) for first, end in recording.stretches() if (end - first) * step >= _SHIFT)
            steps += [ticks[first:end][healthy[first:end]] // step.value for first, end in long]
    ordered = np.sort(np.concatenate(steps))
    return step * int(np.count_nonzero(np.diff(ordered, prepend=ordered[:1] - 1)))


def choose_window(recordings: Sequence[Recording]) -> int:
    """A length that fits several times into a typical event and recording, and is at most a quarter of a day.

    Where there are weeks of history, it is a round part of a day.
    """
    longest = [max(end - first for first, end in recording.stretches()) for recording in recordings]
    spans = (event for recording in recordings for event in recording.events if event.date is None)
    events = [event.last - event.first + 1 for event in spans if event.fault != UNKNOWN]
    room = min(np.median(events or longest) / 4, np.quantile(events or longest, 0.1), min(longest))
    lengths = [50, 30, 20, 10, 5]
    if step := next((recording.step for recording in recordings if recording.step is not None), None):
        round_lengths = [round(pd.Timedelta(length) / step) for length in _PARTS_OF_A_DAY]
        if healthy_time(recordings) >= FORTNIGHT or round_lengths[0] < lengths[0]:
            lengths = [rows for rows in round_lengths if rows <= _MOST_CHOSEN] + lengths[-1:]
            lengths = [rows for rows in lengths if MIN_WINDOW <= rows <= round_lengths[0]]
    return next((length for length in lengths if length <= room), MIN_WINDOW)
