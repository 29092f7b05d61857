"""Taking an asset's rows, in whatever order they come. Those that cannot be true are set aside."""

import time
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from faultgraph.data.clock import LOCAL, UNTIMED
from faultgraph.data.names import counted, spell_step
from faultgraph.data.recording import Logged
from faultgraph.data.resampling import JITTER
from faultgraph.data.sampling import usual_step
from faultgraph.data.times import DAY, SECOND
from faultgraph.register.entries import AssetEntry
from faultgraph.register.kept_rows import KeptRows
from faultgraph.register.lines import as_json
from faultgraph.register.ordering import WITNESSES, far, first_doubted, is_wild, longest_silence
from faultgraph.register.rows import RawReadings

OUTCOMES = "accepted", "repeated", "late", "ahead"

_SLOW_ROWS = 8  # so many in a row are no longer rows that went missing


@dataclass(slots=True)
class Receipt:
    """What became of one batch of rows."""

    accepted: int = 0
    repeated: int = 0  # rows that were there already
    late: int = 0  # rows for a time that has other readings already, or that can no longer be answered
    ahead: int = 0  # rows that turned out to be dated far ahead; also such as an earlier batch brought
    notes: list[str] = field(default_factory=list)


def admit(
    kept: KeptRows, asset: AssetEntry, readings: RawReadings, window: int, final: int | None
) -> tuple[Receipt, int | None]:
    """Keep what is new, and tell the time of the earliest. Rows up to `final` are not taken any more."""
    now, receipt = time.time(), Receipt()
    if asset.clock == UNTIMED:
        readings = readings._replace(times=asset.rows + np.arange(readings.size))
    readings, again = readings.distinct()
    if again.size:
        differing = _differs(again.values, readings.values[again.found_in(readings)])
        receipt.repeated += int((~differing).sum())
        _set_aside(kept, asset, again.only(differing), "late", receipt)
    if asset.clock.timed and readings.times[-1] > now * SECOND + DAY:
        wild = is_wild(readings.times, asset.newest, int(now * SECOND))
        _set_aside(kept, asset, readings.only(wild), "ahead", receipt)
        readings = readings.only(~wild)
    newest, added = asset.newest, readings.size
    if added and newest is not None and readings.times[0] <= newest:
        readings = _without_ancient(kept, asset, readings, window, receipt)
        readings, added = _news(kept, asset, readings, final, receipt)
    if not readings.size:
        return receipt, None
    first, front = int(readings.times[0]), int(readings.times[-1])
    receipt.accepted, asset.rows, asset.heard = readings.size, asset.rows + added, now
    asset.front, asset.newest = front, front if newest is None else max(front, newest)
    kept.append(asset, readings)
    if asset.step is None:
        _find_step(kept, asset, window)
    if front < asset.newest or asset.doubted is not None:
        _doubt(kept, asset, window, receipt)
    elif asset.clock.timed and asset.step:
        _note_pace(kept, asset, newest, readings.instants())
    return receipt, first


def remarks_on(asset: AssetEntry) -> list[str]:
    """What its sender should mend."""
    notes = []
    if asset.slow >= _SLOW_ROWS:
        found, wanted = (spell_step(pd.Timedelta(step or 0, "ns")) for step in (asset.interval, asset.step))
        notes.append(f"Rows are {found} apart, and the model expects {wanted}. Send a row every {wanted}.")
    if asset.doubted is not None and asset.newest is not None and asset.front is not None:
        dated, reached = asset.clock.as_sent(asset.newest), asset.clock.as_sent(asset.front)
        notes.append(f"Rows dated up to {dated} wait, as the rows since then have only reached {reached}.")
    return notes


def _differs(sent: np.ndarray, known: np.ndarray) -> np.ndarray:
    """By row. Readings that were converted from another unit may differ in their last digits."""
    return (np.abs(sent - known) > 1e-9 * np.abs(known)).any(axis=1)


def _without_ancient(
    kept: KeptRows, asset: AssetEntry, readings: RawReadings, window: int, receipt: Receipt
) -> RawReadings:
    """A few rows long before any others are from a clock that was reset, and no history that came late."""
    ancient = readings.between(last=(asset.newest or 0) - far(asset))
    if asset.dropped is None and asset.rows >= WITNESSES and 0 < len(ancient.instants()) < window:
        first, last = int(ancient.times[0]), int(ancient.times[-1])
        if not kept.between(asset, first - far(asset), last + far(asset)).size:
            _set_aside(kept, asset, ancient, "ancient", receipt)
            return readings.between(last + 1)
    return readings


