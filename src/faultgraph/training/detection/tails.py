"""How far each detector reaches in healthy time that the baseline was not fitted on."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from faultgraph.data import UNKNOWN, Recording
from faultgraph.data.windows import BATCH_READINGS
from faultgraph.runtime.baselines.baseline import Asset
from faultgraph.runtime.baselines.summaries import LOOK_BACK
from faultgraph.runtime.detection.detectors import Detectors
from faultgraph.runtime.model import score_rows
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.examples import Examples

NOT_HEALTHY = -1


class HealthyTime(NamedTuple):
    recording: Recording
    block: np.ndarray  # (row,) held out together, or NOT_HEALTHY

    @classmethod
    def of(cls, recording: Recording, window: int) -> "HealthyTime":
        """All in one block. Rows soon after a fault may still show it."""
        block = np.where(np.isnan(recording.values).all(axis=1), NOT_HEALTHY, 0)
        for event in recording.events:
            block[event.first : event.last + 1 + LOOK_BACK * window * (event.fault != UNKNOWN)] = NOT_HEALTHY
        return cls(recording, block)


def in_blocks(examples: Examples, suspect: np.ndarray) -> list[HealthyTime]:
    """Each row takes the block of the last healthy window that began before it."""
    windows, healthy, found = examples.windows, examples.real_healthy(), []
    blocks = np.where(suspect, NOT_HEALTHY, examples.column("block"))
    for number in np.unique(windows.recording[healthy]):
        recording, block = HealthyTime.of(windows.recordings[number], windows.length)
        chosen = np.flatnonzero(healthy & (windows.recording == number))
        nearest = chosen[(windows.start[chosen].searchsorted(np.arange(len(block)), "right") - 1).clip(0)]
        found.append(HealthyTime(recording, np.where(block == NOT_HEALTHY, NOT_HEALTHY, blocks[nearest])))
    return found


def healthy_rows(times: Sequence[HealthyTime]) -> int:
    return sum(int((time.block != NOT_HEALTHY).sum()) for time in times)


def highest_means(
    sensors: Sensors,
    detectors: Detectors,
    without: Mapping[int, Asset],
    times: Sequence[HealthyTime],
    span: int,
    parts: int,
) -> np.ndarray:
    """What the detectors reached in so many equal parts of the time: (part, scale, side, shape, signal).

    Each row is scored by the asset as it was fitted `without` the row's block.
    """
    highest, rows, before = np.zeros((parts, *detectors.limits.shape), np.float16), healthy_rows(times), 0
    for time in times:
        next_slot, memory = None, detectors.new_memory()[None]
        for slot, scores, healthy in _scores(sensors, without, time, span):
            part = (before + np.cumsum(healthy)).clip(max=rows - 1) * parts // rows
            skipped = 0 if next_slot is None else max(slot - next_slot, 0)
            before, next_slot = before + int(healthy.sum()), slot + len(healthy)
            for scale, blocks in enumerate(detectors(scores, memory, slot, skipped)):
                places, first = np.unique(part[blocks.row], return_index=True)
                for side, reached in enumerate(blocks.reached if len(first) else ()):
                    place = places, scale, side, slice(reached.shape[2])
                    highest[place] = np.maximum(highest[place], np.maximum.reduceat(reached[0], first))
    return highest


def _scores(
    sensors: Sensors, without: Mapping[int, Asset], time: HealthyTime, span: int
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Part by part: its first slot of the clock, its scores, and which of its rows are healthy."""
    recording, healthy = time.recording, time.block != NOT_HEALTHY
    ticks, clock, step = recording.ticks(), np.full(len(recording), np.nan), 1
    if recording.times is not None and sensors.step_ns:
        clock, step = sensors.clock(ticks, recording.times.tz), sensors.step_ns
    # Other rows go with the block before them, which makes fewer and longer parts.
    block = time.block[np.maximum.accumulate(np.where(healthy, np.arange(len(healthy)), 0))]
    most = max(BATCH_READINGS // (8 * len(sensors.names)), span)
    for first, end in recording.stretches():
        changes = (first + np.flatnonzero(np.diff(block[first:end])) + 1).tolist()
        for begin, stop in pairwise(sorted({*range(first, end, most), *changes, end})):
            if healthy[begin:stop].any():
                read, asset = slice(max(begin - span, first), stop), without[block[begin]]
                scores, _ = score_rows(
                    sensors, asset, recording.values[None, read], clock[None, read], stop - begin
                )
                scores[:, ~healthy[begin:stop]] = np.nan
                yield int(ticks[begin]) // step, scores, healthy[begin:stop]
