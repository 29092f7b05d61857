"""One substation with its heating circuits, water heaters and sensors."""

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from faultgraph.data import closest
from faultgraph.plant.components import HeatingCircuit, Substation, Water, WaterHeater
from faultgraph.plant.mistakes import PlantError
from faultgraph.plant.schema import Plant

Measure = tuple[str, str]  # a component, and what a sensor there `measures`
OUTDOOR: Measure = ("", "outdoor_temperature")
MEASURES = {
    "substations": ("supply_temperature", "return_temperature", "flow", "heat"),
    "circuits": (
        "set_point",
        "supply_temperature",
        "return_temperature",
        "primary_return_temperature",
        "flow",
        "opening",
    ),
    "water_heaters": ("set_point", "supply_temperature"),
}
VALVE_RESERVE = 1.5  # the flow through an open valve over the design flow, where the file gives none


@dataclass(frozen=True)
class Installation:
    name: str
    substation: Substation
    circuits: dict[str, HeatingCircuit]
    heaters: dict[str, WaterHeater]
    sensors: dict[Measure, list[str]]
    water: Water
    place: str | None  # in the network; None if it stands alone

    @property
    def components(self) -> list[str]:
        return [self.name, *self.circuits, *self.heaters]

    @property
    def outdoor_sensors(self) -> list[str]:
        """The first is the one that its controllers go by."""
        return self.sensors.get(OUTDOOR, [])

    @property
    def sensor_names(self) -> list[str]:
        return [name for names in self.sensors.values() for name in names]

    def sensors_of(self, components: Container[str], measures: Container[str]) -> list[str]:
        """The sensors at any of these components that measure any of these."""
        found = self.sensors.items()
        return [
            name for (at, what), names in found if at in components and what in measures for name in names
        ]

    @property
    def installed_heaters(self) -> dict[str, WaterHeater]:
        return {name: heater for name, heater in self.heaters.items() if heater.installed}

    @property
    def hot_water_kw(self) -> float:
        """The mean load of its water heaters."""
        return sum(heater.mean_kw for heater in self.installed_heaters.values())

    @property
    def design_kw(self) -> float:
        return sum(circuit.design_kw for circuit in self.circuits.values()) + self.hot_water_kw

    @property
    def design_flow_kg_s(self) -> float:
        """On the primary side, in the design weather and with the mean load of hot water."""
        primary_c = self.substation.supply_c(np.array([min(self.substation.supply_curve)[0]]))
        heaters_kw_k = [
            heater.primary_kw_k(np.array([heater.mean_kw]), primary_c).item()
            for heater in self.installed_heaters.values()
        ]
        return sum(map(self.circuit_flow_kg_s, self.circuits)) + sum(heaters_kw_k) / self.water.kj_kg_k

    def circuit_flow_kg_s(self, name: str) -> float:
        """A circuit's primary flow at its design load."""
        circuit = self.circuits[name]
        heat_kw, outdoor_c, supply_c = np.array(
            [[circuit.design_kw], [circuit.design_outdoor_c], [circuit.design_supply_c]]
        )
        primary_c = self.substation.supply_c(outdoor_c).clip(supply_c + 5, None)
        cooling_k = circuit.primary_cooling_k(heat_kw, primary_c, supply_c, circuit.design_return_c)
        return circuit.design_kw / self.water.kj_kg_k / max(cooling_k.item(), circuit.design_drop_k / 2)

    def max_flow_kg_s(self, name: str) -> float:
        """The primary flow through a circuit's open valve."""
        given = self.circuits[name].max_flow_kg_h
        return given / 3600 if given else VALVE_RESERVE * self.circuit_flow_kg_s(name)

    def part(self, name: str) -> Substation | HeatingCircuit | WaterHeater:
        return self.circuits.get(name) or self.heaters.get(name) or self.substation

    def filled(self, name: str, **numbers: Any) -> Self:
        """The installation with those of `numbers` that the named part lacks."""
        return self._with(name, self.part(name).filled(**numbers))

    def without(self, name: str, key: str) -> Self:
        """The installation with a number of the named part counted as left out again."""
        part = self.part(name)
        return self._with(name, part.model_construct(part.model_fields_set - {key}, **dict(part)))

    def _with(self, name: str, part: Any) -> Self:
        if name in self.circuits:
            return replace(self, circuits=self.circuits | {name: part})
        if name in self.heaters:
            return replace(self, heaters=self.heaters | {name: part})
        return replace(self, substation=part)

    def put_into(self, plant: Plant) -> Plant:
        return plant.model_copy(
            update={
                "substations": plant.substations | {self.name: self.substation},
                "circuits": plant.circuits | self.circuits,
                "water_heaters": plant.water_heaters | self.heaters,
            }
        )


def installations(plant: Plant) -> dict[str, Installation]:
    """The plant's substations by name, or a PlantError that says what does not belong to one."""
    found = {
        name: Installation(
            name, entry, {}, {}, {}, plant.water, entry.at or (name if plant.sources else None)
        )
        for name, entry in plant.substations.items()
    }
    owners = {name: ("substations", installation) for name, installation in found.items()}
    for section in "circuits", "water_heaters":
        for name, part in getattr(plant, section).items():
            owner = _owner(found, section, name, part.at)
            (owner.circuits if section == "circuits" else owner.heaters)[name] = part
            owners[name] = section, owner
    for name, installation in found.items():
        if not installation.circuits and not installation.heaters:
            raise PlantError(("substations", name), "it heats nothing. Give it one of the `circuits`.")
    for name, sensor in plant.sensors.items():
        if sensor.measures == OUTDOOR[1]:
            for installation in [owners[sensor.at][1]] if sensor.at in owners else found.values():
                # A substation's own thermometer comes before one that serves all.
                thermometers = installation.sensors.setdefault(OUTDOOR, [])
                thermometers.insert(0 if sensor.at in owners else len(thermometers), name)
        elif sensor.at in owners:
            section, owner = owners[sensor.at]
            if sensor.measures in MEASURES[section]:
                owner.sensors.setdefault((sensor.at, sensor.measures), []).append(name)
            elif sensor.measures != "other" and not (section == "substations" and owner.place):
                cause = f'"{sensor.at}" has no {sensor.measures}. Use one of: {", ".join(MEASURES[section])}.'
                raise PlantError(("sensors", name, "measures"), cause)
    return found


def _owner(found: dict[str, Installation], section: str, name: str, at: str | None) -> Installation:
    if at is None and len(found) == 1:
        return next(iter(found.values()))
    if not found:
        raise PlantError((section, name), "it needs a substation. Add `substations: {substation: {}}`.")
    if at is None:
        raise PlantError((section, name), "`at` is missing. Name its substation.")
    if at not in found:
        raise PlantError((section, name, "at"), f'no substation is named "{at}".{closest(at, found)}')
    return found[at]
