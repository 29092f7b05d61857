"""The papers' ways to train, assembled from the same stages as the default, which knows nothing of them.

Under ConGTransformer's protocol no window overlaps another, a random fifth validates, and the likeliest state
is the answer. It prepares for more of the same runs, and not for a new one.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from faultgraph.data import Recording
from faultgraph.errors import InputError
from faultgraph.parallel import Progress, one_thread_each
from faultgraph.runtime.model import Model
from faultgraph.runtime.scoring.decision import Decision
from faultgraph.training.baselines.assets import fit_assets
from faultgraph.training.baselines.layout import choose_features
from faultgraph.training.dating.review import review_log
from faultgraph.training.deciding.trust import judge_trust
from faultgraph.training.examples import Examples, states_in
from faultgraph.training.fit import cut_examples
from faultgraph.training.knowledge import apply_plant
from faultgraph.training.notes import (
    baseline_notes,
    logged_remarks,
    spell_notes,
    unlearned_notes,
    window_note,
)
from faultgraph.training.preparing import prepare, screened_at_pace
from faultgraph.training.scoring.recipes import ONE_NETWORK, Recipe, Schedule, recipe_for
from faultgraph.training.scoring.scorers import TrainingSet, train_scorers
from faultgraph.training.settings import Settings

PRESETS = {
    "paper": Recipe(
        {"identity": False}, Schedule(epochs=200, patience=40, learning_rate=1e-3), balanced=False, raw=True
    ),
    "paper-protocol": replace(
        ONE_NETWORK,
        schedule=replace(ONE_NETWORK.schedule, epochs=40, noise=0.1, sensor_dropout=0),
        balanced=False,
    ),
}


def recipe_under(preset: str | None, model: str, epochs: int | None) -> Recipe:
    if preset not in (None, *PRESETS):
        raise InputError(f'There is no preset "{preset}". Use {" or ".join(PRESETS)}.')
    return recipe_for(model, epochs, PRESETS[preset] if preset else None)


def fit_preset(
    recordings: Sequence[Recording], settings: Settings, progress: Progress, dask: str | None = None
) -> Model:
    recipe = recipe_under(settings.preset, settings.model, settings.epochs)
    rng = np.random.default_rng(settings.seed)
    with one_thread_each(), np.errstate(all="ignore"):
        sensors, prepared, notes = prepare(recordings, settings)
        pace, history = screened_at_pace(sensors, prepared, settings)
        pace = pace._replace(seasonal=False, budget=settings.budget(seasonal=False))
        dates = any(event.date is not None for recording in prepared for event in recording.events)
        spans_as_logged = replace(settings, exact_log=settings.exact_log or not dates)
        reviewed = review_log(sensors, history.recordings, pace, spans_as_logged, progress)
        knowledge = apply_plant(sensors, reviewed.recordings, settings, progress, with_rules=not recipe.raw)
        features = choose_features(pace, knowledge.memory)
        features = features.but(summaries=()) if recipe.raw else features
        examples = cut_examples(reviewed.recordings, knowledge, settings, pace, pace.window, rng)
        none_held_out = Examples(examples.windows, examples.table.assign(block=0))
        fitted = fit_assets(
            sensors, features, none_held_out, pace, history.screens, knowledge.plants, progress, dask
        )
        data = _split(fitted.seen.features, fitted.examples.table, rng)
        trained = train_scorers(data, recipe, knowledge.edges, settings.seed, progress)
        held = (data.table["fold"] == 0).to_numpy()
        probabilities = Decision().blend(trained.without[0](data.features[held]))
        trust = judge_trust(data.table[held], data.states, probabilities, probabilities.argmax(1))
    notes += [*spell_notes(sensors, prepared, history), *reviewed.notes, *window_note(pace, settings)]
    notes += [*knowledge.notes, *baseline_notes(sensors, fitted)]
    return Model(
        sensors=sensors,
        layout=fitted.layout,
        assets=fitted.assets,
        features=features,
        scorers=trained.scorers,
        decision=Decision(),
        persistence=pace.persistence.but(timed_rules=knowledge.timed_rules),
        trust=trust.but(whole_recordings=False),
        history=trained.history,
        log=reviewed.findings,
        notes=(*notes, *unlearned_notes(reviewed.recordings, data.states, pace.window)),
        remarks=logged_remarks(recordings),
        settings=settings.as_json(),
    )


def _split(features: np.ndarray, table: pd.DataFrame, rng: np.random.Generator) -> TrainingSet:
    if len(states := states_in(table)) == 1:
        raise InputError("The paper's model needs examples of faults. Give --events or --label.")
    fold = np.where(random_fifth(pd.factorize(table["state"])[0], rng), 0, 1)
    return TrainingSet(features, table.assign(fold=fold, also=fold), states, folds=[0])


def random_fifth(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Marks every fifth window of each state, drawn at random: the paper's validation set."""
    order = rng.permutation(len(labels))
    held = np.zeros(len(labels), bool)
    held[order[np.argsort(labels[order], kind="stable")][min(4, len(labels) - 1) :: 5]] = True
    return held
