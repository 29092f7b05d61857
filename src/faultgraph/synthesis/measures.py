"""Named measures of how like the real recordings the generated ones are, and the figures' numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import itemgetter

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.manifold import TSNE
from sklearn.metrics import f1_score, pairwise_distances, roc_auc_score

from faultgraph.data import NORMAL, UNKNOWN, Recording, unify
from faultgraph.data.windows import cut_windows
from faultgraph.plant import Plant, derive_rules, residuals
from faultgraph.runtime.model import ANY_ASSET, Model, spans_of
from faultgraph.synthesis.comparisons import sole_states, variety
from faultgraph.synthesis.events.source import conformed
from faultgraph.synthesis.result import Synthesis

WINDOW_ROWS, TELLING = 30, 2
MOST_WINDOWS, MOST_MAPPED = 600, 60  # of each state, on each side


@dataclass(frozen=True)
class Measures:
    """`by_state` has these columns, NaN where the real examples are too few to tell.

    f1: on real windows, of trees trained on generated ones alone.
    two_sample_auc: of trees that tell generated from real windows; 0.5 means that they cannot.
    diversity: the spread of generated windows over that of real ones.
    nearest_real: the median distance from a generated window to the nearest real one, over that from a
    real window to the nearest in another example; near 0 means copies.
    """

    by_state: pd.DataFrame
    macro_f1: float
    rule_violations: float  # the share of all verdicts that went against a generated episode
    map: pd.DataFrame  # state, generated, x, y: a t-SNE of windows
    # By state, the sensors and rules that most tell generated from real
    telling: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class WindowFeatures:
    features: np.ndarray  # (window, feature): mean, spread and trend of each reading and rule residual
    state: np.ndarray
    recording: np.ndarray
    example: np.ndarray  # windows of one state that share it are not independent

    def __getitem__(self, chosen: np.ndarray) -> "WindowFeatures":
        return WindowFeatures(
            self.features[chosen], self.state[chosen], self.recording[chosen], self.example[chosen]
        )

    def thinned(self, most: int) -> "WindowFeatures":
        """At most so many of each state, evenly spaced."""
        groups = [np.flatnonzero(self.state == state) for state in dict.fromkeys(self.state)]
        return self[np.concatenate([group[:: -(-len(group) // most)] for group in groups])]


def measure(plant: Plant | Model, synthesis: Synthesis, real: Sequence[Recording], seed: int = 0) -> Measures:
    """Compare with `real`. Recordings that the generator never saw make the fairest test.

    Windows are compared by their readings and the plant's residuals, or, given a model, by its features.
    """
    if isinstance(plant, Model):
        generated, known = (_seen(plant, side) for side in (synthesis.recordings, conformed(plant, real)))
        nodes = [*plant.sensors.signal_names, *plant.rules]
        subjects = np.repeat(nodes, generated.features.shape[1] // len(nodes))
    else:
        real = unify(real)
        rows = min(WINDOW_ROWS, max(map(len, real)) // 3, max(map(len, synthesis.recordings)) // 3)
        generated, known = _standardised(
            *(_windows(plant, synthesis, side, rows) for side in (synthesis.recordings, real))
        )
        subjects = np.tile(
            [*real[0].sensors, *(rule.name for rule in derive_rules(plant, real[0].sensors))], 3
        )
    answers = _trees(seed).fit(generated.features, generated.state).predict(known.features)
    by_state: dict[str, dict[str, float]] = {}
    telling = {}
    for state in dict.fromkeys(generated.state):
        ours, theirs = generated[generated.state == state], known[known.state == state]
        by_state[state] = {"real_recordings": len(set(theirs.recording))}
        if min(len(set(ours.example)), len(set(theirs.example))) > 1:
            area, importance = _two_sample_test(ours, theirs, seed)
            by_state[state] |= {"two_sample_auc": area} | _likeness(ours, theirs)
            telling[state] = pd.Series(importance).groupby(subjects).sum().nlargest(TELLING).index.tolist()
        if len(theirs.state):
            by_state[state]["f1"] = f1_score(known.state == state, answers == state)
    columns = ["real_recordings", "f1", "two_sample_auc", "diversity", "nearest_real"]
    table = pd.DataFrame.from_dict(by_state, orient="index").reindex(columns=columns)
    matched, total = np.sum([(0, 0), *synthesis.verdicts.values()], axis=0)
    violations = float(1 - matched / total) if total else np.nan
    return Measures(table, float(table["f1"].mean()), violations, _map(generated, known, seed), telling)


def _windows(
    plant: Plant, synthesis: Synthesis, recordings: Sequence[Recording], rows: int
) -> WindowFeatures:
    """Windows without overlap that each hold one state."""
    rules = derive_rules(plant, recordings[0].sensors)
    by_origin = {
        name: derive_rules(fitted, recordings[0].sensors) for name, fitted in synthesis.plants.items()
    }
    features, states, numbers, firsts = [], [], [], []
    for number, recording in enumerate(recordings):
        step_s, state = recording.step.total_seconds() if recording.step else None, sole_states(recording)
        origin = (synthesis.origins.get(recording.name) or [recording.name])[0]
        for start, stop in recording.stretches():
            values = recording.values[start:stop]
            values = np.hstack([values, residuals(by_origin.get(origin, rules), values, step_s)])
            for first in range(0, stop - start - rows + 1, rows):
                if len(set(state[start + first :][:rows])) == 1 and state[start + first] != UNKNOWN:
                    features.append(_summary(values[first : first + rows]))
                    states.append(state[start + first])
                    numbers.append(number)
                    firsts.append(start + first)
    places = pd.DataFrame({"state": states, "recording": numbers, "first": firsts})
    found = WindowFeatures(np.array(features), np.array(states), np.array(numbers), _examples(places, rows))
    return found.thinned(MOST_WINDOWS)


def _seen(model: Model, recordings: Sequence[Recording]) -> WindowFeatures:
    """The model's features of windows without overlap that each hold one state."""
    recordings, rows = [model.believed(recording) for recording in recordings], model.window
    cut = cut_windows(recordings, rows)
    states = np.concatenate(
        [
            sole_states(recording)[cut.start[cut.recording == n, None] + np.arange(rows)]
            for n, recording in enumerate(recordings)
        ]
    )
    whole = np.flatnonzero((states == states[:, :1]).all(1) & (states[:, 0] != UNKNOWN))
    places = pd.DataFrame({"state": states[:, 0], "recording": cut.recording, "first": cut.start}).iloc[whole]
    found = WindowFeatures(whole, states[whole, 0], cut.recording[whole], _examples(places, rows)).thinned(
        MOST_WINDOWS
    )
    found = found[np.argsort(found.features)]  # which so far are the windows' places
    assets = [
        (recordings[n].asset or recordings[n].name) if model.fleet else ANY_ASSET for n in found.recording
    ]
    features = [
        model.see(spans).features.reshape(len(spans.clock), -1)
        for asset, of_asset in groupby(zip(assets, found.features, strict=True), itemgetter(0))
        for spans in spans_of(
            cut[np.array([place for _, place in of_asset])], asset, model.sensors, model.span
        )
    ]
    return replace(found, features=np.nan_to_num(np.concatenate(features)))


