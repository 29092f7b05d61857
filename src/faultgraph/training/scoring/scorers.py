"""Training the scorers. Every fold is held out once, and the scorers of all folds vote in the model."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import NORMAL
from faultgraph.parallel import Progress, meanwhile
from faultgraph.runtime.scoring.forest import Forest
from faultgraph.runtime.scoring.linear import Linear
from faultgraph.runtime.scoring.scorers import Scorers, Votes
from faultgraph.runtime.trust import Epoch
from faultgraph.training.examples import EVERY_FOLD, balanced, states_in, thinned
from faultgraph.training.scoring.linear import averaged, fit_linear
from faultgraph.training.scoring.mixing import Labelled, together
from faultgraph.training.scoring.recipes import Recipe
from faultgraph.training.scoring.trees import TreeRows, grow_forest, joined

# For each fold, so many draws of so many windows grow so many trees each. Neighbouring windows are much
# alike, so trees that saw all would take longer and be no better.
_DRAWS, _TREE_WINDOWS, _TREES = 2, 3000, 10
# With fewer windows, each fold makes twice the draws for its held-out votes, which are otherwise so unsteady
# that the limits come out too strict. The model does not keep the further ones.
_FEW_WINDOWS = 2500
_USUAL_WINDOWS = 6000  # real or simulated; more earn up to twice the training
_LINEAR_WINDOWS = 2000
_MOST_NODES = 100  # among more, trees seldom try the few that matter, and attention grows by their square
_LOCATOR_TREES = 60
_HEALTHY_WEIGHT = 2  # of each fault's, in a network's batches
_AT_ONCE = 2000  # windows that are only scored


class TrainingSet(NamedTuple):
    """The windows that the scorers learn from."""

    features: np.ndarray  # (window, node, feature)
    table: pd.DataFrame  # with the columns of `Examples`
    states: tuple[str, ...]
    folds: list[int]  # those to hold out in turn

    @classmethod
    def of(cls, parts: Sequence[Labelled]) -> "TrainingSet":
        features, table = together(parts)
        return cls(features, table, states_in(table), sorted(set(table["fold"])))

    def labels(self, column: str = "state") -> np.ndarray:
        return pd.Index(self.states).get_indexer(pd.Index(self.table[column]))

    def outside(self, fold: int) -> np.ndarray:
        """The windows that owe nothing to that fold."""
        return ((self.table["fold"] != fold) & ~self.table["also"].isin([fold, EVERY_FOLD])).to_numpy()


class Trained(NamedTuple):
    scorers: Scorers
    without: dict[int, Scorers]  # for each fold, scorers that have not seen it
    history: tuple[Epoch, ...]

    def held_out_votes(self, features: np.ndarray, fold: np.ndarray) -> Votes:
        states = len(self.scorers.states)
        votes = Votes(*(np.zeros(shape, np.float32) for shape in [(len(fold), states)] * 3 + [(len(fold),)]))
        for number, scorers in self.without.items():
            held = np.flatnonzero(fold == number)
            for part in np.array_split(held, len(held) // _AT_ONCE + 1) if len(held) else ():
                for whole, vote in zip(votes, scorers(features[part]), strict=True):
                    whole[part] = vote
        return votes


def train_scorers(
    data: TrainingSet,
    recipe: Recipe,
    edges: np.ndarray | None,
    seed: int,
    progress: Progress,
) -> Trained:
    bare, folds = Scorers(states=data.states, nodes=_telling_nodes(data)), data.folds
    data = data._replace(features=bare.read(data.features))
    if bare.nodes and edges is not None:
        edges = edges[np.ix_(bare.nodes, bare.nodes)]
    if len(data.states) == 1:
        return Trained(bare, dict.fromkeys(folds, bare), ())
    labels, second = data.labels(), data.labels("second")
    weights = np.ones(len(labels))
    if recipe.balanced:
        weights = balanced(data.table) * np.where(labels == 0, _HEALTHY_WEIGHT, 1)
    rows = TreeRows.of(data.features, labels, second) if recipe.trees else None
    judged = data.table["judged"].sum()
    effort = float(np.clip(judged / _USUAL_WINDOWS, 1, 2))
    draws = 2 * _DRAWS if judged < _FEW_WINDOWS else _DRAWS
    recipe = replace(recipe, schedule=replace(recipe.schedule, drawn=round(effort * recipe.schedule.drawn)))

    def grown(fold: int, draw: int) -> Forest:
        assert rows is not None
        chosen = np.flatnonzero(data.outside(fold))
        chosen = chosen if len(chosen) else np.arange(len(labels))
        rng = np.random.default_rng([seed, fold, draw])
        chosen = chosen[thinned(data.table.iloc[chosen], round(effort * _TREE_WINDOWS), rng)]
        counted = np.bincount(chosen, balanced(data.table.iloc[chosen]), len(labels))
        return grow_forest(rows, counted, len(data.states), _TREES, int(rng.integers(2**32)))

    def regressed(fold: int) -> Linear:
        """From real and simulated windows alone. The blend can then weigh them against the generated ones."""
        chosen = data.outside(fold) & (data.table["judged"] | ~data.table["generated"]) & (second == 0)
        chosen = np.flatnonzero(chosen if chosen.any() else second == 0)
        chosen = chosen[
            thinned(data.table.iloc[chosen], _LINEAR_WINDOWS, np.random.default_rng([seed, fold]))
        ]
        counted = balanced(data.table.iloc[chosen])
        return fit_linear(data.features[chosen], labels[chosen], counted, len(data.states))

    growing: list[Callable[[], Forest | None]] = [partial(_locator, data, seed)]
    growing += (of_presence := _presence(data, seed) if recipe.trees else [])
    growing += [partial(grown, fold, n) for fold in folds for n in range(draws * recipe.trees)]
    # The trees grow while PyTorch loads and the networks learn.
    # Their threads each change and restore the filters of warnings, and may do so out of turn.
    with warnings.catch_warnings(), meanwhile(growing) as finish:
        networks, history = None, tuple[Epoch, ...]()
        if recipe.network:
            from faultgraph.training.scoring.networks import exported, train_networks

            splits = [(data.outside(fold), (data.table["fold"] == fold).to_numpy()) for fold in folds]
            arrays = data.features, labels, second, weights
            learned, history = train_networks(arrays, splits, len(data.states), recipe, edges, seed, progress)
        progress("Growing the trees", 1.0)
        linear = {fold: regressed(fold) for fold in folds if recipe.linear}
        locator, *in_order = finish()
    presence, in_order = tuple(in_order[: len(of_presence)]), in_order[len(of_presence) :]
    forests = [list(filter(None, in_order[n * draws :][:draws])) for n in range(len(folds))]
    if recipe.network:  # not beside the trees, whose threads would undo the exporter's filter of warnings
        networks = exported(learned, *data.features.shape[1:])
    without = {
        fold: bare.but(
            forest=joined(forests[n]) if recipe.trees else None,
            linear=linear.get(fold),
            networks=networks and networks.but(weights=networks.weights[n : n + 1]),
        )
        for n, fold in enumerate(folds)
    }
    kept = [draw for of_fold in forests for draw in of_fold[:_DRAWS]]
    whole = bare.but(
        forest=joined(kept) if kept else None,
        linear=averaged(list(linear.values())) if linear else None,
        networks=networks,
        sites=_sites(data)[2],
        locator=locator,
        presence=presence,
    )
    return Trained(whole, without, history)


def _telling_nodes(data: TrainingSet) -> tuple[int, ...]:
    """Of a wide plant, those that set each fault furthest from healthy time. All faults choose in turn."""
    if data.features.shape[1] <= _MOST_NODES or len(data.states) == 1:
        return ()
    labels, real = data.labels(), (data.table["judged"] | ~data.table["generated"]).to_numpy()
    of_states = (np.nan_to_num(data.features[real & (labels == state)]) for state in np.unique(labels[real]))
    means, variances = map(np.array, zip(*((part.mean(0), part.var(0)) for part in of_states), strict=True))
    apart = ((means[1:] - means[0]) ** 2 / (variances[1:] + variances[0] + 1)).max(axis=2)  # (fault, node)
    turn = (-apart).argsort(axis=1).argsort(axis=1).min(axis=0, initial=apart.shape[1])
    return tuple(sorted(turn.argsort(kind="stable")[:_MOST_NODES].tolist()))


def _presence(data: TrainingSet, seed: int) -> list[Callable[[], Forest]]:
    """To grow each fault's trees of presence, where pairs of faults were simulated.

    Trees that tell all states apart see too few windows of any one pair. These pool all of a fault's pairs.
    """
    table, labels, second = data.table, data.labels(), data.labels("second")
    if not (table["generated"] & table["judged"] & (second > 0)).any():
        return []
    faulty = np.flatnonzero(labels)
    labels, second = labels[faulty], second[faulty]
    rows, weights = TreeRows.of(data.features[faulty], labels, 0 * second), balanced(table.iloc[faulty])
    marked = (1 * ((labels == fault) | (second == fault)) for fault in range(1, len(data.states)))
    return [
        partial(grow_forest, rows._replace(label=label), weights, 2, _TREES, seed + fault)
        for fault, label in enumerate(marked, 1)
    ]


def _sites(data: TrainingSet) -> tuple[np.ndarray, np.ndarray, tuple[tuple[str, str], ...]]:
    """The examples that name a component, the number of each one's site, and the sites."""
    named = np.flatnonzero((data.table["component"] != "") & (data.table["second"] == NORMAL))
    site, sites = pd.MultiIndex.from_frame(data.table[["state", "component"]].iloc[named]).factorize()
    return named, site, tuple(sites)


def _locator(data: TrainingSet, seed: int) -> Forest | None:
    """Trees that tell the components of a fault apart."""
    named, site, sites = _sites(data)
    if not sites:
        return None
    rows = TreeRows.of(data.features[named], site, np.zeros_like(site))
    return grow_forest(rows, 1 / np.bincount(site)[site], len(sites), _LOCATOR_TREES, seed)
