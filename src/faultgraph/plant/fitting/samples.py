"""Healthy time cut into samples of a quarter of an hour, over which a rule's noise averages out."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import Recording
from faultgraph.plant.recorded import healthy_runs, hour_of_week, readings_of
from faultgraph.plant.rules import Rule, memory, residuals, tolerances
from faultgraph.plant.rules.rule import SETTLING_S
from faultgraph.plant.schema import Plant
from faultgraph.plant.signals.signal import UNTIMED_STEP_S, rows_needed

SAMPLE_S = 900.0
FINEST_STEP_S = 60.0  # finer rows are averaged: nothing that the rules know is quicker
PIECE_ROWS = 1440
BATCH_READINGS = 1_000_000


class Piece(NamedTuple):
    values: np.ndarray  # (row, sensor), whole samples
    step_s: float
    lead: int  # samples that only repeat the piece before, to fill the rules' memory
    first: int  # the number of its first own sample
    hour: float  # of the week, at its first row; NaN without times


@dataclass(frozen=True)
class HealthySamples:
    sensors: list[str]
    table: pd.DataFrame  # a row a sample: recording, stretch, start, end, since_s, hours
    pieces: list[Piece]
    newest: datetime | None

    def __len__(self) -> int:
        return len(self.table)

    def residuals(self, rules: Sequence[Rule]) -> np.ndarray:
        """(sample, rule); NaN where a sample does not test a rule."""
        return self._means(
            lambda values, step_s, clock: residuals(rules, values, step_s, clock=clock), len(rules)
        )

    def tolerances(self, rules: Sequence[Rule]) -> np.ndarray:
        """(sample, rule); NaN where a rule's memory reaches too far before the start."""
        allowed = self._means(lambda values, step_s, _: tolerances(rules, values, step_s), len(rules))
        remembered = rows_needed([rule.signal for rule in rules], FINEST_STEP_S)
        settling_s = np.minimum(np.multiply(remembered, FINEST_STEP_S), SETTLING_S)
        return np.where(self.table["since_s"].to_numpy(float)[:, None] < settling_s, np.nan, allowed)

    def thinned(self, most_rows: int) -> "HealthySamples":
        """Evenly spread pieces with about `most_rows` in all. The other samples test nothing."""
        every = math.ceil(sum(len(piece.values) for piece in self.pieces) / most_rows)
        return replace(self, pieces=self.pieces[:: max(every, 1)])

    def _means(self, measure: Callable, rules: int) -> np.ndarray:
        means = np.full((len(self), rules), np.nan)
        for batch in self._batches():
            step_s, longest = batch[0].step_s, max(len(piece.values) for piece in batch)
            values = np.stack(
                [np.pad(p.values, ((0, longest - len(p.values)), (0, 0)), "edge") for p in batch]
            )
            rows = _sample_rows(step_s)
            clock = np.array([piece.hour for piece in batch]) + (longest - 1) * step_s / 3600
            for piece, result in zip(batch, measure(values, step_s, clock), strict=True):
                pooled = _pooled(result[piece.lead * rows : len(piece.values)], rows)
                means[piece.first : piece.first + len(pooled)] = pooled
        return means

    def _batches(self) -> Iterator[list[Piece]]:
        alike = defaultdict(list)
        for piece in self.pieces:
            alike[piece.step_s, len(piece.values).bit_length() // 3].append(piece)
        for pieces in alike.values():
            count = max(1, BATCH_READINGS // pieces[0].values.size)
            yield from (pieces[start : start + count] for start in range(0, len(pieces), count))


def healthy_samples(
    recordings: Sequence[Recording], plant: Plant, sensors: list[str], rules: Sequence[Rule]
) -> HealthySamples:
    pieces: list[Piece] = []
    table: list[tuple[Any, ...]] = []
    memory_rows = cache(partial(memory, rules))
    for recording in recordings:
        row_step_s = UNTIMED_STEP_S if recording.step is None else recording.step.total_seconds()
        pooling = max(1, round(FINEST_STEP_S / row_step_s))
        step_s = pooling * row_step_s
        rows, span = _sample_rows(step_s), pooling * _sample_rows(step_s)
        lead, length = math.ceil(min(memory_rows(step_s), PIECE_ROWS) / rows), PIECE_ROWS // rows
        values, places = readings_of(plant, recording, sensors), _places(recording)
        hours = hour_of_week(recording.times, len(recording))
        for start, stop in healthy_runs(recording):
            count, stretch = (stop - start) // span, len(table)
            pooled = _pooled(values[start : start + count * span], pooling)
            for first in range(0, count, length):
                before = min(lead, first)
                in_piece = pooled[(first - before) * rows : (first + length) * rows]
                pieces.append(
                    Piece(in_piece, step_s, before, stretch + first, hours[start + (first - before) * span])
                )
            table += [
                (
                    recording.name,
                    stretch,
                    places[row],
                    places[row + span - 1],
                    (row - start) * row_step_s,
                    span * row_step_s / 3600,
                )
                for row in range(start, start + count * span, span)
            ]
    ends = [r.times[-1] for r in recordings if r.times is not None and len(r)]
    in_utc = (pd.Timestamp(end.value).floor("s").to_pydatetime() for end in ends)
    frame = pd.DataFrame(table, columns=["recording", "stretch", "start", "end", "since_s", "hours"])
    return HealthySamples(sensors, frame, pieces, max(in_utc, default=None))


def _places(recording: Recording) -> Any:
    return range(len(recording)) if recording.times is None else recording.times


def _sample_rows(step_s: float) -> int:
    return max(1, round(SAMPLE_S / step_s))


def _pooled(values: np.ndarray, rows: int) -> np.ndarray:
    """Means of `rows` rows at a time, over the readings that there are."""
    blocks = values.reshape(len(values) // rows, rows, values.shape[1])
    known = np.isfinite(blocks)
    with np.errstate(invalid="ignore"):
        return np.where(known, blocks, 0).sum(1) / known.sum(1)
