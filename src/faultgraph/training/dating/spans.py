"""Correcting a logged span where the readings clearly differ from it. In doubt the log is right."""

import numpy as np

from faultgraph.data import UNKNOWN
from faultgraph.data.findings import Outcome
from faultgraph.training.dating.dates import ALIKE, CLEAR
from faultgraph.training.dating.lines import LogLine
from faultgraph.training.dating.stretches import best_stretch, likeness, measured

_QUIET = 3.0  # healthy spreads, which the best of many measures reaches by chance
_FEWEST_CUT, _FEWEST_LEFT = 2, 3  # blocks
_EARLIEST_START, _FEWEST_DAYS_EARLY = -60, 1


def correct_span(line: LogLine) -> None:
    """Over weeks an order may be opened late and closed late too. Of a short run only the start is moved."""
    if line.history.trace is None or line.event.fault == UNKNOWN:
        return
    history, trace = line.history, line.trace
    begin, end = (
        int(trace.last.searchsorted(line.logged[0])),
        int(trace.first.searchsorted(line.logged[1], "right")),
    )
    if end <= begin:
        return
    flank, (first, last) = history.flank, line.logged
    ends = range(begin + 1, end + 1) if history.seasonal else range(end, end + 1)
    shown = best_stretch(trace, range(begin, end), ends, flank)
    if history.seasonal:
        taken = [other.logged[1] for other in history.lines if other is not line and other.logged[0] <= first]
        earliest = max([line.block(_EARLIEST_START), *trace.first.searchsorted(taken, "right")])
        early = best_stretch(trace, range(earliest, begin + 1), ends, flank)
        if early and early.size >= CLEAR and early.begin < line.block(-_FEWEST_DAYS_EARLY) - 1:
            before, logged = (trace.mean(*blocks) for blocks in ((early.begin, begin), (begin, early.end)))
            if likeness(before, logged) >= ALIKE:
                shown, first = early, int(trace.first[early.begin])
                line.reason = "it shows before its logged start"
    if not shown or shown.size < CLEAR or shown.end - shown.begin < _FEWEST_LEFT:
        whole = measured(trace, begin, end, flank)
        line.stretch = whole if whole.size >= CLEAR else None
        return
    line.stretch, reasons = shown, [line.reason]
    if (quiet := _quiet_blocks(line, range(begin, shown.begin))) and not _shared(line, begin, begin + quiet):
        first = int(trace.first[begin + quiet])
        line.unsure.append((line.logged[0], first - 1))
        reasons.append("nothing shows at its logged start")
    if (quiet := _quiet_blocks(line, range(end - 1, shown.end - 1, -1))) and not _shared(
        line, end - quiet, end
    ):
        last = int(trace.last[end - quiet - 1])
        line.unsure.append((last + 1, line.logged[1]))
        reasons.append("nothing shows at its logged end")
    if (first, last) != line.logged:
        line.span, line.outcome = (first, last), Outcome.CORRECTED
        line.reason = ", and ".join(filter(None, reasons))


def _shared(line: LogLine, begin: int, end: int) -> bool:
    """Whether another event lies in those blocks, whose windows would go with them."""
    first, last = line.ticks(begin, end)
    others = (other.logged for other in line.history.lines if other is not line)
    return any(start <= last and first <= stop for start, stop in others)


def _quiet_blocks(line: LogLine, blocks: range) -> int:
    """How many of those, from the first on, show nothing at all, and lean in no way towards the fault."""
    assert line.stretch is not None
    if len(blocks) < _FEWEST_CUT:
        return 0
    trace, chosen, count = line.trace, np.array(blocks), np.arange(1, len(blocks) + 1)
    means = trace.scores[chosen].cumsum(axis=0) / count[:, None]
    sizes = (np.abs(means) / trace.wander(count)).max(axis=1)
    leaning = trace.along(line.stretch.signature).scores[chosen, 0]
    quiet = int(np.append(0, (1 - leaning.clip(-1, 3)).cumsum()).argmax())
    return quiet if quiet >= _FEWEST_CUT and sizes[quiet - 1] < _QUIET else 0
