"""Windows: places in recordings, whose readings are copied only when they are asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from faultgraph.data.limits import MAX_WINDOW
from faultgraph.data.recording import Recording
from faultgraph.errors import InputError

MIN_WINDOW = 2  # rows
_BATCH_READINGS = 250_000  # a batch this small stays in the processor's cache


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
            own = self.recording == number
            spans[own] = self.recordings[number].values[wanted[own].clip(0)]
        spans[wanted < self.earliest[:, None]] = np.nan
        return spans

    def batches(self, rows: int) -> Iterator[np.ndarray]:
        """`spans(rows)`, a few windows at a time."""
        size = max(1, _BATCH_READINGS // (rows * len(self.recordings[0].sensors)))
        for first in range(0, len(self), size):
            yield self[first : first + size].spans(rows)


def cut_windows(recordings: Sequence[Recording], length: int, stride: int | None = None) -> Windows:
    """Windows `stride` rows apart, from the first row of each recording and the first after each break."""
    check_window(length, stride)
    parts = []
    for number, recording in enumerate(recordings):
        stretches = recording.stretches()
        longest = max(end - first for first, end in stretches)
        if longest < length:
            between = " between breaks in time" if len(stretches) > 1 else ""
            raise InputError(
                f"{recording.origin} is shorter than one window: it has {longest} rows{between}, and a "
                f"window needs {length}. Give a longer recording, or train with a shorter --window."
            )
        for first, end in stretches:
            starts = np.arange(first, end - length + 1, stride or length)
            parts.append(np.stack([np.full_like(starts, number), starts, np.full_like(starts, first)]))
    return Windows(recordings, length, *np.concatenate(parts, axis=1))


def check_window(length: int, stride: int | None = None) -> None:
    if not MIN_WINDOW <= length <= MAX_WINDOW:
        raise InputError(f"A window has {MIN_WINDOW} to {MAX_WINDOW:,} rows, not {length:,}.")
    if stride is not None and stride < 1:
        raise InputError(f"The stride is at least 1 row, not {stride}.")


def choose_window(recordings: Sequence[Recording]) -> int:
    """A length that fits several times into a typical event, and into every recording."""
    longest = [max(end - first for first, end in recording.stretches()) for recording in recordings]
    events = [event.last - event.first + 1 for recording in recordings for event in recording.events]
    room = min(np.median(events or longest) / 4, min(events or longest), min(longest))
    return next((length for length in (50, 30, 20, 10, 5) if length <= room), MIN_WINDOW)
