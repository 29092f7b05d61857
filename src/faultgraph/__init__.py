"""Which fault a plant's sensors show, since when, where, why and how sure."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from faultgraph.errors import FaultgraphError, InputError

if TYPE_CHECKING:
    from faultgraph.data import Event, Recording
    from faultgraph.diagnosis import Diagnoser, Diagnosis
    from faultgraph.diagnosis.rule_alarms import rule_alarms
    from faultgraph.io import read_recordings
    from faultgraph.live import Monitor

# ONNX Runtime reports to its maker, and keeps a device id, unless this is set before it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Each name's package is imported on first use, so that the command starts without torch.
_ROOM_OF = {
    "Diagnoser": "diagnosis",
    "Diagnosis": "diagnosis",
    "Event": "data",
    "Monitor": "live",
    "Recording": "data",
    "read_recordings": "io",
    "rule_alarms": "diagnosis.rule_alarms",
}

__all__ = [
    "Diagnoser",
    "Diagnosis",
    "Event",
    "FaultgraphError",
    "InputError",
    "Monitor",
    "Recording",
    "read_recordings",
    "rule_alarms",
]


def __getattr__(name: str) -> Any:
    if name not in _ROOM_OF:
        raise AttributeError(f"module 'faultgraph' has no attribute {name!r}")
    return getattr(import_module(f"faultgraph.{_ROOM_OF[name]}"), name)
