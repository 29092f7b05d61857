"""Many streams on one model, with nothing reported as taken before it is on disk."""

import logging
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from faultgraph.data.clock import LOCAL, UTC
from faultgraph.data.names import listing
from faultgraph.data.times import SECOND
from faultgraph.errors import FaultgraphError, InputError
from faultgraph.io.options import Options
from faultgraph.live.limits import MAX_NAME, MAX_STREAMS, TooMuch, check_rows
from faultgraph.live.messages import unwrapped
from faultgraph.live.reader import Reader
from faultgraph.register.admission import OUTCOMES, Receipt, remarks_on
from faultgraph.register.alarm import ALL_ASSETS
from faultgraph.register.entries import AssetEntry
from faultgraph.register.grouping import regroup
from faultgraph.register.ordering import patience
from faultgraph.register.outbox import MQTT
from faultgraph.register.state import Register, StateError
from faultgraph.register.watch import Watch, columns_of
from faultgraph.register.zones import place_in_zone
from faultgraph.runtime.model import Model

Message = tuple[str, Any]  # a stream's name, and its rows

_NAME = re.compile(rf"\w[\w .()-]{{0,{MAX_NAME - 1}}}")
_LONGEST_SILENCE_S = 60  # after which rows stop waiting for others, unless --wait says otherwise
_AT_ONCE = 100  # streams that are answered before the service looks whether rows have come
# Work that can wait, such as answering again after late rows, has this share of the time. It can save some.
_SPARE_SHARE, _MOST_SPARE_S = 0.15, 2
_REGROUPING_SHARE = 0.05
_log = logging.getLogger(__name__)


def stream_name(name: str) -> str:
    """The nearest name that a stream may have."""
    return re.sub(r"^\W|[^\w .()-]", "_", name)[:MAX_NAME]


