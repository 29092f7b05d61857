"""Searching a trace: for the stretch that a date points to, and for a lasting step."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from faultgraph.training.dating.traces import Trace, healthy_spread

_MOST_BEGINS, _MOST_ENDS = 60, 40  # that are tried at first; the best are then refined
_LEAST_STEP = 0.5  # healthy spreads: that by which a level usually changes is taken to be no less
_SHORTEST = 3  # blocks
_CHANCE = 2.5  # healthy spreads, up to which a measure adds nothing


class Stretch(NamedTuple):
    begin: int  # blocks, half-open
    end: int
    size: float  # in healthy spreads of a stretch so long, in the measure that shows it best
    signature: np.ndarray  # (measure,) its departure, less what chance would give
    measure: int


def best_stretch(
    trace: Trace, begins: range, ends: range, flank: int, upwards: bool = False
) -> Stretch | None:
    """The one that departs most, and for longest, from the baseline and from so many blocks on each side.

    A season that the baseline fits badly has no such edges, and neither has a lasting step.
    """
    if not (len(begins) and len(ends)):
        return None
    near_begins, near_ends = begins, ends
    while True:
        apart = max(len(near_begins) // _MOST_BEGINS, 1), max(len(near_ends) // _MOST_ENDS, 1)
        begin, end = _tried(near_begins, apart[0])[:, None], _tried(near_ends, apart[1])[None]
        departure = _departure(trace, begin, end, flank)
        excess = ((departure if upwards else np.abs(departure)) - _CHANCE * trace.wander(end - begin)).clip(0)
        gain = np.einsum("bem,bem->be", excess, excess) * (end - begin) * (end - begin >= _SHORTEST)
        if not gain.max() > 0:
            return None
        row, column = np.unravel_index(gain.argmax(), gain.shape)
        first, stop = int(begin[row, 0]), int(end[0, column])
        if apart == (1, 1):
            return measured(trace, first, stop, flank)
        near_begins = range(max(first - apart[0], begins.start), min(first + apart[0] + 1, begins.stop))
        near_ends = range(max(stop - apart[1], ends.start), min(stop + apart[1] + 1, ends.stop))


def _tried(blocks: range, apart: int) -> np.ndarray:
    return np.union1d(blocks[::apart], blocks[-1:])


def measured(trace: Trace, begin: int, end: int, flank: int) -> Stretch:
    return _stretch(begin, end, _departure(trace, begin, end, flank), trace.wander(end - begin))


def _stretch(begin: int, end: int, departure: np.ndarray, wander: np.ndarray) -> Stretch:
    sizes = np.abs(departure) / wander
    signature = np.sign(departure) * (np.abs(departure) - wander).clip(0)
    return Stretch(begin, end, float(sizes.max()), signature, int(sizes.argmax()))


def _departure(trace: Trace, begin: np.ndarray | int, end: np.ndarray | int, flank: int) -> np.ndarray:
    """The least by which the mean inside differs from 0 and from both flanks, if from all the same way."""
    before, after = trace.mean(begin - flank, begin), trace.mean(end, end + flank)
    inside = trace.mean(begin, end)
    return inside - inside.clip(np.minimum(before.clip(max=0), after), np.maximum(before.clip(0), after))


def likeness(one: np.ndarray, other: np.ndarray) -> float:
    """Of two signatures, from -1 to 1."""
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-9))


def first_sign(trace: Trace, stretch: Stretch) -> int:
    """The block from which a slow fault may have been coming on, at most its own length earlier."""
    earliest = max(2 * stretch.begin - stretch.end, 0)
    leaning = trace.along(stretch.signature).scores[earliest : stretch.begin, 0].clip(-3, 3) - 1
    return stretch.begin - int(np.append(0, leaning[::-1].cumsum()).argmax())


def lasting_step(trace: Trace, until: int, since: int, flank: int) -> Stretch | None:
    """How the blocks `since` one differ from those `until` another, if they do to the end of the history.

    It is measured against all such differences elsewhere, which a season's drift is part of.
    """
    if (until < flank and not trace.anchored) or len(trace) - since < flank:
        return None
    gap = since - until
    places = np.arange(flank, len(trace) - gap - flank + 1, max(flank // 8, 1))
    places = places[np.abs(places - until) >= flank + gap]
    others = trace.mean(places + gap, places + gap + flank) - trace.mean(places - flank, places)
    usual = healthy_spread(others).clip(_LEAST_STEP)
    earlier = trace.scores[:until] if until >= flank else 0 * trace.scores[:1]
    before, long_before = np.median(earlier[-flank:], axis=0), np.median(earlier[-6 * flank :], axis=0)
    parts = np.array_split(trace.scores[since:], (len(trace) - since) // flank)
    later = np.array([np.median(part, axis=0) for part in parts])
    steps = np.array(
        [later[0] - before, later[0] - long_before, 2 * (np.median(later, axis=0) - long_before)]
    )
    least = np.median([0 * before, steps.min(axis=0), steps.max(axis=0)], axis=0)
    return _stretch(until, since, least, usual)


def steepest_edge(trace: Trace, places: range, flank: int) -> int:
    """The block at which the scores change most."""
    edges = np.array(places)
    change = trace.mean(edges, edges + flank) - trace.mean(edges - flank, edges)
    return int(edges[np.square((np.abs(change) - 1).clip(0)).sum(axis=1).argmax()])


def chance_size(trace: Trace, blocks: int, among: int) -> float:
    """The size that some stretch of so many `blocks` typically reaches `among` so many healthy ones.

    Storms and stops give short stretches far heavier tails than their spread would say.
    """
    healthy = replace(trace, first=np.arange(len(trace.healthy)), scores=trace.healthy)
    if len(healthy) < max(3 * among, 4 * blocks):
        return 0.0
    begin = np.arange(0, len(healthy) - blocks, blocks // 4 + 1)
    sizes = (np.abs(_departure(healthy, begin, begin + blocks, among // 4)) / trace.wander(blocks)).max(
        axis=1
    )
    return float(
        np.median([part.max() for part in np.array_split(sizes, min(len(healthy) // among, len(sizes)))])
    )
