"""A model at work on a register: rows come in, and windows and alarms are stored.

The kept rows are the truth, and the engine's memory of them is a cache. Where that is missing or out of date,
as after late rows or with another model, it is made anew from a checkpoint or from the rows alone.
"""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple
from weakref import WeakKeyDictionary

from faultgraph.data import NORMAL, match_sensors
from faultgraph.data.clock import UNTIMED, Clock
from faultgraph.data.names import listing
from faultgraph.data.resampling import JITTER
from faultgraph.data.times import FOREVER, NO_TIME
from faultgraph.data.windows import check_window
from faultgraph.errors import InputError
from faultgraph.register import reconciling
from faultgraph.register.admission import Receipt, admit
from faultgraph.register.alarm import Alarm
from faultgraph.register.entries import AssetEntry, Form
from faultgraph.register.follower import Follower
from faultgraph.register.kept_rows import BLOCK_ROWS, KEEP_ROWS
from faultgraph.register.ordering import passable
from faultgraph.register.rows import Columns, RawReadings
from faultgraph.register.schema import one
from faultgraph.register.state import Register
from faultgraph.register.windows import SERVED
from faultgraph.runtime.alarms.statement import Drafts, is_suspect, statements
from faultgraph.runtime.model import Model
from faultgraph.runtime.streams.checkpoint import (
    dump_checkpoint,
    engine_fingerprint,
    fingerprint,
    load_checkpoint,
)
from faultgraph.runtime.streams.follow import Answered, joined
from faultgraph.runtime.streams.stream import Due, Finding, answer

_SUSPECT_WINDOWS, _ALARM_WINDOWS = 4, 32  # that another model answers again, beyond what it must remember
_CALM_WINDOWS = 8  # normal ones, which end an alarm that the engine has too few rows to find again
_SLOTS, _THINNING = 4, 4  # an asset keeps its last checkpoint, and the last of each 4th, 16th and 64th


class Delivery(NamedTuple):
    """How some rows came."""

    clock: Clock
    form: Form = "rows"
    max_gap: int | None = None
    by_files: bool = False
    paths: Mapping[str, str] | None = None  # by sensor, the gateway's tag that feeds it, if that is news


class Rerun(NamedTuple):
    since: int  # the first tick whose answers may change
    same_model: bool


@dataclass
class _Following:
    follower: Follower
    replay: Rerun | None = None  # until its statements have been matched with the stored alarms
    alarmed: bool = True  # whether the asset may have an open alarm
    saved: int = 0  # the rows that the follower had taken at its last checkpoint
    drafts: Drafts = field(default_factory=dict)


def columns_of(model: Model) -> Columns:
    return Columns(model.sensors.names, tuple(model.sensors.units.get(n, "") for n in model.sensors.names))


def check_sensors(register: Register, wanted: Columns) -> None:
    """A model may gain or lose a few sensors."""
    kept = register.rows.columns.sensors
    shared = sum(place is not None for place in match_sensors(wanted.sensors, kept))
    if register.rows.assets and (3 * shared < 2 * len(wanted.sensors) or 2 * shared < len(kept)):
        raise InputError(
            f"The model seems to be another plant's: it reads {listing(wanted.sensors)}, and the state holds "
            f"{listing(kept)}. Give it a --state of its own."
        )


