"""Energy devices in time. Each law is solved for one of its sensors, and the others vary about a usual value.

The laws are those of the devices' rules. Sensors that the network already gives are taken as they are, so
a store that feeds a source follows that source's load.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from faultgraph.errors import InputError
from faultgraph.plant import Plant
from faultgraph.plant.components.devices import Counterflow, Device, GasTurbine, Grid, PowerBalance, Storage
from faultgraph.plant.estimates.sensors import SensorSignals
from faultgraph.plant.rules.devices import device_residuals
from faultgraph.plant.signals.dynamics import first_order_lag
from faultgraph.plant.signals.signal import Readings, Signal, work_out
from faultgraph.simulation.conditions import wander

MEMORY_S = 3 * 3600.0  # of a free sensor's variation
SMOOTHING_S = 1800.0  # a store's level that jumped from row to row would take absurd powers
USUAL_KW = 100.0
FREE_SHARE = 0.8  # of an even share, so that the one that is solved for stays above zero
STORED_H = 4.0  # a store holds so many hours of its throughput
# In inside units: the usual value, and the standard deviation about it.
USUAL = {
    "hot_in": (90.0, 2.0),
    "hot_out": (50.0, 1.0),
    "cold_in": (40.0, 1.0),
    "cold_out": (70.0, 2.0),
    "voltages": (0.4, 0.002),
    "angles": (0.0, 0.004),
}
VARIES = {"power": 0.15, "flow": 0.15, "energy": 0.005}  # as a share of the value


class Step(NamedTuple):
    device: Device
    residual: Signal
    given: list[str]  # the law's sensors that are known by then
    free: list[str]
    solved: str


class Devices:
    def __init__(self, plant: Plant, known: Sequence[str]) -> None:
        bound = {sensor for device in plant.devices.values() for _, sensor, _ in device.bound()}
        self.sensors = [name for name in plant.sensors if name in bound and name not in known]
        self._plant, self._names = plant, [*known, *self.sensors]
        self._conversions = np.reshape(
            [plant.sensors[name].conversion(plant.water) for name in self._names], (-1, 2)
        )
        laws = list(device_residuals(plant, SensorSignals(plant, self._names))) if bound else []
        self._steps, settled = [], set(known)
        while laws:
            laws.sort(key=lambda law: _urgency(plant.devices[law[0]], law[1].sensors, settled))
            name, residual = laws.pop(0)
            device = plant.devices[name]
            # The last of these is solved for. A law is linear in its powers and flows.
            unknown = [
                (key, one, size) for key, one, size in device.bound() if one in residual.sensors - settled
            ]
            unknown.sort(key=lambda found: (found[2] in ("power", "flow"), found[0] == "inputs"))
            if not unknown or unknown[-1][2] not in ("power", "flow"):
                raise InputError(
                    f'The device "{name}" cannot be simulated: the network and the other devices '
                    "already settle all its powers. Give it a sensor of its own for one of them."
                )
            *free, solved = dict.fromkeys(sensor for _, sensor, _ in unknown)
            self._steps.append(Step(device, residual, sorted(residual.sensors & settled), free, solved))
            settled |= residual.sensors

    def run(self, known: np.ndarray, step_s: float, rng: np.random.Generator) -> np.ndarray:
        """(episode, row, sensor) in inside units: the `known` sensors, and then the devices'."""
        if not self._steps:
            return known
        values = dict(zip(self._names, np.moveaxis(known, -1, 0), strict=False))
        values |= {name: np.zeros(known.shape[:2]) for name in self.sensors}
        for step in self._steps:
            for name in step.free:
                usual, spread = self._usual(step, name, values)
                varied = wander(known.shape[:2], MEMORY_S, step_s, rng).clip(-3, 3)
                values[name] = usual + spread * first_order_lag(varied, SMOOTHING_S, step_s)
            at_zero, at_one = (
                self._residual(step, values | {step.solved: values[step.solved] + k}, step_s) for k in (0, 1)
            )
            solved = np.divide(
                at_zero, at_zero - at_one, out=np.full_like(at_zero, np.nan), where=at_zero != at_one
            )
            # A store's growth needs two rows.
            solved[:, 0] = np.where(np.isnan(solved[:, 0]), solved[:, 1], solved[:, 0])
            values[step.solved] = np.nan_to_num(solved)
        return np.stack(list(values.values()), axis=-1)

    def _residual(self, step: Step, values: dict[str, np.ndarray], step_s: float) -> np.ndarray:
        scale, zero = self._conversions.T
        readings = (np.stack(list(values.values()), axis=-1) - zero) / scale
        return work_out([step.residual], Readings.of(readings, step_s))[0]

    def _usual(
        self, step: Step, name: str, values: dict[str, np.ndarray]
    ) -> tuple[np.ndarray | float, np.ndarray | float]:
        """A free sensor's usual value, and its standard deviation."""
        sensor, device = self._plant.sensors[name], step.device
        key = next(key for key, bound, _ in device.bound() if bound == name)
        usual: np.ndarray | float
        usual, spread = USUAL.get(key, (USUAL_KW, 0.0))
        if sensor.typical is not None:
            usual = sensor.to_inside(sensor.typical, self._plant.water)
        elif isinstance(device, GasTurbine) and key == "gas":
            usual = USUAL_KW / (1000 * device.heating_value_mj_kg * device.efficiency)
        elif isinstance(device, Storage | PowerBalance):
            usual = _share_of_balance(device, key, [*step.given], values)
        return usual, spread or VARIES[str(sensor.dimension)] * np.abs(usual)


def _urgency(device: Device, sensors: frozenset[str], settled: set[str]) -> int:
    """First a law with no freedom left, then one that gives a power, then one that something drives."""
    if len(sensors - settled) <= 1 and not isinstance(device, Storage):
        return 0
    if isinstance(device, Grid | Counterflow):
        return 1
    return (2 if isinstance(device, Storage) else 3) if sensors & settled else 4


def _share_of_balance(
    device: Storage | PowerBalance, key: str, given: list[str], values: dict[str, np.ndarray]
) -> np.ndarray | float:
    """Free inputs share what the known outputs take, and free outputs what the known inputs bring."""
    entering, leaving = (
        sum(values[name] for name in side if name in given) for side in (device.inputs, device.outputs)
    )
    through_kw = np.maximum(entering, leaving) if given else np.array(USUAL_KW)
    if key == "stored":
        return STORED_H * float(through_kw.mean())
    if key == "losses":
        return 0.02 * through_kw
    return (
        FREE_SHARE * through_kw / len(device.inputs if key == "inputs" else set(device.outputs) - set(given))
    )
