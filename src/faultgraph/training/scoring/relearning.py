"""Training a model's scorers again, on the examples that it has kept and on new ones."""

import numpy as np
import pandas as pd

from faultgraph.data import NORMAL
from faultgraph.parallel import Progress
from faultgraph.runtime.baselines.features import Seen
from faultgraph.runtime.model import Model
from faultgraph.training.deciding.decision import fit_decision
from faultgraph.training.examples import FOLDS
from faultgraph.training.pace import Pace
from faultgraph.training.scoring.augmenting import faint, mixed
from faultgraph.training.scoring.keeping import packed, unpacked
from faultgraph.training.scoring.mixing import Labelled, together
from faultgraph.training.scoring.recipes import recipe_for
from faultgraph.training.scoring.scorers import TrainingSet, train_scorers
from faultgraph.training.settings import Budget, Settings

# Kept windows do not follow each other, so alarms cannot be counted on them. So few make hardly any.
_SHARE_FOR_A_RATE = 0.005


def relearned(model: Model, new: Labelled, pace: Pace, progress: Progress) -> Model:
    """`new` are windows as the model's baselines see them. Each event goes to one fold, the next in turn."""
    assert model.kept
    settings, old = Settings.of(model.settings), unpacked(model.kept)
    rng, visible = np.random.default_rng(settings.seed), ~faint(model.features, model.layout, *new)
    table = new.table[visible].assign(
        **{name: new.table[name] + old.table[name].max() + 1 for name in ("recording", "event")}, judged=True
    )
    earlier = table["state"].map(old.table.groupby("state")["event"].nunique()).fillna(0).astype(int)
    turn = earlier + table.groupby("state")["event"].rank("dense").astype(int)
    alone = (earlier == 0) & (table.groupby("state")["event"].transform("nunique") == 1)
    in_time = table.groupby("state").cumcount() * FOLDS // table.groupby("state")["state"].transform("size")
    fold = np.where(alone | (table["state"] == NORMAL), in_time, turn % FOLDS)
    examples = together([old, Labelled(new.features[visible], table.assign(fold=fold, also=fold))])
    data = TrainingSet.of([examples, *mixed(settings.method, model.features, model.layout, examples, 0, rng)])
    recipe = recipe_for(settings.model, settings.epochs)
    trained = train_scorers(data, recipe, model.kept.edges, settings.seed, progress)
    progress("Setting the limits", 1.0)
    real = np.flatnonzero(examples.table["fold"] == examples.table["also"])
    features, none = examples.features[real], np.zeros(len(real))
    pace = pace._replace(budget=Budget(share=pace.budget.share or _SHARE_FOR_A_RATE))
    judged = examples.table.iloc[real].reset_index(drop=True), Seen(features, features, none, none)
    decision, trust = fit_decision(model.features, model.layout, *judged, data, trained, pace, rng)
    if model.decision.limits and decision.limits:  # the baselines, which the distance is from, stay as good
        distance = max(model.decision.limits.healthy_distance, decision.limits.healthy_distance)
        decision = decision.but(limits=decision.limits.but(healthy_distance=distance))
    return model.but(
        scorers=trained.scorers,
        decision=decision,
        trust=trust.but(false_alarms_a_year=model.trust.false_alarms_a_year),
        history=trained.history,
        kept=packed(examples, model.kept.edges, rng),
    )


def learned_note(table: pd.DataFrame) -> str:
    events = table[table["state"] != NORMAL].groupby("state")["event"].nunique()
    return (
        "Learned from new events: "
        + ", ".join(f"{count} of {fault}" for fault, count in events.items())
        + "."
    )
