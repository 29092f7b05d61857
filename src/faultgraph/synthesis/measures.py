"""Named measures of how like the real recordings the generated ones are, and the figures' numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.manifold import TSNE
from sklearn.metrics import f1_score, pairwise_distances, roc_auc_score

from faultgraph.data import NORMAL, UNKNOWN, Recording, unify
from faultgraph.data.windows import Windows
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
            *(_summarised(plant, synthesis, side, rows) for side in (synthesis.recordings, real))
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


def _whole_windows(recordings: Sequence[Recording], rows: int) -> tuple[Windows, WindowFeatures]:
    """Windows without overlap that each hold one state, in order. They have no features yet."""
    places = pd.DataFrame(
        [
            (states[first], number, first, start)
            for number, states in enumerate(map(sole_states, recordings))
            for start, stop in recordings[number].stretches()
            for first in range(start, stop - rows + 1, rows)
            if states[first] != UNKNOWN and (states[first : first + rows] == states[first]).all()
        ],
        columns=["state", "recording", "first", "earliest"],
    )
    places["example"] = _examples(places, rows)
    places = places[_evenly(places["state"].to_numpy(), MOST_WINDOWS)]
    state, recording, first, earliest, example = (places[column].to_numpy() for column in places)
    windows = Windows(recordings, rows, recording, first, earliest)
    return windows, WindowFeatures(np.zeros((len(windows), 0)), state, recording, example)


def _summarised(
    plant: Plant, synthesis: Synthesis, recordings: Sequence[Recording], rows: int
) -> WindowFeatures:
    """By their readings and their rules' residuals."""
    (windows, found), features = _whole_windows(recordings, rows), []
    rules_of = cache(lambda origin: derive_rules(synthesis.plants.get(origin, plant), recordings[0].sensors))
    for number in np.unique(windows.recording):
        recording = recordings[number]
        origin = (synthesis.origins.get(recording.name) or [recording.name])[0]
        rules = rules_of(origin if origin in synthesis.plants else None)
        step_s = recording.step.total_seconds() if recording.step else None
        parts = [residuals(rules, recording.values[slice(*part)], step_s) for part in recording.stretches()]
        values = np.hstack([recording.values, np.concatenate(parts)])
        features += [_summary(values[first:][:rows]) for first in windows.start[windows.recording == number]]
    return replace(found, features=np.array(features))


def _seen(model: Model, recordings: Sequence[Recording]) -> WindowFeatures:
    """By the model's features."""
    windows, found = _whole_windows([model.believed(recording) for recording in recordings], model.window)
    features = []
    for number in np.unique(windows.recording):
        asset = (recordings[number].asset or recordings[number].name) if model.fleet else ANY_ASSET
        for spans in spans_of(windows[windows.recording == number], asset, model.sensors, model.span):
            features.append(model.see(spans).features.reshape(len(spans.clock), -1))
    return replace(found, features=np.nan_to_num(np.concatenate(features)))


def _evenly(states: np.ndarray, most: int) -> np.ndarray:
    """Marks at most so many of each state, evenly spaced."""
    of_state = pd.Series(states).groupby(states)
    return (of_state.cumcount() % np.ceil(of_state.transform("size") / most) == 0).to_numpy()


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
    generated, real = (side[_evenly(side.state, MOST_MAPPED)] for side in (generated, real))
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
