"""What another model makes of a register's kept rows, beside what was said of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from faultgraph.data import NORMAL, UNKNOWN
from faultgraph.data.names import counted, listing
from faultgraph.errors import InputError
from faultgraph.parallel import Progress, one_thread_each
from faultgraph.register.alarm import Alarm
from faultgraph.register.recordings import kept_recording
from faultgraph.register.state import Register
from faultgraph.register.watch import check_sensors, columns_of
from faultgraph.runtime.alarms.statement import PROBLEMS, Statement
from faultgraph.runtime.model import Model
from faultgraph.runtime.streams.follow import Chain, Followed, follow

_MOST_ASSETS, _MOST_ROWS = 200, 10_000  # of each, that are answered again to tell what would have changed
_TRIED_ASSETS, _TRIED_WINDOWS, _FEWEST_WINDOWS = 20, 50, 4
_LEAST_AGREEMENT = 0.25  # of the windows that were normal, for a model to be of the same plant


def changes_on_kept_rows(register: Register, model: Model, progress: Progress) -> list[str]:
    """A sentence for each kind of change. Assets with verdicts are tried first."""
    with register.reading():
        judged = {
            name for (name,) in register.db.execute("SELECT asset FROM alarms WHERE verdict IS NOT NULL")
        }
        names = sorted(register.rows.assets, key=lambda name: name not in judged)
    found: Counter[str] = Counter()
    for done, name in enumerate(tried := names[:_MOST_ASSETS]):
        progress("Trying it on the kept rows", done / len(tried))
        if followed := _answered_again(register, model, name, _MOST_ROWS):
            with register.reading():
                alarms, first = register.alarms.of_asset(name), followed.windows["start"][0]
            _compare([alarm for alarm in alarms if alarm.statement.end >= first], followed.statements, found)
    where = f" of {len(tried):,} of the {len(names):,} assets" if len(tried) < len(names) else ""
    sentences = {
        "false": f"{found['quiet']:,} of {counted(found['false'], 'false alarm')} would not have come.",
        "real": f"{found['named']:,} of {counted(found['real'], 'fault')} would have had the right name, "
        f"where {found['named before']:,} had. {found['missed']:,} would have been missed.",
        "unjudged": f"{found['found again']:,} of {counted(found['unjudged'], 'alarm')} without a "
        "verdict would still have come.",
    }
    return [
        f"On the kept rows{where}, which include those that it has just learned from:",
        *(sentence for kind, sentence in sentences.items() if found[kind]),
        f"{counted(found['more'], 'other alarm')} would have come.",
    ]


def check_same_plant(register: Register, before: Model, model: Model) -> None:
    """Refuse a model that has other sensors or assets, or to which the plant's healthy time looks faulty."""
    with register.reading():
        check_sensors(register, columns_of(model))
        names = list(register.rows.assets)
    refusal, way_out = (
        "The model seems to be another plant's",
        "To serve it all the same, start the service anew.",
    )
    if (known := sorted(before.assets.keys() & names)) and model.assets.keys().isdisjoint(known):
        raise InputError(f"{refusal}: it knows none of {listing(known)}. {way_out}")
    agreed: list[bool] = []
    for name in names[:: len(names) // _TRIED_ASSETS + 1]:
        with register.reading():
            stored = list(register.windows.read(name, _TRIED_WINDOWS))
        rows = model.memory + _TRIED_WINDOWS * before.window
        if followed := _answered_again(register, model, name, rows):
            healthy = [window["end"] for window in stored if window["fault"] == NORMAL]
            nearest = (np.searchsorted(followed.windows["end"], healthy, "right") - 1).clip(0)
            agreed += (followed.windows["fault"][nearest] == NORMAL).tolist()
    if len(agreed) >= _FEWEST_WINDOWS and np.mean(agreed) < _LEAST_AGREEMENT:
        raise InputError(
            f"{refusal}, or to read other units: of {len(agreed):,} recent windows that were normal, it "
            f"finds {sum(agreed):,} so. {way_out}"
        )


def _answered_again(register: Register, model: Model, name: str, rows: int) -> Followed | None:
    """The asset's last rows. None if they fill no window."""
    with register.reading():
        asset, latest = register.rows.assets.get(name), register.windows.latest(name)
        if asset is None or latest is None:
            return None
        step = (asset.step or 1) if asset.clock.timed else 1
        recording, _ = kept_recording(register, asset, latest.end - rows * step)
    if recording.times is not None:  # so that it can be put on another step
        recording = replace(recording, logged=recording.as_logged())
    with one_thread_each():
        followed = follow(
            model, Chain(model.sensors.conform(recording, True), [], asset.absent), model.window
        )
    return followed if followed.latest else None


def _compare(alarms: Sequence[Alarm], said: Sequence[Statement], found: Counter[str]) -> None:
    def overlap(alarm: Alarm, other: Statement) -> bool:
        return alarm.statement.start <= other.end and other.start <= alarm.statement.end

    found["more"] += sum(not any(overlap(alarm, other) for alarm in alarms) for other in said)
    for alarm in alarms:
        of_plant = alarm.statement.fault not in PROBLEMS
        again = {
            other.fault
            for other in said
            if overlap(alarm, other) and (other.fault not in PROBLEMS) == of_plant
        }
        if alarm.false:
            found.update({"false": 1, "quiet": not again})
        elif alarm.verdict and alarm.verdict.fault != UNKNOWN:
            right = alarm.verdict.fault
            found.update({"real": 1, "named": right in again, "missed": not again})
            found["named before"] += alarm.statement.fault == right
        else:
            found.update({"unjudged": 1, "found again": bool(again)})
