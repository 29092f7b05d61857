"""What can go wrong: the mechanisms that faultgraph knows, and the entry that a plant file has for each."""

from typing import Literal, Self

from pydantic import Field, model_validator

from faultgraph.plant.components import Entry, Names, NonNegative

Mechanism = Literal[
    "valve_stuck",
    "pump_failure",
    "leak",
    "sensor_drift",
    "blockage",
    "fouling",
    "valve_leaking",
    "valve_hunting",
    "charging_pump_failure",
    "wrong_curve",
    "wrong_schedule",
    "bypass",
    "outdoor_sensor",
    "hot_water_cold",
    "hot_water_hot",
    "meter_error",
]
# Severities that are not a share from 0 to 1: their unit, and the lowest and highest that make sense.
SEVERITIES = {
    "sensor_drift": ("kelvin", -1e9, 1e9),
    "valve_stuck": ("a share", 0, 5),
    "wrong_curve": ("kelvin", -30, 30),
    "wrong_schedule": ("hours", -24, 24),
    "outdoor_sensor": ("kelvin", -40, 40),
    "hot_water_cold": ("kelvin", 0, 50),
    "hot_water_hot": ("kelvin", 0, 50),
    "meter_error": ("a share", -1, 5),
}
DAY_MIN = 1440.0


class FaultMode(Entry):
    """What can go wrong, and where. docs/plant-file.md says what severity means for each mechanism."""

    like: Mechanism | None = None
    """The mechanism that it follows. Without one it is not simulated, and is learned from examples."""
    at: Names | None = None
    """The components where it can happen; by default all that suit its mechanism."""
    severity: tuple[float, float] | None = None
    least: NonNegative = 0.0
    """Severities nearer to zero than this are no fault."""
    growth_min: tuple[NonNegative, NonNegative] = (5.0, 25.0)
    reaches: Names = ()
    """Sensors that it moves, besides those that follow from the mechanism."""
    breaks: Names = ()
    """Rules that it breaks, besides those that follow from the mechanism."""
    check: str = Field(default="", max_length=500)
    """What an alarm tells the operator to check, in place of the mechanism's advice."""

    @model_validator(mode="after")
    def _has_ranges(self) -> Self:
        for key, (low, high) in {"severity": self.severity or (0, 0), "growth_min": self.growth_min}.items():
            if low > high:
                raise ValueError(f"`{key}` must be [lowest, highest]")
        low, high = self.severity or (0, 0)
        unit, lowest, highest = SEVERITIES.get(self.like or "", ("a share", 0, 1))
        if self.like and not lowest <= low <= high <= highest:
            raise ValueError(f"`severity` is {unit} here, from {lowest} to {highest}")
        if self.least > max(abs(low), abs(high)):
            raise ValueError("`least` leaves nothing of `severity`")
        return self


def _by_mechanism(*modes: FaultMode) -> dict[str, FaultMode]:
    return {str(mode.like): mode for mode in modes}


NETWORK_MODES = _by_mechanism(
    FaultMode(like="valve_stuck", severity=(0.6, 0.92)),
    FaultMode(like="pump_failure", severity=(0.4, 0.7)),
    FaultMode(like="leak", severity=(0.05, 0.3)),
    FaultMode(like="sensor_drift", severity=(-5.0, 8.0), least=1.5),
    FaultMode(like="blockage", severity=(0.15, 0.4)),
)
# The ranges run from what just shows to what a tenant would complain of.
SUBSTATION_MODES = _by_mechanism(
    FaultMode(like="fouling", severity=(0.25, 0.85), growth_min=(2 * DAY_MIN, 30 * DAY_MIN)),
    FaultMode(like="valve_stuck", severity=(0.0, 1.6)),
    FaultMode(like="valve_leaking", severity=(0.03, 0.3)),
    FaultMode(like="valve_hunting", severity=(0.15, 0.8)),
    FaultMode(like="pump_failure", severity=(0.05, 0.75)),
    FaultMode(like="charging_pump_failure", severity=(0.0, 0.7)),
    FaultMode(like="wrong_curve", severity=(-12.0, 12.0), least=2.5),
    FaultMode(like="wrong_schedule", severity=(-12.0, 12.0), least=4.0),
    FaultMode(like="bypass", severity=(0.02, 0.3)),
    FaultMode(like="outdoor_sensor", severity=(-14.0, 14.0), least=3.0),
    FaultMode(like="hot_water_cold", severity=(3.0, 25.0)),
    FaultMode(like="hot_water_hot", severity=(3.0, 15.0)),
    FaultMode(like="meter_error", severity=(-0.6, 0.6), least=0.15),
    FaultMode(like="sensor_drift", severity=(-8.0, 8.0), least=2.0),
)


def built_in_modes(has_network: bool, has_substations: bool) -> dict[str, FaultMode]:
    """Where a plant has both, a mechanism that both know keeps the network's range."""
    if not has_substations:
        return NETWORK_MODES
    return SUBSTATION_MODES | NETWORK_MODES if has_network else SUBSTATION_MODES
