"""Finding events from their dates, each by its own readings and by the other lines of its fault."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from faultgraph.data.findings import Outcome
from faultgraph.training.dating.lines import History, LogLine
from faultgraph.training.dating.stretches import (
    Stretch,
    best_stretch,
    chance_size,
    first_sign,
    likeness,
    measured,
)

CLEAR = 6.0  # healthy spreads, from which a stretch needs no other evidence
ALIKE, _UNLIKE = 0.6, 0.25
_FAINT = 4.0  # the same, in the one direction in which its fault is known to show
_OVER_CHANCE = 1.5
# Days from the date. An order is closed some time after the repair, and a complaint comes before it.
_EARLIEST_START, _LATEST_START, _EARLIEST_END, _LATEST_END = -120, 1, -14, 21
_UNSURE_BEFORE, _UNSURE_AFTER, _MOST_UNSURE = 21, 7, 0.3  # days, and a share of the history
_ROUTINE_LINES, _ROUTINE_SHARE = 5, 0.3  # so many lines, and so few borne out, make planned work


def date_lines(histories: Sequence[History]) -> None:
    by_fault = defaultdict(list)
    for line in (line for history in histories for line in history.lines):
        by_fault[line.event.fault].append(line)
        if line.dated and line.history.trace:
            line.stretch = _clear_stretch(line)
    shown = {fault: _distinct(lines) for fault, lines in by_fault.items()}
    judged = [
        (line, *_judged(line, lines, shown)) for lines in by_fault.values() for line in lines if line.dated
    ]
    for line, stretch, reason in judged:
        line.stretch, line.reason = stretch, reason
        line.outcome = Outcome.FOUND if stretch else Outcome.LEFT_OUT
    for history in histories:
        _place(history)


def peers_of(line: LogLine, others: Sequence[LogLine]) -> list[np.ndarray]:
    """The signatures of a fault's other events at the same component. A line that is repeated is no proof."""
    return [
        other.stretch.signature
        for other in others
        if other.stretch and other is not line and other.event.component == line.event.component
        if not _same_event(line, other)
    ]


def _distinct(lines: list[LogLine]) -> list[LogLine]:
    """One for each event that shows."""
    distinct: list[LogLine] = []
    for line in lines:
        if line.stretch and not any(_same_event(line, other) for other in distinct):
            distinct.append(line)
    return distinct


def _same_event(line: LogLine, other: LogLine) -> bool:
    if line.history is not other.history or not (line.stretch and other.stretch):
        return False
    return _overlap(line.stretch, other.stretch)


def _search(line: LogLine, direction: np.ndarray | None = None) -> Stretch | None:
    begins = range(line.block(_EARLIEST_START), line.block(_LATEST_START, since_end=True) + 1)
    ends = range(line.block(_EARLIEST_END), line.block(_LATEST_END, since_end=True) + 1)
    trace = line.trace if direction is None else line.trace.along(direction)
    stretch = best_stretch(trace, begins, ends, line.history.flank, upwards=direction is not None)
    if stretch and stretch.size > _OVER_CHANCE * chance_size(trace, stretch.end - stretch.begin, len(ends)):
        return stretch
    return None


def _clear_stretch(line: LogLine) -> Stretch | None:
    """A fault of months is itself the level before its later lines, so the whole history's is tried too."""
    assert line.history.trace is not None
    traces = list(dict.fromkeys([line.trace, line.history.trace]))
    for trace in traces:
        line.trace = trace
        if (stretch := _search(line)) and stretch.size >= CLEAR:
            return stretch
    line.trace = traces[0]
    return None


def _judged(
    line: LogLine, lines: list[LogLine], shown: dict[str, list[LogLine]]
) -> tuple[Stretch | None, str]:
    """Its event, or why it has none."""
    if not line.history.trace:
        return None, "there is too little healthy time to compare with"
    peers = peers_of(line, shown[line.event.fault])
    like_own = _likest(line.stretch, peers)
    if line.stretch and like_own >= ALIKE:
        return line.stretch, ""
    agreeing = [pair for pair in combinations(peers[:30], 2) if likeness(*pair) >= ALIKE]
    routine = len(lines) >= _ROUTINE_LINES and len(shown[line.event.fault]) < _ROUTINE_SHARE * len(lines)
    if routine and not agreeing:
        return None, f"hardly any line of {line.event.fault} shows in the readings"
    if peers and (faint := _like_peers(line, peers)):
        return faint, "it is faint, but like the fault's other events"
    if not line.stretch:
        return None, "nothing shows"
    if agreeing and max(like_own, _likest(line.stretch, [-peer for peer in peers])) < _UNLIKE:
        for fault, others in shown.items():  # a fault may well show in several ways, so unlike is not enough
            alike = [peer for peer in peers_of(line, others) if _likest(line.stretch, [peer]) >= ALIKE]
            if len(alike) > 1:
                return None, f"what shows is like {fault}, and unlike the other events of {line.event.fault}"
    return line.stretch, ""


def _likest(stretch: Stretch | None, signatures: Sequence[np.ndarray]) -> float:
    return max((likeness(stretch.signature, other) for other in signatures), default=0) if stretch else 0


def _like_peers(line: LogLine, peers: list[np.ndarray]) -> Stretch | None:
    typical = np.mean([peer / (np.linalg.norm(peer) + 1e-9) for peer in peers], axis=0)
    along = _search(line, typical) if typical.any() else None
    if not along or along.size < _FAINT:
        return None
    stretch = measured(line.trace, along.begin, along.end, line.history.flank)
    return stretch if _likest(stretch, [typical, *peers]) >= ALIKE else None


def _overlap(one: Stretch, other: Stretch) -> bool:
    shared = min(one.end, other.end) - max(one.begin, other.begin)
    return 2 * shared > min(one.end - one.begin, other.end - other.begin)


def _place(history: History) -> None:
    """An event goes to one line: one with a span, or else that whose date is nearest to its end."""
    placed = [line for line in history.lines if line.stretch and not line.dated]
    found = [(line, line.stretch) for line in history.lines if line.stretch and line.dated]
    for line, stretch in sorted(found, key=lambda pair: abs(pair[1].end - pair[0].block(0))):
        rivals = [other for other in placed if _same_event(line, other)]
        span = line.ticks(stretch.begin, stretch.end)
        if same := [other for other in rivals if other.event.fault == line.event.fault]:
            line.outcome, line.reason = Outcome.REPEATED, f"the same event as {same[0].words}"
            if same[0].dated and same[0].span:
                same[0].span = min(span[0], same[0].span[0]), max(span[1], same[0].span[1])
        elif same := [
            other for other in rivals if other.stretch and _likest(stretch, [other.stretch.signature]) > 0.9
        ]:
            line.outcome, line.reason = Outcome.LEFT_OUT, f"what shows is the event of {same[0].words}"
            line.stretch = None
        else:
            line.span = span
            if (since := first_sign(line.trace, stretch)) < stretch.begin - 1:
                line.unsure.append(line.ticks(since, stretch.begin))
            placed.append(line)
    left_out = [line for line in history.lines if line.outcome == Outcome.LEFT_OUT]
    weeks = history.around_dates(left_out, _UNSURE_BEFORE, _UNSURE_AFTER, _MOST_UNSURE)
    for line, span in zip(left_out, weeks, strict=True):
        line.unsure.append(span)
