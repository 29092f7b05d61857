"""Finding events from their dates, each by its readings and by the other lines of its fault."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from faultgraph.data.findings import Outcome
from faultgraph.training.dating.lines import History, LogLine, by_fault
from faultgraph.training.dating.stretches import (
    ALIKE,
    CLEAR,
    UNLIKE,
    Stretch,
    best_stretch,
    chance_size,
    likeness,
    measured,
)
from faultgraph.training.dating.traces import Trace

_FAINT = 4.0  # the size that is enough in the one direction in which a fault is known to show
_OVER_CHANCE = 1.5
_SAME = 0.9  # the likeness from which two faults' lines have found one departure
_MOST_COMPARED = 30  # events of a fault
_EARLIEST_START, _LATEST_START = -120, 1  # days from the date
_UNSURE_BEFORE, _UNSURE_AFTER, _MOST_UNSURE = 21, 7, 0.3  # days, and a share of the history
_ROUTINE_LINES, _ROUTINE_SHARE = 5, 0.3  # so many lines, and so few that show, make planned work


def date_lines(lines: Sequence[LogLine]) -> None:
    """Gives each dated line a span, or leaves it out. Those with a span must have been measured."""
    dated, of_fault = [line for line in lines if line.dated], by_fault(lines)
    for line in dated:
        line.stretch = _clear_stretch(line)
    shown = {fault: _distinct_events(its_lines) for fault, its_lines in of_fault.items()}
    judged = [_judged(line, of_fault[line.event.fault], shown) for line in dated]
    for line, (stretch, reason) in zip(dated, judged, strict=True):
        line.stretch, line.outcome = stretch, Outcome.FOUND if stretch else Outcome.LEFT_OUT
        line.reasons += [reason] * bool(reason)
    for history in dict.fromkeys(line.history for line in dated):
        _give_spans(history)
        left_out = [line for line in history.lines if line.outcome == Outcome.LEFT_OUT]
        weeks = history.around_dates(left_out, _UNSURE_BEFORE, _UNSURE_AFTER, _MOST_UNSURE)
        for line, span in zip(left_out, weeks, strict=True):
            line.unsure.append(span)


def _search(line: LogLine, trace: Trace, since: int = 0, upwards: bool = False) -> Stretch | None:
    """The best stretch that fits the date and begins `since` that block, unless healthy time has its like."""
    begins = range(max(line.block(_EARLIEST_START), since), line.block(_LATEST_START, since_end=True))
    ends = line.repair_blocks()
    stretch = best_stretch(trace, begins, ends, line.history.flank, upwards)
    if stretch and stretch.size > _OVER_CHANCE * chance_size(trace, stretch.blocks, len(ends)):
        return stretch
    return None


def _clear_stretch(line: LogLine) -> Stretch | None:
    """A fault of months is itself the level before its later lines, so the whole history's is tried too."""
    if line.history.trace is None:
        return None
    for trace in dict.fromkeys([line.trace, line.history.trace]):
        if (stretch := _search(line, trace)) and stretch.size >= CLEAR:
            line.trace = trace
            return _recurrence(line, stretch) or stretch
    return None


def _recurrence(line: LogLine, stretch: Stretch) -> Stretch | None:
    """A line is about the fault's return before its date, even if the first time was worse."""
    later = _search(line, line.trace, since=stretch.end + line.history.flank // 2)
    return (
        later
        if later and later.size >= CLEAR and likeness(later.signature, stretch.signature) >= ALIKE
        else None
    )


def _faint_stretch(line: LogLine, peers: list[np.ndarray]) -> Stretch | None:
    """One that is sought only in the direction of those signatures."""
    typical = np.mean([peer / (np.linalg.norm(peer) + 1e-9) for peer in peers], axis=0)
    along = _search(line, line.trace.along(typical), upwards=True) if typical.any() else None
    if not along or along.size < _FAINT:
        return None
    stretch = measured(line.trace, along.begin, along.end, line.history.flank)
    return stretch if likeness(stretch.signature, typical, *peers) >= ALIKE else None


def _distinct_events(lines: list[LogLine]) -> list[LogLine]:
    """One line for each event that shows."""
    distinct: list[LogLine] = []
    for line in lines:
        if line.stretch and not any(map(line.same_event, distinct)):
            distinct.append(line)
    return distinct


def _judged(
    line: LogLine, lines: list[LogLine], shown: dict[str, list[LogLine]]
) -> tuple[Stretch | None, str]:
    """Its event or None, and why. `lines` are those of its fault, and `shown` has each fault's events."""
    if line.history.trace is None:
        return None, "there is too little healthy time to compare with"
    fault, clear = line.event.fault, line.stretch
    peers = line.peers(shown[fault])
    if clear and likeness(clear.signature, *peers) >= ALIKE:
        return clear, ""
    peers_agree = any(likeness(*pair) >= ALIKE for pair in combinations(peers[:_MOST_COMPARED], 2))
    visits = len(shown[fault]) + sum(other.stretch is None for other in lines)  # an event's lines count once
    if not peers_agree and visits >= _ROUTINE_LINES and len(shown[fault]) < _ROUTINE_SHARE * visits:
        return None, f"hardly any line of {fault} shows in the readings"
    if peers and (faint := _faint_stretch(line, peers)):
        return faint, "it is faint, but like the fault's other events"
    if not clear:
        return None, "nothing shows"
    # A fault may show in several ways, or either way, so being unlike its peers does not make a line wrong.
    if peers_agree and all(abs(likeness(clear.signature, peer)) < UNLIKE for peer in peers):
        for other_fault, events in shown.items():
            if sum(likeness(clear.signature, other) >= ALIKE for other in line.peers(events)) > 1:
                return None, f"what shows is like {other_fault}, and unlike the other events of {fault}"
    return clear, ""


def _give_spans(history: History) -> None:
    """An event goes to one line: one that logs a span, or else that whose date is nearest to its end."""
    placed = [line for line in history.lines if line.stretch and not line.dated]
    found = [(line, line.stretch) for line in history.lines if line.stretch and line.dated]
    for line, stretch in sorted(found, key=lambda pair: abs(pair[1].end - pair[0].block(0))):
        span, rivals = line.ticks(stretch.begin, stretch.end), list(filter(line.same_event, placed))
        repeated = next((other for other in rivals if other.event.fault == line.event.fault), None)
        taken = [r for r in rivals if r.stretch and likeness(stretch.signature, r.stretch.signature) > _SAME]
        if repeated:
            line.outcome, line.reasons = Outcome.REPEATED, [f"the same event as {repeated.words}"]
            if repeated.dated and repeated.span:
                repeated.span = min(span[0], repeated.span[0]), max(span[1], repeated.span[1])
        elif taken:
            line.outcome, line.reasons = Outcome.LEFT_OUT, [f"what shows is the event of {taken[0].words}"]
            line.stretch = None
        else:
            line.span = span
            if (since := _first_sign(line.trace, stretch)) < stretch.begin - 1:
                line.unsure.append(line.ticks(since, stretch.begin))
            placed.append(line)


def _first_sign(trace: Trace, stretch: Stretch) -> int:
    """The block from which a slow fault may have been coming on, at most the stretch's length earlier."""
    earliest = max(stretch.begin - stretch.blocks, 0)
    leaning = trace.along(stretch.signature).scores[earliest : stretch.begin, 0].clip(-3, 3)
    return stretch.begin - int(np.append(0, (leaning[::-1] - 1).cumsum()).argmax())
