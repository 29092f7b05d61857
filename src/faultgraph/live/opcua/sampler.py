"""One stream's changes as rows on the model's step. Times are nanoseconds.

A server tells only of changes. Unlike a tag in a file, a node that is silent is therefore known to keep its
value, for as long as the server is heard from. A row takes each node's last value at or before its time.
"""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

from faultgraph.data.resampling import ON_CHANGE_GAP_STEPS
from faultgraph.data.times import NO_TIME, SECOND

Change = tuple[int, str, Any]  # its time, its node's heading, and its value or None
Row = dict[str, Any]

_GRACE = 3 * SECOND  # for other nodes' changes of the same time
_QUIET_STEPS, _LEAST_QUIET = 2, 5 * SECOND  # after the last change, from which rows go by the clock
_LEAST_GAP = 10 * SECOND
_TIME = itemgetter(0)


class Sampler:
    def __init__(self, step: int, wait: int = 0, last: Row | None = None) -> None:
        """It goes on from the `last` row that was stored. Changes may come later than others by `wait`."""
        self._step, self._wait = step, wait
        self.gap = max(ON_CHANGE_GAP_STEPS * step, _LEAST_GAP)  # with no word for longer, time has a break
        self._quiet = max(_QUIET_STEPS * step, _LEAST_QUIET)
        self._held: Row = dict(last or {})
        self.reached: int = self._held.pop("time", NO_TIME)  # all rows up to here are made
        self._changes: list[Change] = []  # not yet in `_held`
        self._found: list[Change] = []  # the values at the time of subscribing
        self._newest: int | None = None  # of the changes since then
        self._newest_at = 0  # when that came, by the count of `rows`
        self._clocks: deque[tuple[int, int]] = deque()  # lately: by that count, and the stream's own time

    def begin(self, found: list[Change]) -> None:
        """The values `found` on subscribing do not set the stream's clock, as they may be from long ago."""
        self._found, self._newest, self._newest_at = found, None, 0
        self._clocks.clear()

    def add(self, changes: list[Change]) -> None:
        self._changes += changes

    def rows(self, changes: list[Change], elapsed: int, server_time: int) -> Iterator[Row]:
        """Take the changes that came when so much time had `elapsed` since subscribing."""
        if self._newest is None:
            if not changes and elapsed < self._quiet:
                return
            first = min(map(_TIME, changes), default=server_time)
            # They are known to hold together only from the last of them on.
            since = min(max(map(_TIME, self._found), default=first), first)
            self.add([(since, heading, value) for _, heading, value in self._found])
            self._newest, self._newest_at = first, elapsed - self._quiet * (not changes)
        if (newest := max(map(_TIME, changes), default=NO_TIME)) > self._newest:
            self._newest, self._newest_at = newest, elapsed
        self.add(changes)
        self._clocks.append((elapsed, self._newest + max(elapsed - self._newest_at - self._quiet, 0)))
        while elapsed - self._clocks[0][0] >= _GRACE:
            yield from self.until(self._clocks.popleft()[1] - self._wait)

    def until(self, time: int) -> Iterator[Row]:
        """The rows up to that time. A change that comes after its row was made counts from the next."""
        self._changes.sort(key=_TIME)
        due = bisect_right(self._changes, time, key=_TIME)
        settled, self._changes = self._changes[:due], self._changes[due:]
        for changed, heading, value in settled:
            if changed - 1 > self.reached:
                yield from self._hold(changed - 1)
            self._held[heading] = value
        yield from self._hold(time)

    def _hold(self, time: int) -> Iterator[Row]:
        first, self.reached = self.reached + 1, max(self.reached, time)
        if time - first < self.gap and any(value is not None for value in self._held.values()):
            for tick in range(-(-first // self._step) * self._step, time + 1, self._step):
                yield {"time": tick} | self._held
