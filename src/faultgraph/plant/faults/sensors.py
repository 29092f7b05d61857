"""Faults of sensors and meters, which leave the plant and its control alone."""

from typing import TYPE_CHECKING

import numpy as np

from faultgraph.plant.faults.mechanism import Mechanism, UsualRange

if TYPE_CHECKING:
    from faultgraph.plant.estimates.asset_readings import AssetReadings
    from faultgraph.plant.estimates.substation import SubstationEstimates
    from faultgraph.plant.schema import Plant
    from faultgraph.plant.topology.installation import Installation
    from faultgraph.plant.topology.network import Network

THERMOMETERS = ("supply_temperature", "return_temperature", "primary_return_temperature")


class SensorDrift(Mechanism):
    """It reads so much too much (Eq. 20)."""

    name = "sensor_drift"
    check = "the sensor against a reference, and that it sits fully in its pocket"
    severity_unit, severity_limits, wears = "kelvin", (-1e9, 1e9), True
    in_network, in_substation = UsualRange((-5.0, 8.0), least=1.5), UsualRange((-8.0, 8.0), least=2.0)
    at_sensor, voids = True, "reading"

    def network_sites(self, plant: "Plant", network: "Network") -> tuple[list[str], list[str]]:
        points = network.points.items()
        thermometers = [name for name, point in points if point.quantity == "temperature" and not point.part]
        return thermometers, list(plant.sensors)

    def substation_sites(self, installation: "Installation") -> list[str]:
        return installation.sensors_of(installation.components, THERMOMETERS)

    def misread(
        self, plant: "Plant", site: str, values: dict[str, np.ndarray], progress: np.ndarray, severity: float
    ) -> None:
        values[site] += progress * severity


class MeterError(Mechanism):
    """A heat or flow meter reads a share too much."""

    name = "meter_error"
    check = "the heat meter: its flow sensor, its pair of thermometers and its calibration date"
    severity_limits = (-1, 5)
    in_substation = UsualRange((-0.6, 0.6), least=0.15)
    at_sensor = True
    breaks = ("heat_balance", "radiator_heat", "daily_demand")
    moves_primary = ("heat",)
    size_wording = dict.fromkeys(
        ("heat_balance", "radiator_heat"), ("reads {:.0f}% high", "reads {:.0f}% low")
    )

    def substation_sites(self, installation: "Installation") -> list[str]:
        return installation.sensors_of([installation.name], ("heat", "flow"))

    def misread(
        self, plant: "Plant", site: str, values: dict[str, np.ndarray], progress: np.ndarray, severity: float
    ) -> None:
        """A heat meter reckons its heat from its flow, so that error is in both."""
        reckoned = _beside(plant, site, "heat") if plant.sensors[site].measures == "flow" else []
        for name in values.keys() & {site, *reckoned}:
            values[name] *= 1 + progress * severity

    def broken_kinds(self, plant: "Plant", site: str) -> tuple[str, ...]:
        still_agrees = "heat_balance" if plant.sensors[site].measures == "flow" else None
        return tuple(kind for kind in self.breaks if kind != still_agrees)


class SwappedThermometers(Mechanism):
    """A heat meter's supply thermometer sits in the return, and the other in the supply, as after a refit.

    Some meters then count no heat, which is severity 0, and others count it backwards, which is 1.
    """

    name = "swapped_thermometers"
    check = "that the meter's red thermometer sits in the supply and its blue one in the return"
    in_substation = UsualRange((0.0, 1.0), growth_min=(0.0, 0.0))
    at_sensor = True
    breaks = ("heat_balance", "radiator_heat", "daily_demand", "network_supply")
    moves_primary = ("supply_temperature", "return_temperature")

    def substation_sites(self, installation: "Installation") -> list[str]:
        has_both = all(installation.sensors_of([installation.name], [side]) for side in self.moves_primary)
        return installation.sensors_of([installation.name], ["heat"]) if has_both else []

    def likely_severity(self, drawn: float, low: float, high: float, rng: np.random.Generator) -> float:
        return low if drawn < (low + high) / 2 else high

    def misread(
        self, plant: "Plant", site: str, values: dict[str, np.ndarray], progress: np.ndarray, severity: float
    ) -> None:
        swapped = progress > 0
        values[site][swapped] *= -severity
        for supply, back in zip(
            *(_beside(plant, site, side)[:1] for side in self.moves_primary), strict=False
        ):
            values[supply][swapped], values[back][swapped] = values[back][swapped], values[supply][swapped]

    def size(self, known: "SubstationEstimates", site: str, alarm: "AssetReadings") -> str:
        [cooling_k] = alarm.where_known(known.cooling_k)
        warmer_k = -np.median(cooling_k) if len(cooling_k) else 0.0
        return f"return reads {warmer_k:.0f} K above the supply" if warmer_k > 0 else ""


def _beside(plant: "Plant", sensor: str, measures: str) -> list[str]:
    """The sensors at the same component that measure that."""
    at = plant.sensors[sensor].at
    return [name for name, other in plant.sensors.items() if (other.at, other.measures) == (at, measures)]
