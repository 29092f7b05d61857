"""Streams as JSON and back, so that alarms outlast a run. Reading builds only the classes named here."""

import base64
import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from faultgraph.errors import InputError
from faultgraph.io import replacing
from faultgraph.runtime.alarms import Alarm, AlarmTracker, Sighting
from faultgraph.runtime.evidence import Evidence, Persistence
from faultgraph.runtime.model import Model
from faultgraph.runtime.stream import Stream

FORMAT_VERSION = 1

KINDS: dict[str, Any] = {
    kind.__name__: kind for kind in (Alarm, AlarmTracker, Evidence, Persistence, Sighting, Stream)
}


def packed(value: Any) -> Any:
    """A plain value as it is, and any other as [its type's name, its parts]."""
    kind = type(value).__name__
    match value:
        case None | str() | int() | float():
            return value
        case np.ndarray():
            return [kind, [value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode()]]
        case Sighting():
            value = value._asdict()
        case list() | tuple():
            return [kind, [packed(part) for part in value]]
    parts = (
        {field.name: getattr(value, field.name) for field in fields(value)}
        if is_dataclass(value)
        else dict(value)
    )
    return [kind, {name: packed(part) for name, part in parts.items()}]


def unpacked(value: Any, kinds: Mapping[str, Any] = KINDS) -> Any:
    """`kinds` are the classes that may be built, by name."""
    match value:
        case ["ndarray", [dtype, shape, content]]:
            return np.frombuffer(base64.b64decode(content), dtype).reshape(shape).copy()
        case ["list", parts]:
            return [unpacked(part, kinds) for part in parts]
        case ["tuple", parts]:
            return tuple(unpacked(part, kinds) for part in parts)
        case ["dict", parts]:
            return {name: unpacked(part, kinds) for name, part in parts.items()}
        case [kind, parts]:
            return kinds[kind](**unpacked(["dict", parts], kinds))
    return value


def shape_of(model: Model, stride: int) -> list[Any]:
    """What a stream's memory depends on. An adapted model has the same, and often a retrained one."""
    sites = [list(site) for site in model.scorers.sites]
    return [
        list(model.sensors.names),
        model.sensors.step_ns,
        model.window,
        model.span,
        stride,
        sites,
        list(model.rules),
    ]


def save_streams(streams: Mapping[str, Stream], model: Model, stride: int, path: str | Path) -> None:
    content = {
        "format_version": FORMAT_VERSION,
        "shape": shape_of(model, stride),
        "streams": packed(dict(streams)),
    }
    with replacing(path) as draft:
        draft.write_text(json.dumps(content), encoding="utf-8")


def load_streams(model: Model, stride: int, path: str | Path) -> dict[str, Stream]:
    """None where there is no file yet."""
    if not Path(path).exists():
        return {}
    try:
        content = json.loads(Path(path).read_bytes())
        version, shape, streams = content["format_version"], content["shape"], unpacked(content["streams"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged, or no state of `diagnose`. Give --state another name."
        ) from error
    if version != FORMAT_VERSION or shape != shape_of(model, stride):
        raise InputError(
            f"{path} is the state of another version, stride or model, with other sensors, windows or "
            "components. Give --state a new name, and diagnose the last weeks again to find the open alarms."
        )
    return streams
