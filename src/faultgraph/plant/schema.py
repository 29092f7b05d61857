"""The plant: its components, its sensors and its fault modes."""

from typing import Any

from pydantic import Field, NaiveDatetime, model_validator

from faultgraph.plant.components import (
    Building,
    Celsius,
    Entry,
    Exchanger,
    HeatingCircuit,
    Manifold,
    Minutes,
    Name,
    Names,
    Pipe,
    Positive,
    Pump,
    Source,
    Substation,
    Valve,
    Water,
    WaterHeater,
)
from faultgraph.plant.components.devices import AnyDevice
from faultgraph.plant.components.sensor import Sensor
from faultgraph.plant.faults.mode import FaultMode, built_in_modes

SECTIONS = (
    "sources",
    "pumps",
    "pipes",
    "valves",
    "manifolds",
    "exchangers",
    "buildings",
    "substations",
    "circuits",
    "water_heaters",
    "devices",
)


class Relation(Entry):
    """A user's rule, such as `F_in = F_a + F_b`, between readings in their own units."""

    relation: str = Field(max_length=1000)
    unit: str = ""
    tolerance: Positive | None = None
    """In `unit`; by default 5% of the two sides' mean size."""
    components: Names = ()
    condition: str | None = Field(default=None, alias="while", max_length=1000)
    """It is tested only while this holds, such as `pump_speed > 10 and T_outdoor < 15`."""
    for_min: Minutes = 0.0
    """It is broken only once it has failed, in the same direction, for this long."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: Any) -> Any:
        return {"relation": given} if isinstance(given, str) else given


class RuleRecord(Entry):
    """How a rule has fared; `plant update` writes it."""

    matched: float = Field(default=0.0, ge=0)
    total: float = Field(default=0.0, ge=0)
    updated: NaiveDatetime | None = None
    confidence: float | None = Field(default=None, ge=0, le=1)


class Plant(Entry):
    """A plant file. `model_dump_json` and `model_validate_json` carry it whole."""

    version: int = Field(default=2, ge=1, le=2)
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
    substations: dict[Name, Substation] = Field(default_factory=dict)
    circuits: dict[Name, HeatingCircuit] = Field(default_factory=dict)
    water_heaters: dict[Name, WaterHeater] = Field(default_factory=dict)
    devices: dict[Name, AnyDevice] = Field(default_factory=dict)
    sensors: dict[Name, Sensor] = Field(default_factory=dict)
    rules: dict[Name, Relation] = Field(default_factory=dict)
    faults: dict[Name, FaultMode] = Field(default_factory=dict)
    """Changes to the built-in fault modes, and further ones."""
    confidence_half_life_days: Positive = 365.0
    """A rule that no data has tested for this long keeps half of its confidence."""
    evidence: dict[str, RuleRecord] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _complete_faults(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("faults"), dict):
            return given
        built_in = built_in_modes(bool(given.get("sources")), bool(given.get("substations")))
        known = built_in_modes(True, True) | built_in
        faults = {name: _completed(name, mode, built_in, known) for name, mode in given["faults"].items()}
        return given | {"faults": faults}

    @property
    def stands_alone(self) -> bool:
        """Whether it is of substations without a network, whose measured primary side is their boundary."""
        return bool(self.substations) and not self.sources

    @property
    def fault_modes(self) -> dict[str, FaultMode]:
        """The built-in fault modes as this plant has them, and its own.

        In a plant with substations, a mode that follows a mechanism everywhere is that mechanism's new name.
        """
        renamed = {mode.like for mode in self.faults.values() if mode.at is None and self.substations}
        built_in = built_in_modes(bool(self.sources), bool(self.substations))
        return {name: mode for name, mode in built_in.items() if name not in renamed} | self.faults


def _completed(name: str, mode: Any, built_in: dict[str, FaultMode], known: dict[str, FaultMode]) -> Any:
    """A fault mode with what it leaves out taken from its mechanism."""
    if not isinstance(mode, dict):
        return mode
    mechanism = known.get(str(mode["like"])) if "like" in mode else built_in.get(name)
    return mode if mechanism is None else mechanism.model_dump(exclude_defaults=True) | mode
