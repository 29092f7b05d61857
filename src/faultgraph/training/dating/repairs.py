"""Repairs after which the readings settle elsewhere."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from faultgraph.data.findings import Outcome
from faultgraph.training.dating.dates import ALIKE, peers_of
from faultgraph.training.dating.lines import History, LogLine
from faultgraph.training.dating.stretches import Stretch, lasting_step, likeness, steepest_edge

_STEP = 4.5  # times the usual change from one fortnight to the next
_UNMENDED = 0.6  # of a fault's departure
_EARLIEST, _LATEST = -14, 21  # days from a date


class Repair(NamedTuple):
    line: LogLine
    until: int  # the tick at which the old normal ended
    since: int  # and that from which the new one holds
    measure: int  # that shows it best


def find_repairs(history: History, lines: Sequence[LogLine]) -> list[Repair]:
    """In their order. A step that looks like the logged fault is no new normal, but that fault not mended."""
    repairs: list[Repair] = []
    if not (history.seasonal and history.trace):
        return repairs
    steps = [
        (line, step) for line in history.lines if line.outcome != Outcome.REPEATED and (step := _step(line))
    ]
    taken: list[Stretch] = []
    for line, step in sorted(steps, key=lambda pair: -pair[1].size):
        reach = 2 * history.flank
        if any(step.begin < other.end + reach and other.begin < step.end + reach for other in taken):
            continue
        taken.append(step)
        trace, alike = line.trace, [other for other in lines if other.event.fault == line.event.fault]
        known = [trace.mean(step.begin, step.end)] if line.span else peers_of(line, alike)
        rest = int(trace.first[step.end]), history.span[1]
        if not any(_goes_on(signature, step) for signature in known):
            repairs.append(Repair(line, int(trace.last[max(step.begin - 1, 0)]), rest[0], step.measure))
        elif line.outcome == Outcome.LEFT_OUT:
            line.span, line.unsure, line.stretch = rest, [], step
            line.outcome, line.reason = Outcome.FOUND, "it is like the fault's other events, and never ends"
        else:
            line.unsure.append(rest)
            line.reason = ", and ".join(filter(None, [line.reason, "it seems never to have been mended"]))
    return sorted(repairs, key=lambda repair: repair.since)


def _goes_on(fault: np.ndarray, step: Stretch) -> bool:
    as_large = np.linalg.norm(step.signature) > _UNMENDED * np.linalg.norm(fault)
    return bool(as_large) and likeness(step.signature, fault) >= ALIKE


def _step(line: LogLine) -> Stretch | None:
    trace, flank = line.trace, 2 * line.history.flank
    if line.span:
        first = min(span[0] for span in (line.span, line.logged, *line.unsure))
        until, since = (
            int(trace.last.searchsorted(first)),
            int(trace.first.searchsorted(line.span[1], "right")),
        )
    else:
        until = since = steepest_edge(
            trace, range(line.block(_EARLIEST), line.block(_LATEST, True) + 1), flank
        )
    others = (other.span for other in line.history.lines if other.span and other is not line)
    if since < len(trace) and any(first <= trace.first[since] <= last for first, last in others):
        return None
    step = lasting_step(trace, until, since, flank)
    return step if step and step.size >= _STEP else None
