"""Faults by which a circuit's controller asks for the wrong supply."""

from typing import TYPE_CHECKING

import numpy as np

from faultgraph.plant.faults.mechanism import CIRCUIT_SIDE, PRIMARY_SIDE, Effects, Mechanism, UsualRange

if TYPE_CHECKING:
    from faultgraph.plant.estimates.asset_readings import AssetReadings
    from faultgraph.plant.estimates.substation import SubstationEstimates
    from faultgraph.plant.schema import Plant
    from faultgraph.plant.topology.installation import Installation

OUTDOOR_ERRORS_K = np.arange(-25.0, 25.5, 0.5)  # that are tried against an alarm's readings


class ControllerFault(Mechanism):
    moves, moves_primary = ("set_point", *CIRCUIT_SIDE), PRIMARY_SIDE

    def substation_sites(self, installation: "Installation") -> list[str]:
        return list(installation.circuits)


class WrongCurve(ControllerFault):
    """The set point is so many kelvin too high."""

    name = "wrong_curve"
    check = "the controller's heating curve and its parallel shift, and who changed them last"
    severity_unit, severity_limits, wears = "kelvin", (-30, 30), True
    in_substation = UsualRange((-12.0, 12.0), least=2.5)
    voids = "curve"
    breaks = ("heating_curve", "heating_supply", "daily_demand")
    size_wording = {"heating_curve": ("set point {:.1f} K too high", "set point {:.1f} K too low")}

    def effects(self, progress: np.ndarray, severity: float) -> Effects:
        return Effects(set_point_k=progress * severity)


class WrongSchedule(ControllerFault):
    """The setback is so many hours longer."""

    name = "wrong_schedule"
    check = "the controller's clock, its time programme and its operating mode"
    severity_unit, severity_limits = "hours", (-24, 24)
    in_substation = UsualRange((-12.0, 12.0), least=4.0)
    breaks = ("setback",)
    group = "schedule"

    def can_show(self, plant: "Plant", site: str) -> bool:
        return bool(plant.circuits[site].setback_k or plant.circuits[site].night_stop)

    def effects(self, progress: np.ndarray, severity: float) -> Effects:
        return Effects(setback_longer_h=progress * severity)


class WrongClock(WrongSchedule):
    """The controller's clock is so many hours ahead, as after a power cut, and the setback moves with it."""

    name = "wrong_clock"
    check = "the controller's clock and its battery, and the hours of its time programme"
    in_substation = UsualRange((-12.0, 12.0), least=2.0)
    breaks = ("setback_time",)
    size_wording = {"setback_time": ("setback moved by {:.0f} h or more",) * 2}

    def effects(self, progress: np.ndarray, severity: float) -> Effects:
        return Effects(clock_ahead_h=progress * severity)


class OutdoorSensor(ControllerFault):
    """It reads so many kelvin too much, and the controller believes it."""

    name = "outdoor_sensor"
    check = "the outdoor sensor against a thermometer: its cable, sun and warm air"
    severity_unit, severity_limits, wears = "kelvin", (-40, 40), True
    in_substation = UsualRange((-14.0, 14.0), least=3.0)
    at_sensor = True
    breaks = ("network_supply", "daily_demand")

    def substation_sites(self, installation: "Installation") -> list[str]:
        return installation.outdoor_sensors if installation.circuits else []

    def effects(self, progress: np.ndarray, severity: float) -> Effects:
        return Effects(misleads_k=progress * severity)

    def misread(
        self, plant: "Plant", site: str, values: dict[str, np.ndarray], progress: np.ndarray, severity: float
    ) -> None:
        values[site] += progress * severity

    def moves_in_substation(self, installation: "Installation", site: str) -> set[str]:
        in_circuits = installation.sensors_of(installation.circuits, self.moves)
        return super().moves_in_substation(installation, site) | set(in_circuits)

    def size(self, known: "SubstationEstimates", site: str, alarm: "AssetReadings") -> str:
        """The network sets its supply by the true weather."""
        signals = known.supply_weather_c, known.primary_supply_c
        outdoor_c, supply_c = alarm.where_known(*map(known.while_drawing, signals))
        if not len(supply_c):
            return ""
        usual_c = known.installation.substation.supply_c(outdoor_c - OUTDOOR_ERRORS_K[:, None])
        misfits = abs(supply_c - usual_c).mean(1)
        if min(misfits[0], misfits[-1]) < 1.2 * misfits.min():  # the curve is level there, and does not tell
            return ""
        error_k = OUTDOOR_ERRORS_K[misfits.argmin()]
        return f"reads {abs(error_k):g} K {'high' if error_k > 0 else 'low'}" if error_k else ""
