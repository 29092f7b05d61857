"""Measuring how far a model can be trusted. Each fold is judged by limits that were set on the others."""

import numpy as np
import pandas as pd

from faultgraph.data import NORMAL, UNFAMILIAR
from faultgraph.runtime.scoring.decision import OTHER_ANSWERS
from faultgraph.runtime.trust import FaultTrust, Trust

_FEWEST_RECORDINGS, _FEWEST_WINDOWS = 3, 30  # that give a range of false alarms
_RANGE = [0.05, 0.95]


def judge_trust(
    table: pd.DataFrame,
    states: tuple[str, ...],
    probabilities: np.ndarray,
    answers: np.ndarray,
    alarms: tuple[int, float] | None = None,
) -> Trust:
    """Of held-out examples. `alarms` are those that the healthy ones raised, and in how many years."""
    names = np.array([*states, *OTHER_ANSWERS], object)
    table = table.assign(
        answer=names[answers], likeliest=names[probabilities.argmax(1)], probability=probabilities.max(1)
    )[~table["generated"]]
    events = table.groupby("state")["event"].nunique()
    held = table[table["judged"]]
    healthy = held["state"] == NORMAL
    hit = (held["state"] == held["answer"]) | (
        (held["second"] == held["answer"]) & (held["second"] != NORMAL)
    )
    found, right = hit.groupby(held["state"]).mean(), hit.groupby(held["answer"]).mean()
    by_event = hit.groupby([held["state"], held["event"]]).mean().groupby(level=0).agg(["min", "max", "size"])
    false = ~held["answer"][healthy].isin([NORMAL, UNFAMILIAR])
    by_part = false.groupby([held["recording"], held["fold"]]).mean().to_numpy()
    independent = int((healthy & held["in_step"]).sum())
    return Trust(
        whole_recordings=table.groupby("recording")["fold"].nunique().max() == 1,
        healthy_windows=independent,
        false_alarms=by_part.mean() if len(by_part) else 0.0,
        false_alarms_range=_share_range(by_part, independent),
        false_alarms_a_year=alarms and _rate_and_range(*alarms),
        calibration_error=calibration_error(
            held["probability"].to_numpy(), (held["likeliest"] == held["state"]).to_numpy()
        ),
        faults=tuple(
            FaultTrust(
                fault=fault,
                events=events.get(fault, 0),
                found=found.get(fault),
                found_range=(by_event["min"][fault], by_event["max"][fault])
                if by_event["size"].get(fault, 0) > 1
                else None,
                right=right.get(fault),
            )
            for fault in states[1:]
        ),
    )


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The expected calibration error, over ten bins of equal width."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / max(len(bins), 1))


def _share_range(by_part: np.ndarray, windows: int) -> tuple[float, float] | None:
    """From resampled recordings, and no narrower than the count of windows allows."""
    if len(by_part) < _FEWEST_RECORDINGS or windows < _FEWEST_WINDOWS:
        return None
    resampled = np.quantile(np.random.default_rng(0).choice(by_part, (500, len(by_part))).mean(1), _RANGE)
    _, low, high = _rate_and_range(by_part.mean() * windows, windows)
    return min(resampled[0], low), min(max(resampled[1], high), 1.0)


def _rate_and_range(count: float, exposure: float) -> tuple[float, float, float]:
    """The exact interval of a Poisson count (Garwood 1936)."""
    from scipy.special import gammaincinv

    low = gammaincinv(count, _RANGE[0]) if count else 0.0
    return count / exposure, low / exposure, gammaincinv(count + 1, _RANGE[1]) / exposure
