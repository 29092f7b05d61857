"""The model file: a ZIP archive of JSON and safetensors. Loading it runs none of its content as code."""

import json
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from faultgraph.data import MAX_UNPACKED_BYTES
from faultgraph.errors import InputError
from faultgraph.io import replacing
from faultgraph.runtime.model import ANY_ASSET, Model
from faultgraph.runtime.streams.stream import Stream, answer

FORMAT_VERSION = 3

Migration = Callable[[dict[str, Any], dict[str, np.ndarray]], Model]  # from an older file's JSON and arrays

_JSON, _ARRAYS = "model.json", "weights.safetensors"
_MOST_BYTES = {_JSON: 64 * 2**20, _ARRAYS: min(MAX_UNPACKED_BYTES, 2**30)}
_ARRAY = "\0array"  # the key of a reference to one; no sensor or asset has such a name


def save_model(model: Model, path: str | Path) -> None:
    """The same model gives the same bytes."""
    arrays: dict[str, np.ndarray] = {}

    def stored(array: np.ndarray) -> dict[str, str]:
        arrays[name := str(len(arrays))] = np.ascontiguousarray(array)
        return {_ARRAY: name}

    content = json.dumps({"format_version": FORMAT_VERSION, "model": model.model_dump()}, default=stored)
    members = {_JSON: content.encode(), _ARRAYS: safetensors.numpy.save(arrays)}
    _check_sizes(path, {name: len(member) for name, member in members.items()})
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED)


def load_model(path: str | Path, migrate: Migration) -> Model:
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}. `faultgraph train` writes one.")
    with _damage_refused(path), zipfile.ZipFile(path) as archive:
        _check_sizes(path, {name: archive.getinfo(name).file_size for name in _MOST_BYTES})
        text = archive.read(_JSON)
        if (version := json.loads(text)["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{path} is from a newer version of faultgraph: it has format {version}, "
                f"and this version reads up to {FORMAT_VERSION}. Upgrade faultgraph."
            )
        arrays = safetensors.numpy.load(archive.read(_ARRAYS))
        content = json.loads(text, object_hook=lambda part: arrays[part[_ARRAY]] if _ARRAY in part else part)
        model = (
            Model.model_validate(content["model"]) if version == FORMAT_VERSION else migrate(content, arrays)
        )
        _check_sound(model)
        return model


def _check_sound(model: Model) -> None:
    """All arrays are finite, and fit together well enough to answer a window of average readings."""
    if not all(np.isfinite(array).all() for array in _arrays_in(model.model_dump())):
        raise ValueError("an array holds NaN or infinity")
    average = model.sensors.readings(model.assets[ANY_ASSET].baselines[0].relations.terms.centre)
    readings = average * (1 + 1e-9 * np.arange(model.span)[:, None])
    stream = Stream.new(model, ANY_ASSET)
    list(answer(model, stream.take(model, np.arange(model.window), readings[: model.window])))


def _arrays_in(part: Any) -> Iterator[np.ndarray]:
    if isinstance(part, np.ndarray):
        yield part
    elif isinstance(part, dict | tuple | list):
        for inner in part.values() if isinstance(part, dict) else part:
            yield from _arrays_in(inner)


@contextmanager
def _damage_refused(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (InputError, ImportError, PermissionError):
        raise
    except Exception as error:  # ZIP, JSON, safetensors and ONNX Runtime each have errors of their own
        raise InputError(
            f"{path} is cut short, damaged or not a faultgraph model file. Copy it again, or retrain."
        ) from error


def _check_sizes(path: str | Path, sizes: dict[str, int]) -> None:
    for name, size in sizes.items():
        if size > _MOST_BYTES[name]:
            raise InputError(
                f"{path}: {name} unpacks to {size / 2**20:,.0f} MB, past the limit of "
                f"{_MOST_BYTES[name] / 2**20:,.0f} MB for a model."
            )
