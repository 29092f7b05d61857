"""An asset's last weeks from the register. A daily job's files hold only a day of them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from faultgraph.data import Recording
from faultgraph.data.times import DAY
from faultgraph.register.alarm import Alarm
from faultgraph.register.entries import AssetEntry
from faultgraph.register.recordings import kept_recording
from faultgraph.register.state import Register
from faultgraph.runtime.model import Model

WEEKS = 28 * DAY
_MOST_WINDOWS = 2_000  # a fast plant's past is shorter than those weeks
_MARGIN = 6  # window lengths around an alarm, or a third of its own length if that is more


class Past(NamedTuple):
    recording: Recording
    windows: dict[str, np.ndarray]  # `start` and `end` as ticks, `fault` and `strength`
    earlier: Sequence[Alarm] = ()  # those of that time which this run does not report


def around(model: Model, alarm: Alarm, step: int) -> tuple[int, int]:
    """The first and last tick that show an alarm beside the time before and after it."""
    said = alarm.statement
    margin = max(_MARGIN * model.window * step, (said.end - said.start) // 3)
    return said.start - margin, said.end + margin


def pasts(
    register: Register, model: Model, today: Mapping[str, Recording], reported: Sequence[Alarm]
) -> dict[str, Past]:
    """Of each asset that has times, whether or not it sent rows `today`."""
    alarms, assets = defaultdict(list), register.rows.assets
    for alarm in reported:
        alarms[alarm.asset].append(alarm)
    found = {
        name: _past(register, model, asset, today.get(name), alarms[name]) for name, asset in assets.items()
    }
    return {name: past for name, past in found.items() if past}


def _past(
    register: Register, model: Model, asset: AssetEntry, today: Recording | None, reported: Sequence[Alarm]
) -> Past | None:
    """It reaches back to before the onset of each `reported` alarm, and before `today`'s rows by a span."""
    step, last = asset.step, asset.answered
    if not (asset.clock.timed and step and last):
        return None
    ticks = today.ticks().tolist() if today else []
    first = min(
        last - min(WEEKS, _MOST_WINDOWS * model.window * step) + step,
        *(around(model, alarm, step)[0] for alarm in reported),
        *(tick - model.span * step for tick in ticks[:1]),
        last,
    )
    recording, _ = kept_recording(register, asset, first, max([last, *ticks[-1:]]))
    if not len(recording):
        return None
    first, ids = int(recording.ticks()[0]), {alarm.id for alarm in reported}
    windows = list(takewhile(lambda window: window["start"] >= first, register.windows.read(asset.name)))[
        ::-1
    ]
    types = {"start": np.int64, "end": np.int64, "fault": object, "strength": float}
    alarms = register.alarms.where("asset = ? AND last >= ? AND NOT withdrawn", asset.name, first)
    return Past(
        recording,
        {name: np.array([window.get(name) for window in windows], kind) for name, kind in types.items()},
        [alarm for alarm in alarms if alarm.id not in ids],
    )
