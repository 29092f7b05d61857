"""Many streams on one model, with nothing reported as taken before it is on disk."""

import hashlib
import json
import logging
import re
import sqlite3
import threading
import time
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from faultgraph.data.labels import state_of
from faultgraph.data.names import closest, listing
from faultgraph.data.times import SECOND
from faultgraph.data.windows import check_window
from faultgraph.errors import FaultgraphError, InputError
from faultgraph.io.options import Options
from faultgraph.live import fleet
from faultgraph.live.answering import answer
from faultgraph.live.clock import UNTIMED, UTC
from faultgraph.live.feed import UNTIMED_NOTE, Feed, Record, pace_of
from faultgraph.live.limits import KEEP_ROWS, MAX_NAME, MAX_STREAMS, TooMuch, check_rows
from faultgraph.live.messages import unwrapped
from faultgraph.live.receipts import Receipt, receipt_for
from faultgraph.live.recovery import Recovery
from faultgraph.live.rows import Reader
from faultgraph.live.state import memory
from faultgraph.live.state.rows import BLOCK_ROWS, Layout
from faultgraph.live.state.store import Store
from faultgraph.live.verdicts import note_verdict
from faultgraph.runtime.fleet_events import ALL_ASSETS
from faultgraph.runtime.model import Model
from faultgraph.runtime.statement import PROBLEMS
from faultgraph.runtime.stream import Due

Delivery = tuple[str, Any]  # a stream's name, and its rows

_NAME = re.compile(rf"\w[\w .()-]{{0,{MAX_NAME - 1}}}")  # it names a file in downloads
_LONGEST_SILENCE_S = 60  # after which rows stop waiting for others, unless --wait says otherwise
_LAGGING_AT_ONCE = 20  # streams that are folded before their time, in one transaction
_REGROUPING_SHARE = 0.05  # of the time, at most
_log = logging.getLogger(__name__)


class NotFound(InputError):
    """There is no such stream or alarm."""


class StateError(FaultgraphError):
    """The state cannot be written now. Nothing was changed."""


