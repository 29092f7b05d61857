"""Many streams on one model, with nothing reported as taken before it is on disk."""

import hashlib
import json
import logging
import re
import threading
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from faultgraph.data.names import closest, counted, listing
from faultgraph.data.windows import check_window
from faultgraph.errors import FaultgraphError, InputError
from faultgraph.live.answering import answer
from faultgraph.live.limits import KEEP_ROWS, MAX_NAME, MAX_ROWS, MAX_STREAMS, TooMuch
from faultgraph.live.rows import Batch
from faultgraph.live.store import Store
from faultgraph.live.stream import Feed
from faultgraph.runtime.model import Model
from faultgraph.runtime.stream import Due

TIMELINE_WINDOWS = 48

_NAME = re.compile(rf"\w[\w .()-]{{0,{MAX_NAME - 1}}}")  # it names a file in downloads
_CHECKPOINT_ROWS = 32  # a restart takes up to so many of each stream's rows again
_log = logging.getLogger(__name__)


class NotFound(InputError):
    """There is no such stream or alarm."""


@dataclass
class Receipt:
    """What became of one batch of rows."""

    accepted: int
    repeated: int  # rows that were there already
    late: int  # other rows that are no newer than the stream's newest
    notes: list[str]


@dataclass
class Watched:
    stream: Feed
    heard: float = 0  # when its last new row came, in seconds since 1970
    saved: int = 0  # the rows that its checkpoint covers
    timeline: deque[str] = field(default_factory=lambda: deque(maxlen=TIMELINE_WINDOWS))  # windows' faults


