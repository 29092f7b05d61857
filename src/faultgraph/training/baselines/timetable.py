"""What an asset's week has beyond its hours, days and weekend: a short Friday, or a start at 05:30."""

import numpy as np
import pandas as pd

from faultgraph.runtime.baselines.bands import conditions_of
from faultgraph.runtime.baselines.terms import WEEK_H, Terms
from faultgraph.training.baselines.regression import moments
from faultgraph.training.baselines.samples import Sample, quantiles

_COLUMNS = 3
_MOST_SLOTS = 4  # in an hour
_SURE = 4.0  # standard errors


def empty_timetable(step_h: float) -> np.ndarray:
    return np.zeros((WEEK_H * int(np.clip(round(1 / step_h), 1, _MOST_SLOTS)), _COLUMNS), np.float32)


def with_timetable(terms: Terms, sample: Sample) -> Terms:
    """The chief patterns in what the plain clock leaves over in each slot of the week, week after week."""
    if terms.timetable is None:
        return terms
    timetable = np.zeros_like(terms.timetable)
    rows, weights = sample.terms(terms.but(timetable=None))
    conditions, signals = conditions_of(terms, rows), rows[:, terms.signals : 2 * terms.signals]
    ridged = moments(conditions, weights) + 1e-3 * weights.sum() * np.eye(conditions.shape[1])
    left = signals - conditions @ np.linalg.solve(ridged, (conditions.T * weights) @ signals)
    slot = (terms.hours_of_week(sample.clock, sample.window) * (len(timetable) / WEEK_H)).astype(int).ravel()
    window, good = np.arange(len(slot)) // sample.window, weights > 0.5
    visits = pd.DataFrame(left[good]).groupby([slot[good] % len(timetable), window[good]]).mean()
    if visits.empty:
        return terms.but(timetable=timetable)
    weeks = visits.groupby(level=0)
    usual, count = weeks.median(), weeks.size().to_numpy()[:, None]
    scatter = 1.5 * quantiles((visits - weeks.transform("median")).abs().to_numpy(), [0.68])[0] + 1e-3
    sure = usual.to_numpy() * (count >= 3) * (usual.abs().to_numpy() * count**0.5 > _SURE * scatter)
    patterns, sizes, _ = np.linalg.svd(sure * ~terms.is_context, full_matrices=False)
    kept = patterns[:, :_COLUMNS] * (sizes[:_COLUMNS] > 1e-3)
    timetable[usual.index, : kept.shape[1]] = kept / np.abs(kept).max(axis=0).clip(1e-9)
    return terms.but(timetable=timetable)
