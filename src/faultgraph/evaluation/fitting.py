"""Several models on one fold, which share all that is fitted before their scorers."""

import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from faultgraph.data import Recording
from faultgraph.data.splits import Fold
from faultgraph.diagnosis import Diagnoser
from faultgraph.parallel import no_progress
from faultgraph.training.fit import TrainingInputs, fit_model, training_inputs
from faultgraph.training.presets import fit_preset
from faultgraph.training.settings import Settings

_OF_SCORERS = "model", "epochs"  # the settings that nothing earlier depends on


def differ_in_scorers_alone(one: Diagnoser, other: Diagnoser) -> bool:
    first, second = (
        {name: value for name, value in diagnoser.get_params().items() if name not in _OF_SCORERS}
        for diagnoser in (one, other)
    )
    return first.pop("plant") == second.pop("plant") and repr(first) == repr(second)


def fit_on_fold(
    recordings: Sequence[Recording], diagnosers: Sequence[Diagnoser], fold: Fold
) -> Iterator[tuple[Diagnoser, float]]:
    """A fitted copy of each, which answers as if it had been fitted alone; and the seconds that would take.

    They must differ in their scorers alone, and hold their plant and holidays rather than the files' names.
    """
    training, shared = fold.training(recordings), _SharedInputs()
    for diagnoser in map(clone, diagnosers):
        began = time.perf_counter() - shared.seconds
        settings = Settings(**diagnoser.get_params())
        fit = fit_preset if settings.preset else partial(fit_model, inputs_of=shared)
        diagnoser.model_ = fit(training, settings, no_progress)
        yield diagnoser, time.perf_counter() - began


class _SharedInputs:
    """`training_inputs`, fitted at the first call. Later ones leave the random generator as that did."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._fitted: tuple[TrainingInputs, Mapping[str, Any]] | None = None

    def __call__(
        self,
        recordings: Sequence[Recording],
        settings: Settings,
        rng: np.random.Generator,
        *more: Any,
    ) -> TrainingInputs:
        if self._fitted is None:
            began = time.perf_counter()
            self._fitted = training_inputs(recordings, settings, rng, *more), rng.bit_generator.state
            self.seconds = time.perf_counter() - began
        inputs, rng.bit_generator.state = self._fitted
        return inputs
