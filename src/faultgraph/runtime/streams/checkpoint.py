"""A stream's memory as bytes and back. It is a cache: the kept rows can always make it anew."""

import hashlib
import io
import json
import pickle
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any

from faultgraph.runtime.model import Model
from faultgraph.runtime.stage import Stage

_PACKAGE = Path(__file__).parents[2]
_ROOMS = "data", "runtime", "register"  # whose classes a checkpoint holds, and whose code gives it meaning
_PLAIN = {
    "builtins": {"set", "frozenset", "slice", "bytearray"},
    "collections": {"deque", "Counter"},
    "numpy": {"dtype", "ndarray"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.numeric": {"_frombuffer"},
}


class _RecordsOnly(pickle.Unpickler):
    """Builds only arrays, containers and our own records, so that reading a state runs no code from it."""

    def find_class(self, module: str, name: str) -> Any:
        if name in _PLAIN.get(module, ()):
            return super().find_class(module, name)
        if module.startswith(tuple(f"faultgraph.{room}." for room in _ROOMS)) and "." not in name:
            found = super().find_class(module, name)
            ours = isinstance(found, type) and found.__module__ == module
            if ours and (is_dataclass(found) or issubclass(found, tuple | Stage | Enum)):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} has no place in a checkpoint")


def dump_checkpoint(memory: object) -> bytes:
    return pickle.dumps(memory, protocol=5)


def load_checkpoint(content: bytes) -> Any:
    """None if it cannot be read."""
    try:
        return _RecordsOnly(io.BytesIO(content)).load()
    except Exception:  # damage shows as an error of any kind
        return None


def fingerprint(model: Model) -> str:
    """Equal for equal models, wherever they were loaded from."""
    digest = hashlib.sha256()
    content = json.dumps(model.model_dump(), default=lambda array: digest.update(array.tobytes()))
    digest.update(content.encode())
    return digest.hexdigest()


@cache
def engine_fingerprint() -> str:
    """A checkpoint holds only for the code that wrote it."""
    files = sorted(path for room in _ROOMS for path in (_PACKAGE / room).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
