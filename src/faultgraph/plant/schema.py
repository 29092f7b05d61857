"""The plant: its components, its sensors and its fault modes."""

from typing import Any

from pydantic import Field, model_validator

from faultgraph.plant.components import (
    Building,
    Celsius,
    Entry,
    Exchanger,
    Manifold,
    Name,
    Pipe,
    Positive,
    Pump,
    Source,
    Valve,
    Water,
)
from faultgraph.plant.devices import AnyDevice, Relation
from faultgraph.plant.monitoring import MECHANISMS, Evidence, FaultMode, Sensor

SECTIONS = ("sources", "pumps", "pipes", "valves", "manifolds", "exchangers", "buildings", "devices")


class Plant(Entry):
    """A plant file. `model_dump_json` and `model_validate_json` carry it whole."""

    version: int = Field(default=1, ge=1, le=1)
    """Of the file's format."""
    name: str = "plant"
    water: Water = Water()
    ground_c: Celsius = 8.0
    static_pressure_kpa: Positive = 200.0
    """Held on the return side of the first source of each circuit."""
    sources: dict[Name, Source] = Field(default_factory=dict)
    pumps: dict[Name, Pump] = Field(default_factory=dict)
    pipes: dict[Name, Pipe] = Field(default_factory=dict)
    valves: dict[Name, Valve] = Field(default_factory=dict)
    manifolds: dict[Name, Manifold] = Field(default_factory=dict)
    exchangers: dict[Name, Exchanger] = Field(default_factory=dict)
    buildings: dict[Name, Building] = Field(default_factory=dict)
    devices: dict[Name, AnyDevice] = Field(default_factory=dict)
    sensors: dict[Name, Sensor] = Field(default_factory=dict)
    rules: dict[Name, Relation] = Field(default_factory=dict)
    faults: dict[Name, FaultMode] = Field(default_factory=dict)
    """Changes to the five built-in fault modes, and further ones."""
    confidence_half_life_days: Positive = 365.0
    """A rule that no data has tested for this long keeps half of its confidence."""
    evidence: dict[str, Evidence] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _complete_faults(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("faults"), dict):
            return given
        return given | {"faults": {name: _completed(name, mode) for name, mode in given["faults"].items()}}

    @property
    def fault_modes(self) -> dict[str, FaultMode]:
        """The built-in fault modes as this plant has them, and its own."""
        return MECHANISMS | self.faults


def _completed(name: str, mode: Any) -> Any:
    """A fault mode with what it leaves out taken from its mechanism."""
    mechanism = MECHANISMS.get(str(mode.get("like", name))) if isinstance(mode, dict) else None
    return mode if mechanism is None else mechanism.model_dump(exclude_defaults=True) | mode
