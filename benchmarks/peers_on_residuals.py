"""The peers of `peers.py` on our residuals, and then with our false alarm limit too."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.parallel import no_progress
from faultgraph.runtime.scoring.decision import Distances, likeliest_fault
from faultgraph.training.baselines.assets import Shared, fit_asset
from faultgraph.training.baselines.samples import SignalReader
from faultgraph.training.deciding.limits import HeldOut, fit_limits
from faultgraph.training.examples import label_windows
from faultgraph.training.fit import training_inputs
from faultgraph.training.scoring.recipes import recipe_for
from faultgraph.training.settings import Settings


class Residuals(NamedTuple):
    """Windows as (window, residual, time). Those of training come from baselines that did not see them."""

    train: np.ndarray
    table: pd.DataFrame
    test: np.ndarray
    truth: np.ndarray
    inputs: tuple


def residuals(train, test, window, seed):
    settings, rng = Settings(window, generator=None, seed=seed), np.random.default_rng(seed)
    inputs = training_inputs(train, settings, recipe_for("trees"), rng, no_progress)
    shared, (whole,) = (
        Shared(inputs.sensors, inputs.features, inputs.fitted.layout),
        inputs.fitted.assets.values(),
    )
    examples = inputs.fitted.examples
    examples = examples[np.flatnonzero(examples.column("in_step"))]
    fold = examples.column("fold")

    def series(asset, chosen):
        batches = SignalReader(inputs.sensors, inputs.features, asset.screen).batches(chosen)
        found = [asset.baselines[0].relations(signals, clock, window) for signals, _, clock in batches]
        return np.nan_to_num(np.concatenate(found)).transpose(0, 2, 1)

    parts = []
    for number in np.unique(fold):
        rest = np.flatnonzero(fold != number)
        asset = fit_asset(shared, examples[rest], rest, None, False).asset
        parts.append(series(asset, examples[np.flatnonzero(fold == number)]))
    new = label_windows(test, window, window, False)
    table = examples.table.sort_values("fold", kind="stable", ignore_index=True)
    return Residuals(np.concatenate(parts), table, series(whole, new), new.column("state"), inputs)


def answers(peer, given, seed):
    """The likeliest state of each test window, and its answer within the limit.

    As with our scorers, a copy of the peer is fitted without each fold, and the copies vote.
    """
    states, table = np.array(given.inputs.data.states), given.table
    labels = pd.Index(states).get_indexer(table["state"])
    held, votes = np.zeros((len(table), len(states))), np.zeros((len(given.test), len(states)))
    for number in (folds := table["fold"].unique()):
        own = (table["fold"] == number).to_numpy()
        fitted, learned = peer(seed).fit(given.train[~own], labels[~own]), np.unique(labels[~own])
        held[np.ix_(own, learned)] = fitted.predict_proba(given.train[own])
        votes[:, learned] += fitted.predict_proba(given.test) / len(folds)
    near = Distances(*np.ones((3, len(table))))  # a peer has no distance from health
    limits = fit_limits(HeldOut(table, labels, held, near), given.inputs.pace, np.random.default_rng(seed))
    return states[votes.argmax(1)], states[(votes[:, 0] < limits.normal_probability) * likeliest_fault(votes)]