class Service:
    """Safe for any thread, except that one alone calls `receive`, `catch_up` and `tick`."""

    watch: Watch
    reader: Reader

    def __init__(
        self,
        model: Model,
        state: Path | None = None,
        *,
        stride: int | None = None,
        wait: pd.Timedelta | None = None,
        options: Mapping[str, Any] | None = None,
        keep_rows: int | None = None,
        max_streams: int = MAX_STREAMS,
        announcing: bool = False,
    ) -> None:
        """`options` are those of `read_recordings`. If `announcing`, alarms are queued for a broker."""
        self._stride, self._wait, self._options = stride, None if wait is None else wait.value, options or {}
        self._keep_rows, self.max_streams = keep_rows, max_streams
        self.counts: Counter[str] = Counter()  # since the start
        self.problems: dict[str, str] = {}  # what is wrong with the service itself, by its part
        self.on_answered: Callable[[float], None] = lambda delay_s: None  # since the windows' rows came
        # Streams with rows that the engine has yet to get, the oldest first
        self._due: dict[str, float] = {}  # those that complete a window, and since when
        self._behind: dict[str, None] = {}
        self._waiting: set[str] = set()  # those whose rows wait for others
        self._answered: dict[str, float | None] = {}  # in this transaction, and since when each was due
        self._listening_since = time.time()
        self._spare_since = time.monotonic() - _MOST_SPARE_S / _SPARE_SHARE
        self._regroup_at, self._grouped = 0.0, -1
        with ExitStack() as opened:
            if state and not state.exists():
                state.mkdir(parents=True)
            self.register = opened.enter_context(closing(Register.open(state, columns_of(model))))
            if path := self.register.path:
                try:
                    opened.enter_context(
                        FileLock(path.with_name(f".{path.name}.served"), 0, thread_local=False)
                    )
                except Timeout:
                    raise InputError(
                        f"{path} is in use. Stop that service, or give another --state."
                    ) from None
            with self.writing() as register:
                register.outbox.subscribe(MQTT, announcing)
                if keep_rows:
                    register.set_fact("keep_rows", keep_rows)
                self._use(model)
            self.close = opened.pop_all().close

    @property
    def model(self) -> Model:
        return self.watch.model

    @property
    def due_streams(self) -> int:
        """How many have windows that wait for an answer."""
        return len(self._due)

    @contextmanager
    def writing(self) -> Iterator[Register]:
        """The register, for one transaction. Whether it can be written is told as a problem."""
        try:
            with self.register.writing() as register:
                written = register.db.total_changes
                yield register
                wrote = register.db.total_changes > written or not register.rows.written
        except StateError as error:
            self._listening_since = time.time()
            self.report("state", f"{error} No rows are taken until it can.")
            raise StateError(f"{error} Send this again.") from error
        if wrote and "state" in self.problems:
            self.report("state", None, "The state can be written again.")

    def report(self, part: str, problem: str | None, relief: str = "") -> None:
        """Tell of a problem on the page, in /health and once in the log; or of its end."""
        if problem != self.problems.get(part):
            _log.log(logging.WARNING if problem else logging.INFO, problem or relief)
            others = {name: text for name, text in self.problems.items() if name != part}
            self.problems = others | ({part: problem} if problem else {})

    def swap(self, model: Model) -> None:
        """Go on with this model. All that is stored stays, and on failure so does the old model."""
        with self.register.lock:
            watch, reader = self.watch, self.reader
            try:
                with self.writing():
                    self._use(model)
            except BaseException:
                self.watch, self.reader = watch, reader
                self.register.rows.use(watch.columns)
                raise

    def receive(
        self, messages: Sequence[Message], hurried: Callable[[], bool] = lambda: False
    ) -> list[Receipt | Exception]:
        """Take the rows for each named stream in one transaction. Raise `StateError` if none can be.

        Their windows are answered in it too, unless they are many and the service is `hurried` by others.
        """
        results: list[Receipt | Exception] = []
        try:
            with self._answering() as register:
                for name, rows in messages:
                    try:
                        results.append(self._admit(register, name, rows))
                    except InputError as error:
                        results.append(error)
                names = dict.fromkeys(name for name, _ in messages)
                due = [name for name in names if name in self._due]
                for first in range(0, len(due), _AT_ONCE):
                    if not (len(self._due) > _AT_ONCE and hurried()):
                        self._advance(due[first : first + _AT_ONCE])
                if len(self._behind) <= _AT_ONCE and self._behind.keys() <= names.keys():
                    self._use_spare_time()
        except StateError:
            raise
        except Exception as error:  # one stream's failure must harm no other
            if half := len(messages) // 2:
                return self.receive(messages[:half], hurried) + self.receive(messages[half:], hurried)
            _log.exception("Rows could not be taken")
            results = [FaultgraphError(f"The service could not take the rows ({error}).")]
        receipts = [result for result in results if isinstance(result, Receipt)]
        self.counts.update({outcome: sum(getattr(r, outcome) for r in receipts) for outcome in OUTCOMES})
        self.counts["refused"] += len(results) - len(receipts)
        return results

    def catch_up(self) -> None:
        """Answer some of the windows that `receive` has left."""
        with self.register.lock:
            self._each_apart(list(islice(self._due, _AT_ONCE)), self._advance)

    def tick(self) -> None:
        """What falls due by the clock: a silent stream's rows stop waiting, and fleet events are found."""
        with self.register.lock:
            with self.register.reading() as register:
                assets = register.rows.assets
                silent = [
                    name for name in self._waiting if name not in assets or self._is_silent(assets[name])
                ]
            self._each_apart(silent[: 5 * _AT_ONCE], lambda names: self._advance(names, silent=True))
            if self._has_spare_time() and not self._due:
                self._each_apart(list(islice(self._behind, _AT_ONCE)), self._use_spare_time)
            if (
                self.model.fleet
                and self._grouped != register.alarms.changes
                and self._regroup_at <= time.time()
            ):
                began = time.time()
                with self.writing():
                    regroup(register, self.model)
                self._grouped = register.alarms.changes
                self._regroup_at = began + (time.time() - began) / _REGROUPING_SHARE

    def _use(self, model: Model) -> None:
        register = self.register
        # A model that was trained on the downloads knows nothing of how the gateways write.
        reading = register.fact("reading", {}) | model.sensors.reading
        register.set_fact("reading", reading)
        self.watch = Watch(register, model, self._stride, self._wait, self._keep_rows)
        self.reader = Reader(model, self.watch.columns, Options.of(self._options, reading), UTC)
        served = [asset for asset in register.rows.assets.values() if not asset.by_files]
        if zone := self.reader.options.stated("timezone"):
            for asset in (asset for asset in served if asset.clock == LOCAL):
                place_in_zone(register, asset, zone)
        for asset in served:
            self._queue(asset)
        alarmed = {alarm.asset for alarm in register.alarms.newest(open=True)}
        self._advance([a.name for a in served if a.name in alarmed and not self.watch.is_current(a)])

    @contextmanager
    def _answering(self) -> Iterator[Register]:
        """If the transaction fails, the streams that it answered have yet to be."""
        with self.register.lock:
            self._answered, counts = {}, self.counts.copy()
            try:
                with self.writing() as register:
                    yield register
            except BaseException:
                self.counts = counts
                self._due |= {name: since for name, since in self._answered.items() if since}
                self._behind |= {name: None for name, since in self._answered.items() if not since}
                raise

    def _each_apart(self, names: list[str], work: Callable[[list[str]], None]) -> None:
        """In one transaction, unless a stream's failure would harm the others."""
        if not names:
            return
        try:
            with self._answering():
                work(names)
        except StateError:
            raise
        except Exception:
            if half := len(names) // 2:
                self._each_apart(names[:half], work)
                self._each_apart(names[half:], work)
            else:
                _log.exception('The rows of "%s" could not be answered', names[0])
                self._unqueue(names)

    def _admit(self, register: Register, name: str, message: Any) -> Receipt:
        asset, rows = register.rows.assets.get(name), unwrapped(message)
        if asset is None:
            self._check_new(name)
        check_rows(len(rows))
        batch = self.reader.read(rows, name, asset)
        receipt = self.watch.admit(name, batch.readings, batch.delivery)
        receipt.notes[:0] = batch.notes
        if asset := register.rows.assets.get(name):
            receipt.notes += remarks_on(asset)
            if receipt.accepted:
                self._queue(asset)
        return receipt

    def _check_new(self, name: str) -> None:
        if not _NAME.fullmatch(name) or name == ALL_ASSETS:
            raise InputError(
                f"{listing([name])} cannot name a stream. Use up to {MAX_NAME} letters, digits, spaces and "
                "_ . - ( ), and begin with a letter or digit."
            )
        if len(self.register.rows.assets) >= self.max_streams:
            raise TooMuch(
                f"The limit of {self.max_streams:,} streams is reached. Delete one, or raise --max-streams."
            )

    def _queue(self, asset: AssetEntry) -> None:
        if asset.name not in self._due:
            if self.watch.is_due(asset):
                self._behind.pop(asset.name, None)
                self._due[asset.name] = time.monotonic()
            else:
                self._behind[asset.name] = None

    def _unqueue(self, names: Sequence[str]) -> dict[str, float | None]:
        """With since when each was due."""
        self._waiting.difference_update(names)
        return {name: self._behind.pop(name, None) or self._due.pop(name, None) for name in names}

    def _advance(self, names: Sequence[str], silent: bool = False, replay: bool = False) -> None:
        known, raised = self.register.rows.assets, self.register.alarms.raised
        self._answered |= (due := self._unqueue(names))
        assets = [known[name] for name in names if name in known]
        answered = self.watch.advance(assets, silent, replay)
        for asset in assets:
            if asset.changed is not None:
                self._behind[asset.name] = None
            if not silent and (asset.tagged or asset.answered != asset.newest):
                self._waiting.add(asset.name)
        for name in answered:
            self.on_answered(time.monotonic() - (due[name] or time.monotonic()))
        windows = sum(len(found.end) for found in answered.values())
        self.counts.update(windows=windows, alarms=self.register.alarms.raised - raised)

    def _has_spare_time(self) -> bool:
        return self._spare_since < time.monotonic()

    def _use_spare_time(self, names: list[str] | None = None) -> None:
        """On the streams whose rows complete no window or came late, the oldest first."""
        assets, queue = self.register.rows.assets, list(self._behind) if names is None else names
        while queue and self._has_spare_time():
            late = [name for name in queue[:_AT_ONCE] if name in assets and assets[name].changed is not None]
            chosen, began = late[:1] or queue[:_AT_ONCE], time.monotonic()  # a replay may take long
            self._advance(chosen, replay=True)
            queue = [name for name in queue if name not in {*chosen}]
            saved_since = max(self._spare_since, began - _MOST_SPARE_S / _SPARE_SHARE)
            self._spare_since = saved_since + (time.monotonic() - began) / _SPARE_SHARE

    def _is_silent(self, asset: AssetEntry) -> bool:
        longest = patience(asset, self._wait) / SECOND
        longest = min(longest, _LONGEST_SILENCE_S) if self._wait is None else longest
        return time.time() - max(asset.heard, self._listening_since) > longest
