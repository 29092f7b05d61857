"""A daily job: the register fed by files, and then asked for its news."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from faultgraph.data import Recording
from faultgraph.data.clock import LOCAL, clock_of
from faultgraph.data.matching import select
from faultgraph.data.names import counted, listing
from faultgraph.diagnosis.costs import Tariff
from faultgraph.diagnosis.past import pasts
from faultgraph.diagnosis.result import Diagnosis, assemble
from faultgraph.diagnosis.sources import Reading
from faultgraph.diagnosis.tally import tallied
from faultgraph.errors import InputError
from faultgraph.io.sources import Bookmark, Source
from faultgraph.parallel import Progress, cores, one_thread_each
from faultgraph.register.admission import remarks_on
from faultgraph.register.alarm import Alarm
from faultgraph.register.entries import ONLY_PLANT, AssetEntry
from faultgraph.register.grouping import regroup
from faultgraph.register.recordings import kept_recording
from faultgraph.register.rows import RawReadings
from faultgraph.register.runs import News, gather_news, mark_reported
from faultgraph.register.silence import LOST_AFTER, OVERDUE_S, reached_by, why_unseen
from faultgraph.register.state import TURN_S, Register
from faultgraph.register.watch import Delivery, Watch, columns_of
from faultgraph.register.windows import Block
from faultgraph.register.zones import in_zone, place_in_zone
from faultgraph.runtime.alarms.statement import PROBLEMS
from faultgraph.runtime.explaining.volumes import volumes
from faultgraph.runtime.explaining.waste import Waste, waste
from faultgraph.runtime.model import Model
from faultgraph.runtime.streams.follow import Failure, Followed, absent_from, failures, is_excused, joined

# In one transaction, for which a service that shares the register must wait
_ASSETS_AT_ONCE, _READINGS_AT_ONCE = 50, 500_000
_MOST_REMARKS = 10


@dataclass
class _Delivered:
    """What this run's files have brought of one asset."""

    first: int
    last: int
    files: list[tuple[int, str]] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    unfamiliar: Counter[bool] = field(default_factory=Counter)
    suspect: bool = False


