"""What people would use instead: trees on window statistics, and MiniRocket. Each has its usual settings."""

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler


def statistics(windows):
    """Mean, spread, least, greatest, slope and roughness of each sensor."""
    time = np.arange(windows.shape[2]) - (windows.shape[2] - 1) / 2
    slope, roughness = windows @ time / (time @ time), np.abs(np.diff(windows)).mean(2)
    return np.hstack([windows.mean(2), windows.std(2), windows.min(2), windows.max(2), slope, roughness])


def extra_trees(seed):
    trees = ExtraTreesClassifier(300, class_weight="balanced", random_state=seed)
    return make_pipeline(FunctionTransformer(statistics), trees)


def lightgbm(seed):
    from lightgbm import LGBMClassifier

    boosted = LGBMClassifier(
        class_weight="balanced", colsample_bytree=0.3, random_state=seed, verbose=-1, n_jobs=1
    )
    return make_pipeline(FunctionTransformer(statistics), boosted)


class MiniRocket:
    """The steps of aeon's classifier, which keeps its scores to itself, on standardised sensors."""

    def __init__(self, seed):
        from aeon.transformations.collection.convolution_based import MiniRocket

        ridge = RidgeClassifierCV(np.logspace(-3, 3, 10), class_weight="balanced")
        self.classifier = make_pipeline(MiniRocket(random_state=seed), StandardScaler(with_mean=False), ridge)

    def fit(self, windows, states):
        self.mean, self.spread = (
            windows.mean((0, 2), keepdims=True),
            windows.std((0, 2), keepdims=True) + 1e-9,
        )
        self.classifier.fit((windows - self.mean) / self.spread, states)
        return self

    def predict(self, windows):
        return self.classifier.predict((windows - self.mean) / self.spread)

    def predict_proba(self, windows):
        return softmax(self.classifier.decision_function((windows - self.mean) / self.spread), axis=1)


PEERS = {"extra trees": extra_trees, "LightGBM": lightgbm, "MiniRocket": MiniRocket}
