"""Of which assets nothing is known at the end of the data. Nothing is `normal` that was not seen."""

from collections.abc import Iterable

import numpy as np

from faultgraph.data import NO_DATA
from faultgraph.data.clock import Clock
from faultgraph.data.resampling import GAP_STEPS
from faultgraph.data.times import DAY
from faultgraph.runtime.model import Model

LOST_AFTER = 3 * DAY  # a logger may be away for a day or two
OVERDUE_S = 2 * 86_400  # by the wall clock, since a daily job last brought anything new


def reached_by(last_seen: Iterable[int]) -> int | None:
    """The time that a fleet's data has reached. A few assets' clocks may run ahead."""
    ticks = sorted(last_seen)
    return ticks[int(np.ceil(0.9 * (len(ticks) - 1)))] if ticks else None


def why_unseen(
    model: Model,
    stride: int,
    clock: Clock,
    last_seen: int | None,
    latest: tuple[int, str] | None,
    now: int | None,
) -> str | None:
    """None if its present state is known. `latest` is its last window's end and answer, and `now` a tick."""
    step = model.sensors.step_ns if clock.timed else None
    if step and last_seen is not None and now is not None:
        patience = max(GAP_STEPS, model.window) * step
        if now - last_seen > patience:
            return f"No readings since {clock.moment(last_seen)}"
        if latest and now - latest[0] > patience + (stride + model.window) * step:
            return f"No window has been complete since {clock.moment(latest[0])}"
    if latest is None:
        return "Too few readings for a window"
    return "Most of its sensors are dead or frozen" if latest[1] == NO_DATA else None
