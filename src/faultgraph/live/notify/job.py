"""A job's one message: its digest, or that it failed."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from faultgraph.errors import FaultgraphError
from faultgraph.live.notify.mailbox import Mailboxes
from faultgraph.live.notify.receivers import Receiver, Undelivered
from faultgraph.register.state import Register
from faultgraph.register.watch import columns_of
from faultgraph.report.message import Notice, Sender, ToldAlarm, digest
from faultgraph.runtime.model import Model

if TYPE_CHECKING:
    from faultgraph.diagnosis import Diagnosis

_PROGRAM = "diagnose"


@dataclass(frozen=True)
class JobNotifier:
    """What tells gives a sentence for each receiver that it did not reach."""

    receivers: Sequence[Receiver]
    sender: Sender
    state: Path | None  # without one nothing can wait, and each run's alarms are all new

    def begin(self, model: Model) -> None:
        """From here on each alarm leaves a message, in the transaction that raises it."""
        if self.state:
            with closing(Register.open(self.state, columns_of(model))) as register, register.writing():
                Mailboxes(register, _PROGRAM, self.receivers).subscribe()

    def tell(self, diagnosis: "Diagnosis") -> list[str]:
        errors = [
            Notice("error", text=error) for error in dict.fromkeys([*diagnosis.errors, *diagnosis.lost])
        ]
        silent = [Notice("silent", name, reason) for name, reason in diagnosis.unseen.items()]
        if not self.state:
            alarms = [diagnosis.records[row] for row in diagnosis.worst_first]
            new = [ToldAlarm(alarm, diagnosis.clock_of(alarm), "new") for alarm in alarms]
            return self._send_at_once([*new, *silent, *errors])
        with self._mailboxes(self.state) as (register, mailboxes):
            with register.writing():
                mailboxes.note_silence(diagnosis.unseen)
                mailboxes.add(errors)
            return self._empty(register, mailboxes, silent)

    def tell_failure(self, cause: str) -> list[str]:
        """With all else that waits, such as the alarms of a run that could not write its results."""
        failure = Notice("failure", text=cause)
        if self.state:
            with suppress(FaultgraphError), self._mailboxes(self.state) as (register, mailboxes):
                with register.writing():
                    mailboxes.add([failure])
                return self._empty(register, mailboxes)
        return self._send_at_once([failure])  # the state itself may be what has failed

    @contextmanager
    def _mailboxes(self, state: Path) -> Iterator[tuple[Register, Mailboxes]]:
        with closing(Register.existing(state)) as register:
            yield register, Mailboxes(register, _PROGRAM, self.receivers)

    def _empty(self, register: Register, mailboxes: Mailboxes, silent: Sequence[Notice] = ()) -> list[str]:
        undelivered = []
        for receiver in self.receivers:
            with register.reading():
                waiting, (_, standing) = mailboxes.waiting(receiver), register.alarms.listed("open")
                known = [ToldAlarm(alarm, register.clock_of(alarm), "open") for alarm in standing]
            try:
                if news := [entry.news for entry in waiting if entry.news]:
                    receiver.send(digest(self.sender, news, [*known, *silent]))
            except Undelivered as error:
                undelivered.append(f"{error} It waits for the next run.")
            else:
                with register.writing():
                    mailboxes.settle(waiting)
        return undelivered

    def _send_at_once(self, news: Sequence[ToldAlarm | Notice]) -> list[str]:
        undelivered = []
        for receiver in self.receivers if news else ():
            try:
                receiver.send(digest(self.sender, news))
            except Undelivered as error:
                undelivered.append(f"{error} Without a state it cannot wait.")
        return undelivered