class Service:
    """Safe for any thread; `store` and `feeds` are touched only inside `locked()`."""

    def __init__(
        self,
        model: Model,
        state: Path | None = None,
        *,
        stride: int | None = None,
        wait: pd.Timedelta | None = None,
        options: Mapping[str, Any] | None = None,
        keep_rows: int = KEEP_ROWS,
        max_streams: int = MAX_STREAMS,
        announcing: bool = False,
    ) -> None:
        """`options` are those of `read_recordings`. If `announcing`, alarms are queued for a broker."""
        check_window(model.window, stride)
        self._stride, self._wait, self._options = stride, wait, options or {}
        self.keep_rows, self.max_streams = keep_rows, max_streams
        self.counts: Counter[str] = Counter()  # since the start
        self.problems: dict[str, str] = {}  # what is wrong with the service itself, by its part
        self.feeds: dict[str, Feed] = {}
        self._waiting: set[str] = set()  # the streams whose entrance holds something
        self._changed: set[str] = set()  # those that are ahead of the state, if a transaction fails
        self._listening_since = time.time()
        self._regroup_at: float | None = 0 if model.fleet else None
        self._lock = threading.RLock()
        self.store = Store(state, model.sensors)
        self.store.alarms.announcing = announcing
        try:
            self.swap(model)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def locked(self) -> Iterator[Store]:
        """The store, for one transaction. If that fails, the streams go back to where it has them."""
        with self._lock:
            try:
                self._go_back()
                written = self.store.db.total_changes
                with self.store.db:
                    yield self.store
                self._changed.clear()
            except BaseException as error:
                with suppress(sqlite3.Error):  # the next transaction tries again
                    self._go_back()
                if not isinstance(error, sqlite3.OperationalError):
                    raise
                self._listening_since = time.time()
                self.report(
                    "state", f"The state cannot be written ({error}). No rows are taken until it can."
                )
                raise StateError(f"The state cannot be written ({error}). Send this again.") from error
            if self.store.db.total_changes > written and self.problems.get("state"):
                self.report("state", None, "The state can be written again.")

    def report(self, part: str, problem: str | None, relief: str = "") -> None:
        """Tell of a problem on the page, in /health and once in the log; or of its end."""
        if problem != self.problems.get(part):
            _log.log(logging.WARNING if problem else logging.INFO, problem or relief)
            others = {name: text for name, text in self.problems.items() if name != part}
            self.problems = others | ({part: problem} if problem else {})

    def close(self) -> None:
        """SQLite then moves its write-ahead log into the one file."""
        with self._lock:
            self.store.db.close()

    def swap(self, model: Model) -> None:
        """Go on with this model. All that is stored stays, and on failure so does the old model."""
        with self._lock:
            before = dict(vars(self))
            try:
                with self.locked() as store:
                    self._use(model, store)
            except BaseException:
                vars(self).update(before | {"problems": self.problems})
                self.store.rows.reload(None)
                raise

    def receive(self, deliveries: Sequence[Delivery]) -> list[Receipt | Exception]:
        """Take the rows for each named stream in one transaction. Raise `StateError` if none can be."""
        try:
            with self.locked():
                results: list[Receipt | Exception] = []
                arrived: dict[str, bool] = {}
                for name, rows in deliveries:
                    try:
                        results.append(self._admit(name, rows, arrived))
                    except InputError as error:
                        results.append(error)
                found = self._advance(arrived, everything=False)
        except StateError:
            raise
        except Exception as error:  # one stream's failure must harm no other
            if half := len(deliveries) // 2:
                return self.receive(deliveries[:half]) + self.receive(deliveries[half:])
            _log.exception("Rows could not be taken")
            results, found = [FaultgraphError(f"The service could not take the rows ({error}).")], Counter()
        for (name, _), result in zip(deliveries, results, strict=True):
            if isinstance(result, Receipt):
                result.notes += self.feeds[name].notes if name in self.feeds else []
                result.add_to(found)
            else:
                found["refused"] += 1
        self.counts.update(found)
        return results

    def tick(self) -> None:
        """What falls due by the clock: a silent stream's rows stop waiting, and fleet events are found."""
        now, patience = time.time(), self.pace.wait / SECOND
        patience = min(patience, _LONGEST_SILENCE_S) if self._wait is None else patience
        with self.locked() as store:
            silent = [
                name
                for name in self._waiting
                if now - max(self.feeds[name].heard, self._listening_since) > patience
            ]
            found = self._advance(dict.fromkeys(silent, True), everything=True) if silent else Counter()
            self._waiting.difference_update(silent)
            if self._regroup_at is not None and self._regroup_at <= now:
                fleet.regroup(self.model, store.alarms, self.feeds)
                self._regroup_at, self._regrouped = None, now + (time.time() - now) / _REGROUPING_SHARE
        self.counts.update(found)

    def feed(self, name: str) -> Feed:
        if name not in self.feeds:
            raise NotFound(f"There is no stream {listing([name])}.{closest(name, self.feeds)}")
        return self.feeds[name]

    def alarm(self, number: int) -> Record:
        with self.locked() as store:
            for found in store.alarms.lines(id=number):
                return found
        raise NotFound(f"There is no alarm {number}.")

    def remove(self, name: str) -> None:
        with self.locked() as store:
            self._changed.add(self.feed(name).name)
            store.remove(name)
            del self.feeds[name]
            self._waiting.discard(name)

    def acknowledge(self, number: int) -> Record:
        with self.locked() as store:
            store.alarms.acknowledge(number)
        return self.alarm(number)

    def judge(self, number: int, fault: str | None, component: str | None = None) -> Record:
        """Note what an alarm turned out to be, or with no `fault` take that back.

        From then on the alarm keeps its fault, and another fault gets an alarm of its own.
        """
        with self.locked() as store:
            store.alarms.judge(number, fault and state_of(fault), component)
            if fault:
                store.alarms.acknowledge(number)
                for alarm in store.alarms.stored(id=number) + store.alarms.stored(event=number):
                    if alarm.open and alarm.fault not in PROBLEMS and (feed := self.feeds.get(alarm.stream)):
                        self._changed.add(feed.name)
                        note_verdict(self.model, feed, fault)
                        store.save_tracker(feed.name, memory.dump_tracker(feed))
        return self.alarm(number)

    def shelve(self, number: int, minutes: float) -> Record:
        """Keep this fault of this stream off the list for so long, also if it comes again."""
        with self.locked() as store:
            store.alarms.shelve(number, time.time() + 60 * minutes if minutes else 0)
        return self.alarm(number)

    def _use(self, model: Model, store: Store) -> None:
        check_window(model.window, self._stride)
        origin = store.origin()
        # A model that was trained on the downloads knows nothing of how the gateways write.
        reading = origin.get("reading", {}) | model.sensors.reading
        self.model, self.stride = model, self._stride or model.window
        self.reader = Reader(model, Options.of(self._options, reading), UTC)
        self.pace = pace_of(model, self.reader.options, self._wait)
        self.fingerprint, self._regrouped = _fingerprint(model), 0.0
        self._recovery = Recovery(store, model, self.stride, self.pace)
        zone, streams, feeds = self.reader.options.stated("timezone"), store.streams(), None
        made_with = [version("faultgraph"), self.fingerprint, self.stride, self.pace.max_gap, zone]
        if origin.get("made_with") == made_with:
            with suppress(KeyError, TypeError, ValueError):  # a damaged checkpoint is made anew from the rows
                feeds = {name: self._recovery.restored(name, *own) for name, own in streams.items()}
        if feeds is None:
            before = store.rows.layout if streams else Layout((), {})
            store.rows.use(model.sensors.names, model.sensors.units)
            feeds = {
                name: self._recovery.rebuilt(name, *own, before, zone)
                for name, own in store.streams().items()
            }
            store.set_origin({"made_with": made_with, "reading": reading})
        self.feeds = feeds
        self._waiting = {name for name, feed in self.feeds.items() if not feed.entrance.settled}

    def _go_back(self) -> None:
        if not self._changed or self.store.db.in_transaction:
            return
        self.store.rows.reload(self._changed)
        stored = self.store.streams()
        for name in self._changed:
            if name in stored:
                self.feeds[name] = self._recovery.restored(name, *stored[name])
                self._waiting.add(name)
            else:
                self.feeds.pop(name, None)
                self._waiting.discard(name)
        self._changed.clear()

    def _admit(self, name: str, message: Any, arrived: dict[str, bool]) -> Receipt:
        """`arrived` gains the stream if it has new rows, with whether its entrance must be saved."""
        feed, rows = self.feeds.get(name) or self._new(name), unwrapped(message)
        entrance, now = feed.entrance, time.time()
        check_rows(len(rows))
        batch = self.reader.read(rows, name, entrance)
        if not batch.rows:
            return Receipt(0, 0, 0, batch.notes)
        if batch.clock is UNTIMED and name not in self.feeds:
            batch.notes.append(UNTIMED_NOTE)
        differs = not entrance.settled or batch.clock != entrance.clock
        self._changed.add(name)
        admitted = entrance.admit(batch, self.pace, int(now * SECOND))
        self.feeds[name], arrived[name] = feed, differs or arrived.get(name, False)
        if admitted.new or not feed.heard:
            feed.heard = now
        return receipt_for(feed, admitted, batch.notes, self.store.rows)

    def _new(self, name: str) -> Feed:
        if not _NAME.fullmatch(name) or (name == ALL_ASSETS and self.model.fleet):
            raise InputError(
                f"{listing([name])} cannot name a stream. Use up to {MAX_NAME} letters, digits, spaces and "
                "_ . - ( ), and begin with a letter or digit."
            )
        if len(self.feeds) >= self.max_streams:
            raise TooMuch(
                f"The limit of {self.max_streams:,} streams is reached. Delete one, or raise --max-streams."
            )
        return Feed.new(name, self.model, self.stride)

    def _advance(self, streams: dict[str, bool], everything: bool) -> Counter[str]:
        """Let rows through those streams' entrances, answer all windows that fall due, and store it all."""
        store, feeds = self.store, self.feeds
        self._changed.update(streams)
        troubled = {name for name in streams if not feeds[name].engine.tracker.idle or feeds[name].failed}
        full: list[str] = []
        found = answer(self.model, self._due(streams, everything, full), feeds)
        store.add_windows(found.windows)
        raised = sum(store.alarms.save(alarm)[1] for alarm in found.alarms)
        for name, feed in found.answered.items():
            if (tracker := memory.dump_tracker(feed)) or name in troubled:
                store.save_tracker(name, tracker)
        unsettled = [name for name in streams if not feeds[name].entrance.settled]
        self._waiting.difference_update(streams)
        self._waiting.update(unsettled)
        store.save_streams(
            (name, feeds[name].heard, memory.dump_entrance(feeds[name].entrance))
            for name in {*unsettled, *(name for name, differs in streams.items() if differs)}
        )
        for name in {*full, *store.rows.lagging(len(feeds), _LAGGING_AT_ONCE)}:
            self._changed.add(name)
            store.rows.fold(name)
            store.save_checkpoint(name, memory.dump_checkpoint(feeds[name]))
            store.prune(name, self.keep_rows, feeds[name].clock.timed)
        store.rows.write()
        if found.alarms and self.model.fleet:
            self._regroup_at = self._regrouped
        return Counter(windows=len(found.windows), alarms=raised)

    def _due(self, streams: Mapping[str, bool], everything: bool, full: list[str]) -> Iterator[Due]:
        """`full` gains the streams that have filled a block."""
        size = min(BLOCK_ROWS, self.keep_rows)
        for name in streams:
            feed = self.feeds[name]
            times, values = feed.entrance.release(self.pace, everything)
            if len(times):
                self.store.rows.append(name, feed.taken, times, values, feed.heard)
                # Streams that began together must not all fill their blocks in the same second.
                if (feed.taken + zlib.crc32(name.encode())) % size + len(times) >= size:
                    full.append(name)
                yield from feed.take(times, values, self.model, self.pace)


def _fingerprint(model: Model) -> str:
    content = json.dumps(
        model.model_dump(), default=lambda array: hashlib.sha256(array.tobytes()).hexdigest()
    )
    return hashlib.sha256(content.encode()).hexdigest()
