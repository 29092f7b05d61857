"""Scores of windows, from a table with the columns `fold`, `truth`, `answer` and `confidence`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_fscore_support

from faultgraph.data import NO_DATA, NORMAL, UNFAMILIAR, UNKNOWN
from faultgraph.training.deciding.trust import calibration_error

CALIBRATION_BINS = 10


def ordered_states(states: Iterable[str]) -> list[str]:
    """`normal`, the faults by name, then `unknown`, `unfamiliar` and `no_data`."""
    rank = {NORMAL: -1, UNKNOWN: 1, UNFAMILIAR: 2, NO_DATA: 3}
    return sorted(set(states), key=lambda state: (rank.get(state, 0), state))


def window_scores(windows: pd.DataFrame) -> dict[str, float]:
    """Macro means run over the true states. The other answers are wrong ones, and not states."""
    precision, recall, f1 = _by_state(windows)[["precision", "recall", "f1"]].mean()
    healthy, sure = windows.answer[windows.truth == NORMAL], _with_confidence(windows)
    return {
        "accuracy": (windows.truth == windows.answer).mean(),
        "macro_precision": precision,
        "macro_recall": recall,
        "macro_f1": f1,
        "false_alarm_rate": (~healthy.isin([NORMAL, UNFAMILIAR, NO_DATA])).mean(),
        "calibration_error": calibration_error(sure.confidence.to_numpy(), sure.right.to_numpy())
        if len(sure)
        else np.nan,
    }


def state_scores(windows: pd.DataFrame) -> dict[Any, Any]:
    """Each state's scores over all folds' windows together, and the range of its recall over folds."""
    recalls = (windows.truth == windows.answer).groupby([windows.truth, windows.fold]).mean().groupby(level=0)
    return _by_state(windows).assign(recall_min=recalls.min(), recall_max=recalls.max()).to_dict("index")


def confusion(windows: pd.DataFrame) -> dict[str, list]:
    """`counts[i][j]` windows of `states[i]` were answered `states[j]`."""
    states = ordered_states([*windows.truth.unique(), *windows.answer.unique()])
    counts = pd.crosstab(windows.truth, windows.answer).reindex(index=states, columns=states, fill_value=0)
    return {"states": states, "counts": counts.to_numpy().tolist()}


def reliability(windows: pd.DataFrame) -> pd.DataFrame:
    """For equal bins of confidence: the mean `confidence`, the share `right` and the count of `windows`."""
    answered = _with_confidence(windows)
    bins = (answered.confidence * CALIBRATION_BINS // 1).clip(upper=CALIBRATION_BINS - 1).rename("bin")
    return answered.groupby(bins).agg(
        confidence=("confidence", "mean"), right=("right", "mean"), windows=("right", "size")
    )


def _with_confidence(windows: pd.DataFrame) -> pd.DataFrame:
    return windows.assign(right=windows.truth == windows.answer)[~windows.answer.isin([UNFAMILIAR, NO_DATA])]


def _by_state(windows: pd.DataFrame) -> pd.DataFrame:
    states = ordered_states(windows.truth.unique())
    scores = precision_recall_fscore_support(windows.truth, windows.answer, labels=states, zero_division=0)
    return pd.DataFrame(
        dict(zip(["precision", "recall", "f1", "windows"], scores, strict=True)), index=states
    )
