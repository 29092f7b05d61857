"""What an evaluation found, and metrics.json."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic_core import to_json

from faultgraph.data import UNKNOWN, Recording
from faultgraph.data.splits import RowRange, Split
from faultgraph.evaluation.events import RaisedAlarm, event_outcomes, operator_counts
from faultgraph.evaluation.metrics import confusion, ordered_states, reliability, state_scores, window_scores
from faultgraph.evaluation.planting import smallest_caught
from faultgraph.evaluation.shapes import OFFSET
from faultgraph.evaluation.trial import Answer, Trial
from faultgraph.io import replacing


@dataclass(frozen=True)
class ModelResult:
    """One model's trials, a fold each, and what they add up to."""

    recordings: Sequence[Recording]
    window: int
    split: Split
    trials: Sequence[Trial]

    @cached_property
    def answers(self) -> pd.DataFrame:
        """Every held-out window. It is `scored` if it lies in one state, and its fold learned that state."""
        tables = [pd.DataFrame(trial.answers, columns=list(Answer._fields)) for trial in self.trials]
        marked = [
            table.assign(fold=fold, scored=table.truth.isin(trial.learned))
            for fold, (table, trial) in enumerate(zip(tables, self.trials, strict=True))
        ]
        return pd.concat([table for table in marked if len(table)] or marked, ignore_index=True)

    @cached_property
    def windows(self) -> pd.DataFrame:
        return self.answers[self.answers.scored]

    @property
    def unjudged(self) -> list[str]:
        """Logged faults with no scored window: too few examples to both learn from and test on."""
        measured = [r for r in self.recordings if not r.generated] or self.recordings
        logged = {event.fault for recording in measured for event in recording.events}
        return ordered_states(logged - {UNKNOWN, *self.windows.truth})

    @property
    def alarms(self) -> list[RaisedAlarm]:
        return [alarm for trial in self.trials for alarm in trial.alarms]

    @cached_property
    def events(self) -> pd.DataFrame:
        return event_outcomes(self.recordings, self._tested, self.alarms)

    @cached_property
    def shapes(self) -> pd.DataFrame:
        """With no fault log: whether each shape that was planted in each sensor was caught, and how soon."""
        return smallest_caught([planted for trial in self.trials for planted in trial.planted])

    @property
    def sensitivity(self) -> pd.DataFrame:
        """The offsets among those."""
        offsets = self.shapes[self.shapes["shape"] == OFFSET.name].rename(columns={"size": "offset"})
        return offsets[["sensor", "offset", "unit", "delay_s", "delay_rows"]].reset_index(drop=True)

    @property
    def reliability(self) -> pd.DataFrame:
        return reliability(self.windows)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """Means over folds, their standard deviations, and counts over all folds together."""
        folds = pd.DataFrame(
            window_scores(windows) | {"rank_agreement": trial.rank_agreement, "fit_s": trial.fit_s}
            for fold, trial in enumerate(self.trials)
            if len(windows := self.windows[self.windows.fold == fold])
        )
        operator = None
        if self.split.raises_alarms:
            operator = operator_counts(self.recordings, self._tested, self.alarms, self.window)
        return {
            **{name: folds[name].mean() for name in folds.columns},
            "std": folds.std().to_dict(),
            "folds": folds.to_dict("records"),
            "pooled": window_scores(self.windows),
            "windows": len(self.windows),
            "windows_left_out": len(self.answers) - len(self.windows),
            "states": state_scores(self.windows),
            "unjudged": self.unjudged,
            "confusion": confusion(self.windows),
            "operator": operator,
            "shapes": self.shapes.to_dict("records"),
            "sensitivity": self.sensitivity.to_dict("records"),
        }

    @property
    def _tested(self) -> set[RowRange]:
        return {span for fold in self.split.folds for span in fold.test}


@dataclass(frozen=True)
class Evaluation:
    recordings: Sequence[Recording]
    window: int
    seed: int
    split: Split
    models: Mapping[str, ModelResult]
    reused: int = 0  # trials that an earlier run had finished
    fleet: bool = False

    def held_out(self, fold: int) -> list[str]:
        """The names of the recordings that a fold tests on, wholly or in part."""
        places = sorted({span.recording for span in self.split.folds[fold].test})
        return [self.recordings[place].name for place in places]

    @property
    def metrics(self) -> dict[str, Any]:
        """The contents of metrics.json. What is undefined is None."""
        folds = [self.held_out(fold) for fold in range(len(self.split.folds))]
        metrics = {
            "split": self.split.kind,
            "folds": len(folds),
            "window": self.window,
            "seed": self.seed,
            "held_out": folds,
            "models": {name: model.metrics for name, model in self.models.items()},
        }
        return json.loads(to_json(metrics, inf_nan_mode="null", fallback=lambda number: number.item()))

    def write_metrics(self, path: str | Path) -> None:
        with replacing(path) as draft:
            draft.write_text(json.dumps(self.metrics, indent=2) + "\n", encoding="utf-8")
