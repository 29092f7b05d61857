"""What a recording and an event are; names, units, steps, windows and splits. Opens no file."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from faultgraph.data.limits import MAX_SENSORS, MAX_UNPACKED_BYTES, MAX_WINDOW
from faultgraph.data.names import closest, match_sensors, name_key, spell_sensor, spell_step

if TYPE_CHECKING:
    from faultgraph.data.histories import concatenate, follows, join_histories
    from faultgraph.data.leakage import leaking_columns
    from faultgraph.data.matching import conform, unify
    from faultgraph.data.meters import cumulative_sensors, to_rates
    from faultgraph.data.recording import NO_DATA, NORMAL, UNFAMILIAR, UNKNOWN, Event, Recording
    from faultgraph.data.resampling import Resampler, TagResampler
    from faultgraph.data.times import duration

# These load pandas, which a plant file alone does without. So they wait for their first use.
_WITH_PANDAS = "histories", "leakage", "matching", "meters", "recording", "resampling", "times"

__all__ = [
    "MAX_SENSORS",
    "MAX_UNPACKED_BYTES",
    "MAX_WINDOW",
    "NORMAL",
    "NO_DATA",
    "UNFAMILIAR",
    "UNKNOWN",
    "Event",
    "Recording",
    "Resampler",
    "TagResampler",
    "closest",
    "concatenate",
    "conform",
    "cumulative_sensors",
    "duration",
    "follows",
    "join_histories",
    "leaking_columns",
    "match_sensors",
    "name_key",
    "spell_sensor",
    "spell_step",
    "to_rates",
    "unify",
]


def __getattr__(name: str) -> Any:
    for file in _WITH_PANDAS if name in __all__ else ():
        if hasattr(module := import_module(f"{__name__}.{file}"), name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
