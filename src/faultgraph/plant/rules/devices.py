"""Rules of energy devices (Eqs. 1 to 5, 7, 9 and 10)."""

from collections.abc import Iterator

from faultgraph.plant.arrays import Array, namespace
from faultgraph.plant.components.devices import (
    Boiler,
    Counterflow,
    Device,
    GasTurbine,
    Grid,
    HeatPump,
    Hub,
    PowerBalance,
    Storage,
)
from faultgraph.plant.estimates.sensors import SensorSignals
from faultgraph.plant.rules.rule import Rule, named_rule
from faultgraph.plant.schema import Plant
from faultgraph.plant.signals.dynamics import earlier, lagged
from faultgraph.plant.signals.signal import STEP_S, Signal, presence, total

FLOOR_KW = 0.5
STORAGE_SMOOTHING_S = 600.0  # a level gauge is too coarse to be differenced row by row


def device_residuals(plant: Plant, sensors: SensorSignals) -> Iterator[tuple[str, Signal]]:
    """Each law with its device's name, row by row and unsmoothed, for the simulator to solve."""
    for name, device in plant.devices.items():
        yield from ((name, residual) for _, residual, _, _ in _laws(sensors, name, device))


def device_rules(plant: Plant, sensors: SensorSignals) -> Iterator[Rule]:
    for name, device in plant.devices.items():
        if all(sensor in sensors.readings for _, sensor, _ in device.bound()):
            for subject, residual, throughput, wording in _laws(sensors, name, device):
                allowed = device.tolerance * abs(throughput) + FLOOR_KW
                if isinstance(device, Storage):
                    residual = lagged(residual, STORAGE_SMOOTHING_S)
                yield named_rule(
                    device.type, subject, [name], "kW", residual.given(("device", name)), allowed, wording
                )


def _laws(sensors: SensorSignals, name: str, device: Device) -> Iterator[tuple[str, Signal, Signal, str]]:
    """The subject, residual, throughput and wording of each of a device's rules."""
    read = sensors.readings

    def summed(sensors: tuple[str, ...]) -> Signal:
        return total(read[sensor] for sensor in sensors)

    def gives(
        sensor: str, expected: Signal, cause: str, subject: str = name
    ) -> tuple[str, Signal, Signal, str]:
        return (
            subject,
            read[sensor] - expected,
            expected,
            f"{sensor} is {{}} <more|less> than {name} gives {cause}",
        )

    match device:
        case HeatPump() | Boiler():
            yield gives(device.heat, Signal(device.heat_kw, read[device.power]), "for its power")
        case GasTurbine():
            yield gives(device.power, Signal(device.power_kw, read[device.gas]), "for its gas")
        case Counterflow():
            ends = read[device.hot_in] - read[device.cold_out], read[device.hot_out] - read[device.cold_in]
            yield gives(device.heat, Signal(device.heat_kw, *ends), "at these temperatures")
        case Grid():
            yield gives(device.loss, _grid_loss_kw(read, device), "off at these voltages")
        case Hub():
            for output, row in zip(device.outputs, device.coupling, strict=True):
                expected = total(
                    share * read[sensor] for share, sensor in zip(row, device.inputs, strict=True)
                )
                yield gives(output, expected, "for its inputs", f"{name}, {output}")
        case PowerBalance():
            entering = summed(device.inputs)
            missing = entering - summed(device.outputs + device.losses)
            yield name, missing, entering, f"{{}} <more|less> enters {name} than leaves it"
        case Storage():
            entering, leaving, stored = summed(device.inputs), summed(device.outputs), read[device.stored]
            growth = (stored - earlier(stored, 0)) * 3600 / STEP_S
            seen = earlier(presence(sensors.columns[device.stored]), 0, before_start=0.0)
            missing = seen * (entering - leaving - device.loss_kw - growth)
            yield (
                name,
                missing,
                abs(entering) + abs(leaving),
                f"{{}} <more|less> goes into {name} than it stores",
            )


def _grid_loss_kw(read: dict[str, Signal], grid: Grid) -> Signal:
    """Eq. 7 summed by line: g·|V_i − V_j|². The double sum would lose the loss among far larger terms."""

    def squared_drop(near: Array, far: Array, angle: Array) -> Array:
        return (near - far) ** 2 + 4 * near * far * namespace(angle).sin(angle / 2) ** 2

    return total(
        1000
        * (1 / complex(line.resistance_ohm, line.reactance_ohm)).real
        * Signal(
            squared_drop,
            read[grid.voltages[line.start]],
            read[grid.voltages[line.end]],
            read[grid.angles[line.start]] - read[grid.angles[line.end]],
        )
        for line in grid.lines
    )
