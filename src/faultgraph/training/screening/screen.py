"""Learning how an asset's sensors behave while they work, from a history in which some did not."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from faultgraph.data import Recording
from faultgraph.data.heating import can_stop
from faultgraph.data.kinds import Kind, is_thermometer
from faultgraph.runtime.model import asset_of
from faultgraph.runtime.screening.screen import FEWEST_FROZEN_ROWS, STAND_INS, Screen, Trouble
from faultgraph.runtime.screening.spells import Spell, find_spells, without_spells
from faultgraph.runtime.sensors import Sensors
from faultgraph.runtime.stage import UNBOUNDED

_FEWEST_STUCK_ROWS = 4
_LONGER = 4  # times the longest usual standstill
_HABIT = 5  # spells; what a sensor does less often is not its nature
_AT_REST = 0.02  # of a power's or a flow's highest reading
_BEYOND_K, _COLDEST_C = (
    40.0,
    -20.0,
)  # no temperature leaps so far past its range, nor water so far below frost
_BEYOND = 100  # times any other sensor's size
_MOST_ROWS = 200_000


class ScreenedHistory(NamedTuple):
    screens: dict[str, Screen]  # by asset
    recordings: list[Recording]  # without the readings that cannot be believed
    spells: list[list[Spell]]  # in each
    strays: np.ndarray  # (sensor,) the readings outside those that were there and could not be believed


class _Column(NamedTuple):
    """One sensor's readings, without the missing ones."""

    name: str
    kind: Kind
    is_thermometer: bool
    readings: np.ndarray
    healthy: np.ndarray  # bool

    def only(self, chosen: np.ndarray) -> "_Column":
        return self._replace(readings=self.readings[chosen], healthy=self.healthy[chosen])


def screen_history(
    sensors: Sensors,
    recordings: Sequence[Recording],
    window: int,
    fleet: bool,
    known: Mapping[str, Screen] | None = None,
) -> ScreenedHistory:
    """Recordings have their meters as rates. What is `known` of an asset's sensors is added to."""
    assets = [asset_of(recording, fleet) for recording in recordings]
    real: dict[str, list[Recording]] = {asset: [] for asset in assets}
    for asset, recording in zip(assets, recordings, strict=True):
        real[asset] += [] if recording.generated else [recording]
    screens = {asset: fit_screen(sensors, parts or recordings, window) for asset, parts in real.items()}
    for asset in screens.keys() & (known or {}).keys():
        assert known
        screens[asset] = merged([known[asset], screens[asset]])
    believed, spells, strays = [], list[list[Spell]](), np.zeros(len(sensors.names), int)
    for asset, recording in zip(assets, recordings, strict=True):
        if recording.generated:
            believed.append(recording)
            spells.append([])
            continue
        screened = screens[asset].whole(recording)
        believed.append(replace(recording, values=without_spells(screened)))
        spells.append(find_spells(screened, screens[asset].used, window))
        stray = screened.trouble > Trouble.MISSING
        for spell in spells[-1]:
            stray[spell.first : spell.last + 1, spell.sensors] = False
        strays += stray.sum(axis=0)
    return ScreenedHistory(screens, believed, spells, strays)


