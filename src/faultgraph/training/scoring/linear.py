"""Fitting the logistic regression, by scikit-learn, and keeping it as plain arrays."""

from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from faultgraph.runtime.scoring.linear import Linear, with_sizes

_EVIDENCE = 30.0  # what all windows count for against the weights' prior, since those of a run are much alike
_UNSEEN = -8.0  # the log odds of a state that has no example


def fit_linear(features: np.ndarray, labels: np.ndarray, weights: np.ndarray, states: int) -> Linear:
    inputs, seen = with_sizes(features), np.unique(labels)
    slopes, bias = np.zeros((inputs.shape[1], states), np.float32), np.full(states, _UNSEEN, np.float32)
    bias[seen] = 0
    if len(seen) > 1:
        mean = np.average(inputs, axis=0, weights=weights).astype(np.float32)  # it converges sooner centred
        fitted = LogisticRegression(C=_EVIDENCE, tol=2e-3, max_iter=1000)
        fitted.fit(inputs - mean, labels, weights / weights.sum())
        given = seen[-len(fitted.coef_) :]  # of two states, only the second has weights
        slopes[:, given], bias[given] = fitted.coef_.T, fitted.intercept_ - fitted.coef_ @ mean
    return Linear(weights=slopes, bias=bias)


def averaged(regressions: Sequence[Linear]) -> Linear:
    """The one that gives the mean of their log odds."""
    weights, bias = zip(*((linear.weights, linear.bias) for linear in regressions), strict=True)
    return Linear(weights=np.mean(weights, axis=0), bias=np.mean(bias, axis=0))
