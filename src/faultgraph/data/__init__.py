"""What a recording and an event are; names, units, steps, windows and splits. Opens no file."""

from faultgraph.data.histories import concatenate, follows, join_histories
from faultgraph.data.inspection import inspect_recordings
from faultgraph.data.leakage import leaking_columns
from faultgraph.data.limits import MAX_SENSORS, MAX_UNPACKED_BYTES, MAX_WINDOW
from faultgraph.data.matching import conform, unify
from faultgraph.data.meters import cumulative_sensors, to_rates
from faultgraph.data.names import closest, match_sensors, name_key, spell_sensor, spell_step
from faultgraph.data.recording import NO_DATA, NORMAL, UNFAMILIAR, UNKNOWN, Event, Recording
from faultgraph.data.resampling import Resampler, TagResampler
from faultgraph.data.times import duration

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
    "inspect_recordings",
    "join_histories",
    "leaking_columns",
    "match_sensors",
    "name_key",
    "spell_sensor",
    "spell_step",
    "to_rates",
    "unify",
]
