"""Reading a plant file, and telling its mistakes by line."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from faultgraph.plant.schema import Plant
from faultgraph.plant.sites import fault_sites

BUILT_IN = files("faultgraph.plant") / "builtin"


def load_plant(name_or_path: str | Path | Plant) -> Plant:
    if isinstance(name_or_path, Plant):
        return name_or_path
    built_in = BUILT_IN / f"{name_or_path}.yaml"
    text = built_in.read_text("utf-8") if built_in.is_file() else Path(name_or_path).read_text("utf-8")
    return plant_from(yaml.safe_load(text))


def plant_from(document: dict[str, Any]) -> Plant:
    """A checked plant from what a plant file would hold."""
    document = dict(document)
    for section, shared in document.pop("defaults", {}).items():
        document[section] = {name: shared | entry for name, entry in document[section].items()}
    plant = Plant.model_validate(document)
    fault_sites(plant)
    return plant
