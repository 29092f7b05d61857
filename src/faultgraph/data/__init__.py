"""Recordings and fault logs: reading, checking, windows, splits."""

from faultgraph.data.output import replacing
from faultgraph.data.recording import NO_DATA, NORMAL, UNKNOWN, Event, Recording

__all__ = ["NORMAL", "NO_DATA", "UNKNOWN", "Event", "Recording", "replacing"]
