"""A wide plant's signals in groups of related ones, so that time grows in step with their number.

Each signal's relations then read its own group and the context. Most plants are a single group.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from faultgraph.runtime.baselines.baseline import Layout
from faultgraph.runtime.baselines.relations import terms_read
from faultgraph.runtime.baselines.terms import LAGS
from faultgraph.training.baselines.regression import fit_weights, moments, twins

MOST_IN_GROUP = 100
_COMPARED_ROWS = 2000

Weights = tuple[np.ndarray, ...]  # as `Relations` holds them


class Group(NamedTuple):
    """Some signals as a plant of their own."""

    layout: Layout
    signals: np.ndarray  # those that it reads, by their numbers in the whole plant
    explained: np.ndarray  # bool: which of those get their relations from it
    terms: np.ndarray | slice  # its terms' places among the whole plant's


def find_groups(signals: np.ndarray) -> tuple[tuple[int, ...], ...]:
    """From scaled rows (row, signal): the leaves of a tree of correlations, cut in equal parts."""
    if signals.shape[1] <= MOST_IN_GROUP:
        return ()
    from scipy.cluster.hierarchy import leaves_list, linkage
    from scipy.spatial.distance import squareform

    likeness = np.nan_to_num(np.corrcoef(signals[:: len(signals) // _COMPARED_ROWS + 1].T))
    order = leaves_list(linkage(squareform(1 - np.abs(likeness), checks=False), "average"))
    parts = np.array_split(order, -(-len(order) // MOST_IN_GROUP))
    return tuple(tuple(sorted(part.tolist())) for part in parts)


def each_group(layout: Layout, width: int) -> Iterator[Group]:
    """`width` is the number of a row's terms."""
    terms, count = layout.terms, layout.terms.signals
    if not layout.groups:
        yield Group(layout, np.arange(count), np.ones(count, bool), slice(None))
    halves = twins(count, layout.angles)
    for members in layout.groups:
        signals = np.unique([half for signal in (*members, *terms.context) for half in halves[signal]])
        place = {signal: number for number, signal in enumerate(signals.tolist())}
        alone = layout.but(
            terms=terms.but(centre=terms.centre[signals], context=tuple(map(place.get, terms.context))),
            partners=tuple(
                tuple(place[n] for n in layout.partners[signal] if n in place) for signal in place
            ),
            angles=tuple(place[sine] for sine in layout.angles if sine in place),
        )
        earlier = [signals + 1 + (2 + lag) * count for lag in range(LAGS)]
        outside = np.arange((2 + LAGS) * count + 1, width)
        places = np.concatenate([signals, signals + count, [2 * count], *earlier, outside])
        yield Group(alone, signals, np.isin(signals, members), places)


def weights_by_block(
    layout: Layout, rows: np.ndarray, weight: np.ndarray, parts: Sequence[Sequence[np.ndarray]]
) -> list[Weights]:
    """The relations of all rows (row, term), and then those without each block.

    `parts` chooses the rows of each block and mode.
    """
    whole: list[Weights] = []
    for group in each_group(layout, rows.shape[1]):
        read = rows[:, group.terms]
        sums = np.array([[moments(read[chosen], weight[chosen]) for chosen in part] for part in parts], float)
        total = sums.sum(axis=0)  # (mode, term, term)
        # A trace of the block stays in, for a history or a mode that has no other.
        fitted = [fit_weights(group.layout, total - 0.999 * block) for block in (0, *sums)]
        if isinstance(group.terms, slice):
            return fitted
        if not whole:
            whole = [_empty(layout, group, fitted[0], rows.shape[1]) for _ in fitted]
        for targets, sources in zip(whole, fitted, strict=True):
            for channel, (target, source) in enumerate(zip(targets, sources, strict=True)):
                first, offset = (
                    terms_read(n)[channel].start for n in (len(group.signals), layout.terms.signals)
                )
                read = group.terms[first : first + source.shape[1], None] - offset
                target[:, read, group.signals[group.explained]] = source[:, :, group.explained]
    return whole


def _empty(layout: Layout, group: Group, like: Weights, width: int) -> Weights:
    """Zeros for the whole plant. Each channel reads up to the term 1, or to the last, as the group's does."""
    count, size, zeros = layout.terms.signals, len(group.signals), []
    for weights, in_group, in_plant in zip(like, terms_read(size), terms_read(count), strict=True):
        end = width if in_group.start + weights.shape[1] > 2 * size + 1 else 2 * count + 1
        zeros.append(np.zeros((len(weights), end - in_plant.start, count), np.float32))
    return tuple(zeros)
