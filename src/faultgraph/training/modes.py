"""Finding a plant's operating modes: running, stopped, and the rows in which it starts or stops."""

import numpy as np

from faultgraph.runtime.terms import LAGS, Switch, Terms

_MOST_MODES = 4
_LEAST_SHARE, _FEWEST_ROWS = 0.02, 60  # of a mode
_FEWEST_CROSSINGS = 20  # a level that the plant seldom crosses is a change of setting, and no mode
_LEAST_DEPTH = 2.5  # times more readings on both sides of a valley than in it
_LEAST_GAIN = 0.03  # in the mean logarithm of the variance that the relations leave unexplained
_BINS, _MOST_TRIED = 32, 24
_AT_REST = 0.03  # of a power or flow while running
_NOISE = 1e-3  # variance that no mode is credited for explaining


def find_switches(terms: Terms, rows: np.ndarray) -> tuple[Switch, ...]:
    """Split healthy rows (row, term), again and again, where a signal's readings part in two groups and
    the relations between the signals become most exact. Only switches that the plant often crosses count.
    """
    count = terms.signals
    signals = rows[:, count : 2 * count].astype(float)
    watched = [signal for signal in range(count) if signal not in terms.context]
    switches: list[Switch] = []
    while len(switches) + 1 < _MOST_MODES:
        mode, trials = terms.but(switches=tuple(switches)).modes(rows), []
        for parent in range(len(switches) + 1):
            own = mode == parent
            valleys = sorted((*_valley(signals[own, signal]), count + signal) for signal in watched)
            candidates = [
                (term, level) for depth, level, term in valleys[-_MOST_TRIED:] if depth >= _LEAST_DEPTH
            ]
            # On which side of a switch the rows before lay tells starting from running.
            candidates += [
                (term + lag * count + 1, level)
                for _, term, level in switches
                for lag in range(1, LAGS + 1)
                if term < 2 * count
            ]
            whole = _unexplained(signals[own], watched)
            for term, level in candidates:
                above = rows[:, term] > level
                sides = signals[own & above], signals[own & ~above]
                large = min(map(len, sides)) >= max(_LEAST_SHARE * len(rows), _FEWEST_ROWS)
                recurring = all(map(_recurs, (own & above, own & ~above)))
                if large and recurring and _crossings(rows, term, level, count) >= _FEWEST_CROSSINGS:
                    gain = whole - sum(_unexplained(side, watched) for side in sides)
                    trials.append((gain / len(rows), Switch(parent, term, float(level))))
        if not trials or max(trials)[0] < _LEAST_GAIN:
            break
        switches.append(max(trials)[1])
    return tuple(switches)


def _valley(readings: np.ndarray) -> tuple[float, float]:
    """How deep the deepest valley in the readings' histogram is, and where."""
    low, high = np.quantile(readings, [0.005, 0.995])
    if high - low < 1e-3:
        return 0.0, 0.0
    counts, edges = np.histogram(readings.clip(low, high), _BINS)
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


def _unexplained(signals: np.ndarray, watched: list[int]) -> float:
    """The rows times the mean logarithm of each signal's variance given the others."""
    covariance = np.atleast_2d(np.cov(signals.T)) + _NOISE * np.eye(signals.shape[1])
    return -len(signals) * np.log(np.diag(np.linalg.inv(covariance))[watched]).mean()


def stopped_modes(terms: Terms, rows: np.ndarray, mode: np.ndarray) -> np.ndarray:
    """Whether the plant stands still in each mode: a power or flow that is large in another is near 0."""
    readings = rows[:, terms.signals : 2 * terms.signals] * terms.scale + terms.centre
    readings = np.delete(readings, terms.context, axis=1)
    modes = range(len(terms.switches) + 1)
    usual = np.array(
        [np.median(readings[mode == m], axis=0) if (mode == m).any() else readings.max(0) for m in modes]
    )
    never_negative = np.quantile(readings, 0.01, axis=0) >= -_AT_REST * usual.max(0)
    return (never_negative & (usual < _AT_REST * usual.max(0)) & (usual.max(0) > 1e-3 * readings.max(0))).any(
        1
    ) & (len(modes) > 1)


def describe_modes(terms: Terms, names: tuple[str, ...]) -> list[str]:
    """What sets each mode apart, in the sensors' own numbers."""
    bounds: list[dict[tuple[int, int], tuple[float, float]]] = [{}]  # of a mode, for a lag and a signal
    for parent, term, threshold in terms.switches:
        lag, signal = divmod(term - terms.signals - (term > 2 * terms.signals), terms.signals)
        level = threshold * terms.scale[signal] + terms.centre[signal]
        low, high = bounds[parent].get((lag, signal), (-np.inf, np.inf))
        bounds.append(bounds[parent] | {(lag, signal): (level, high)})
        bounds[parent][lag, signal] = low, level

    def condition(lag: int, signal: int, low: float, high: float) -> str:
        side = f"below {high:.3g}" if low == -np.inf else f"above {low:.3g}"
        side = f"from {low:.3g} to {high:.3g}" if np.isfinite(high - low) else side
        return f"{names[signal]} {side}{('', ' a row before', ' two rows before')[lag]}"

    return [" and ".join(condition(*key, *span) for key, span in mode.items()) for mode in bounds]
