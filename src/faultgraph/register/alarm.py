"""An alarm: a statement that was made, under a lasting id, with what people answered."""

import datetime as dt
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from faultgraph.data import NORMAL
from faultgraph.runtime.alarms.statement import PROBLEMS, Statement

ALL_ASSETS, FLEET_EVENT = "all assets", "fleet_event"
SEPARATOR = "; "  # between the names in one cell

Status = Literal["new", "standing", "ended"]  # in one run of a daily job

_OPEN_FAULT, _OPEN_EVENT, _OPEN_PROBLEM, _ENDED, _FALSE = range(5)
_IDENTITY = "fault", "alike", "component", "sensors", "rules", "shape", "ways"
_COURSE = "start", "raised", "end", "open", "urgency"


class Record(BaseModel):
    """Its fields' names are the stored format. A new one needs a default, and none may be renamed."""

    model_config = ConfigDict(frozen=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Verdict(Record):
    fault: str  # `normal` for a false alarm
    component: str | None = None
    until: int  # the alarm's end when it was given
    event: int | None = None  # the fleet event that it was given for, if not for the alarm itself


class HistoryLine(Record):
    """A line of an alarm's history, with what was said then: by the model, or in a verdict."""

    at: dt.datetime
    what: Literal[
        "raised",
        "revised",
        "ended",
        "reopened",
        "withdrawn",
        "acknowledged",
        "judged",
        "unjudged",
        "shelved",
        "unshelved",
    ]
    fault: str
    component: str | None = None
    sensors: tuple[str, ...] = ()
    findings: tuple[str, ...] = ()


class Alarm(Record):
    id: int
    asset: str  # ALL_ASSETS for a fleet event, which only sums up its members
    statement: Statement
    number: int | None = None  # of the engine's alarm that it follows, for as long as it does
    closed: int | None = None  # a tick by which the engine had ended it
    frozen: bool = False  # a person has answered it, or the model has changed: its fault and place stay
    pinned: bool = False  # it did not begin when the engine's alarm did, and keeps its `start` and `raised`
    follows: int | None = None  # the frozen alarm that the engine has revised into this one
    withdrawn: bool = False  # rows that came late showed that it would never have been raised
    event: int | None = None  # the fleet event that it is a member of
    acknowledged: dt.datetime | None = None
    verdict: Verdict | None = None
    shelved_until: dt.datetime | None = None

    @property
    def false(self) -> bool:
        return self.verdict is not None and self.verdict.fault == NORMAL

    @property
    def standing(self) -> bool:
        return self.statement.open and not self.false

    @property
    def shelved(self) -> bool:
        return self.shelved_until is not None and self.shelved_until > dt.datetime.now(dt.UTC)

    @property
    def place(self) -> str:
        """What a shelf covers: the component, or failing that what has failed or the most telling sensor."""
        said = self.statement
        if said.fault in PROBLEMS:
            return SEPARATOR.join(sorted(said.rules or said.sensors))
        return said.component or "".join(said.sensors[:1])

    @property
    def rank(self) -> tuple[int, float, int, int]:
        """The one order of urgency, the most urgent first.

        Open faults come first, the large and sure before the slight. Then come those that much of the fleet
        shares, failed sensors and broken rules, what has ended, the latest first, and what was called false.
        """
        said = self.statement
        if not self.standing:
            return _FALSE if self.false else _ENDED, 0, -said.end, -self.id
        shared = self.event is not None or self.asset == ALL_ASSETS
        tier = _OPEN_PROBLEM if said.fault in PROBLEMS else _OPEN_EVENT if shared else _OPEN_FAULT
        return tier, -said.urgency, -said.end, -self.id

    def agrees_with(self, later: Statement) -> bool:
        """Whether the later statement tells nothing that somebody who knows this alarm would need to hear."""
        said, verdict = self.statement, self.verdict
        if later.fault in PROBLEMS:
            return later.fault == said.fault and (
                not said.sensors or {*later.sensors, *later.rules} <= {*said.sensors, *said.rules}
            )
        if verdict and verdict.fault == later.fault and verdict.component in (None, later.component):
            return True
        if not said.sensors:  # from a state that kept no more than the fault
            return later.fault == said.fault
        known = said.sensors[:1] if self.false else said.sensors
        return (later.fault, later.component) == (said.fault, said.component) and later.sensors[0] in known

    def updated(self, later: Statement) -> Self:
        """With the engine's later statement, as far as this alarm may still change."""
        said = self.statement
        if self.frozen and said.sensors:
            if (later.fault, later.sensors[:1]) == (said.fault, said.sensors[:1]):
                later = later.model_copy(update={name: getattr(said, name) for name in _IDENTITY})
            else:  # its size and findings are of something that this alarm does not name first
                later = said.model_copy(update={name: getattr(later, name) for name in _COURSE})
        if self.pinned:
            kept = {"start": said.start, "raised": said.raised, "end": max(said.end, later.end)}
            later = later.model_copy(update=kept)
        return self.but(statement=later)

    def ended(self) -> Self:
        """Ended, and no longer following the engine."""
        return self.but(statement=self.statement.model_copy(update={"open": False}), number=None)
