"""The reader's rule for putting rows on a step, applied as the rows arrive."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from faultgraph.data.recording import Logged
from faultgraph.data.resampling import GAP_STEPS, JITTER
from faultgraph.data.sampling import usual_step


class Row(NamedTuple):
    time: int  # nanoseconds
    values: np.ndarray
    opens: bool = False  # it is the first after a break in time


@dataclass
class Grid:
    """Rows keep their own times until one is off the step. A short gap holds the row before it.

    Without a `step`, the first `sample` rows settle it.
    """

    step: int | None
    sample: int
    waiting: list[Row] = field(default_factory=list)  # for the step to be settled
    last: Row | None = None  # as it was logged
    tick: int | None = None  # the newest time given out since the last break
    even: bool = True

    def place(self, time: int, values: np.ndarray) -> Iterator[Row]:
        """The rows on the step that this logged row settles."""
        self.waiting.append(Row(time, values.copy()))  # a view would keep its whole batch alive
        if self.step is None and len(self.waiting) >= self.sample:
            step, _ = usual_step(Logged((np.array([row.time for row in self.waiting]),), (), on_change=False))
            self.step = None if step is None else step.value
        while self.step and self.waiting:
            row = self.waiting.pop(0)
            if self.last is None or row.time - self.last.time > GAP_STEPS * self.step:
                self.tick, self.even = None, True
            else:
                for tick in self._ticks(self.last.time, row.time, self.step):
                    yield Row(tick, (row if tick == row.time else self.last).values, opens=self.tick is None)
                    self.tick = tick
            self.last = row

    def _ticks(self, before: int, time: int, step: int) -> list[int]:
        """A stretch's first row is placed only with its second, which tells whether the rows are even."""
        steps = (time - before + step // 2) // step
        self.even &= steps > 0 and abs(time - before - steps * step) <= int(step * JITTER)
        if self.even:
            return [*range(before if self.tick is None else before + step, before + steps * step, step), time]
        return list(
            range(-(-before // step) * step if self.tick is None else self.tick + step, time + 1, step)
        )
