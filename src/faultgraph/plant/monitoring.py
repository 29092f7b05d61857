"""The other two layers of a plant file: what is measured, and what can go wrong."""

from typing import Any, Literal, Self

from pydantic import Field, NaiveDatetime, model_validator

from faultgraph.plant.components import Entry, Name, Names, NonNegative, Positive, Water
from faultgraph.plant.units import SCALES, conversion, spelled

Quantity = Literal[
    "outdoor_temperature",
    "supply_temperature",
    "return_temperature",
    "flow",
    "differential_pressure",
    "supply_pressure",
    "return_pressure",
    "opening",
    "heat",
    "temperature",
    "power",
    "energy",
    "voltage",
    "angle",
    "other",
]
Mechanism = Literal["valve_stuck", "pump_failure", "leak", "sensor_drift", "blockage"]


def _dimension(quantity: str) -> str | None:
    last = quantity.rpartition("_")[2]
    return {"opening": "share", "heat": "power", "other": None}.get(last, last)


class Sensor(Entry):
    """A column of the recordings, under the column's own name."""

    measures: Quantity = "other"
    at: Name | None = None
    """A component or a place."""
    unit: str = ""
    """By default °C, kg/s, kPa, kW, kWh, kV or rad, and % for an opening."""
    offset: float = 0.0
    """What it reads too much, in its own unit; `plant update` sets it for thermometers."""
    gain: Positive = 1.0
    """Its reading over the true value."""

    @model_validator(mode="before")
    @classmethod
    def _spell_unit(cls, given: Any) -> Any:
        dimension = _dimension(str(given.get("measures", "other"))) if isinstance(given, dict) else None
        if dimension not in SCALES:
            return given
        default = "%" if dimension == "share" else next(iter(SCALES[dimension]))
        return given | {"unit": spelled(str(given.get("unit") or default), dimension)}

    @property
    def dimension(self) -> str | None:
        return _dimension(self.measures)

    def conversion(self, water: Water) -> tuple[float, float]:
        """The `scale` and `zero` that give the true value, in inside units, as `scale * reading + zero`."""
        scale, zero = (1.0, 0.0)
        if self.dimension is not None:
            scale, zero = conversion(self.unit, self.dimension, water.density_kg_m3)
        return scale / self.gain, zero - scale * self.offset / self.gain

    def to_inside(self, reading: Any, water: Water) -> Any:
        scale, zero = self.conversion(water)
        return scale * reading + zero

    def to_reading(self, value: Any, water: Water) -> Any:
        scale, zero = self.conversion(water)
        return (value - zero) / scale


class FaultMode(Entry):
    """What can go wrong, and where.

    Severity is, for `valve_stuck`, the share of its opening that the valve keeps; for `pump_failure`, the
    share of head left; for `leak`, the share of the pipe's flow that escapes at its end; for
    `sensor_drift`, kelvin; and for `blockage`, the share of the diameter lost.
    """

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

    @model_validator(mode="after")
    def _has_ranges(self) -> Self:
        for key, (low, high) in {"severity": self.severity or (0, 0), "growth_min": self.growth_min}.items():
            if low > high:
                raise ValueError(f"`{key}` must be [lowest, highest]")
        low, high = self.severity or (0, 0)
        if self.like not in (None, "sensor_drift") and not 0 <= low <= high <= 1:
            raise ValueError("`severity` is a share here, from 0 to 1")
        if self.least > max(abs(low), abs(high)):
            raise ValueError("`least` leaves nothing of `severity`")
        return self


MECHANISMS: dict[str, FaultMode] = {
    "valve_stuck": FaultMode(like="valve_stuck", severity=(0.6, 0.92)),
    "pump_failure": FaultMode(like="pump_failure", severity=(0.4, 0.7)),
    "leak": FaultMode(like="leak", severity=(0.05, 0.3)),
    "sensor_drift": FaultMode(like="sensor_drift", severity=(-5.0, 8.0), least=1.5),
    "blockage": FaultMode(like="blockage", severity=(0.15, 0.4)),
}


class Evidence(Entry):
    """How a rule has fared; `plant update` writes it."""

    matched: float = Field(default=0.0, ge=0)
    total: float = Field(default=0.0, ge=0)
    updated: NaiveDatetime | None = None
    confidence: float | None = Field(default=None, ge=0, le=1)