class Service:
    """Safe for any thread; `store` and `watched` are touched only inside `locked()`."""

    def __init__(
        self,
        model: Model,
        state: Path | None = None,
        *,
        stride: int | None = None,
        keep_rows: int = KEEP_ROWS,
        max_streams: int = MAX_STREAMS,
    ) -> None:
        check_window(model.window, stride)
        self.model, self.stride = model, stride or model.window
        self.keep_rows, self.max_streams = keep_rows, max_streams
        self.announcing = False  # whether somebody empties the outbox
        self.counts: Counter[str] = Counter()  # since the start
        self.store = Store(state, _fingerprint(model), self.stride)
        self.watched: dict[str, Watched] = {}
        self._lock = threading.RLock()
        self._restore(list(self.store.heard()))

    @contextmanager
    def locked(self) -> Iterator[Store]:
        """The store, for one transaction."""
        with self._lock, self.store.db:
            yield self.store

    def close(self) -> None:
        with self._lock:
            self.store.db.close()

    def receive(self, deliveries: Sequence[tuple[str, Any]]) -> list[Receipt | Exception]:
        """Take the rows for each named stream in one transaction. One that fails harms no other."""
        with self._lock:
            try:
                return self._receive(deliveries)
            except Exception as error:
                self._restore([name for name, _ in deliveries])
                if len(deliveries) > 1:
                    return [self.receive([delivery])[0] for delivery in deliveries]
                _log.exception("Rows could not be taken")
                return [FaultgraphError(f"The service could not take the rows ({error}). Send them again.")]

    def stream(self, name: str) -> Feed:
        if name not in self.watched:
            raise NotFound(f"There is no stream {listing([name])}.{closest(name, self.watched)}")
        return self.watched[name].stream

    def remove(self, name: str) -> None:
        with self.locked() as store:
            store.remove(self.stream(name).name)
            del self.watched[name]

    def acknowledge(
        self, alarm: int, fault: str | None = None, component: str | None = None
    ) -> dict[str, Any]:
        """Note that an operator has seen the alarm and, given a `fault`, what it turned out to be."""
        with self.locked() as store:
            store.acknowledge(alarm, pd.Timestamp.now("UTC").isoformat(timespec="seconds"))
            if fault:
                store.judge(alarm, fault, component)
            for found in store.alarms(id=alarm):
                return found
        raise NotFound(f"There is no alarm {alarm}.")

    def _receive(self, deliveries: Sequence[tuple[str, Any]]) -> list[Receipt | Exception]:
        results: list[Receipt | Exception] = []
        with self.locked() as store:
            found = answer(
                self.model,
                list(self._due(deliveries, results)),
                {name: own.stream for name, own in self.watched.items()},
            )
            store.add_windows(found.windows)
            raised = sum(store.save_alarm(alarm, self.announcing) for alarm in found.alarms)
            for window in found.windows:
                self.watched[window["recording"]].timeline.append(window["fault"])
            for name in {name for name, _ in deliveries} & self.watched.keys():
                self._checkpoint(self.watched[name])
        self.counts.update(windows=len(found.windows), alarms=raised)
        for result in results:
            if isinstance(result, Receipt):
                self.counts.update(accepted=result.accepted, repeated=result.repeated, late=result.late)
            else:
                self.counts.update(refused=1)
        return results

    def _due(
        self, deliveries: Sequence[tuple[str, Any]], results: list[Receipt | Exception]
    ) -> Iterator[Due]:
        for name, rows in deliveries:
            try:
                watched = self.watched.get(name) or self._new(name)
                if isinstance(rows, list) and len(rows) > MAX_ROWS:
                    raise TooMuch(f"The batch has {len(rows):,} rows; the limit is {MAX_ROWS:,}. Split it.")
                new, old = watched.stream.sort_out(rows, self.model)
            except InputError as error:
                results.append(error)
                continue
            if len(new.times):
                self.watched[name], watched.heard = watched, time.time()
                if new.clock != watched.stream.clock:
                    watched.saved = -_CHECKPOINT_ROWS  # rows are stored without their clock
                self.store.add_rows(name, watched.stream.taken, new, watched.heard)
                yield from watched.stream.take(new, self.model)
            results.append(self._receipt(watched.stream, new, old))

    def _new(self, name: str) -> Watched:
        if not _NAME.fullmatch(name):
            raise InputError(
                f"{listing([name])} cannot name a stream. Use up to {MAX_NAME} letters, digits, spaces and "
                "_ . - ( ), and begin with a letter or digit."
            )
        if len(self.watched) >= self.max_streams:
            raise TooMuch(
                f"The limit of {self.max_streams:,} streams is reached. Delete one, or raise --max-streams."
            )
        return Watched(Feed.new(name, self.model, self.stride))

    def _receipt(self, stream: Feed, new: Batch, old: Batch) -> Receipt:
        rows = zip(old.times.tolist(), old.values, strict=True)
        late = sum(not self.store.has_row(stream.name, *row) for row in rows)
        notes = [*new.notes, *stream.notes]
        if late:
            newest = f", {old.clock.moment(stream.newest or 0)}" if old.clock.timed else ""
            final = f"answers are final up to the stream's newest row{newest}"
            notes.append(f"Left out {counted(late, 'late row')}: {final}.")
        return Receipt(len(new.times), len(old.times) - late, late, notes)

    def _checkpoint(self, watched: Watched) -> None:
        if watched.stream.taken - watched.saved >= _CHECKPOINT_ROWS:
            self.store.save_checkpoint(watched.stream)
            self.store.prune(watched.stream, self.keep_rows)
            watched.saved = watched.stream.taken

    def _restore(self, names: Sequence[str]) -> None:
        """Bring streams to where the store has them: their checkpoint, and then the rows after it."""
        for name in names:
            self.watched.pop(name, None)
        heard = self.store.heard()
        for name in heard.keys() & names:
            stream = self.store.checkpoint(name)
            watched = self.watched[name] = Watched(stream, heard[name], stream.taken)
            watched.timeline.extend(
                json.loads(w)["fault"] for w in self.store.windows(name, TIMELINE_WINDOWS)
            )
            assert stream.clock is not None
            since = Batch(stream.clock, *self.store.rows(name, stream.taken, len(self.model.sensors.names)))
            answer(
                self.model, stream.take(since, self.model), {name: stream}
            )  # what it finds was stored with those rows


def _fingerprint(model: Model) -> str:
    content = json.dumps(
        model.model_dump(), default=lambda array: hashlib.sha256(array.tobytes()).hexdigest()
    )
    return hashlib.sha256(content.encode()).hexdigest()
