"""Bringing a stream back from the state: as it was, or for another model."""

import logging
from collections import deque
from dataclasses import dataclass

import pandas as pd

from faultgraph.data import match_sensors
from faultgraph.data.resampling import JITTER
from faultgraph.live.answering import open_alarms
from faultgraph.live.clock import LOCAL
from faultgraph.live.feed import TIMELINE_WINDOWS, Feed
from faultgraph.live.ordering import Pace
from faultgraph.live.state import memory
from faultgraph.live.state.alarms import Stored
from faultgraph.live.state.rows import Layout, Rows
from faultgraph.live.state.store import Store
from faultgraph.live.state.zones import place_in_zone
from faultgraph.live.verdicts import note_verdict
from faultgraph.runtime.alarms import PROBLEMS, Alarm
from faultgraph.runtime.model import Model
from faultgraph.runtime.stream import answer

_SUSPECT_WINDOWS, _ALARM_WINDOWS = 4, 32  # window lengths that another model answers again, at most
_log = logging.getLogger(__name__)


@dataclass
class Recovery:
    store: Store
    model: Model
    stride: int
    pace: Pace

    def restored(self, name: str, heard: float, entrance: str) -> Feed:
        """The stream as this model left it."""
        feed = self._new(name, heard, entrance)
        if checkpoint := self.store.checkpoint(name):
            memory.load_checkpoint(feed, checkpoint)
        if tracker := self.store.tracker(name):
            memory.load_tracker(feed, tracker)
        rows = self.store.rows.unfolded(name)
        deque(feed.take(rows.times, rows.values, self.model, self.pace), 0)  # their answers are stored
        return feed

    def rebuilt(self, name: str, heard: float, entrance: str, before: Layout, zone: str | None) -> Feed:
        """The stream for a model that has not seen it, from its last rows. Its windows stay as they are.

        An open alarm goes on, with all that was said of it, if this model finds it too. Otherwise it ends.
        """
        feed, store, layout = self._new(name, heard, entrance), self.store, self.store.rows.layout
        feed.entrance.convert(
            len(layout.sensors),
            match_sensors(layout.sensors, before.sensors),
            lambda values: before.converted(values, layout),
            self.pace.step,
        )
        if zone and feed.clock == LOCAL:
            if place_in_zone(store, name, feed.entrance, zone):
                self._follow_rows(feed)
            else:
                _log.warning(
                    'The stream "%s" has times that do not exist in %s, and stays without a zone.', name, zone
                )
        standing = store.alarms.stored(stream=name, open=True)
        troubled = bool(standing or store.tracker(name))
        rows = self._last_rows(feed, _ALARM_WINDOWS if standing else _SUSPECT_WINDOWS * troubled)
        feed.taken = store.rows.count(name) - len(rows.times)
        due = feed.take(rows.times, rows.values, self.model, self.pace)
        deque(answer(self.model, due) if troubled else due, 0)
        self._hand_over(feed, standing)
        store.save_streams([(name, feed.heard, memory.dump_entrance(feed.entrance))])
        store.save_checkpoint(name, memory.dump_checkpoint(feed))
        store.save_tracker(name, memory.dump_tracker(feed))
        return feed

    def _new(self, name: str, heard: float, entrance: str) -> Feed:
        feed = Feed.new(name, self.model, self.stride, memory.load_entrance(entrance))
        tail = self.store.rows.tails.get(name)
        feed.heard = max(heard, tail.heard if tail else 0)
        feed.timeline.extend(self.store.faults(name, TIMELINE_WINDOWS))
        feed.engine.tracker.count = self.store.alarms.last_number(name)
        self._follow_rows(feed)
        return feed

    def _follow_rows(self, feed: Feed) -> None:
        """An entrance in which nothing waits is not saved anew."""
        times = self.store.rows.numbered(feed.name, self.store.rows.count(feed.name) - 2).times.tolist()
        if times and feed.entrance.tags is None:
            feed.entrance.newest, feed.entrance.interval = times[-1], times[-1] - times[0]

    def _last_rows(self, feed: Feed, windows: int) -> Rows:
        """Enough for so many windows, from a row that keeps the next ones in step with the stored ones."""
        model, kept, name = self.model, self.store.rows, feed.name
        timed, count = feed.clock.timed, kept.count(name)
        step = (model.sensors.step_ns or feed.entrance.interval or 1) if timed else 1
        newest = kept.numbered(name, count - 1).times.tolist() if timed else [count - 1]
        end = self.store.last_window(name) or 0
        if newest and not 0 <= newest[0] - end <= (self.stride + model.window) * step:
            end = newest[0]
        strides = -(-(model.span + windows * model.window) // self.stride)
        first = end - (model.window - 1 + strides * self.stride) * step
        return kept.between(name, first - int(JITTER * step)) if timed else kept.numbered(name, first)

    def _hand_over(self, feed: Feed, standing: list[Stored]) -> None:
        tracker, log = feed.engine.tracker, self.store.alarms
        found = [alarm for alarm in (*tracker.faults.values(), *tracker.problems) if alarm.raised is not None]
        verdict = None
        for exact in True, False:
            for stored in list(standing):
                if alarm := next((alarm for alarm in found if _is_the_same(alarm, stored, exact)), None):
                    standing.remove(stored)
                    found = [other for other in found if other is not alarm]
                    (line,) = log.lines(id=stored.id)
                    raised = line["raised"]
                    alarm.number, alarm.start = stored.number, stored.first
                    alarm.raised = pd.Timestamp(raised).value if isinstance(raised, str) else raised
                    verdict = verdict if alarm.subjects else stored.verdict or verdict
        for stored in standing:
            log.end(stored.id)
        if verdict:
            note_verdict(self.model, feed, verdict)
        for told in open_alarms(self.model, [feed]):
            log.save(told)


def _is_the_same(alarm: Alarm, stored: Stored, exact: bool) -> bool:
    """Without a verdict, a fault may change its name."""
    if exact:
        return alarm.fault in (stored.fault, stored.verdict)
    return stored.verdict is None and alarm.fault not in PROBLEMS and stored.fault not in PROBLEMS
