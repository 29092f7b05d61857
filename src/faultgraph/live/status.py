"""How each stream stands now."""

import time
from collections import Counter
from dataclasses import dataclass
from typing import Literal, get_args

from faultgraph.data import NO_DATA, NORMAL, UNFAMILIAR
from faultgraph.data.resampling import GAP_STEPS
from faultgraph.register.admission import remarks_on
from faultgraph.register.entries import AssetEntry
from faultgraph.register.lines import spoken
from faultgraph.register.silence import OVERDUE_S, reached_by, why_unseen
from faultgraph.register.watch import Watch

State = Literal["alarm", "stale", "no_data", "suspect", "unfamiliar", "waiting", "normal"]
STATES: tuple[State, ...] = get_args(State)  # the most urgent first

_TIMELINE_WINDOWS = 48
_LEAST_PATIENCE_S = 10
_UNTIMED_STEP_S = 60
_OF_WINDOWS: dict[str, State] = {NORMAL: "normal", NO_DATA: "no_data", UNFAMILIAR: "unfamiliar"}
_QUIET = None, False, False


@dataclass(frozen=True)
class StreamStatus:
    name: str
    state: State
    fault: str | None  # of the most urgent open alarm, or its verdict; a stale stream can have one too
    unacknowledged: bool  # an open alarm is
    missed: bool  # an alarm has ended, and is not acknowledged
    spoken: str  # that fault in words
    silent_s: float  # since its last new row came
    rows: int  # taken in all
    failed_sensors: tuple[str, ...]
    timeline: list[str]  # the answers of its latest windows
    notes: list[str]  # what its sender should mend


class StreamStates:
    """The streams at one moment. It is made and used inside one transaction."""

    def __init__(self, watch: Watch, stale_after_s: float | None) -> None:
        self._watch, self._register, self._stale_after_s = watch, watch.register, stale_after_s
        self.assets, self._now = watch.register.rows.assets, time.time()
        self._alarms = watch.register.alarms.by_asset()
        self._reached = reached_by(a.answered for a in self.assets.values() if a.by_files and a.answered)

    def is_stale(self, asset: AssetEntry) -> bool:
        """By default after a silence that would be a break in time. For a daily job, as in its ranking."""
        silence = self._now - asset.heard
        if asset.by_files:
            seen = asset.clock, asset.answered, (asset.answered or 0, NORMAL), self._reached
            return silence > OVERDUE_S or bool(why_unseen(self._watch.model, self._watch.stride, *seen))
        step_s = asset.step / 1e9 if asset.step and asset.clock.timed else _UNTIMED_STEP_S
        return silence > (self._stale_after_s or max(GAP_STEPS * step_s, _LEAST_PATIENCE_S))

    def state(self, asset: AssetEntry) -> State:
        if self.is_stale(asset):
            return "stale"
        if self._alarms.get(asset.name, _QUIET)[0]:
            return "alarm"
        latest = self._register.windows.latest(asset.name)
        if latest is None or (asset.resumed is not None and asset.resumed > latest.end):
            return "waiting"
        return _OF_WINDOWS.get(latest.answer, "suspect")

    def status(self, asset: AssetEntry, with_timeline: bool = True) -> StreamStatus:
        windows, latest = self._register.windows, self._register.windows.latest(asset.name)
        newest = windows.read(asset.name, _TIMELINE_WINDOWS) if with_timeline else ()
        return StreamStatus(
            asset.name,
            self.state(asset),
            *(alarms := self._alarms.get(asset.name, _QUIET)),
            spoken=spoken(alarms[0] or ""),
            silent_s=round(self._now - asset.heard, 1),
            rows=asset.rows,
            failed_sensors=latest.failed if latest else (),
            timeline=[window["fault"] for window in newest][::-1],
            notes=remarks_on(asset) + self._on_its_history(asset),
        )

    def counts(self) -> dict[State, int]:
        found = Counter(map(self.state, self.assets.values()))
        return {state: found[state] for state in STATES}

    def named_like(self, search: str) -> list[AssetEntry]:
        wanted = search.casefold().strip()
        return [asset for name, asset in self.assets.items() if wanted in name.casefold()]

    def listed(self, state: State | None, search: str) -> list[AssetEntry]:
        """The most urgent first. Those in alarm are in the order of their alarms."""
        places = {name: place for place, (name, (fault, *_)) in enumerate(self._alarms.items()) if fault}
        found = [(self.state(asset), asset) for asset in self.named_like(search)]
        found.sort(
            key=lambda pair: (STATES.index(pair[0]), places.get(pair[1].name, len(places)), pair[1].name)
        )
        return [asset for its_state, asset in found if state in (None, its_state)]

    def _on_its_history(self, asset: AssetEntry) -> list[str]:
        model = self._watch.model
        if not model.fleet or model.asset(asset.name).history != "none":
            return []
        return [
            "The model has no history of this asset, and sees only gross faults. `faultgraph adapt` adds it."
        ]
