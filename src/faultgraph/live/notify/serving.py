"""The service's messages: one for each new alarm, and one for a flood."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from faultgraph.live.notify.mailbox import Mailboxes, Waiting
from faultgraph.live.notify.receivers import Receiver, Undelivered
from faultgraph.live.service import Service
from faultgraph.live.status import StreamStates
from faultgraph.register.state import StateError
from faultgraph.report.message import Notice, Sender, ToldAlarm, digest
from faultgraph.report.words import moment, span

FLOOD_MESSAGES, FLOOD_S = 5, 600  # more in that time are a flood, of which one message is sent in that time
_PAUSE_S = 1  # between looks at the outbox
_LONGEST_GATHERING_S = 30  # while each look finds more, as when a flood begins
_FIRST_RETRY_S, _LONGEST_RETRY_S = 2, 900
_LASTING_S = 60  # a problem that ends sooner is not told, and senders have this long after a start
_log = logging.getLogger(__name__)


@dataclass
class Throttle:
    """How many messages of one kind may go now."""

    _sent: deque[float] = field(default_factory=lambda: deque([-math.inf] * FLOOD_MESSAGES, FLOOD_MESSAGES))
    _flood_told: float = -math.inf

    def messages(self, wanted: list[list[Waiting]], now: float) -> list[list[Waiting]]:
        """Those that are wanted; or in a flood one for them all, or none as yet."""
        if not self._is_flood(len(wanted), now):
            return wanted
        return [] if now - self._flood_told < FLOOD_S else [[entry for part in wanted for entry in part]]

    def note_sent(self, instead_of: int, now: float) -> None:
        if self._is_flood(instead_of, now):
            self._flood_told = now
        self._sent.extend([now] * instead_of)

    def _is_flood(self, wanted: int, now: float) -> bool:
        return wanted > sum(now - sent >= FLOOD_S for sent in self._sent)


class Courier:
    """Takes what waits to one receiver. Silent streams have a pace of their own, and hold up no alarm."""

    def __init__(self, service: Service, mailboxes: Mailboxes, receiver: Receiver, sender: Sender) -> None:
        self._service, self._mailboxes, self._receiver, self._sender = service, mailboxes, receiver, sender
        self._alarms, self._notices = Throttle(), Throttle()
        self._settled: list[Waiting] = []  # until the state has noted it, which a full disk may put off
        self._unwritable_told = False
        self._newest, self._gathering_since = 0, math.inf
        self._retry_at, self._retry_s = -math.inf, _FIRST_RETRY_S

    def deliver(self, now: float, hurried: bool = False) -> None:
        if now < self._retry_at and not hurried:
            return
        part = f"notify {self._receiver.name}"
        try:
            self._send_what_is_due(now, hurried)
        except Undelivered as error:
            self._service.report(part, f"{error} Trying again.")
            self._retry_at, self._retry_s = now + self._retry_s, min(2 * self._retry_s, _LONGEST_RETRY_S)
        else:
            self._service.report(part, None, f"Messages to {self._receiver.name} are delivered again.")
            self._retry_s = _FIRST_RETRY_S

    def _send_what_is_due(self, now: float, hurried: bool) -> None:
        if (unwritable := self._service.problems.get("state")) and not self._unwritable_told:
            self._receiver.send(digest(self._sender, [Notice("problem", text=unwritable)]))
        self._unwritable_told = bool(unwritable)
        self._settle([])
        with self._service.register.reading():
            waiting = self._mailboxes.waiting(self._receiver)
        if self._is_gathering([entry for entry in waiting if _is_urgent(entry)], now) and not hurried:
            return
        self._settle([entry for entry in waiting if not _is_urgent(entry)])
        alarms = [[entry] for entry in waiting if isinstance(entry.news, ToldAlarm) and _is_urgent(entry)]
        notices = [entry for entry in waiting if isinstance(entry.news, Notice)]
        for pace, wanted in (self._alarms, alarms), (self._notices, [notices] if notices else []):
            for entries in (messages := pace.messages(wanted, now)):
                self._receiver.send(digest(self._sender, [entry.news for entry in entries if entry.news]))
                pace.note_sent(len(wanted) // len(messages), now)
                self._settle(entries)

    def _is_gathering(self, waiting: list[Waiting], now: float) -> bool:
        before, self._newest = self._newest, max((entry.lines[0] for entry in waiting), default=0)
        self._gathering_since = min(self._gathering_since, now)
        if self._newest > before and now - self._gathering_since < _LONGEST_GATHERING_S:
            return True
        self._gathering_since = math.inf
        return False

    def _settle(self, entries: list[Waiting]) -> None:
        """Until that is on disk nothing more is read, or it would be sent again."""
        self._settled += entries
        if self._settled:
            with self._service.writing():
                self._mailboxes.settle(self._settled)
            self._settled = []


def _is_urgent(entry: Waiting) -> bool:
    """That an alarm has ended is worth no message of its own."""
    return entry.news is not None and entry.news.kind != "ended"


class Lookout:
    """Leaves notices of streams that fall silent, and of the service's own problems."""

    def __init__(self, service: Service, mailboxes: Mailboxes, stale_after_s: float | None) -> None:
        self._service, self._mailboxes, self._stale_after_s = service, mailboxes, stale_after_s
        self._next_look = time.monotonic() + min(stale_after_s or _LASTING_S, _LASTING_S)
        self._problems_since: dict[str, float] = {}  # by part; infinite once it is told

    def look(self, now: float) -> None:
        if now < self._next_look:
            return
        # What the outbox cannot hold or carry away is the couriers' matter.
        problems = {
            part: text
            for part, text in self._service.problems.items()
            if not part.startswith(("state", "notify"))
        }
        since = {part: self._problems_since.get(part, now) for part in problems}
        lasting = [part for part in problems if now - since[part] >= _LASTING_S]
        with self._service.writing():
            states = StreamStates(self._service.watch, self._stale_after_s)
            silent = {
                name: f"No readings since {moment(asset.clock.moment(asset.front))}"
                if asset.clock.timed and asset.front is not None
                else f"No readings for {span(time.time() - asset.heard)}"
                for name, asset in states.assets.items()
                if states.is_stale(asset)
            }
            self._mailboxes.note_silence(silent)
            self._mailboxes.add(Notice("problem", text=problems[part]) for part in lasting)
        self._problems_since = since | dict.fromkeys(lasting, math.inf)
        self._next_look = now + _PAUSE_S * len(states.assets) / 1000  # each stream takes microseconds


class Notifier:
    """Each receiver has a thread, so that one that hangs holds up no other."""

    def __init__(
        self, service: Service, receivers: Sequence[Receiver], sender: Sender, stale_after_s: float | None
    ) -> None:
        with service.writing() as register:
            mailboxes = Mailboxes(register, "serve", receivers)
            mailboxes.subscribe()
        self._stop = threading.Event()
        self._couriers = [Courier(service, mailboxes, receiver, sender) for receiver in receivers]
        works = Lookout(service, mailboxes, stale_after_s).look, *(c.deliver for c in self._couriers)
        self._threads = [
            threading.Thread(target=self._repeat, args=(work,), name="notify", daemon=True) for work in works
        ]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """After one last try, since without a state nothing waits for the next start."""
        self._stop.set()
        for thread in self._threads:
            thread.join()
        for courier in self._couriers:
            with suppress(StateError):
                courier.deliver(time.monotonic() + FLOOD_S, hurried=True)

    def _repeat(self, work: Callable[[float], None]) -> None:
        while not self._stop.wait(_PAUSE_S):
            try:
                work(time.monotonic())
            except StateError:  # the service tells of that
                pass
            except Exception:
                _log.exception("Messages could not be prepared")
                self._stop.wait(_LASTING_S)
