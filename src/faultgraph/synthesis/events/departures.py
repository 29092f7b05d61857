"""What real events did to the readings."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data.windows import Windows
from faultgraph.runtime.arrays import mean_of_present
from faultgraph.synthesis.events.baselines import Baselines, Stretches


class Departures(NamedTuple):
    """Stretches that end in a fault. Nobody recorded how they would have run without it, so a departure is
    all that the context and the clock do not explain, healthy scatter included.
    """

    fault: np.ndarray  # (stretch,)
    source: np.ndarray  # (stretch,) a number; the KG-GAN learns those with different numbers apart
    event: np.ndarray  # (stretch,) a number that those of one event share
    real: Stretches
    values: np.ndarray  # (stretch, row, signal), NaN before the onset and where a reading is missing

    def at(self, chosen: np.ndarray) -> "Departures":
        return Departures(
            self.fault[chosen],
            self.source[chosen],
            self.event[chosen],
            self.real.at(chosen),
            self.values[chosen],
        )


def find_departures(
    baselines: Baselines,
    windows: Windows,
    assets: np.ndarray,
    faults: np.ndarray,
    sources: np.ndarray,
    rows: int,
) -> Departures:
    """Over the `rows` rows that end with each window, whose last row lies in an event of that fault."""
    ends = windows.start + windows.length
    onset = np.array(
        [
            next(
                e.first
                for e in windows.recordings[number].events
                if e.fault == fault and e.first < end <= e.last + 1
            )
            for number, fault, end in zip(windows.recording, faults, ends, strict=True)
        ]
    )
    real = baselines.stretches(windows, assets, rows)
    before = (ends - onset)[:, None] < np.arange(rows, 0, -1)
    values = np.where(before[..., None], np.nan, real.residual)
    if not baselines.seasonal:
        values -= _run_level(baselines, windows, assets, onset)[:, None]
    event, _ = pd.MultiIndex.from_arrays([windows.recording, onset, faults]).factorize()
    return Departures(faults, sources, event, real, values)


def _run_level(baselines: Baselines, windows: Windows, assets: np.ndarray, onset: np.ndarray) -> np.ndarray:
    """Each run has a load of its own, which the healthy rows before the onset show: (stretch, signal)."""
    rows, level = baselines.settling_rows, np.zeros((len(onset), len(baselines.sensors.signal_names)))
    healthy = {number: windows.recordings[number].healthy() for number in np.unique(windows.recording)}
    known = np.flatnonzero(
        [
            first - rows >= earliest and healthy[number][first - rows : first].all()
            for number, first, earliest in zip(windows.recording, onset, windows.earliest, strict=True)
        ]
    )
    if len(known):
        leads = replace(windows[known], length=rows, start=onset[known] - rows)
        level[known] = mean_of_present(baselines.stretches(leads, assets[known], rows).residual)
    return np.nan_to_num(level)
