"""Recordings and fault logs: reading, checking, windows, splits."""

from faultgraph.data.giveaways import giveaway_columns
from faultgraph.data.inspection import inspect_recordings
from faultgraph.data.limits import MAX_SENSORS, MAX_UNPACKED_BYTES, MAX_WINDOW
from faultgraph.data.matching import conform, unify
from faultgraph.data.meters import cumulative_sensors, to_rates
from faultgraph.data.names import closest, name_key, spell_sensor, spell_step
from faultgraph.data.options import duration
from faultgraph.data.output import replacing
from faultgraph.data.reading import read_recordings
from faultgraph.data.recording import NO_DATA, NORMAL, UNKNOWN, Event, Recording
from faultgraph.data.tallies import read_tallies
from faultgraph.data.writing import write_recordings, write_table

__all__ = [
    "MAX_SENSORS",
    "MAX_UNPACKED_BYTES",
    "MAX_WINDOW",
    "NORMAL",
    "NO_DATA",
    "UNKNOWN",
    "Event",
    "Recording",
    "closest",
    "conform",
    "cumulative_sensors",
    "duration",
    "giveaway_columns",
    "inspect_recordings",
    "name_key",
    "read_recordings",
    "read_tallies",
    "replacing",
    "spell_sensor",
    "spell_step",
    "to_rates",
    "unify",
    "write_recordings",
    "write_table",
]
