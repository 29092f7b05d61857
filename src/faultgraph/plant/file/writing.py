"""Writing a plant file, and the JSON Schema that lets an editor check one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from faultgraph.io import replacing
from faultgraph.plant.file.reading import NAMED
from faultgraph.plant.schema import Plant


def save_plant(plant: Plant, path: str | Path, comments: Sequence[str] = ()) -> None:
    """Write the plant, an entry a line, without the values that are defaults."""
    content = {"version": plant.version, "name": plant.name}
    content |= plant.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    if plant.faults:  # what a fault mode leaves out comes from its mechanism, not from the defaults
        content["faults"] = {name: mode.model_dump(mode="json") for name, mode in plant.faults.items()}
    text = yaml.dump(
        content,
        Dumper=yaml.CSafeDumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=None,
        width=200,
    )
    with replacing(path) as draft:
        draft.write_text(
            "".join(f"# {' '.join(line.split())}\n" for line in comments) + text, encoding="utf-8"
        )


def file_schema() -> dict[str, Any]:
    """The JSON Schema of a plant file. No key of an entry is required there, since `defaults` may give it."""
    schema = Plant.model_json_schema()
    for definition in schema["$defs"].values():
        definition.pop("required", None)
        for key, facts in definition["properties"].items():
            facts.pop("title", None)
            items = (facts.get("anyOf") or [facts])[0].get("items", {})
            if items.get("type") == "string":  # one name will do for a list of them
                definition["properties"][key] = {"anyOf": [facts, {"type": "string"}]}
    shared = {}
    for section in NAMED:
        entry = schema["properties"][section]["additionalProperties"]
        shared[section] = {"type": "object"} if section == "devices" else entry
        short = {"type": "string" if section == "rules" else "null"}
        schema["properties"][section]["additionalProperties"] = {"anyOf": [entry, short]}
    schema["properties"]["defaults"] = {
        "description": "Keys for every entry of a section.",
        "type": "object",
        "properties": shared,
        "additionalProperties": False,
    }
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema
