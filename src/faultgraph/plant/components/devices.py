"""Energy devices: laws that a plant file binds straight to sensors."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from faultgraph.plant.arrays import Array
from faultgraph.plant.components import Entry, Name, Names, NonNegative, Positive
from faultgraph.plant.components.heat_transfer import log_mean_k

SomeNames = Annotated[Names, Field(min_length=1)]


class Device(Entry):
    tolerance: Positive = 0.05
    """The share of its throughput by which its law may be off."""
    needs: ClassVar[dict[str, str]] = {}  # the keys that name sensors, and what those must measure

    def bound(self) -> list[tuple[str, str, str]]:
        """(key, sensor, dimension) for each sensor that it names."""
        named = ((key, getattr(self, key), dimension) for key, dimension in self.needs.items())
        return [(key, sensor, dimension) for key, given, dimension in named for sensor in _each(given)]


def _each(given: str | tuple[str, ...] | dict[str, str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given.values() if isinstance(given, dict) else given)


class HeatPump(Device):
    """heat = cop · power (Eq. 1)."""

    type: Literal["heat_pump"]
    cop: Positive
    power: Name
    heat: Name
    needs: ClassVar = {"power": "power", "heat": "power"}

    def heat_kw(self, power_kw: Array) -> Array:
        return self.cop * power_kw


class Boiler(Device):
    """heat = efficiency · power (Eq. 2)."""

    type: Literal["boiler"]
    efficiency: float = Field(gt=0, le=1.2)
    power: Name
    heat: Name
    needs: ClassVar = {"power": "power", "heat": "power"}

    def heat_kw(self, power_kw: Array) -> Array:
        return self.efficiency * power_kw


class GasTurbine(Device):
    """power = efficiency · gas · LHV (Eq. 3). The gas meter gives a mass flow."""

    type: Literal["gas_turbine"]
    efficiency: float = Field(gt=0, le=1)
    heating_value_mj_kg: Positive = 47.1
    gas: Name
    power: Name
    needs: ClassVar = {"gas": "flow", "power": "power"}

    def power_kw(self, gas_kg_s: Array) -> Array:
        return self.efficiency * (1000 * self.heating_value_mj_kg) * gas_kg_s


class Counterflow(Device):
    """heat = UA · ΔT_lm (Eq. 4), for an exchanger outside the network."""

    type: Literal["exchanger"]
    ua_kw_k: Positive
    heat: Name
    hot_in: Name
    hot_out: Name
    cold_in: Name
    cold_out: Name
    needs: ClassVar = {"heat": "power"} | dict.fromkeys(
        ("hot_in", "hot_out", "cold_in", "cold_out"), "temperature"
    )

    def heat_kw(self, hot_end_k: Array, cold_end_k: Array) -> Array:
        return self.ua_kw_k * log_mean_k(hot_end_k, cold_end_k)


class PowerBalance(Device):
    """Σ inputs = Σ outputs + Σ losses (Eq. 5)."""

    type: Literal["power_balance"]
    inputs: SomeNames
    outputs: SomeNames
    losses: Names = ()
    needs: ClassVar = {"inputs": "power", "outputs": "power", "losses": "power"}


class Line(Entry):
    start: Name = Field(alias="from")
    end: Name = Field(alias="to")
    resistance_ohm: Positive
    reactance_ohm: float = 0.0


class Grid(Device):
    """The lines' loss, from each bus's line-to-line voltage and its angle (Eq. 7)."""

    type: Literal["grid"]
    voltages: dict[Name, Name]
    angles: dict[Name, Name]
    lines: tuple[Line, ...] = Field(min_length=1)
    loss: Name
    needs: ClassVar = {"voltages": "voltage", "angles": "angle", "loss": "power"}

    @model_validator(mode="after")
    def _measures_each_bus(self) -> Self:
        for bus in (end for line in self.lines for end in (line.start, line.end)):
            if bus not in self.voltages or bus not in self.angles:
                raise ValueError(f'the bus "{bus}" needs a sensor under both `voltages` and `angles`')
        return self


class Hub(Device):
    """outputs = coupling · inputs (Eq. 9)."""

    type: Literal["hub"]
    inputs: SomeNames
    outputs: SomeNames
    coupling: tuple[tuple[float, ...], ...]
    """A row for each output, a column for each input."""
    needs: ClassVar = {"inputs": "power", "outputs": "power"}

    @model_validator(mode="after")
    def _has_a_full_matrix(self) -> Self:
        if [len(row) for row in self.coupling] != [len(self.inputs)] * len(self.outputs):
            raise ValueError(f"`coupling` needs {len(self.outputs)} rows of {len(self.inputs)} numbers")
        return self


class Storage(Device):
    """Σ inputs − Σ outputs − loss = the rate at which `stored` grows (Eq. 10)."""

    type: Literal["storage"]
    inputs: SomeNames
    outputs: SomeNames
    stored: Name
    loss_kw: NonNegative = 0.0
    needs: ClassVar = {"inputs": "power", "outputs": "power", "stored": "energy"}


AnyDevice = Annotated[
    HeatPump | Boiler | GasTurbine | Counterflow | PowerBalance | Grid | Hub | Storage,
    Field(discriminator="type"),
]
