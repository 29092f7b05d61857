"""Recordings to a fitted model. The stages are made here, in the order in which they run."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from faultgraph.data import Recording
from faultgraph.errors import InputError
from faultgraph.parallel import Progress, one_thread_each
from faultgraph.runtime.baselines.features import Features
from faultgraph.runtime.model import Model
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.baselines.assets import FittedAssets, fit_assets
from faultgraph.training.baselines.layout import choose_features, partner_edges
from faultgraph.training.dating.review import Reviewed, review_log
from faultgraph.training.dating.settling import after_repairs
from faultgraph.training.deciding.decision import fit_decision
from faultgraph.training.examples import (
    Examples,
    in_folds,
    label_windows,
    thinned,
    with_generated,
)
from faultgraph.training.knowledge import Knowledge, apply_plant
from faultgraph.training.notes import (
    baseline_notes,
    logged_remarks,
    spell_notes,
    unlearned_notes,
    window_note,
)
from faultgraph.training.pace import Pace
from faultgraph.training.preparing import prepare, screened_at_pace
from faultgraph.training.scoring.augmenting import faint, mixed, transplanted
from faultgraph.training.scoring.keeping import packed
from faultgraph.training.scoring.mixing import Labelled, together
from faultgraph.training.scoring.recipes import Recipe, recipe_for
from faultgraph.training.scoring.scorers import TrainingSet, train_scorers
from faultgraph.training.settings import Settings

_MOST_WINDOWS = 12_000  # more cost time and teach little, since neighbours overlap
_MOST_NODE_WINDOWS = 650_000  # and so with many sensors


class TrainingInputs(NamedTuple):
    """All that is fitted before the scorers."""

    sensors: Sensors
    pace: Pace
    knowledge: Knowledge
    features: Features
    fitted: FittedAssets
    data: TrainingSet
    worth_keeping: Labelled
    notes: list[str]
    reviewed: Reviewed


def fit_model(
    recordings: Sequence[Recording],
    settings: Settings,
    progress: Progress,
    dask: str | None = None,
    inputs_of: Callable[..., TrainingInputs] | None = None,
) -> Model:
    """`inputs_of` stands in for `training_inputs`, where several models share them."""
    recipe = recipe_for(settings.model, settings.epochs)
    rng = np.random.default_rng(settings.seed)
    with one_thread_each(), np.errstate(all="ignore"):
        inputs = (inputs_of or training_inputs)(recordings, settings, rng, progress, dask)
        model = model_from(inputs, settings, recipe, rng, progress)
        model = after_repairs(model, inputs.reviewed.since_repairs)
    return model.but(log=inputs.reviewed.findings, remarks=logged_remarks(recordings))


def training_inputs(
    recordings: Sequence[Recording],
    settings: Settings,
    rng: np.random.Generator,
    progress: Progress,
    dask: str | None = None,
) -> TrainingInputs:
    progress("Cutting windows", 0.0)
    sensors, recordings, notes = prepare(recordings, settings)
    pace, history = screened_at_pace(sensors, recordings, settings)
    notes += spell_notes(sensors, recordings, history)
    reviewed = review_log(sensors, history.recordings, pace, settings, progress)
    recordings, notes = reviewed.recordings, [*notes, *reviewed.notes]
    notes += window_note(pace, settings)
    knowledge = apply_plant(sensors, recordings, settings, progress)
    features = choose_features(pace, knowledge.memory)
    if settings.method == "kg-gan" and not (knowledge.generated or any(part.events for part in recordings)):
        raise InputError(
            'The generator "kg-gan" has no fault to learn. Give --events, or a --plant to simulate.'
        )
    examples = cut_examples(recordings, knowledge, settings, pace, pace.stride(settings.fleet), rng)
    if not pace.seasonal:
        examples = examples.with_short_memory(features.span - pace.window, rng)
    fitted = fit_assets(sensors, features, examples, pace, history.screens, knowledge.plants, progress, dask)
    data, worth_keeping = _training_set(sensors, features, fitted, settings.method, rng, progress)
    notes += [*knowledge.notes, *baseline_notes(sensors, fitted)]
    notes += unlearned_notes(recordings, data.states, pace.window)
    return TrainingInputs(sensors, pace, knowledge, features, fitted, data, worth_keeping, notes, reviewed)


def model_from(
    inputs: TrainingInputs, settings: Settings, recipe: Recipe, rng: np.random.Generator, progress: Progress
) -> Model:
    sensors, pace, knowledge, features, fitted, data, worth_keeping, notes, _ = inputs
    edges = knowledge.edges
    if edges is None and recipe.related:
        edges = partner_edges(fitted.layout)
    trained = train_scorers(data, recipe, edges, settings.seed, progress)
    progress("Setting the limits", 1.0)
    decision, trust = fit_decision(
        features,
        fitted.layout,
        fitted.examples.table,
        fitted.seen,
        data,
        trained,
        pace,
        rng,
        fitted.detector_alarms,
    )
    return Model(
        sensors=sensors,
        layout=fitted.layout,
        assets=fitted.assets,
        features=features,
        scorers=trained.scorers,
        decision=decision,
        persistence=pace.persistence.but(timed_rules=knowledge.timed_rules),
        trust=trust,
        history=trained.history,
        kept=packed(worth_keeping, edges, rng),
        notes=tuple(notes),
        settings=settings.as_json(),
    )


def cut_examples(
    recordings: Sequence[Recording],
    knowledge: Knowledge,
    settings: Settings,
    pace: Pace,
    stride: int,
    rng: np.random.Generator,
) -> Examples:
    """Labelled windows in folds. All are thinned but the healthy ones that false alarms are counted on."""
    window, seasonal = pace.window, pace.seasonal
    examples = label_windows([*recordings, *knowledge.generated], window, stride, settings.fleet)
    in_a_row = examples.real_healthy() & (seasonal or bool(pace.budget.a_year))
    others = np.flatnonzero(~in_a_row)
    others = others[thinned(examples.table.iloc[others], _most_windows(len(recordings[0].sensors)), rng)]
    examples = examples[np.union1d(np.flatnonzero(in_a_row & examples.column("in_step")), others)]
    made = np.isin(examples.windows.recording, range(len(recordings), len(examples.windows.recordings)))
    return with_generated(
        in_folds(examples[np.flatnonzero(~made)], seasonal, settings.seed),
        examples[np.flatnonzero(made)],
        knowledge.origins,
    )


def _most_windows(nodes: int) -> int:
    return min(_MOST_WINDOWS, _MOST_NODE_WINDOWS // nodes)


def _training_set(
    sensors: Sensors,
    stage: Features,
    fitted: FittedAssets,
    generator: str | None,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[TrainingSet, Labelled]:
    """The examples with more that are generated from them, and those that are worth keeping."""
    features, table = fitted.seen.features, fitted.examples.table
    kept = np.arange(len(table))
    if fitted.layout.seasonal:
        kept = kept[~faint(stage, fitted.layout, features, table)]
        kept = kept[thinned(table.iloc[kept], _most_windows(features.shape[1]) // 2, rng)]
    elif len(table) > (most := _most_windows(len(sensors.names))):
        kept = thinned(table, most, rng)
    real = Labelled(features[kept], table.iloc[kept].reset_index(drop=True))
    laid, tried = transplanted(generator, sensors, stage, fitted, kept, rng, progress)
    made = mixed(generator, stage, fitted.layout, real, tried, rng)
    return TrainingSet.of([real, laid, *made]), together([real, laid])