@dataclass
class DailyJob:
    model: Model
    stride: int
    reading: Reading
    allow_missing: bool
    keep_readings: bool
    keep_windows: bool
    tariff: Tariff
    notes: Sequence[str] = ()
    _delivered: dict[str, _Delivered] = field(default_factory=dict)
    # How far each asset of a database has been read, and will have been once today's rows are taken
    _bookmarks: dict[str, Bookmark] = field(default_factory=dict)
    _offered: dict[str, Bookmark] = field(default_factory=dict)
    _errors: list[str] = field(default_factory=list)
    _remarks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # the assets of each

    def run(
        self, data: Any, state: str | Path, progress: Progress, write: Callable[[Diagnosis], None]
    ) -> Diagnosis:
        """If nothing can be read, the outputs say so of every asset before that is raised as an error."""
        with closing(Register.open(state, columns_of(self.model))) as register, one_thread_each():
            with register.writing():
                watch = Watch(register, self.model, self.stride)
                self._bookmarks = register.fact("bookmarks", {})
            for recordings in self._batches(data, progress):
                with register.writing():
                    self._take(watch, recordings)
                time.sleep(TURN_S)
            with register.writing():
                register.set_fact("bookmarks", self._bookmarks)
                known = register.rows.assets
                # Those of an old state or an old model, which sent nothing today
                self._advance(watch, [a for a in known.values() if a.by_files and not watch.is_current(a)])
                regroup(register, self.model)
                reached = reached_by(
                    min(sent.last, known[name].answered or sent.last)
                    for name, sent in self._delivered.items()
                )
                news = gather_news(register, reached, self.model.sensors.step_ns or 1)
            with register.reading():
                diagnosis = self._diagnosis(register, news) if register.rows.assets else None
            if diagnosis:
                write(diagnosis)
                with register.writing():
                    mark_reported(register, news)
        if diagnosis is None or not self._delivered:
            raise InputError(self._errors[0] if self._errors else "There are no recordings to read.")
        return diagnosis

    def _batches(self, data: Any, progress: Progress) -> Iterator[list[Recording]]:
        """A plant's files are taken together, and a fleet's a few assets at a time."""
        try:
            sources = self.reading.sources(self.model, data, bookmarks=self._bookmarks)
        except InputError as error:
            self._errors.append(str(error))
            return
        self._offered = {source.origin: source.bookmark for source in sources if source.bookmark}
        groups: Sequence[Sequence[Source]] = [sources]
        if self.model.fleet:
            groups = self.reading.by_asset(self.model, sources) or [[source] for source in sources]
        batch: list[Recording] = []
        for number, group in enumerate(groups, 1):
            recordings, errors = self.reading.each(self.model, group, as_logged=True)
            self._errors += errors
            batch += recordings
            size = sum(recording.values.size for recording in batch)
            if number == len(groups) or len(batch) >= _ASSETS_AT_ONCE or size >= _READINGS_AT_ONCE:
                yield batch
                batch = []
                progress("Diagnosing", number / len(groups))

    def _take(self, watch: Watch, recordings: list[Recording]) -> None:
        register, names = watch.register, []
        for recording in sorted(recordings, key=lambda recording: recording.ticks()[:1].tolist()):
            name = self._asset_of(register, recording)
            try:
                readings, delivery = self._readings(watch, name, recording)
            except InputError as error:
                self._errors.append(str(error))
                continue
            receipt = watch.admit(name, readings, delivery)
            if name in self._delivered and receipt.late > receipt.accepted and not self.model.fleet:
                raise InputError(
                    f"--state follows one plant, and {recording.origin} has other readings for the same "
                    "times as another file. Give each plant its own --state."
                )
            if recording.origin in self._offered:
                self._bookmarks[recording.origin] = self._offered[recording.origin]
            asset = register.asset(name)
            absent = absent_from(self.model, recording)
            # A sensor that has had a column and has none now is dead, and not known to be missing.
            new = asset.rows == receipt.accepted
            asset.absent = tuple(sensor for sensor in absent if new or sensor in asset.absent)
            register.rows.save(asset)
            for remark in *receipt.notes, *remarks_on(asset):
                self._remarks[remark].append(name)
            if asset.newest is not None:
                first = int(readings.times.min())
                last = int(readings.times.max(where=readings.times <= asset.newest, initial=first))
                sent = self._delivered.setdefault(name, _Delivered(first, last))
                sent.first, sent.last = min(sent.first, first), max(sent.last, last)
                sent.files += [] if self.model.fleet else [(first, recording.name)]
                names.append(name)
        self._advance(watch, [register.asset(name) for name in dict.fromkeys(names)])

    def _asset_of(self, register: Register, recording: Recording) -> str:
        known = register.rows.assets
        if self.model.fleet or (recording.asset or recording.name) in known:
            return recording.asset or recording.name
        return next(iter(known)) if len(known) == 1 else ONLY_PLANT

    def _readings(self, watch: Watch, name: str, recording: Recording) -> tuple[RawReadings, Delivery]:
        """As they were logged, so that one day's rows join the next as they would in one file."""
        if recording.times is None or not len(recording):
            raise InputError(f"{recording.origin} has no times, which --state needs to tell what is new.")
        asset, absent = watch.register.rows.assets.get(name), absent_from(self.model, recording)
        known = asset is not None and len(absent) < len(self.model.sensors.names)
        if absent:
            allowed = known or self.allow_missing or is_excused(self.model, name, absent)
            self.model.sensors.conform(replace(recording[:0], step=None), allowed)  # or it says what is wrong
        if stopped := asset and [sensor for sensor in absent if sensor not in asset.absent]:
            self._remarks[f"There is no column for {listing(stopped)} any more."].append(name)
        logged = select(recording, watch.columns.sensors, dict(zip(*watch.columns, strict=True))).as_logged()
        readings, clock = RawReadings.of_log(logged), clock_of(recording.times)
        if asset and asset.clock == LOCAL and (clock.named or self.reading.options.get("timezone")):
            place_in_zone(watch.register, asset, clock.named or self.reading.options["timezone"])
        elif asset and asset.clock.named and clock == LOCAL:
            readings, clock = readings._replace(times=in_zone(readings.times, asset.clock.named)), asset.clock
        elif asset and asset.clock.kind != clock.kind:
            raise InputError(
                f"{recording.origin} has {clock.kind}, and the state has {asset.clock.kind}. "
                "Name the plant's zone with --timezone."
            )
        max_gap = logged.max_gap.value if logged.max_gap else asset.max_gap if asset else None
        return readings, Delivery(clock, "tags" if logged.on_change else "rows", max_gap, by_files=True)

    def _advance(self, watch: Watch, assets: list[AssetEntry]) -> None:
        answered = watch.advance(assets, silent=True, threads=cores())
        for asset in assets:
            if (sent := self._delivered.get(asset.name)) and (windows := answered.get(asset.name)):
                if windows.answers.failed.any():
                    recording, _ = kept_recording(watch.register, asset, int(windows.start[0]))
                    sent.failures += failures(self.model, recording, windows)
                sent.unfamiliar += windows.unfamiliar()
                sent.suspect = watch.is_suspect(asset)
            watch.release(asset)

    def _diagnosis(self, register: Register, news: News) -> Diagnosis:
        model, known = self.model, register.rows.assets
        followed = (
            self._followed(register, asset, register.windows.blocks(news.windows.get(name, [])))
            for name, asset in known.items()
        )
        tallies = [tallied(asset, self.keep_windows) for asset in followed]
        assets = [found.asset for found in tallies]
        seen_by = {asset.name: asset.last_seen for asset in assets if asset.clock.timed and asset.last_seen}
        # Most assets may be silent, or today's files may be a few late ones.
        reached = (
            reached_by(seen_by.values()),
            reached_by(seen_by[n] for n in self._delivered.keys() & seen_by),
        )
        now = max(filter(None, reached), default=None)
        heard = max(asset.heard for asset in known.values())
        overdue = not self._delivered or time.time() - heard > OVERDUE_S
        unseen, lost = {}, []
        for asset in assets:
            seen = asset.last_seen
            if reason := why_unseen(model, self.stride, asset.clock, seen, asset.latest, now):
                unseen[asset.name] = reason
            elif overdue and seen is not None:
                unseen[asset.name] = f"No readings since {asset.clock.moment(seen)}"
            if overdue or (now is not None and seen is not None and now - seen > LOST_AFTER):
                lost.append(asset.name)
        remarks = [f"{listing(names)}: {remark}" for remark, names in self._remarks.items()]
        more = [f"There are {len(remarks) - _MOST_REMARKS:,} more such notes."] * (
            len(remarks) > _MOST_REMARKS
        )
        notes = [*self.notes, *remarks[:_MOST_REMARKS], *more]
        if model.fleet and (never := sorted(model.assets.keys() - known.keys() - {""})):
            notes.append(
                f"The state has had no readings of {counted(len(never), 'asset')}: {listing(never)}."
            )
        wastes = {alarm.id: self._waste(register, alarm) for alarm, _ in news.alarms}
        diagnosis = assemble(
            model,
            tallies,
            news.alarms,
            wastes,
            self.tariff,
            self.stride,
            self._errors,
            unseen,
            notes,
            daily=True,
        )
        if self.keep_readings:
            diagnosis = replace(diagnosis, pasts=pasts(register, model, diagnosis.by_name, diagnosis.records))
        if not lost:
            return diagnosis
        problem = (
            f"{listing(lost)} {'has' if len(lost) == 1 else 'have'} sent nothing new for days. Mend the "
            "export, or let `faultgraph alarms STATE --forget ASSET` remove one that is gone."
        )
        return replace(diagnosis, lost=(problem,))

    def _waste(self, register: Register, alarm: Alarm) -> Waste:
        said, asset = alarm.statement, register.rows.assets.get(alarm.asset)
        if not (asset and asset.step) or said.fault in PROBLEMS:
            return Waste()
        first = said.start - self.model.span * asset.step if self.tariff.units else said.end
        return waste(self.model, kept_recording(register, asset, first, said.end).recording, said)

    def _followed(self, register: Register, asset: AssetEntry, blocks: list[Block]) -> Followed:
        sent, latest, recording = self._delivered.get(asset.name), register.windows.latest(asset.name), None
        windows = joined(self.model, []).columns(self.model)
        if blocks:  # another model may have answered some, with other states
            windows = {
                name: np.concatenate(
                    [np.array(b.get(name) or [None] * len(b["end"]), empty.dtype) for b in blocks]
                )
                for name, empty in windows.items()
            }
        if sent:
            first, last = min([sent.first, *windows["start"][:1]]), max([sent.last, *windows["end"][-1:]])
            recording, _ = kept_recording(register, asset, int(first), int(last))
        return Followed(
            asset.name,
            asset.clock,
            sent.files if sent else [],
            windows,
            [],
            sent.failures if sent else [],
            sent.unfamiliar if sent else Counter(),
            volumes(self.model.sensors, recording) if recording else None,
            recording if self.keep_readings and recording else None,
            asset.front if asset.answered is None else asset.answered,
            latest and (latest.end, latest.answer),
            bool(sent and sent.suspect),
        )