class Watch:
    """It is made and used inside `register.writing()`. If rows are `final`, late ones are set aside."""

    def __init__(
        self,
        register: Register,
        model: Model,
        stride: int | None = None,
        wait: int | None = None,
        keep_rows: int | None = None,
        final: bool = False,
    ) -> None:
        check_window(model.window, stride)
        self.register, self.model, self.stride = register, model, stride or model.window
        self.wait, self.final, self.fingerprint = wait, final, fingerprint(model)
        self.keep_rows = keep_rows or register.fact("keep_rows", KEEP_ROWS)
        self.memory = model.memory
        self.columns = columns_of(model).with_units_of(register.rows.columns)
        made_with = f"{engine_fingerprint()} {self.fingerprint} {self.stride}"
        self._made_with = hashlib.sha256(made_with.encode()).hexdigest()[:16]
        # An entry is replaced when a transaction fails or another program writes, and its memory goes too.
        self._following: WeakKeyDictionary[AssetEntry, _Following] = WeakKeyDictionary()
        check_sensors(register, self.columns)
        register.rows.use(self.columns)
        register.set_fact("states", model.states)

    def admit(self, name: str, readings: RawReadings, delivery: Delivery) -> Receipt:
        """Keep an asset's rows. `advance` answers them."""
        kept, (clock, form, max_gap, by_files, paths) = self.register.rows, delivery
        if not readings.size:
            return Receipt()
        if (asset := kept.assets.get(name)) is None:
            step = 1 if clock == UNTIMED else self.model.sensors.step_ns if clock.timed else None
            kept.save(
                asset := AssetEntry(name, clock, form, step, max_gap, by_files, made_with=self._made_with)
            )
        elif (clock, by_files) != (asset.clock, asset.by_files):
            asset.clock, asset.by_files = asset.clock.joined(clock), by_files
            kept.save(asset)
        if paths:
            asset.paths |= paths
            kept.save(asset)
        if max_gap != asset.max_gap:
            asset.max_gap = max_gap
            self._go_back(asset, int(readings.times.min()), NO_TIME)
        if form != "rows" and not asset.tagged:  # all its rows are now read as tags
            asset.form = form
            self._go_back(asset, int(readings.times.min()), NO_TIME)
        following = self._following.get(asset)
        cursor = following.follower.cursor if following else asset.newest
        final = cursor if self.final or not asset.clock.timed else None
        readings = readings.as_tags() if asset.tagged else readings
        if not readings.size:
            return Receipt()
        receipt, first = admit(kept, asset, readings, self.model.window, final)
        if first is not None and cursor is not None and first <= cursor and final is None:
            self._go_back(asset, first, first)
        return receipt

    def is_current(self, asset: AssetEntry) -> bool:
        """Whether this model gave its latest answers."""
        return asset.made_with == self._made_with

    def is_due(self, asset: AssetEntry) -> bool:
        """Whether its rows may complete a window."""
        latest = self.register.windows.latest(asset.name)
        if latest is None or asset.front is None:
            return True
        if not asset.clock.timed:
            return asset.rows > latest.end + self.stride
        return asset.front - latest.end >= (self.stride - JITTER) * (asset.step or 0)

    def is_suspect(self, asset: AssetEntry) -> bool:
        following = self._following.get(asset)
        return following is not None and is_suspect(following.follower.stream)

    def advance(
        self, assets: Sequence[AssetEntry], silent: bool = False, replay: bool = True, threads: int = 1
    ) -> dict[str, Answered]:
        """Give the engine the rows that need wait no longer, store what it finds, and give the new windows.

        If the assets are `silent`, nothing more is coming for now. Unless they may `replay`, rows that came
        late are left for another time.
        """
        assets = [asset for asset in assets if asset.step]
        findings: dict[str, list[Finding]] = defaultdict(list)
        due = (windows for asset in assets for windows in self._take(asset, silent, replay))
        for finding in answer(self.model, due, threads):
            findings[finding.stream.name].append(finding)
        found = {asset.name: self._record(asset, findings[asset.name]) for asset in assets}
        for asset in assets if silent else ():
            self.register.rows.save(asset)
        return {name: windows for name, windows in found.items() if windows}

    def release(self, asset: AssetEntry) -> None:
        """Save its memory, and let go of it."""
        if (following := self._following.pop(asset, None)) and following.saved != following.follower.taken:
            self._save_checkpoint(asset, following)

    def _go_back(self, asset: AssetEntry, changed: int, valid_until: int) -> None:
        asset.changed = changed if asset.changed is None else min(asset.changed, changed)
        query = "DELETE FROM checkpoints WHERE asset = ? AND cursor >= ?"
        self.register.db.execute(query, (asset.name, valid_until))
        self.register.rows.save(asset)
        if valid_until == NO_TIME:
            self._following.pop(asset, None)

    def _take(self, asset: AssetEntry, silent: bool, replay: bool) -> Iterator[Due]:
        following = self._following.get(asset)
        if following is None or (replay and asset.changed is not None):
            following, readings = self._restored(asset)
            self._following[asset] = following
        else:
            cursor = following.follower.cursor
            readings = self.register.rows.between(asset, NO_TIME if cursor is None else cursor + 1)
        follower, times = following.follower, readings.instants()
        count = passable(asset, times, follower.cursor, self.wait, silent)
        if asset.answered is not None and count < len(times) and follower.cursor != asset.answered:
            # What the engine has had before does not wait again.
            believed = passable(asset, times, follower.cursor, self.wait, silent=asset.doubted is None)
            count = max(count, min(believed, int(times.searchsorted(asset.answered, "right"))))
        if count < len(times):
            readings = readings.between(last=int(times[count]) - 1)
        yield from follower.take(self.model, asset, readings, silent)
        asset.answered = follower.cursor
        if asset.doubted is not None and follower.cursor is not None and follower.cursor >= asset.doubted:
            asset.doubted = None

    def _restored(self, asset: AssetEntry) -> tuple[_Following, RawReadings]:
        """From the last checkpoint that holds, or from none; and the rows after it."""
        register, same_model, changed = self.register, self.is_current(asset), asset.changed
        latest = register.windows.latest(asset.name)
        ends = [latest.end if latest else None, asset.answered if asset.clock.timed else None]
        since = max((end for end in ends if end is not None), default=NO_TIME) + 1
        if changed is not None:
            since, asset.changed = min(since, changed), None
            register.windows.cut(asset.name, since)
        query = "SELECT content FROM checkpoints WHERE asset = ? ORDER BY cursor DESC LIMIT 1"
        content = one(register.db, query, asset.name) if same_model else None
        if (
            content
            and isinstance(follower := load_checkpoint(content), Follower)
            and follower.cursor is not None
        ):
            replay = None if changed is None else Rerun(since, True)
            readings = register.rows.between(asset, follower.cursor + 1)
            return _Following(follower, replay, saved=follower.taken), readings
        register.db.execute("DELETE FROM checkpoints WHERE asset = ?", (asset.name,))
        if asset.clock.timed:
            asset.step = self.model.sensors.step_ns or asset.step
        asset.made_with = self._made_with
        register.rows.save(asset)
        first = NO_TIME if same_model else self._lead_in(asset, since)
        if asset.clock.timed:
            readings = register.rows.between(asset, first)
        else:
            readings = register.rows.newest(asset, wanted := asset.rows - max(first, 0))
            readings = readings.only(slice(-wanted, None))
        follower = Follower.new(self.model, asset, self.columns, self.stride, asset.rows - readings.size)
        return _Following(follower, Rerun(since, same_model) if since > NO_TIME + 1 else None), readings

    def _lead_in(self, asset: AssetEntry, since: int) -> int:
        """Where another model begins: early enough to find an open alarm, and where a window did."""
        alarmed = one(self.register.db, "SELECT 1 FROM alarms WHERE asset = ? AND open", asset.name)
        step = (asset.step or 1) if asset.clock.timed else 1
        rows = self.memory + self.model.window * (_ALARM_WINDOWS if alarmed else _SUSPECT_WINDOWS)
        first = max(since - rows * step, NO_TIME)
        start = self.register.windows.start_before(asset.name, first)
        if start is None or start < first - rows * step:
            return NO_TIME if asset.rows <= 4 * rows else first
        return start - int(JITTER * step)

    def _record(self, asset: AssetEntry, findings: list[Finding]) -> Answered | None:
        following, log = self._following[asset], self.register.alarms
        follower, replay = following.follower, following.replay
        windows = self._store_windows(asset, findings, replay) if findings else None
        ended = [alarm for finding in findings for alarm in finding.ended]
        said = statements(self.model, follower.stream, ended, following.drafts)
        if replay:
            reconciling.after_replay(log, asset.name, said, (follower.first or 0, follower.tick), *replay)
        elif said:
            reconciling.go_on(log, asset.name, said, follower.tick)
        if replay or said or following.alarmed:
            following.alarmed = reconciling.end_carried(
                log, asset.name, lambda alarm: self._has_missed(asset, follower, alarm)
            )
        following.replay = None
        # Assets that began together must not all be saved in the same second.
        shift = zlib.crc32(asset.name.encode())
        if replay or (follower.taken + shift) // BLOCK_ROWS > (following.saved + shift) // BLOCK_ROWS:
            self._save_checkpoint(asset, following)
        return windows

    def _store_windows(
        self, asset: AssetEntry, findings: list[Finding], replay: Rerun | None
    ) -> Answered | None:
        """Those that were stored before the engine's memory was restored stay. Gives the new ones."""
        windows, latest = joined(self.model, findings), self.register.windows.latest(asset.name)
        if latest and len(windows.end) and windows.end[0] <= latest.end:
            windows = windows.between(latest.end + 1, FOREVER)
        if replay and len(windows.end) and windows.end[0] < replay.since:  # an old state did not keep them
            self._add_windows(asset, windows.between(NO_TIME, replay.since - 1), SERVED)
            windows = windows.between(replay.since, FOREVER)
        if not len(windows.end):
            return None
        self._add_windows(asset, windows, None if asset.by_files else SERVED)
        return windows

    def _add_windows(self, asset: AssetEntry, windows: Answered, run: int | None) -> None:
        failed = windows.answers.failed[-1]
        block = {name: column.tolist() for name, column in windows.columns(self.model).items()}
        self.register.windows.add(
            asset.name, block, tuple(compress(self.columns.sensors, failed.tolist())), run
        )

    def _has_missed(self, asset: AssetEntry, follower: Follower, alarm: Alarm) -> bool:
        """Whether the engine has had rows enough to find an alarm that was raised before it began."""
        if follower.first is None:
            return False
        if follower.first <= alarm.statement.start:
            return True
        if follower.taken >= self.memory + _ALARM_WINDOWS * self.model.window:
            return True
        answers = [window["fault"] for window in self.register.windows.read(asset.name, _CALM_WINDOWS)]
        return answers == [NORMAL] * _CALM_WINDOWS

    def _save_checkpoint(self, asset: AssetEntry, following: _Following) -> None:
        register, follower = self.register, following.follower
        if asset.changed is not None or follower.cursor is None:
            return
        asset.checkpoints, following.saved = asset.checkpoints + 1, follower.taken
        slot = max(slot for slot in range(_SLOTS) if asset.checkpoints % _THINNING**slot == 0)
        cells = asset.name, slot, follower.cursor, dump_checkpoint(follower)
        register.db.execute("REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", cells)
        register.rows.save(asset)
        if register.rows.prune(asset, self.keep_rows) and asset.dropped is not None:
            query = "DELETE FROM checkpoints WHERE asset = ? AND cursor < ?"
            register.db.execute(query, (asset.name, asset.dropped))
            register.windows.prune(
                asset.name, asset.dropped if asset.clock.timed else follower.tick - self.keep_rows
            )
