"""Faults of a substation's water heaters."""

from typing import TYPE_CHECKING

import numpy as np

from faultgraph.plant.faults.mechanism import Effects, Mechanism, UsualRange

if TYPE_CHECKING:
    from faultgraph.plant.topology.installation import Installation


class HotWaterFault(Mechanism):
    group = "hot water"
    breaks = ("hot_water",)
    moves = ("supply_temperature",)
    size_wording = {"hot_water": ("water {:.1f} K too hot", "water {:.1f} K too cold")}

    def substation_sites(self, installation: "Installation") -> list[str]:
        return list(installation.heaters)


class HotWaterCold(HotWaterFault):
    name = "hot_water_cold"
    check = "the hot water's set point, valve and exchanger; water under 50 °C breeds legionella"
    severity_unit, severity_limits, wears = "kelvin", (0, 50), True
    in_substation = UsualRange((3.0, 25.0))

    def effects(self, progress: np.ndarray, severity: float) -> Effects:
        return Effects(set_point_k=-progress * severity)


class HotWaterHot(HotWaterFault):
    name = "hot_water_hot"
    check = "the hot water's set point, and whether its valve shuts; water over 60 °C scalds"
    severity_unit, severity_limits = "kelvin", (0, 50)
    in_substation = UsualRange((3.0, 15.0))
    way = " above"

    def effects(self, progress: np.ndarray, severity: float) -> Effects:
        return Effects(set_point_k=progress * severity)


class ChargingPumpFailure(HotWaterFault):
    """A share of the tank's charging is left."""

    name = "charging_pump_failure"
    check = "the tank's charging pump, its fuse and its non-return valve"
    sound = 1.0
    in_substation = UsualRange((0.0, 0.7))

    def substation_sites(self, installation: "Installation") -> list[str]:
        return [name for name, heater in installation.heaters.items() if heater.tank_l]

    def effects(self, progress: np.ndarray, severity: float) -> Effects:
        return Effects(pumping_lost=progress * (1 - severity))
