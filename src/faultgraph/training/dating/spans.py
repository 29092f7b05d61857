"""Correcting a logged span where the readings clearly differ from it. In doubt the log is right."""

from collections.abc import Sequence

import numpy as np

from faultgraph.data import UNKNOWN
from faultgraph.data.findings import Outcome
from faultgraph.training.dating.lines import LogLine, by_fault
from faultgraph.training.dating.stretches import (
    ALIKE,
    CLEAR,
    Stretch,
    best_stretch,
    likeness,
    measured,
)

_QUIET = 3.0  # healthy spreads, which the best of many measures reaches by chance
_FEWEST_CUT = 2  # blocks
_EARLIEST_START, _LEAST_EARLY = -60, -1  # days from the logged start


def correct_spans(lines: Sequence[LogLine]) -> None:
    """What shows in a part of a span may be something else, so the fault's other events must bear it out."""
    spanned = [
        line for line in lines if not line.dated and line.history.trace and line.event.fault != UNKNOWN
    ]
    for line in spanned:
        line.stretch = _clear_stretch(line)
    for of_fault in by_fault(spanned).values():
        for line in of_fault:
            alone = sum(other.event.component == line.event.component for other in of_fault) == 1
            if line.stretch and (alone or likeness(line.stretch.signature, *line.peers(of_fault)) >= ALIKE):
                _correct(line, line.stretch)


def _clear_stretch(line: LogLine) -> Stretch | None:
    """Over weeks an order may be opened late and closed late too. Of a short run only the start is sought."""
    history, trace, (begin, end) = line.history, line.trace, line.blocks(line.logged)
    if end <= begin:
        return None
    ends = range(begin + 1 if history.seasonal else end, end + 1)
    if history.seasonal and (early := _begun_earlier(line, begin, ends)):
        return early
    best = best_stretch(trace, range(begin, end), ends, history.flank)
    stretch = best if best and best.size >= CLEAR else measured(trace, begin, end, history.flank)
    return stretch if stretch.size >= CLEAR else None


def _begun_earlier(line: LogLine, begin: int, ends: range) -> Stretch | None:
    """A stretch that shows the same before the logged block `begin` as after it."""
    trace, others = line.trace, (other.logged for other in line.history.lines if other is not line)
    taken = [line.blocks(span)[1] for span in others if span[0] <= line.logged[0]]
    early = best_stretch(
        trace, range(max([line.block(_EARLIEST_START), *taken]), begin + 1), ends, line.history.flank
    )
    if not early or early.size < CLEAR or early.begin >= line.block(_LEAST_EARLY) - 1:
        return None
    return early if likeness(trace.mean(early.begin, begin), trace.mean(begin, early.end)) >= ALIKE else None


def _correct(line: LogLine, stretch: Stretch) -> None:
    trace, (begin, end), (first, last) = line.trace, line.blocks(line.logged), line.logged
    if stretch.begin < begin:
        first = int(trace.first[stretch.begin])
        line.reasons.append("it shows before its logged start")
    elif quiet := _quiet_blocks(line, stretch, range(begin, stretch.begin)):
        first = int(trace.first[begin + quiet])
        line.unsure.append((line.logged[0], first - 1))
        line.reasons.append("nothing shows at its logged start")
    if quiet := _quiet_blocks(line, stretch, range(end - 1, stretch.end - 1, -1)):
        last = int(trace.last[end - quiet - 1])
        line.unsure.append((last + 1, line.logged[1]))
        line.reasons.append("nothing shows at its logged end")
    if (first, last) != line.logged:
        line.span, line.outcome = (first, last), Outcome.CORRECTED


def _quiet_blocks(line: LogLine, stretch: Stretch, blocks: range) -> int:
    """How many of those, from the first on, show nothing, and lean no more to the stretch than the healthy
    blocks beside them. None if another event lies there, whose windows would go with them.
    """
    if len(blocks) < _FEWEST_CUT:
        return 0
    trace, flank = line.trace, line.history.flank
    along = trace.along(stretch.signature)
    beside = blocks[0] - flank if blocks.step > 0 else blocks[0] + 1
    leaning = along.scores[blocks, 0] - along.mean(beside, beside + flank).clip(max=0)
    quiet = int(np.append(0, (1 - leaning.clip(-1, 3)).cumsum()).argmax())
    if quiet < _FEWEST_CUT:
        return 0
    begin, end = min(blocks[:quiet]), max(blocks[:quiet]) + 1
    first, last = line.ticks(begin, end)
    others = (other.logged for other in line.history.lines if other is not line)
    shared = any(start <= last and first <= stop for start, stop in others)
    return 0 if shared or (np.abs(trace.mean(begin, end)) / trace.wander(quiet)).max() >= _QUIET else quiet
