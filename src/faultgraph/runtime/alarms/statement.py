"""What the engine says about an alarm. All that comes after the engine knows its alarms from here alone."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from faultgraph.runtime.alarms.alarm import (
    PROBLEMS,
    RULE_BROKEN,
    SENSOR_DEAD,
    SENSOR_FROZEN,
    SENSOR_IMPLAUSIBLE,
    SETTING_CHANGED,
    Suspicion,
)
from faultgraph.runtime.explaining.advice import advice
from faultgraph.runtime.explaining.explanation import Explanation, assessed, explain, severity
from faultgraph.runtime.model import Model
from faultgraph.runtime.streams.stream import Stream

__all__ = [
    "PROBLEMS",
    "RULE_BROKEN",
    "SENSOR_DEAD",
    "SENSOR_FROZEN",
    "SENSOR_IMPLAUSIBLE",
    "SETTING_CHANGED",
    "Drafts",
    "Statement",
    "is_suspect",
    "statements",
]

Trend = Literal["growing", "steady", "easing"]

_TREND = 1.15  # of an alarm's recent size over its earlier one


class Statement(BaseModel):
    """Moments are nanoseconds, or rows where there are no times.

    The register stores it under these names, so a new field needs a default, and none may be renamed.
    """

    model_config = ConfigDict(frozen=True)

    number: int  # among its stream's alarms; it stays when the statement is revised
    fault: str
    alike: tuple[str, ...] = ()  # other faults that the sensors cannot tell from it
    component: str | None = None
    sensors: tuple[str, ...] = ()  # the most telling first
    rules: tuple[str, ...] = ()
    start: int
    raised: int
    end: int
    open: bool
    confidence: float  # in the name
    certainty: float | None = None  # that something is wrong
    shape: str = ""  # of the first sensor's departure: level, swing, on_off, starts or range
    severity: float | None = None  # the first sensor's departure from its expected value
    unit: str = ""  # of the severity
    trend: Trend = "steady"
    size: str = ""  # in physical terms, such as "UA down 48%"
    check: str = ""  # what to look at on site
    findings: tuple[str, ...] = ()  # a whole clause for each sensor and rule
    explained: int | None = None  # the moment that the findings are from
    urgency: float = 0  # the larger, surer and more present, the higher
    ways: tuple[int, ...] = ()  # in which the findings expect the first sensors' values


class _Draft(NamedTuple):
    grounds: tuple  # what the explanation rests on
    why: Explanation
    progress: tuple  # what the rest of the statement rests on
    statement: Statement


Drafts = dict[int, _Draft]  # by open alarm's number


def statements(
    model: Model, stream: Stream, ended: Iterable[Suspicion] = (), drafts: Drafts | None = None
) -> list[Statement]:
    """Of the alarms that findings have `ended` and of those that stand now, in the order of their numbers.

    An explanation takes as long as twenty windows. Whoever asks often keeps one `drafts` for each stream.
    """
    drafts = {} if drafts is None else drafts
    found = [_state(model, stream, alarm, False, drafts) for alarm in ended]
    found += [_state(model, stream, alarm, True, drafts) for alarm in stream.tracker.open]
    return sorted(found, key=lambda statement: statement.number)


def is_suspect(stream: Stream) -> bool:
    """Whether there is evidence of a fault, too little as yet for an alarm."""
    evidence = stream.tracker.evidence
    return bool(evidence.level) and not stream.tracker.faults


def _state(model: Model, stream: Stream, alarm: Suspicion, is_open: bool, drafts: Drafts) -> Statement:
    sites = zip(model.scorers.sites, alarm.sites, strict=True)
    shares = [share for (fault, _), share in sites if fault == alarm.fault]
    explained, departure = alarm.latest if alarm.problems else alarm.clearest, alarm.departure
    shape = departure and (departure.sign[1:4], departure.hours())
    grounds = alarm.fault, alarm.start, explained.end, shares.index(max(shares)) if shares else None, shape
    quiet = alarm.quiet + (0 if alarm.unnamed else alarm.unnamed_for)
    progress = alarm.end, alarm.shown, alarm.faulty, alarm.peak, quiet, is_open
    draft = drafts.pop(alarm.number, None)
    if draft is None or (draft.grounds, draft.progress) != (grounds, progress):
        why = draft.why if draft and draft.grounds == grounds else explain(model, stream.asset, alarm)
        draft = _Draft(grounds, why, progress, _statement(model, stream, alarm, is_open, why, quiet))
    if is_open:
        drafts[alarm.number] = draft
    return draft.statement


def _statement(
    model: Model, stream: Stream, alarm: Suspicion, is_open: bool, why: Explanation, quiet: float
) -> Statement:
    # The last window of an alarm that has ended holds the recovery, and would understate it.
    measured = model, stream.asset, alarm, why, alarm.latest if is_open else alarm.clearest
    departure, found = severity(*measured, now=is_open), assessed(*measured)
    return Statement(
        number=alarm.number,
        fault=why.fault,
        alike=found.alike,
        component=found.component,
        sensors=why.sensors,
        rules=why.rules,
        start=alarm.start,
        raised=alarm.raised or 0,
        end=alarm.end,
        open=is_open,
        confidence=round(alarm.confidence, 6),
        certainty=round(alarm.certainty, 6),
        shape=why.shape,
        severity=None if np.isnan(departure) else departure,
        unit="" if np.isnan(departure) else model.sensors.difference_unit(why.sensors[0]),
        trend=_trend(alarm),
        size=found.size,
        check=found.check
        or advice(model, why.fault, next(iter(why.sensors), None), why.shape, why.departure),
        findings=why.findings,
        explained=alarm.clearest.end,
        urgency=alarm.certainty * np.log1p(max(alarm.recent_size, 1)) / (1 + quiet) if is_open else 0,
        ways=tuple(one.way for one in why.cited),
    )


def _trend(alarm: Suspicion) -> Trend:
    if alarm.problems or not alarm.earlier_size:
        return "steady"
    ratio = alarm.recent_size / alarm.earlier_size
    return "growing" if ratio > _TREND else "easing" if ratio < 1 / _TREND else "steady"
