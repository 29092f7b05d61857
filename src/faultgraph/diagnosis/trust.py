"""How far a model can be trusted, from its answers on training windows that were held out in turn."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from faultgraph.data import NORMAL

ENOUGH_EVENTS = 3  # with fewer, holding one out leaves too little to learn from or to judge by


class FaultTrust(BaseModel, frozen=True):
    fault: str
    events: int  # real ones that hold a whole window
    found: float | None = None  # the share of its held-out windows that were given its name
    right: float | None = None  # the share of the held-out windows given its name that were its own


class Trust(BaseModel, frozen=True):
    whole_recordings: bool  # whether every state was judged on recordings that were held out whole
    healthy_windows: int
    false_alarms: float  # the share of healthy windows not called normal, in the average recording
    calibration_error: float
    faults: tuple[FaultTrust, ...]

    @property
    def too_few(self) -> list[str]:
        """The faults with too few examples to judge."""
        return [entry.fault for entry in self.faults if entry.events < ENOUGH_EVENTS]


def judge_trust(table: pd.DataFrame, faults: list[str], whole_recordings: bool) -> Trust:
    """`table` has real windows: the columns of `Examples`, `answer`, `likeliest` and its `probability`."""
    events = table.groupby("state")["event"].nunique()
    held = table[table["judged"]]
    hit, healthy = held["state"] == held["answer"], held["state"] == NORMAL
    found, right = hit.groupby(held["state"]).mean(), hit.groupby(held["answer"]).mean()
    return Trust(
        whole_recordings=whole_recordings,
        healthy_windows=healthy.sum(),
        false_alarms=(~hit[healthy]).groupby(held["recording"]).mean().mean(),
        calibration_error=calibration_error(
            held["probability"].to_numpy(), (held["likeliest"] == held["state"]).to_numpy()
        ),
        faults=tuple(
            FaultTrust(
                fault=fault, events=events.get(fault, 0), found=found.get(fault), right=right.get(fault)
            )
            for fault in faults
        ),
    )


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The expected calibration error, over ten bins of equal width."""
    bins = np.minimum(confidence * 10, 9).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(bins))
