"""What waits in the register for each receiver, and has yet to be told."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field

from faultgraph.live.notify.receivers import Receiver
from faultgraph.register.alarm import Alarm
from faultgraph.register.state import Register
from faultgraph.report.message import Change, Notice, ToldAlarm


@dataclass
class Waiting:
    """An alarm or a notice, with the ids of the outbox's lines that telling it settles."""

    news: ToldAlarm | Notice | None  # None where nothing is left to tell
    lines: list[int] = field(default_factory=list)


class Mailboxes:
    """A program's channels in the outbox, one for each receiver. It is made and used inside transactions."""

    def __init__(self, register: Register, program: str, receivers: Sequence[Receiver]) -> None:
        self._register, self._program = register, program
        self._channels = {receiver.name: f"{program}: {receiver.name}" for receiver in receivers}

    def subscribe(self) -> None:
        """These in place of the program's earlier receivers."""
        outbox = self._register.outbox
        earlier = [channel for channel in outbox.channels() if channel.startswith(f"{self._program}: ")]
        for channel in *earlier, *self._channels.values():
            outbox.subscribe(channel, channel in self._channels.values())

    def add(self, notices: Iterable[Notice]) -> None:
        for notice in notices:
            line = json.dumps({"notice": asdict(notice)})
            self._register.outbox.add_for(self._channels.values(), notice.subject, line)

    def note_silence(self, silent: Mapping[str, str]) -> None:
        """`silent` says why each asset is so now. Only those that fell silent or came back are news."""
        before = dict.fromkeys(self._register.fact(fact := f"silent for {self._program}", []))
        if before.keys() != silent.keys():
            back = [name for name in before if name not in silent and name in self._register.rows.assets]
            self.add(Notice("silent", name, reason) for name, reason in silent.items() if name not in before)
            self.add(Notice("back", name) for name in back)
            self._register.set_fact(fact, list(silent))

    def waiting(self, receiver: Receiver) -> list[Waiting]:
        """Each alarm once and as it stands now, the most urgent first; and then the notices."""
        notices, changes, of_alarms = [], dict[int, set[str]](), dict[int, Waiting]()
        for message in self._register.outbox.waiting(self._channels[receiver.name]):
            line = json.loads(message.line)
            if "notice" in line:
                notices.append(Waiting(Notice(**line["notice"]), [message.id]))
            else:
                changes.setdefault(line["id"], set()).update(line["changes"])
                of_alarms.setdefault(line["id"], Waiting(None)).lines.append(message.id)
        alarms = sorted(self._register.alarms.with_ids(list(changes)), key=lambda alarm: alarm.rank)
        for alarm in alarms:
            waiting = of_alarms[alarm.id] = of_alarms.pop(alarm.id)
            if change := _change(alarm, changes[alarm.id]):
                waiting.news = ToldAlarm(alarm, self._register.clock_of(alarm), change)
        for alarm in alarms:
            if alarm.shelved and alarm.standing:  # it is told if it outlasts its shelf
                del of_alarms[alarm.id]
            elif (event := of_alarms.get(alarm.event or 0)) and _stands_for(event, of_alarms[alarm.id]):
                event.lines += of_alarms.pop(alarm.id).lines
        return [*of_alarms.values(), *notices]

    def settle(self, told: Iterable[Waiting]) -> None:
        self._register.outbox.delivered([line for waiting in told for line in waiting.lines])


def _stands_for(event: Waiting, member: Waiting) -> bool:
    return bool(event.news and member.news and event.news.kind in ("new", member.news.kind))


def _change(alarm: Alarm, changes: set[str]) -> Change | None:
    """What all these changes come to, for somebody who has heard of none of them."""
    if alarm.false or alarm.shelved:
        return None
    if "raised" in changes:
        return None if alarm.withdrawn else "new"
    if not alarm.statement.open:
        return "ended"
    return "changed" if "revised" in changes else None
