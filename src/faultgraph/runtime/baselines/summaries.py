"""A few numbers that describe a signal over a window, and over the look-back that ends with it."""

from collections.abc import Callable, Sequence

from faultgraph.runtime.arrays import (
    Array,
    blanked,
    highest_present,
    lowest_present,
    mean_of_present,
    namespace,
    trimmed_mean,
)

LOOK_BACK = 4  # window lengths that the summaries read, the window's own included
LEVEL, SPREAD, SLOPE, ROUGHNESS = "level", "spread", "slope", "roughness"
RISE, FALL = "steepest rise", "steepest fall"
LONG_LEVEL, LONG_SPREAD = "look-back level", "look-back spread"
TRIMMED_LEVEL, TRIMMED_SPREAD = "trimmed look-back level", "trimmed look-back spread"
BASIC = (LEVEL, SPREAD, SLOPE, ROUGHNESS, LONG_LEVEL, LONG_SPREAD)
ROBUST = (LEVEL, SPREAD, SLOPE, ROUGHNESS, TRIMMED_LEVEL, TRIMMED_SPREAD)
# The counterpart in the window of each summary of the look-back
IN_WINDOW = {LONG_LEVEL: LEVEL, LONG_SPREAD: SPREAD, TRIMMED_LEVEL: LEVEL, TRIMMED_SPREAD: SPREAD}
SIGNED = (LEVEL, SLOPE, LONG_LEVEL, TRIMMED_LEVEL)  # those that change sign with the signal
LOGARITHMIC = (SPREAD, ROUGHNESS, LONG_SPREAD, TRIMMED_SPREAD)

_TRIMMED = 0.15  # of the rows at each end, so that spikes and starts do not count
_FLOOR = 2e-3  # keeps the logarithm of a flat signal finite


def summarise(signals: Array, window: int, names: Sequence[str] = BASIC) -> Array:
    """(window, row, signal) to (window, signal, summary), of the last rows. Gaps are skipped."""
    xp = namespace(signals)
    look_back = signals[:, -min(LOOK_BACK * window, signals.shape[1]) :, :]
    rows = signals[:, -window:, :]
    changes = rows[:, 1:, :] - rows[:, :-1, :]
    level = mean_of_present(rows)
    long_level = trimmed_mean(look_back, _TRIMMED) if TRIMMED_LEVEL in names else mean_of_present(look_back)
    formulas: dict[str, Callable[[], Array]] = {
        LEVEL: lambda: level,
        SPREAD: lambda: _log_spread(rows, level),
        SLOPE: lambda: (
            mean_of_present(rows[:, window // 2 :, :]) - mean_of_present(rows[:, : window // 2, :])
        ),
        ROUGHNESS: lambda: xp.log(mean_of_present(xp.abs(changes)) + _FLOOR),
        RISE: lambda: _finite(highest_present(changes, 1)),
        FALL: lambda: _finite(lowest_present(changes, 1)),
        LONG_LEVEL: lambda: long_level,
        LONG_SPREAD: lambda: _log_spread(look_back, long_level),
        TRIMMED_LEVEL: lambda: long_level,
        TRIMMED_SPREAD: lambda: xp.log(
            trimmed_mean(xp.abs(look_back - long_level[:, None, :]), _TRIMMED) + _FLOOR
        ),
    }
    return blanked(xp.stack([formulas[name]() for name in names], axis=-1), xp.isnan(level)[:, :, None])


def _log_spread(rows: Array, level: Array) -> Array:
    xp, centred = namespace(rows), rows - level[:, None, :]
    return xp.log(xp.sqrt(mean_of_present(centred * centred)) + _FLOOR)


def _finite(values: Array) -> Array:
    return blanked(values, namespace(values).isinf(values))
