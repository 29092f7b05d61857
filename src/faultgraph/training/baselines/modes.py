"""Finding a plant's operating modes: running, stopped, and the rows in which it starts or stops."""

import numpy as np

from faultgraph.data.kinds import Kind
from faultgraph.runtime.baselines.terms import LAGS, Switch, Terms, Witness
from faultgraph.runtime.detection.shapes import MOST_MODES
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.baselines.samples import quantiles

_LEAST_SHARE, _FEWEST_ROWS = 0.02, 60  # of a mode
_FEWEST_CROSSINGS = 20  # a level that the plant seldom crosses is a change of setting, and no mode
_LEAST_DEPTH = 2.5  # times more readings on both sides of a valley than in it
_LEAST_GAIN = 0.03  # in the mean logarithm of the variance that the relations leave unexplained
_BINS, _MOST_TRIED, _MOST_WITNESSES, _MOST_JUDGED = 32, 24, 4, 100
_AT_REST, _ON = 0.03, 0.08  # of a power or flow while running
_GLITCHES = 0.1  # of its readings at rest: a power or flow may read below nothing so often
_NOISE = 1e-3  # variance that no mode is credited for explaining


def find_switches(terms: Terms, rows: np.ndarray, angles: tuple[int, ...]) -> tuple[Switch, ...]:
    """Split healthy rows (row, term), again and again, where a signal's readings part in two groups and
    the relations between the signals become most exact. Only switches that the plant often crosses count.
    """
    count = terms.signals
    signals = rows[:, count : 2 * count].astype(float)
    watched = sorted(set(range(count)) - {*terms.context, *directions(count, angles)})
    sampled = np.arange(count)[:: -(-count // _MOST_JUDGED)]  # of a wide plant, some signals judge a split
    judges = signals[:, sampled]
    switches: list[Switch] = []
    on_off = {
        count + signal: level for signal, level in resting_levels(terms, signals).items() if signal in watched
    }
    while len(switches) + 1 < MOST_MODES:
        mode, trials = terms.but(switches=tuple(switches)).modes(rows), []
        for parent in range(len(switches) + 1):
            in_parent = mode == parent
            valleys = sorted((*_valley(signals[in_parent, signal]), count + signal) for signal in watched)
            candidates = [
                (term, level) for depth, level, term in valleys[-_MOST_TRIED:] if depth >= _LEAST_DEPTH
            ]
            candidates += list(on_off.items())[:_MOST_TRIED]
            # On which side of a switch the rows before lay tells starting from running.
            candidates += [
                (term + lag * count + 1, level)
                for _, term, level, _ in switches
                for lag in range(1, LAGS + 1)
                if term < 2 * count
            ]
            whole = _unexplained(judges[in_parent])
            for term, level in candidates:
                above = rows[:, term] > level
                sides = judges[in_parent & above], judges[in_parent & ~above]
                large = min(map(len, sides)) >= max(_LEAST_SHARE * len(rows), _FEWEST_ROWS)
                recurring = all(map(_recurs, (in_parent & above, in_parent & ~above)))
                if large and recurring and _crossings(rows, term, level, count) >= _FEWEST_CROSSINGS:
                    # Any signal is more exact on each side of a cut through it, so only the others count.
                    others = np.isin(sampled, watched) & (sampled != term - count)
                    gain = (whole - sum(map(_unexplained, sides)))[others].sum() / np.isin(
                        sampled, watched
                    ).sum()
                    trials.append((gain / len(rows), Switch(parent, term, float(level))))
        stops = [trial for trial in trials if on_off.get(trial[1].term) == trial[1].threshold]
        if stops and not switches:  # whether it runs at all comes before how
            trials = stops
        elif not trials or max(trials)[0] < _LEAST_GAIN:
            break
        switches.append(max(trials)[1])
    return tuple(switch._replace(witnesses=_witnesses(switch, signals)) for switch in switches)


def directions(signals: int, angles: tuple[int, ...]) -> tuple[int, ...]:
    """The angles' sines and cosines. Where a plant faces is no mode, and a direction is never off."""
    return *angles, *range(signals - len(angles), signals)


def _witnesses(switch: Switch, signals: np.ndarray) -> tuple[Witness, ...]:
    """The cuts through other signals that agree best with a switch, as a tree's surrogate splits do."""
    rows, switching = signals[:: len(signals) // 2000 + 1], switch.term - signals.shape[1]
    if switching >= signals.shape[1]:
        return ()
    above, order = rows[:, switching] > switch.threshold, rows.argsort(axis=0)
    # The rows that would be wrong if all after each one were taken to be above
    wrong = np.cumsum(2 * above[order] - 1, axis=0)[:-1] + (~above).sum()
    ordered, found = np.take_along_axis(rows, order, axis=0), []
    errors = np.where(ordered[1:] > ordered[:-1], np.minimum(wrong, len(rows) - wrong), len(rows))
    for signal in errors.min(axis=0).argsort(kind="stable")[: _MOST_WITNESSES + 1].tolist():
        cut = int(errors[:, signal].argmin())
        if signal != switching and errors[cut, signal] < min(above.sum(), (~above).sum()) / 2:
            side = 1 if 2 * wrong[cut, signal] < len(rows) else -1
            found.append(Witness(signal, float(ordered[cut : cut + 2, signal].mean()), side))
    return tuple(found)


def resting_levels(terms: Terms, signals: np.ndarray) -> dict[int, float]:
    """The scaled signals (row, signal) that rest at nothing, each with the level from which it is on."""
    nothing = -terms.centre / terms.scale
    high = quantiles(signals, [0.98])[0] - nothing
    negative, off, low = ((signals < nothing + times * _AT_REST * high).mean(axis=0) for times in (-1, 1, 5))
    rests = (negative < _GLITCHES * off) & (high > 0) & (off > 0.6 * low) & ~terms.is_context
    return {signal: float(nothing[signal] + _ON * high[signal]) for signal in np.flatnonzero(rests).tolist()}


def _valley(readings: np.ndarray) -> tuple[float, float]:
    """How deep the deepest valley in the readings' histogram is, and where."""
    low, high = np.quantile(readings, [0.005, 0.995])
    if high - low < 1e-3:
        return 0.0, 0.0
    # Bins finer than the readings' resolution would have valleys between any two values.
    values = len(np.unique(readings[(readings >= low) & (readings <= high)][:2000]))
    counts, edges = np.histogram(
        readings.clip(low, high), _BINS if values > 2 * _BINS else max(values // 2, 3)
    )
    counts = counts + 3.0
    depth = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1]) / counts
    deepest = np.flatnonzero(depth == depth.max())
    middle = deepest[len(deepest) // 2]
    return depth.max(), (edges[middle] + edges[middle + 1]) / 2


def _recurs(chosen: np.ndarray) -> bool:
    """Whether those rows lie in three or more twelfths of the history, as one unlogged fault's do not."""
    twelfths = np.bincount(np.flatnonzero(chosen) * 12 // len(chosen), minlength=1)
    return bool((twelfths > 0.05 * twelfths.sum()).sum() >= 3)


def _crossings(rows: np.ndarray, term: int, level: float, signals: int) -> int:
    if term >= 2 * signals:  # a lagged copy of a switch that has passed already
        return _FEWEST_CROSSINGS
    return int(((rows[:, term] > level) != (rows[:, term + signals + 1] > level)).sum())


def _unexplained(signals: np.ndarray) -> np.ndarray:
    """The rows times the logarithm of each signal's variance given the others."""
    covariance = np.atleast_2d(np.cov(signals.T)) + _NOISE * np.eye(signals.shape[1])
    return -len(signals) * np.log(np.diag(np.linalg.inv(covariance)))


def stopped_modes(terms: Terms, rows: np.ndarray, mode: np.ndarray) -> np.ndarray:
    """Whether the plant stands still in each mode: all that goes on and off is mostly off."""
    signals, modes = rows[:, terms.signals : 2 * terms.signals], len(terms.switches) + 1
    levels = resting_levels(terms, signals)
    running = (signals[:, list(levels)] > list(levels.values())).any(axis=1) | (not levels or modes == 1)
    return np.bincount(mode, running, modes) < np.bincount(mode, minlength=modes) / 4


def name_modes(sensors: Sensors, terms: Terms, rows: np.ndarray) -> tuple[str, ...]:
    """Each mode in a few words, such as "stopped" or "running, heat above 150 kW". None if there is only
    one.
    """
    if not terms.switches:
        return ()
    bounds: list[dict[tuple[int, int], tuple[float, float]]] = [{}]  # of a mode, for a lag and a signal
    for parent, term, threshold, _ in terms.switches:
        lag, signal = divmod(term - terms.signals - (term > 2 * terms.signals), terms.signals)
        level = threshold * terms.scale[signal] + terms.centre[signal]
        low, high = bounds[parent].get((lag, signal), (-np.inf, np.inf))
        bounds.append(bounds[parent] | {(lag, signal): (level, high)})
        bounds[parent][lag, signal] = low, level
    stopped = stopped_modes(terms, rows, terms.modes(rows))

    def side(signal: int, low: float, high: float) -> str:
        name = sensors.signal_names[signal]
        if sensors.kinds.get(name) == Kind.SWITCH and 0 < (low if high == np.inf else high) < 1:
            return f"{name} {'on' if high == np.inf else 'off'}"
        unit, (first, last) = sensors.unit(name), (f"{float(f'{end:.3g}'):g}" for end in (low, high))
        words = (
            f"below {last}"
            if low == -np.inf
            else f"above {first}"
            if high == np.inf
            else f"from {first} to {last}"
        )
        return f"{name} {words} {unit}".strip()

    def change(mode: dict[tuple[int, int], tuple[float, float]], is_stopped: bool) -> str:
        """A row whose predecessor lay on the other side of a switch is one of a transition."""
        crossed = any(
            lag and (0, signal) in mode and mode[0, signal] != ends for (lag, signal), ends in mode.items()
        )
        if stopped.any():
            return (("running", "starting"), ("stopped", "stopping"))[is_stopped][crossed]
        return "on changing over" if crossed else ""

    states = [change(mode, bool(is_stopped)) for mode, is_stopped in zip(bounds, stopped, strict=True)]
    names = []
    for state, mode in zip(states, bounds, strict=True):
        alike = [
            other for other, its in zip(bounds, states, strict=True) if its == state or not stopped.any()
        ]
        telling = [key for key in mode if not key[0] and any(other.get(key) != mode[key] for other in alike)]
        earlier = [
            f"{side(key[1], *mode[key])} before"
            for key in mode
            if key[0] and states.count(state) > 1 and stopped.any()
        ]
        names.append(
            ", ".join(filter(None, [state, *([side(key[1], *mode[key]) for key in telling] or earlier[-1:])]))
        )
    return tuple(names)
