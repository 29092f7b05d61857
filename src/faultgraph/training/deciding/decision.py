"""The decision stage, and the trust in it, from the votes on held-out windows."""

import numpy as np
import pandas as pd

from faultgraph.runtime.baselines.baseline import Layout
from faultgraph.runtime.baselines.features import Features, Seen
from faultgraph.runtime.scoring.decision import Decision, Distances, distances
from faultgraph.runtime.scoring.scorers import Votes
from faultgraph.runtime.trust import Trust
from faultgraph.training.deciding.blend import fit_blend
from faultgraph.training.deciding.limits import HeldOut, count_alarms, fit_limits
from faultgraph.training.deciding.profiles import fit_profiles
from faultgraph.training.deciding.trust import judge_trust
from faultgraph.training.examples import balanced, thinned
from faultgraph.training.pace import Pace
from faultgraph.training.scoring.scorers import Trained, TrainingSet

_MOST_BLENDED = 12_000  # windows


def fit_decision(
    stage: Features,
    layout: Layout,
    table: pd.DataFrame,
    seen: Seen,
    data: TrainingSet,
    trained: Trained,
    pace: Pace,
    rng: np.random.Generator,
    detector_alarms: int = 0,
) -> tuple[Decision, Trust]:
    """The model's blend and limits are set on all held-out windows. To measure the trust in them, they are
    set again without each fold, and that fold is judged.
    """
    states = data.states
    labels, fold = data._replace(table=table).labels(), table["fold"].to_numpy()
    votes = trained.held_out_votes(seen.features, fold)
    # A single short event has hardly a window apart from its other folds. Without its windows, the blend
    # would learn that everything is healthy.
    scarce = table.groupby("state")["judged"].transform("mean") < 0.5
    blended = np.flatnonzero((table["judged"] | scarce) & (table["second"] == states[0]))
    blended = blended[thinned(table.iloc[blended], _MOST_BLENDED, rng)]
    # Halfway between the states' shares in training, which no plant keeps to, and equal shares.
    real = np.bincount(labels[blended], ~table["generated"].to_numpy()[blended], len(states))
    weights = balanced(table.iloc[blended]) * np.sqrt(real + 1)[labels[blended]]
    events = max(table["event"][labels > 0].nunique(), 1)
    blend = fit_blend(_of(votes, blended), labels[blended], weights, events)
    probabilities, apart = blend(votes), Distances(*np.zeros((3, len(table))))
    single = (data.table["second"] == states[0]).to_numpy()
    for number in np.unique(fold):
        in_fold, rest = fold == number, data.outside(number) & single
        profiles = fit_profiles(stage, layout, data.features[rest], data.labels()[rest], len(states))
        held_out = Seen(*(part[in_fold] for part in seen))
        for whole, part in zip(
            apart, distances(profiles, held_out, _of(votes, in_fold), probabilities[in_fold]), strict=True
        ):
            whole[in_fold] = part
    decision = Decision(
        blend=blend,
        profiles=fit_profiles(stage, layout, data.features[single], data.labels()[single], len(states)),
        limits=fit_limits(HeldOut(table, labels, probabilities, apart), pace, rng, blend.normal_bias),
    )

    answers, strength = np.zeros(len(table), int), np.zeros(len(table))
    for number in np.unique(fold):
        in_fold, rest = fold == number, fold[blended] != number
        if rest.any():
            blend = fit_blend(_of(votes, blended[rest]), labels[blended[rest]], weights[rest], events)
        held = HeldOut(table, labels, blend(votes), apart)
        decided = fit_limits(held.of(~in_fold), pace, rng, blend.normal_bias)(
            held.probabilities[in_fold], held.of(in_fold).distances
        )
        answers[in_fold], strength[in_fold], probabilities[in_fold] = (
            decided.state,
            decided.strength,
            held.probabilities[in_fold],
        )
    alarms = None
    if pace.budget.a_year and (healthy := HeldOut(table, labels, probabilities, apart).in_step()).any():
        counted = strength / np.where(answers > 0, 1, pace.persistence.unnamed_from)
        by_scorers = count_alarms(counted[healthy], pace.persistence)
        alarms = by_scorers + detector_alarms, pace.years(healthy.sum())
    return decision, judge_trust(table, states, probabilities, answers, alarms)


def _of(votes: Votes, chosen: np.ndarray) -> Votes:
    return Votes(*(vote[chosen] for vote in votes))