def _examples(places: pd.DataFrame, rows: int) -> np.ndarray:
    """Each window's recording. Where a state is in only one, as in a single export, its stretch of that."""
    stretch = (places["first"].diff() != rows).cumsum()
    alone = places.groupby("state")["recording"].transform("nunique") == 1
    return np.where(alone, stretch, places["recording"])


def _summary(window: np.ndarray) -> np.ndarray:
    known = np.ma.masked_invalid(window) if np.isnan(window).any() else window
    half = len(window) // 2
    trend = known[half:].mean(axis=0) - known[:half].mean(axis=0)
    return np.concatenate(
        [np.ma.filled(part, np.nan) for part in (known.mean(axis=0), known.std(axis=0), trend)]
    )


def _standardised(generated: WindowFeatures, real: WindowFeatures) -> tuple[WindowFeatures, WindowFeatures]:
    """In spreads of generated healthy windows, squashed so that no one feature rules the distances."""
    healthy = pd.DataFrame(generated.features[generated.state == NORMAL])
    mean, spread = healthy.mean().to_numpy(), healthy.std().to_numpy() + 1e-9

    def scaled(side: WindowFeatures) -> WindowFeatures:
        return replace(side, features=np.nan_to_num(np.arcsinh((side.features - mean) / spread)))

    return scaled(generated), scaled(real)


def _likeness(generated: WindowFeatures, real: WindowFeatures) -> dict[str, float]:
    between = pairwise_distances(real.features)
    between[real.example[:, None] == real.example] = np.inf
    nearest = pairwise_distances(generated.features, real.features).min(axis=1)
    return {
        "diversity": variety(generated.features) / max(variety(real.features), 1e-9),
        "nearest_real": float(np.median(nearest) / max(np.median(between.min(axis=1)), 1e-9)),
    }


def _two_sample_test(generated: WindowFeatures, real: WindowFeatures, seed: int) -> tuple[float, np.ndarray]:
    """The AUC of trees that tell the two apart, and how much they use each feature.

    They are trained on half of each side's examples and tested on the other half, both ways round.
    """
    features = np.vstack([generated.features, real.features])
    is_real = np.arange(len(features)) >= len(generated.features)
    half = np.concatenate([np.unique(side.example, return_inverse=True)[1] % 2 for side in (generated, real)])
    areas, importance = [], np.zeros(features.shape[1])
    for tested in (half == 0, half == 1):
        trees = _trees(seed).fit(features[~tested], is_real[~tested])
        areas.append(roc_auc_score(is_real[tested], trees.predict_proba(features[tested])[:, 1]))
        importance += trees.feature_importances_
    return float(np.mean(areas)), importance


def _map(generated: WindowFeatures, real: WindowFeatures, seed: int) -> pd.DataFrame:
    generated, real = generated.thinned(MOST_MAPPED), real.thinned(MOST_MAPPED)
    features = np.vstack([generated.features, real.features])
    x, y = (
        TSNE(perplexity=min(30, len(features) / 3), max_iter=400, random_state=seed).fit_transform(features).T
    )
    is_generated = np.arange(len(features)) < len(generated.features)
    return pd.DataFrame(
        {"state": np.r_[generated.state, real.state], "generated": is_generated, "x": x, "y": y}
    )


def _trees(seed: int) -> ExtraTreesClassifier:
    return ExtraTreesClassifier(60, min_samples_leaf=2, class_weight="balanced", random_state=seed)
