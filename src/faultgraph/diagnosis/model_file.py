"""The model file: a ZIP archive of JSON and safetensors. Loading it runs none of its content."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError

from faultgraph.data import MAX_UNPACKED_BYTES
from faultgraph.diagnosis.card import Card
from faultgraph.diagnosis.model import Model
from faultgraph.errors import InputError
from faultgraph.io import replacing

FORMAT_VERSION = 1

_CARD, _WEIGHTS = "model.json", "weights.safetensors"
_MOST_BYTES = {_CARD: 64 * 2**20, _WEIGHTS: min(MAX_UNPACKED_BYTES, 2**30)}
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    SafetensorError,
    KeyError,
    ValueError,
    TypeError,
    RuntimeError,
)


def save_model(model: Model, settings: dict[str, Any], path: str | Path) -> None:
    """The same model gives the same bytes."""
    content = {
        "format_version": FORMAT_VERSION,
        "settings": settings,
        "card": model.card.model_dump(mode="json"),
    }
    tensors = {name: tensor.contiguous().clone() for name, tensor in model.state_dict().items()}
    members = {_CARD: json.dumps(content, indent=1).encode(), _WEIGHTS: safetensors.torch.save(tensors)}
    _check_sizes(path, {name: len(member) for name, member in members.items()})
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, member in members.items():
            archive.writestr(zipfile.ZipInfo(name), member, zipfile.ZIP_DEFLATED)


def load_model(path: str | Path) -> tuple[Model, dict[str, Any]]:
    """The model, and the settings that it was trained with."""
    if not Path(path).is_file():
        raise InputError(f"There is no model file {path}. `faultgraph train` writes one.")
    try:
        with zipfile.ZipFile(path) as archive:
            _check_sizes(path, {name: archive.getinfo(name).file_size for name in _MOST_BYTES})
            content = json.loads(archive.read(_CARD))
            if (version := content["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} is from a newer version of faultgraph: it has format {version}, "
                    f"and this version reads up to {FORMAT_VERSION}. Upgrade faultgraph."
                )
            # On this device the card's sizes take no memory until the file's own tensors have matched them.
            with torch.device("meta"):
                model = Model(Card.model_validate(content["card"]))
            model.load_state_dict(safetensors.torch.load(archive.read(_WEIGHTS)), assign=True)
            return model, dict(content["settings"])
    except InputError:
        raise
    except _DAMAGE as error:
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
