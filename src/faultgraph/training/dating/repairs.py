"""Repairs after which the readings settle elsewhere."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from faultgraph.data.findings import Outcome
from faultgraph.training.dating.lines import History, LogLine
from faultgraph.training.dating.stretches import ALIKE, Stretch, likeness
from faultgraph.training.dating.traces import Trace, healthy_spread

_STEP = 4.5  # times the usual change from one fortnight to the next
_LEAST_USUAL = 0.5  # healthy spreads, which that usual change is taken to be at least
_LONG_BEFORE = 6  # fortnights
_UNMENDED = 0.6  # of a fault's departure


class Repair(NamedTuple):
    line: LogLine
    until: int  # the tick at which the old normal ended
    since: int  # and that from which the new one holds
    measure: int  # that shows it best


def find_repairs(history: History, of_fault: dict[str, list[LogLine]]) -> list[Repair]:
    """In their order. A step that looks like the logged fault is no new normal, but that fault not mended."""
    if not (history.seasonal and history.trace):
        return []
    repairs = []
    for line, step in _distinct_steps(history):
        trace = line.trace
        rest = int(trace.first[step.end]), history.span[1]
        known = [trace.mean(step.begin, step.end)] if line.span else line.peers(of_fault[line.event.fault])
        if not any(_goes_on(signature, step) for signature in known):
            repairs.append(Repair(line, int(trace.last[max(step.begin - 1, 0)]), rest[0], step.measure))
        elif line.outcome == Outcome.LEFT_OUT:
            line.span, line.unsure, line.stretch = rest, [], step
            line.outcome, line.reasons = (
                Outcome.FOUND,
                ["it is like the fault's other events, and never ends"],
            )
        else:
            line.unsure.append(rest)
            line.reasons.append("it seems never to have been mended")
    return sorted(repairs, key=lambda repair: repair.since)


def _goes_on(fault: np.ndarray, step: Stretch) -> bool:
    as_large = np.linalg.norm(step.signature) > _UNMENDED * np.linalg.norm(fault)
    return bool(as_large) and likeness(step.signature, fault) >= ALIKE


def _distinct_steps(history: History) -> Sequence[tuple[LogLine, Stretch]]:
    """Of the lines within a fortnight of one step, that which has it largest."""
    lines = [line for line in history.lines if line.outcome != Outcome.REPEATED]
    steps, fortnight = [(line, step) for line in lines if (step := _step(line))], 2 * history.flank
    distinct: list[tuple[LogLine, Stretch]] = []
    for line, step in sorted(steps, key=lambda pair: -pair[1].size):
        if all(max(step.begin - other.end, other.begin - step.end) >= fortnight for _, other in distinct):
            distinct.append((line, step))
    return distinct


def _step(line: LogLine) -> Stretch | None:
    """A lasting one across its event or, if it has none, near its date. The stretch is the time between."""
    trace, fortnight = line.trace, 2 * line.history.flank
    if line.span:
        first = min(span[0] for span in (line.span, line.logged, *line.unsure))
        until, since = line.blocks((first, line.span[1]))
    else:
        edges = np.array(line.repair_blocks())
        change = trace.mean(edges, edges + fortnight) - trace.mean(edges - fortnight, edges)
        until = since = int(edges[np.square((np.abs(change) - 1).clip(0)).sum(axis=1).argmax()])
    others = (other.span for other in line.history.lines if other.span and other is not line)
    if since < len(trace) and any(first <= trace.first[since] <= last for first, last in others):
        return None
    # A change to the heating does not show all summer, so the blocks at work are also tried by themselves.
    steps = []
    for blocks in np.arange(len(trace)), trace.at_work():
        part, (before, after) = trace[blocks], blocks.searchsorted([until, since])
        if (before >= fortnight or trace.anchored) and len(part) - after >= fortnight:
            change = _lasting_change(part.scores, before, after, fortnight)
            steps.append(Stretch.of(until, since, change, _usual_change(part, before, after, fortnight)))
    return max((step for step in steps if step.size >= _STEP), key=lambda step: step.size, default=None)


def _lasting_change(scores: np.ndarray, until: int, since: int, fortnight: int) -> np.ndarray:
    """From the blocks `until` one to those `since` another. It must show at once, against the last fortnight
    and against the last months, and half of it must stay for most of the time that follows.
    """
    earlier = scores[:until] if until >= fortnight else np.zeros_like(scores[:1])
    before, long_before = (np.median(earlier[-count * fortnight :], axis=0) for count in (1, _LONG_BEFORE))
    later = [
        np.median(part, axis=0) for part in np.array_split(scores[since:], (len(scores) - since) // fortnight)
    ]
    changes = np.array(
        [later[0] - before, later[0] - long_before, 2 * (np.median(later, axis=0) - long_before)]
    )
    return changes.min(axis=0).clip(0) + changes.max(axis=0).clip(max=0)  # the least, if all go one way


def _usual_change(trace: Trace, until: int, since: int, fortnight: int) -> np.ndarray:
    """Between fortnights that lie as far apart elsewhere. A season's drift is part of that."""
    apart = since - until
    places = np.arange(fortnight, len(trace) - apart - fortnight + 1, max(fortnight // 8, 1))
    places = places[np.abs(places - until) >= fortnight + apart]
    changes = trace.mean(places + apart, places + apart + fortnight) - trace.mean(places - fortnight, places)
    return healthy_spread(changes).clip(_LEAST_USUAL)
