"""What became of a log's lines: as a fault log again, and in a few sentences."""

from collections.abc import Iterator, Sequence

from faultgraph.data import UNKNOWN
from faultgraph.data.findings import LogFinding, Outcome
from faultgraph.data.names import counted
from faultgraph.training.dating.lines import History, LogLine, Span, rows_in, runs_of
from faultgraph.training.dating.repairs import Repair

_MOST_LISTED = 5
_UNSURE = Outcome.UNSURE, "the fault may be there unseen"


def findings_of(history: History, repairs: Sequence[Repair], signals: Sequence[str]) -> Iterator[LogFinding]:
    """Read as a fault log, they give the same events."""
    for line in history.lines:
        reasons = [*line.reasons, *(_settling(repair, signals) for repair in repairs if repair.line is line)]
        if line.stretch and line.span:
            reasons.insert(0, f"it shows most in {signals[line.stretch.measure % len(signals)]}")
        reason = "; ".join(reasons)
        # A repeated line has no span, and is written with the stretch that it found.
        span = line.span or (line.stretch and line.ticks(line.stretch.begin, line.stretch.end))
        parts = [(span, line.event.fault, line.outcome, reason)] if span else []
        outcome, why = (line.outcome, reason) if line.outcome == Outcome.LEFT_OUT else _UNSURE
        parts += [(unsure, UNKNOWN, outcome, why) for unsure in line.unsure]
        for span, fault, outcome, why in sorted(parts):
            less = history.event_spans() if span in line.unsure else []
            for name, start, end in _pieces(history, span, less):
                where, remark = line.event.component or "", line.event.remark
                yield LogFinding(name, start, end, fault, where, remark, outcome, line.words, why)


def _pieces(history: History, span: Span, less: Sequence[Span]) -> Iterator[tuple[str, str, str]]:
    """The recording, start and end of each part of the span that lies outside those others."""
    for recording in history.recordings:
        places = range(len(recording)) if recording.times is None else recording.times
        for first, end in runs_of(rows_in(recording, [span]) & ~rows_in(recording, less)):
            yield recording.name, str(places[first]), str(places[end - 1])


def _settling(repair: Repair, signals: Sequence[str]) -> str:
    since = repair.line.history.spell(repair.since, "%Y-%m-%d")
    return f"the readings settle elsewhere from {since}, most in {signals[repair.measure % len(signals)]}"


def notes_on(lines: Sequence[LogLine], repairs: Sequence[Repair], signals: Sequence[str]) -> Iterator[str]:
    def having(outcome: Outcome) -> list[LogLine]:
        return [line for line in lines if line.outcome == outcome]

    def listed(chosen: list[LogLine]) -> str:
        parts = [
            f"{_whose(line)} {line.words} ({', and '.join(line.reasons)})" for line in chosen[:_MOST_LISTED]
        ]
        return "; ".join(parts + [f"and {len(chosen) - _MOST_LISTED} more"] * (len(chosen) > _MOST_LISTED))

    if dated := sum(line.dated for line in lines):
        found, repeated = len(having(Outcome.FOUND)), len(having(Outcome.REPEATED))
        yield (
            f"The log gives only dates. Found {counted(found, 'event')} for its "
            f"{counted(dated, 'line')}{f', with {repeated} repeated' if repeated else ''}."
        )
    if left_out := having(Outcome.LEFT_OUT):
        yield (
            f"Left out {counted(len(left_out), 'line')} that the readings do not bear out, and the time "
            f"around is not taken as healthy: {listed(left_out)}."
        )
    if corrected := having(Outcome.CORRECTED):
        yield f"Corrected {counted(len(corrected), 'logged span')}: {listed(corrected)}."
    if unmended := [line for line in having(Outcome.AS_LOGGED) if line.unsure]:
        yield f"The time after {counted(len(unmended), 'event')} is not taken as healthy: {listed(unmended)}."
    for repair in repairs:
        yield (
            f"{_whose(repair.line)}: after {repair.line.words}, {_settling(repair, signals)}. The baseline "
            "follows. If that is a fault, log it with a start and no end."
        )
    if dated or corrected or unmended or repairs:
        yield "--write-log FILE writes these findings as a fault log to correct. --exact-log changes no line."


def _whose(line: LogLine) -> str:
    recordings = line.history.recordings
    return line.history.asset or next(r.name for r in recordings if r.ticks()[-1] >= line.logged[0])