def fit_screen(sensors: Sensors, recordings: Sequence[Recording], window: int) -> Screen:
    """What a sensor does in logged events is the fault's doing, which the scorers must get to see."""
    most = max(_MOST_ROWS // len(recordings), 1000)
    rows = np.concatenate([recording.values[-most:] for recording in recordings])
    healthy = np.concatenate([recording.healthy()[-most:] for recording in recordings])
    thermometers = [is_thermometer(name, sensors.units.get(name, "")) for name in sensors.names]
    present = np.isfinite(rows) & (np.abs(rows) < UNBOUNDED**0.1)
    all_zero = present.any(axis=1) & ~(present & (rows != 0)).any(axis=1)
    zero_row_is_dead = bool(len(sensors.names) > 1 and (any(thermometers) or not _recurs(all_zero)))
    present &= ~(all_zero & zero_row_is_dead)[:, None]
    stuck_rows, repeats = _repeated_rows(np.where(present, rows, np.nan))
    columns, codes = [], []
    for n, name in enumerate(sensors.names):
        kind, chosen = sensors.kinds.get(name, Kind.MEASUREMENT), present[:, n] & ~repeats
        kind = Kind.COUNTER if name in sensors.meters else kind
        column = _Column(
            name, kind, thermometers[n] and kind != Kind.COUNTER, rows[chosen, n], healthy[chosen]
        )
        codes.append(_dropouts(column))
        columns.append(column.only(~np.isin(column.readings, codes[-1])))
    usual = np.array(
        [np.quantile(c.readings, [0.001, 0.999]) if len(c.readings) else [0, 0] for c in columns]
    ).T
    bounds, leap = _bounds(usual, np.array([column.is_thermometer for column in columns]))
    for n, found in enumerate(codes):  # the usual codes, as far as the bounds would let them pass
        (low, high), least = usual[:, n], bounds[0, n]
        below = low - (_BEYOND_K / 4 if thermometers[n] else high - low)
        found += [code for code in STAND_INS if least < code < below]
    dropouts = np.full((max(map(len, codes)), len(codes)), UNBOUNDED)
    for n, found in enumerate(codes):
        dropouts[: len(found), n] = found
    frozen_rows, rests, rest_rows = zip(
        *(_standstills(c, usual[:, n], window) for n, c in enumerate(columns)), strict=True
    )
    resolution, motion = np.array([_resolution(column.readings) for column in columns]).T
    measured = np.array(
        [column.kind == Kind.MEASUREMENT and column.name not in sensors.angles for column in columns]
    )
    return Screen(
        used=np.array([column.healthy.sum() >= window / 2 for column in columns]),
        dropouts=dropouts,
        zero_row_is_dead=zero_row_is_dead,
        usual=usual,
        bounds=bounds,
        leap=leap,
        frozen_rows=np.array(frozen_rows),
        rests=np.stack(rests, axis=-1),
        rest_rows=np.stack(rest_rows, axis=-1),
        stuck_rows=stuck_rows,
        resolution=resolution,
        coarsest=measured * np.abs(usual).max(axis=0) / 10,
        motion=motion,
        witnesses=measured & (usual[0] < usual[1]) & ~np.isin(sensors.names, sensors.context),
    )


def merged(screens: Sequence[Screen], used: np.ndarray | None = None) -> Screen:
    """The first one, believing whatever any of them does. A dropout code is one in all."""
    first = screens[0]
    screens = [screen for screen in screens if screen.frozen_block == first.frozen_block]

    def over(name: str, reduce: np.ufunc, end: int | slice = slice(None)) -> np.ndarray:
        """Of the screens that have each sensor."""
        parts = [
            np.where(
                s.used, getattr(s, name)[..., end, :] if isinstance(end, int) else getattr(s, name), np.nan
            )
            for s in screens
        ]
        known = getattr(first, name)[..., end, :] if isinstance(end, int) else getattr(first, name)
        found = reduce.reduce(parts)
        return np.where(np.isnan(found), known, found)

    def widest(name: str) -> np.ndarray:
        return np.stack([over(name, np.fmin, 0), over(name, np.fmax, 1)], axis=-2)

    usual, codes = widest("usual"), np.unique(np.vstack([screen.dropouts for screen in screens]), axis=0)
    codes = np.where((codes >= usual[0]) & (codes <= usual[1]), UNBOUNDED, codes)
    return first.but(
        used=first.used if used is None else used,
        dropouts=np.unique(codes[(codes != UNBOUNDED).any(axis=1)], axis=0),
        usual=usual,
        **{name: widest(name) for name in ("bounds", "rests")},
        **{name: over(name, np.fmax) for name in ("frozen_rows", "rest_rows", "resolution", "coarsest")},
    )


def _runs(changed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row and the length of each run, given where a row differs from the one before."""
    first = np.flatnonzero(np.append(True, changed))
    return first, np.diff(first, append=len(changed) + 1)


def _recurs(marked: np.ndarray) -> bool:
    """Whether it happens often, and all through the history."""
    starts = np.flatnonzero(np.diff(marked, prepend=False) & marked)
    return len(starts) >= _HABIT and len(set(starts * 12 // len(marked))) >= _HABIT


def _repeated_rows(rows: np.ndarray) -> tuple[float, np.ndarray]:
    """The equal rows from which a logger is stuck, and the rows in which it was."""
    equal = ((rows[1:] == rows[:-1]) | np.isnan(rows[1:])).all(axis=1) & ~np.isnan(rows[1:]).all(axis=1)
    _, lengths = _runs(~equal)
    limit = float(_FEWEST_STUCK_ROWS * np.quantile(lengths, 0.99, method="higher"))
    if (lengths >= limit) @ lengths > len(rows) / 2:  # it is the plant that stands still
        limit = UNBOUNDED
    return limit, np.append(False, equal) & np.repeat(lengths >= limit, lengths)


def _dropouts(column: _Column) -> list[float]:
    """Values at either end of its readings that lie far from all others, recur, and are no logged fault's."""
    if column.kind in (Kind.SWITCH, Kind.COMMAND, Kind.COUNTER) or not column.healthy.any():
        return []
    values, times = np.unique(column.readings[column.healthy], return_counts=True)
    codes = [0.0] if _zero_is_dead(column) else []
    values, times = values[values != 0], times[values != 0]
    if len(values) >= 20 and column.kind == Kind.MEASUREMENT:
        width = np.subtract(*np.quantile(values, [0.98, 0.02]))
        for ordered in slice(None), slice(None, None, -1):
            for value, inner, count in zip(
                values[ordered], values[ordered][1:3], times[ordered], strict=False
            ):
                if 2 <= count <= 0.3 * times.sum() and abs(value - inner) > width / 2:
                    codes.append(float(value))
    return (
        codes + [code for code in STAND_INS[1:] if code in values[[0, -1]] and code not in codes]
        if len(values) > 1
        else codes
    )


def _zero_is_dead(column: _Column) -> bool:
    """For a sensor that otherwise keeps well away from zero, unless it is of a kind that stops there."""
    zero = column.readings == 0
    if zero.all() or zero[~column.healthy].sum() > zero[column.healthy].sum():
        return False
    nearest, typical = np.quantile(np.abs(column.readings[~zero]), [0.002, 0.5])
    if column.is_thermometer:
        return bool(nearest > 5 and (column.kind == Kind.MEASUREMENT or zero.mean() < _AT_REST))
    stops = column.kind != Kind.MEASUREMENT or can_stop(column.name) or _recurs(zero) or zero.mean() > 0.3
    return bool(zero.any() and nearest > typical / 3 and not stops)


def _bounds(usual: np.ndarray, thermometers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A thermometer may come to read what any other does: a valve that fails open lets hot water through."""
    (low, high), size = usual, np.abs(usual).max(axis=0)
    beyond = np.where(thermometers, np.maximum(_BEYOND_K, (high - low) / 2), _BEYOND * size)
    bounds = np.where(size > 0, [low - beyond, high + beyond], [[-(UNBOUNDED**0.1)], [UNBOUNDED**0.1]])
    if thermometers.any():
        bounds[0, thermometers] = np.minimum(bounds[0, thermometers], _COLDEST_C)
        bounds[1, thermometers] = np.maximum(
            bounds[1, thermometers], high[thermometers].max() + _BEYOND_K / 8
        )
    return bounds, beyond / 2


def _standstills(column: _Column, usual: np.ndarray, window: int) -> tuple[float, np.ndarray, np.ndarray]:
    """The rows after which it is frozen; and where it may rest for longer, and for how long."""
    low, high = usual
    rests, rest_rows = np.tile([UNBOUNDED, -UNBOUNDED], (3, 1)), np.full(3, UNBOUNDED)
    if column.kind != Kind.MEASUREMENT or len(column.readings) < 2 or low == high:
        return UNBOUNDED, rests, rest_rows
    if not column.is_thermometer:  # a power at nothing, and a valve that is fully open
        full = 1 if high <= 1 else 100 if high <= 100 else UNBOUNDED
        rests[:2] = np.array([-1, 1]) * _AT_REST * max(-low, high), (full, full)
    first, lengths = _runs(np.diff(column.readings) != 0)
    level, least = column.readings[first], max(FEWEST_FROZEN_ROWS, window)
    free = ~((level >= rests[:2, :1]) & (level <= rests[:2, 1:])).any(axis=0)
    long = free & (lengths >= least)
    logged = long & ~column.healthy[first + lengths // 2]
    # A single standstill is its nature only if it does little else.
    if logged.any() or lengths[long].sum() > len(column.readings) / (3 if long.sum() > 1 else 2):
        return UNBOUNDED, rests, rest_rows
    if long.sum() >= _HABIT:
        rests[2] = np.quantile(level[long], [0.05, 0.95]) + np.array([-1, 1]) * (high - low) / 10
        rest_rows[2] = _LONGER * np.quantile(lengths[long], 0.9)
        free &= (level < rests[2, 0]) | (level > rests[2, 1])
    # In a long history, even a rare length of standstill recurs.
    share = max(0.995, 1 - _HABIT / max(free.sum(), 1))
    longest = np.quantile(lengths[free], share, method="lower") if free.any() else 1
    return float(max(least, _LONGER * longest)), rests, rest_rows


def _resolution(readings: np.ndarray) -> tuple[float, float]:
    """The power of ten that they are rounded to, or one too fine to matter; and their typical change."""
    readings = readings[-20_000:]
    if len(readings) < 2 or not (
        scatter := np.subtract(*np.quantile(readings, [0.9, 0.1])) or np.abs(readings).max()
    ):
        return 1.0, 1.0
    step = 10.0 ** np.floor(np.log10(scatter / 100))
    while (
        step < scatter
        and np.mean(np.abs(readings / step / 10 - np.round(readings / step / 10)) < 1e-3) > 0.99
    ):
        step *= 10
    changes = np.abs(np.diff(readings))
    return step, max(float(np.median(changes[changes > 0])), step) if changes.any() else step
