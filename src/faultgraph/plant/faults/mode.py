"""A plant file's entry for a fault: the mechanism that it follows, where it happens, and how severely."""

from functools import cache
from typing import Self

from pydantic import Field, field_validator, model_validator

from faultgraph.data import closest
from faultgraph.plant.components import Entry, Names, NonNegative
from faultgraph.plant.faults.mechanism import MECHANISMS, Mechanism

# A seed's episodes hang on the order of the modes, so it is fixed. Mechanisms that are not listed follow.
ORDER = (
    "fouling valve_stuck valve_leaking valve_hunting pump_failure charging_pump_failure wrong_curve "
    "wrong_schedule bypass outdoor_sensor hot_water_cold hot_water_hot meter_error leak sensor_drift blockage"
)


class FaultMode(Entry):
    """What can go wrong, and where. docs/plant-file.md says what severity means for each mechanism."""

    like: str | None = Field(
        default=None, json_schema_extra=lambda schema: schema.update(enum=[*MECHANISMS, None])
    )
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

    @property
    def mechanism(self) -> Mechanism:
        """Without `like`, one that happens nowhere by itself and does nothing."""
        return MECHANISMS[self.like] if self.like else Mechanism()

    @field_validator("like")
    @classmethod
    def _is_known(cls, like: str | None) -> str | None:
        if like is not None and like not in MECHANISMS:
            hint = closest(like, MECHANISMS).removesuffix(".") or f" Use one of: {', '.join(MECHANISMS)}"
            raise ValueError(f'no mechanism is named "{like}".{hint}')
        return like

    @model_validator(mode="after")
    def _has_ranges(self) -> Self:
        for key, (low, high) in {"severity": self.severity or (0, 0), "growth_min": self.growth_min}.items():
            if low > high:
                raise ValueError(f"`{key}` must be [lowest, highest]")
        low, high = self.severity or (0, 0)
        lowest, highest = self.mechanism.severity_limits
        if self.like and not lowest <= low <= high <= highest:
            raise ValueError(f"`severity` is {self.mechanism.severity_unit} here, from {lowest} to {highest}")
        if self.least > max(abs(low), abs(high)):
            raise ValueError("`least` leaves nothing of `severity`")
        return self


@cache
def built_in_modes(has_network: bool, has_substations: bool) -> dict[str, FaultMode]:
    """Where a plant has both, a mechanism that both know keeps the network's range."""
    modes = {}
    for name in dict.fromkeys([*ORDER.split(), *MECHANISMS]):
        in_network = MECHANISMS[name].in_network if has_network or not has_substations else None
        in_substation = MECHANISMS[name].in_substation if has_substations else None
        if usual := in_network or in_substation:
            modes[name] = FaultMode(like=name, **usual._asdict())
    return modes
