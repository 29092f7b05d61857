"""Training the learners, and setting the blend and the limits on what they had not seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from faultgraph.data import UNKNOWN
from faultgraph.diagnosis.decision import Distances, Healthy, Votes, fit_blend, fit_limits
from faultgraph.diagnosis.examples import Examples, random_fifth
from faultgraph.diagnosis.forest import Forest, grow_forest
from faultgraph.diagnosis.model import Model, distances
from faultgraph.diagnosis.novelty import fit_portraits
from faultgraph.diagnosis.recipes import Recipe
from faultgraph.diagnosis.training import Progress, Samples, logits_of, train_network
from faultgraph.diagnosis.trust import judge_trust

_TREES, _FOLD_TREES, _LOCATOR_TREES = 200, 60, 60


@dataclass
class Fitting:
    """One model's training. Every fold is held out once, and the networks of all folds vote in the model."""

    model: Model
    recipe: Recipe
    examples: Examples
    inputs: Tensor
    seed: int
    progress: Progress

    def __post_init__(self) -> None:
        self.card = self.model.card
        self.states = len(self.card.states)
        self.known = self.inputs.nan_to_num()
        self.labels = pd.Index(self.card.states).get_indexer(pd.Index(self.examples.table["state"]))
        self.weights = np.ones(len(self.labels)) if self.recipe.printed else self.examples.weights()
        self.samples = Samples(self.known, torch.tensor(self.labels), torch.tensor(self.weights))
        self.folds = self.examples.column("fold")

    def run(self, false_alarms: float) -> None:
        self.card.network = self.recipe.network
        if self.recipe.printed:
            self._run_as_printed()
        else:
            self._run_held_out(false_alarms)
        self.card.networks = len(self.model.networks)
        self._fit_locator()

    def _run_as_printed(self) -> None:
        """Four fifths of each state's windows train, and the rest, drawn at random, stop the training."""
        held = random_fifth(self.labels, np.random.default_rng(self.seed))
        votes = self._votes_on(held, 0, 1)
        self._keep_forest()
        probabilities = self.card.blend(votes)
        self._judge(np.flatnonzero(held), probabilities, probabilities.argmax(1), whole_recordings=False)

    def _run_held_out(self, false_alarms: float) -> None:
        held_out = [self.folds == fold for fold in np.unique(self.folds)]
        votes = Votes(*torch.zeros(2, len(self.labels), self.states))
        for number, held in enumerate(held_out):
            votes.network[held], votes.trees[held] = self._votes_on(held, number, len(held_out))
        self._keep_forest()

        judged = self.examples.column("judged")
        # Halfway between the states' shares in training, which no plant keeps to, and equal shares.
        weights = (
            self.weights
            * np.sqrt(np.bincount(self.labels, ~self.examples.column("generated")) + 1)[self.labels]
        )
        self.card.blend = fit_blend(
            Votes(*(vote[judged] for vote in votes)), self.labels[judged], weights[judged]
        )
        probabilities = self.card.blend(votes)

        apart = Distances(*torch.zeros(2, len(self.labels)))
        for held in held_out:
            portraits = fit_portraits(self.inputs[~held], self.labels[~held], self.states)
            own = Votes(*(vote[held] for vote in votes))
            apart.healthy[held], apart.fault[held] = distances(
                portraits, self.inputs[held], own, probabilities[held]
            )
        self.model.portraits = fit_portraits(self.inputs, self.labels, self.states)
        labels, rng = self.labels * judged, np.random.default_rng(self.seed)
        self.card.limits = fit_limits(probabilities, apart, self._healthy(), labels, false_alarms, rng)
        whole = self.examples.table.groupby("recording")["fold"].nunique().max() == 1
        answers, _ = self.card.limits(probabilities, apart)
        self._judge(np.arange(len(self.labels)), probabilities, answers, whole)

    def _votes_on(self, held: np.ndarray, number: int, of: int) -> Votes:
        """Train on all but `held`, keep the network, and vote on `held`."""
        cast = []
        stage = "Training" if of == 1 else f"Training, fold {number + 1} of {of}"
        self.progress(stage, number / of)
        if self.recipe.network and self.states > 1:
            network = self.model.new_network()
            history = train_network(
                network,
                self.samples.of(~held),
                self.samples.of(held),
                self.recipe.schedule,
                lambda done: self.progress(stage, (number + done) / of),
            )
            self.model.networks.append(network)
            self.card.history = self.card.history or tuple(history)
            cast.append(logits_of(network, self.known[held]).softmax(1))
        if self.recipe.trees and self.states > 1:
            cast.append(self._forest(~held, _FOLD_TREES)(self.known[held]))
        cast = cast or [torch.ones(held.sum(), 1)]
        return Votes(cast[0], cast[-1])

    def _forest(self, chosen: np.ndarray, trees: int) -> Forest:
        return grow_forest(
            self.known[chosen], self.labels[chosen], self.weights[chosen], self.states, trees, self.seed
        )

    def _keep_forest(self) -> None:
        if self.recipe.trees and self.states > 1:
            self.progress("Growing the trees", 1.0)
            self.model.forest = self._forest(np.arange(len(self.labels)), _TREES)
            self.card.forest = self.model.forest.shape

    def _healthy(self) -> list[Healthy]:
        """The real healthy windows, and the generated ones, which cover more kinds of weather and load.

        Windows that look back on an event count only if there are few others.
        """
        examples, groups = self.examples, []
        for kind in ~examples.column("generated"), examples.column("generated"):
            chosen = (self.labels == 0) & examples.column("judged") & kind
            settled = chosen & ~examples.column("recovering")
            rows = np.flatnonzero(settled if 2 * settled.sum() >= chosen.sum() else chosen)
            if len(rows):
                recording = np.unique(examples.windows.recording[rows], return_inverse=True)[1]
                groups.append(Healthy(rows, recording))
        return groups

    def _judge(
        self, held: np.ndarray, probabilities: Tensor, answers: Tensor, whole_recordings: bool
    ) -> None:
        names = np.array([*self.card.states, UNKNOWN])
        probability, likeliest = probabilities.max(1)
        table = self.examples.table.iloc[held].assign(
            answer=names[answers.numpy()], likeliest=names[likeliest.numpy()], probability=probability.numpy()
        )
        self.card.trust = judge_trust(
            table[~table["generated"]], list(self.card.states[1:]), whole_recordings
        )

    def _fit_locator(self) -> None:
        """Trees that tell the components of a fault apart, from the examples that name one."""
        named = np.flatnonzero(self.examples.column("component") != "")
        if not len(named):
            return
        site, sites = pd.MultiIndex.from_frame(
            self.examples.table[["state", "component"]].iloc[named]
        ).factorize()
        weights = 1 / np.bincount(site)[site]
        self.model.locator = grow_forest(
            self.known[named], site, weights, len(sites), _LOCATOR_TREES, self.seed
        )
        self.card.sites, self.card.locator = tuple(sites), self.model.locator.shape
