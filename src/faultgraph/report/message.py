"""News as a message in plain text, for an e-mail or a chat."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from urllib.parse import urlencode

from faultgraph.data.clock import Clock
from faultgraph.data.names import counted, tidy
from faultgraph.register.alarm import ALL_ASSETS, Alarm
from faultgraph.register.lines import how_sure
from faultgraph.report.alarms import advice, heading, size
from faultgraph.report.words import moment

Change = Literal["new", "changed", "ended", "open"]

_IN_FULL, _MOST_LINES = 10, 20  # of each kind; chat services take about 20 kB
# By kind and in a message's order: what its title counts, and the heading of its lines
_KINDS = {
    "failure": ("failed run", "The job failed"),
    "problem": ("problem of the service", "The service needs attention"),
    "new": ("new alarm", "More new alarms"),
    "changed": ("changed alarm", "More changed alarms"),
    "silent": ("silent asset", "Silent, or not to be judged"),
    "error": ("error", "Errors"),
    "ended": ("ended alarm", "Ended"),
    "back": ("recovered asset", "No longer silent"),
    "open": ("", "Still open"),
}


def _now() -> str:
    return dt.datetime.now().astimezone().isoformat(" ", "minutes")


@dataclass(frozen=True)
class Notice:
    """News that is no alarm. The outbox stores it under these names."""

    kind: Literal["failure", "problem", "error", "silent", "back"]
    subject: str = ""  # an asset
    text: str = ""
    at: str = field(default_factory=_now)


class ToldAlarm(NamedTuple):
    alarm: Alarm
    clock: Clock
    kind: Change


class Sender(NamedTuple):
    name: str  # the model's, which tells one site's messages from another's
    link: str | None = None
    serving: bool = False  # whether the link is to the service's page, where each alarm has an address


class Message(NamedTuple):
    title: str
    body: str
    kind: Literal["failure", "warning", "info"]


def digest(
    sender: Sender, news: Sequence[ToldAlarm | Notice], known: Sequence[ToldAlarm | Notice] = ()
) -> Message:
    """One message for all the `news`. What is `known` from earlier ones and still holds is listed too."""
    of_kind: dict[str, list[ToldAlarm | Notice]] = defaultdict(list)
    for entry in news:
        of_kind[entry.kind].append(entry)
    title = _title(news, {kind: len(of_kind[kind]) for kind in _KINDS if of_kind[kind]})
    told = set(map(_subject, news))
    for entry in (entry for entry in known if _subject(entry) not in told):
        of_kind[entry.kind].append(entry)
    parts = [part for kind in _KINDS for part in _parts(sender, kind, of_kind[kind])]
    if sender.link and sender.link not in parts[-1]:
        parts.append(sender.link)
    kinds = {entry.kind for entry in news}
    failed, calm = kinds & {"failure", "problem", "error"}, kinds <= {"ended", "back"}
    body = "\n\n".join(parts)
    return Message(
        tidy(f"{sender.name}: {title}"), body, "failure" if failed else "info" if calm else "warning"
    )


def _subject(entry: ToldAlarm | Notice) -> object:
    return entry.alarm.id if isinstance(entry, ToldAlarm) else (entry.kind, entry.subject)


def _title(news: Sequence[ToldAlarm | Notice], counts: dict[str, int]) -> str:
    first, *others = news
    if isinstance(first, ToldAlarm) and not others:
        return f"{first.kind} alarm at {first.alarm.asset}, {heading(first.alarm.statement)}"
    whole = {"failure": "the job failed", "problem": "the service needs attention"}
    return ", ".join(whole.get(kind) or counted(number, _KINDS[kind][0]) for kind, number in counts.items())


def _parts(sender: Sender, kind: str, entries: Sequence[ToldAlarm | Notice]) -> Iterator[str]:
    in_full = [
        entry for entry in entries[:_IN_FULL] if isinstance(entry, ToldAlarm) and kind in ("new", "changed")
    ]
    yield from (_paragraph(sender, entry) for entry in in_full)
    # An error that each run repeats is one line, with its last time.
    if lines := list({_line(entry): entry for entry in entries[len(in_full) :]}.items()):
        shown = [line + _dated(entry) for line, entry in lines[:_MOST_LINES]]
        more = [f"and {len(lines) - _MOST_LINES:,} more"] * (len(lines) > _MOST_LINES)
        yield "\n- ".join([f"{_KINDS[kind][1]}:", *shown, *more])


def _line(entry: ToldAlarm | Notice) -> str:
    if isinstance(entry, Notice):
        return tidy(": ".join(filter(None, [entry.subject, entry.text])))
    return tidy(f"{_what(entry.alarm)}, {_when(entry)}{' (withdrawn)' * entry.alarm.withdrawn}")


def _dated(entry: ToldAlarm | Notice) -> str:
    """A message may have waited for days."""
    return f" ({entry.at})" if isinstance(entry, Notice) and not entry.subject else ""


def _paragraph(sender: Sender, told: ToldAlarm) -> str:
    alarm, said = told.alarm, told.alarm.statement
    trend = said.trend if said.open and said.trend != "steady" else ""
    sure, check = how_sure(said), advice(said)
    lines = [
        _what(alarm) + " (changed)" * (told.kind == "changed"),
        f"When: {_when(told)}",
        f"Size: {measures}" if (measures := ", ".join(filter(None, [size(said), trend, sure]))) else "",
        f"Why: {'; '.join(said.findings)}" if said.findings else "",
        f"Check: {check.removeprefix('Check ')}" if check else "",
    ]
    if sender.link and sender.serving:
        stream = {} if alarm.asset == ALL_ASSETS else {"stream": alarm.asset}
        lines.append(f"{sender.link}#{urlencode(stream | {'alarm': alarm.id})}")
    return "\n".join(map(tidy, filter(None, lines)))


def _what(alarm: Alarm) -> str:
    return f"Alarm {alarm.id}, {alarm.asset}: {heading(alarm.statement)}"


def _when(told: ToldAlarm) -> str:
    said = told.alarm.statement
    start, end = (moment(told.clock.moment(tick)) for tick in (said.start, said.end))
    return f"since {start}" if said.open else f"from {start} to {end}"