def _news(
    kept: KeptRows, asset: AssetEntry, readings: RawReadings, final: int | None, receipt: Receipt
) -> tuple[RawReadings, int]:
    """Those that are not kept yet or that fill a kept row's blanks, and how many are not kept yet.

    As in a file, the first readings for a time count. Only a doubted row gives way to a later one.
    """
    if asset.dropped is not None:
        receipt.repeated += int((old := readings.times <= asset.dropped).sum())
        readings = readings.only(~old)
    if not readings.size:
        return readings, 0
    known = kept.between(asset, int(readings.times[0]), int(readings.times[-1]))
    rows = readings.found_in(known)
    unknown, values = rows < 0, np.full_like(readings.values, np.nan)
    values[~unknown] = known.values[rows[~unknown]]
    differing = _differs(readings.values, values)
    doubted = ~unknown & (readings.times >= asset.doubted) if asset.doubted is not None else unknown & False
    _set_aside(kept, asset, known.only(rows[doubted & differing]), "ahead", receipt)
    fills = (np.isnan(values) & ~np.isnan(readings.values)).any(axis=1)
    new = unknown | doubted | (fills & ~differing)
    late = differing & ~doubted
    if final is not None:
        late |= new & (readings.times <= final)
    _set_aside(kept, asset, readings.only(late), "late", receipt)
    receipt.repeated += int((~new & ~late).sum())
    filled = np.where(np.isnan(readings.values) & ~doubted[:, None], values, readings.values)
    return readings._replace(values=filled).only(new & ~late), int((unknown & ~late).sum())


def _find_step(kept: KeptRows, asset: AssetEntry, window: int) -> None:
    """Where the model has none, the first window's rows tell it."""
    if asset.rows >= max(window, 2):
        step, _ = usual_step(Logged((kept.between(asset).times[: max(window, 2)],), (), on_change=False))
        asset.step = step.value if step else None
        kept.save(asset)


def _doubt(kept: KeptRows, asset: AssetEntry, window: int, receipt: Receipt) -> None:
    """The asset goes on before its newest rows. They may be misdated, or a backlog may be on its way."""
    assert asset.front is not None
    later = kept.between(asset, asset.front)
    times = later.instants()
    if (doubted := first_doubted(asset, times, window)) is None and asset.doubted is not None:
        reached = asset.doubted <= asset.front
        doubted = None if len(times) == 1 else int(times[1]) if reached else asset.doubted
    asset.doubted, asset.resumed = doubted, None
    if doubted is not None:
        strays = later.between(max(doubted, asset.front + far(asset)))
        if 0 < len(strays.instants()) < WITNESSES:
            _set_aside(kept, asset, strays, "ahead", receipt)
            asset.rows -= strays.size
            kept.replace_from(asset, int(strays.times[0]))
            asset.doubted = None if strays.times[0] == doubted else doubted
    kept.save(asset)


def _note_pace(kept: KeptRows, asset: AssetEntry, before: int | None, times: np.ndarray) -> None:
    slow, longest = (1 + JITTER) * (asset.step or 0), longest_silence(asset)
    if len(times) > _SLOW_ROWS:
        before, times = int(times[-_SLOW_ROWS - 1]), times[-_SLOW_ROWS:]
    for moment in times.tolist():
        asset.interval, before = 0 if before is None else moment - before, moment
        asset.slow = min(asset.slow + 1, _SLOW_ROWS) if asset.interval > slow and not asset.tagged else 0
        if asset.interval > longest:
            asset.resumed = moment
            kept.save(asset)


def _set_aside(
    kept: KeptRows, asset: AssetEntry, readings: RawReadings, reason: str, receipt: Receipt
) -> None:
    if not readings.size:
        return
    clock, names, rows = asset.clock, kept.columns.sensors, counted(readings.size, "row")
    first = clock.as_sent(int(readings.times[0]))
    if reason == "late":
        note = f"Set aside {rows} from {first} on: those times have other readings, or are answered for good."
        if clock == LOCAL and DAY / 48 < (asset.newest or 0) - readings.times[0] <= DAY / 24:
            note += " If the clocks were put back, send times with their offset, or give --timezone."
    else:
        side = "ahead" if reason == "ahead" else "back"
        note = f"Set aside {rows} dated far {side}, {first}. Check the sender's clock."
    outcome = "ahead" if reason == "ahead" else "late"
    setattr(receipt, outcome, getattr(receipt, outcome) + readings.size)
    receipt.notes.append(note)
    lines = []
    for row, moment in enumerate(readings.times.tolist()):
        sensors = names if readings.places is None else [names[readings.places[row]]]
        cells = dict(zip(sensors, readings.values[row].tolist(), strict=True))
        lines.append(as_json({"time": clock.as_sent(moment), "set_aside": outcome} | cells).decode())
    kept.set_aside(asset.name, lines)
