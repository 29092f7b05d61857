"""Reading a plant file, and telling its mistakes by line."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from faultgraph.data import closest
from faultgraph.errors import InputError
from faultgraph.plant.file.document import MAX_BYTES, Document
from faultgraph.plant.file.inheritance import INHERITED, inherit
from faultgraph.plant.mistakes import PlantError, mistake
from faultgraph.plant.rules import derive_rules
from faultgraph.plant.schema import SECTIONS, Plant
from faultgraph.plant.topology.sites import fault_sites

BUILT_IN = files("faultgraph.plant.file") / "builtin"
NAMED = (*SECTIONS, "sensors", "faults", "rules")  # the sections that hold entries by name
MAX_ENTRIES = 5000
MISTAKES_TOLD = 8


def built_in_plants() -> list[str]:
    return sorted(file.name.removesuffix(".yaml") for file in BUILT_IN.iterdir())


def built_in_text(name: str) -> str:
    if name not in built_in_plants():
        raise InputError(f'No built-in plant is named "{name}". Use one of: {", ".join(built_in_plants())}.')
    return (BUILT_IN / f"{name}.yaml").read_text("utf-8")


def load_plant(name_or_path: str | Path | Plant) -> Plant:
    """The plant in a YAML file, or else the built-in one of that name."""
    if isinstance(name_or_path, Plant):
        return name_or_path
    path, origin = Path(name_or_path), str(name_or_path)
    if path.is_file():
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    elif origin in built_in_plants():
        raw = built_in_text(origin).encode()
    else:
        raise InputError(f"{origin} is neither a file nor a built-in plant ({', '.join(built_in_plants())}).")
    document = Document.parse(raw, origin)
    if not isinstance(document.content, dict):
        raise InputError(f"{origin} holds no plant. `faultgraph plant new` writes one to start from.")
    document.content.setdefault("name", path.stem)
    return _checked(document)


def plant_from(content: Mapping[str, Any]) -> Plant:
    """A checked plant from what a plant file would hold."""
    return _checked(Document("The plant", dict(content)))


def _checked(document: Document) -> Plant:
    try:
        content = _with_defaults(document.content)
        heirs = _hold_places(content)
        plant = inherit(Plant.model_validate(content), heirs)
        _check_references(plant)
    except ValidationError as error:
        # A misspelt key is both unknown and missing; the first says it all.
        findings = [found for found in error.errors() if found["type"] == "extra_forbidden"] or error.errors()
        raise InputError(_told(document, [mistake(found, Plant) for found in findings])) from None
    except PlantError as error:
        raise InputError(_told(document, [error])) from None
    return plant


def _told(document: Document, mistakes: list[PlantError]) -> str:
    lines: dict[str, None] = {}
    for error in mistakes:
        keys = error.keys
        if (
            keys not in document.lines
            and (shared := ("defaults", *keys[:1], *keys[2:3])) in document.lines
            and len(keys) > 2
        ):
            keys = shared
        lines[f"{document.place(keys)}: {PlantError(keys, error.cause)}"] = None
    more = [f"and {len(lines) - MISTAKES_TOLD} more."] if len(lines) > MISTAKES_TOLD else []
    return "\n".join([*list(lines)[:MISTAKES_TOLD], *more])


def _with_defaults(content: dict[str, Any]) -> dict[str, Any]:
    """The content with each section's defaults in its entries. An entry left blank has only those."""
    content = {key: value for key, value in content.items() if value is not None or key not in NAMED}
    defaults = content.pop("defaults", None) or {}
    if not isinstance(defaults, dict) or not all(isinstance(shared, dict) for shared in defaults.values()):
        raise PlantError(("defaults",), "it needs a section and its keys, such as pipes: {loss_w_m_k: 0.2}.")
    for section in defaults.keys() - set(NAMED):
        raise PlantError(("defaults", section), f"there is no such section.{closest(section, NAMED)}")
    for section in NAMED:
        if isinstance(entries := content.get(section), dict):
            shared = defaults.get(section, {})
            content[section] = {
                name: shared | (entry or {}) if isinstance(entry, dict | None) else entry
                for name, entry in entries.items()
            }
            if len(entries) > MAX_ENTRIES:
                raise PlantError(
                    (section,), f"it has {len(entries):,} entries, and the limit is {MAX_ENTRIES:,}."
                )
    return content


def _hold_places(content: dict[str, Any]) -> list[tuple[str, str]]:
    """Give a stand-in size to the entries that are to inherit theirs, and name them."""
    heirs = []
    for section, key in INHERITED.items():
        for name, entry in content[section].items() if isinstance(content.get(section), dict) else ():
            if isinstance(entry, dict) and key not in entry:
                entry[key] = 100.0
                heirs.append((section, name))
    return heirs


def _check_references(plant: Plant) -> None:
    """Everything that the plant names exists, and can be what it is used as."""
    if not plant.sensors and not any(getattr(plant, section) for section in SECTIONS):
        raise PlantError((), "it has no component and no sensor. `faultgraph plant new` writes a start.")
    fault_sites(plant)
    for name, device in plant.devices.items():
        for key, sensor, dimension in device.bound():
            if sensor not in plant.sensors:
                raise PlantError(
                    ("devices", name, key), f'no sensor is named "{sensor}".{closest(sensor, plant.sensors)}'
                )
            if plant.sensors[sensor].dimension != dimension:
                raise PlantError(("devices", name, key), f'"{sensor}" must have `measures: {dimension}`.')
    needs_rules = plant.rules or any(mode.breaks for mode in plant.faults.values())
    rules = [rule.name for rule in derive_rules(plant)] if needs_rules else []
    for name, mode in plant.faults.items():
        for key, known, what in (("reaches", list(plant.sensors), "sensor"), ("breaks", rules, "rule")):
            for unknown in (other for other in getattr(mode, key) if other not in known):
                raise PlantError(
                    ("faults", name, key), f'no {what} is named "{unknown}".{closest(unknown, known)}'
                )
