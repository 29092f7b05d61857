"""More examples from few: a real fault's residuals, at another size, on another healthy window."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import NORMAL
from faultgraph.runtime.baselines.features import Features, squashed
from faultgraph.runtime.baselines.summaries import LOGARITHMIC, SIGNED
from faultgraph.synthesis.events.transplanting import draw_sizes

_HOST = 0.7  # of the healthy window's scatter, since the fault's window brings its own
_GAIN_SPREAD = 0.3  # of the logarithm: on another asset, a fault reaches each feature more or less
_SIZE_SPREAD = 0.25  # of the logarithm of a healthy window's size
_SCALING, _JITTER = 0.1, 0.5  # standard deviations: of a factor, and in healthy spreads


class Labelled(NamedTuple):
    features: np.ndarray  # (window, node, feature)
    table: pd.DataFrame  # with the columns of `Examples`


def together(parts: Sequence[Labelled]) -> Labelled:
    features, tables = zip(*parts, strict=True)
    return Labelled(np.concatenate(features), pd.concat(tables, ignore_index=True))


def draw_faults(table: pd.DataFrame, places: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """So many of those places, with the same chance for each state."""
    chance = 1 / table.iloc[places].groupby("state")["state"].transform("size").to_numpy()
    return rng.choice(places, count, p=chance / chance.sum())


def jitter_faults(
    features: np.ndarray, table: pd.DataFrame, count: int, rng: np.random.Generator
) -> Labelled:
    """So many windows of all states, each a real one with its residuals scaled a little and more noise."""
    chosen = draw_faults(table, np.arange(len(table)), count, rng)
    gain = rng.normal(1, _SCALING, (count, features.shape[1], 1))
    spreads = rng.normal(np.sinh(features[chosen]) * gain, _JITTER)
    return Labelled(squashed(spreads), table.take(chosen).assign(generated=True, judged=False))


def mirror_healthy(
    stage: Features, features: np.ndarray, table: pd.DataFrame, count: int, rng: np.random.Generator
) -> Labelled:
    """So many of these healthy windows, resized a little, and half with their levels and slopes turned.

    A few runs stray from their baseline in a few directions only, and the next may take the opposite one.
    """
    chosen, shape = rng.choice(len(table), count), (count, features.shape[1], 1)
    gain = np.exp(rng.normal(0, _SIZE_SPREAD, (count, 1, 1)) + rng.normal(0, _GAIN_SPREAD, shape))
    signed = np.resize([name in SIGNED for name in stage.summaries], features.shape[2])
    gain = np.where(signed & (rng.random((count, 1, 1)) < 0.5), -gain, gain)
    made = table.take(chosen).assign(generated=True, judged=False)
    return Labelled(squashed(np.sinh(features[chosen]) * gain), made)


def mix_faults(
    stage: Features,
    features: np.ndarray,
    table: pd.DataFrame,
    singles: int,
    pairs: int,
    rng: np.random.Generator,
) -> Labelled:
    """So many windows with one fault, and with two, which may never have occurred together.

    Residuals add up, to a first order. Each new window is made from real ones of a single fold.
    """
    state, fold = table["state"].to_numpy(), table["fold"].to_numpy()
    pure = (table["second"] == NORMAL).to_numpy() & (table["also"] == fold).to_numpy()
    faulty, healthy = np.flatnonzero(pure & (state != NORMAL)), np.flatnonzero(state == NORMAL)
    if not len(faulty):
        return Labelled(features[:0], table[:0])
    first, other = draw_faults(table, faulty, 2 * (singles + pairs), rng).reshape(2, -1)
    paired = (np.arange(singles + pairs) >= singles) & (state[first] != state[other])
    host = rng.choice(healthy, singles + pairs)
    for number in np.unique(fold[healthy]):
        in_fold = fold[first] == number
        host[in_fold] = rng.choice(healthy[fold[healthy] == number], in_fold.sum())
    logarithmic = np.resize([name in LOGARITHMIC for name in stage.summaries], features.shape[2])

    def resized(chosen: np.ndarray) -> np.ndarray:
        size = draw_sizes(rng, len(chosen), 1, 1)
        gain = size * np.exp(_GAIN_SPREAD * rng.standard_normal((len(chosen), features.shape[1], 1)))
        return np.nan_to_num(np.sinh(features[chosen])) * np.where(logarithmic, np.sqrt(gain), gain).astype(
            np.float32
        )

    spreads = resized(first) + _HOST * np.sinh(features[host])
    spreads[paired] += resized(other[paired])
    made = table.take(first).assign(
        second=np.where(paired, state[other], NORMAL),
        also=np.where(paired, fold[other], fold[host]),
        component="",
        generated=True,
        judged=False,
    )
    # A host without the sensors that show a fault cannot have it.
    shown = np.where(np.isnan(features[host]), 0, np.sinh(np.nan_to_num(features[first])) ** 2).sum((1, 2))
    kept = shown > 0.5 * np.nansum(np.sinh(features[first]) ** 2, axis=(1, 2))
    kept &= paired | (np.arange(singles + pairs) < singles)
    return Labelled(squashed(spreads[kept]), made[kept])
