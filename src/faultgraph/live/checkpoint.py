"""A stream's memory as JSON and back. Reading it builds only the classes named here: no pickle."""

import base64
import json
from typing import Any

import numpy as np
import pandas as pd

from faultgraph.diagnosis.alarms import Alarm, AlarmTracker, Sighting, Support
from faultgraph.live.grid import Grid, Row
from faultgraph.live.rows import Clock
from faultgraph.live.stream import Stream

_TUPLES: dict[str, Any] = {kind.__name__: kind for kind in (Row, Sighting, Support)}
_OBJECTS: dict[str, Any] = {kind.__name__: kind for kind in (Alarm, AlarmTracker, Clock, Grid, Stream)}


def dump_stream(stream: Stream) -> str:
    return json.dumps(_packed(stream))


def load_stream(text: str) -> Stream:
    return _unpacked(json.loads(text))


def _packed(value: Any) -> Any:
    """A plain value as it is, and any other as [its type's name, its parts]."""
    kind = type(value).__name__
    match value:
        case None | str() | int() | float():
            return value
        case pd.Timestamp():
            return [kind, value.isoformat()]
        case np.ndarray():
            return [kind, [value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode()]]
        case list() | tuple():
            return [kind, [_packed(part) for part in value]]
    parts = value if isinstance(value, dict) else vars(value)
    return [kind, {name: _packed(part) for name, part in parts.items()}]


def _unpacked(packed: Any) -> Any:
    match packed:
        case ["Timestamp", text]:
            return pd.Timestamp(text)
        case ["ndarray", [dtype, shape, content]]:
            return np.frombuffer(base64.b64decode(content), dtype).reshape(shape).copy()
        case ["list", parts]:
            return list(map(_unpacked, parts))
        case ["tuple", parts]:
            return tuple(map(_unpacked, parts))
        case ["dict", parts]:
            return {name: _unpacked(part) for name, part in parts.items()}
        case [kind, list(parts)]:
            return _TUPLES[kind](*map(_unpacked, parts))
        case [kind, parts]:
            value = object.__new__(_OBJECTS[kind])
            vars(value).update(_unpacked(["dict", parts]))
            return value
    return packed
