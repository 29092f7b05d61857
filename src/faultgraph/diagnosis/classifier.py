"""The networks as a scikit-learn classifier, for windows that are already cut."""

from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d

from faultgraph.errors import InputError
from faultgraph.nn import NetworkSettings, SensorNetwork
from faultgraph.runtime.baselines.summaries import summarise
from faultgraph.training.presets import random_fifth, recipe_under
from faultgraph.training.scoring.networks import as_samples, logits_of, seeded, train_network


class GraphClassifier(ClassifierMixin, BaseEstimator):
    """One network on arrays of shape (window, sensor, time), which may hold NaN.

    It reads each sensor's standardised readings and, unless `preset="paper"`, their summaries. It knows
    nothing of recordings or healthy time, so it has no residuals, calibration or `unknown`: `Diagnoser` has.
    """

    def __init__(
        self, model: str = "congt", *, preset: str | None = None, epochs: int | None = None, seed: int = 0
    ) -> None:
        self.model = model
        self.preset = preset
        self.epochs = epochs
        self.seed = seed

    def fit(self, X: Any, y: Any) -> Self:
        recipe = recipe_under(self.preset, self.model, self.epochs)
        if recipe.network is None:
            raise InputError(f'"{self.model}" is no network. Use Diagnoser for it.')
        windows, y = _checked(X), column_or_1d(y)
        check_consistent_length(windows, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        self.shape_, self.n_features_in_ = windows.shape[1:], windows.shape[1]
        self.readings_scale_ = _standard(windows, (0, 2))
        self.summaries_scale_ = None if recipe.raw else _standard(self._summaries(windows), (0,))
        weights = 1 / np.bincount(labels)[labels] if recipe.balanced else np.ones(len(labels))
        samples = as_samples(self._inputs(windows), labels, 0 * labels, weights, len(self.classes_))
        held = random_fifth(labels, np.random.default_rng(self.seed))
        with seeded(self.seed, torch.get_num_threads()):
            _, sensors, features = samples.inputs.shape
            self.network_ = SensorNetwork(
                sensors, features, len(self.classes_), NetworkSettings(**recipe.network)
            )
            self.history_ = train_network(self.network_, samples.of(~held), samples.of(held), recipe.schedule)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        windows = _checked(X)
        if windows.shape[1:] != self.shape_:
            raise InputError(
                f"Each window is {windows.shape[1:]} (sensor, time), and training had {self.shape_}."
            )
        return logits_of(self.network_, torch.tensor(self._inputs(windows))).double().softmax(1).numpy()

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _scaled(self, windows: np.ndarray) -> np.ndarray:
        return (windows - self.readings_scale_[0]) / self.readings_scale_[1]

    def _summaries(self, windows: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return summarise(self._scaled(windows).transpose(0, 2, 1), windows.shape[2])

    def _inputs(self, windows: np.ndarray) -> np.ndarray:
        inputs = self._scaled(windows)
        if self.summaries_scale_:
            centre, scale = self.summaries_scale_
            inputs = np.concatenate([inputs, (self._summaries(windows) - centre) / scale], axis=2)
        return np.nan_to_num(inputs).astype(np.float32)


def _checked(X: Any) -> np.ndarray:
    windows = check_array(X, dtype=float, allow_nd=True, ensure_all_finite="allow-nan", ensure_min_samples=1)
    if windows.ndim != 3:
        raise InputError(f"X has the shape {windows.shape}. It needs three axes: (window, sensor, time).")
    return windows


def _standard(values: np.ndarray, axes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    known = np.ma.masked_invalid(values)
    scale = known.std(axes, keepdims=True).filled(0)
    return known.mean(axes, keepdims=True).filled(0), np.where(scale > 1e-9, scale, 1)
