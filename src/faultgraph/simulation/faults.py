"""Faults: how they are drawn, how they grow, and what they do to the network (Eqs. 13 and 17 to 20)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from faultgraph.data import Event
from faultgraph.errors import InputError
from faultgraph.plant import FaultMode, Plant, build_network, fault_sites
from faultgraph.plant.topology.installation import installations
from faultgraph.plant.topology.sites import possible_sites
from faultgraph.simulation.network.arrays import NetworkArrays
from faultgraph.simulation.network.state import State

STRUCK = ("valve_stuck", "pump_failure", "leak", "blockage")  # the mechanisms that strike a branch
OF_SENSORS = ("sensor_drift", "meter_error")  # those that leave the plant itself alone
LONGEST_GROWTH = 0.75  # of what is left of the episode, so that a slow fault is seen at its full size too
SPRINGS_SHUT = 0.2  # of stuck valves whose range goes down to 0: an actuator without power closes its valve


@dataclass(frozen=True)
class Fault:
    """It shows from row `onset`, grows evenly over `growth` rows, and stays. `FaultMode` defines severity."""

    name: str
    component: str | None
    severity: float
    onset: int
    growth: float = 1.0

    def progress(self, rows: int) -> np.ndarray:
        """How far it has grown in each row, from 0 to 1."""
        return np.clip((np.arange(rows) - self.onset + 1) / max(self.growth, 1.0), 0.0, 1.0)

    def event(self, rows: int) -> Event:
        return Event(self.onset, rows - 1, self.name, self.component)


def simulated_sites(plant: Plant) -> dict[str, list[str]]:
    """The components where each fault with a mechanism can be simulated."""
    network, modes = build_network(plant), plant.fault_modes
    substations = installations(plant).values()
    sensors = {
        *network.points,
        *(name for one in substations for names in one.sensors.values() for name in names),
    }
    sites: dict[str, list[str]] = {}
    for fault, component in fault_sites(plant, network):
        like = modes[fault].like
        if like and (like != "sensor_drift" or component in sensors):
            sites.setdefault(fault, []).append(component)
    return sites


def draw_fault(
    name: str, component: str | None, mode: FaultMode, rows: int, step_s: float, rng: np.random.Generator
) -> Fault:
    """A fault of random severity and growth, which begins in the second quarter of its episode."""
    low, high = mode.severity or (1.0, 1.0)
    severities = np.linspace(low, high, 1001)
    felt = severities[np.abs(severities) >= mode.least]
    if not felt.size:
        raise InputError(f'All severities of the fault "{name}" are below its `least`. Lower that.')
    onset = int(rng.integers(rows // 4, rows // 2, endpoint=True))
    severity, growth = float(rng.choice(felt)), 60 * rng.uniform(*mode.growth_min) / step_s
    if mode.like == "valve_stuck" and felt[0] == 0 and rng.random() < SPRINGS_SHUT:
        severity = 0.0
    return Fault(name, component, severity, onset, min(growth, LONGEST_GROWTH * (rows - onset)))


def mechanism(plant: Plant, fault: Fault) -> str:
    modes = {name: mode.like for name, mode in plant.fault_modes.items() if mode.like}
    if fault.name not in modes:
        raise InputError(f'The plant has no model of the fault "{fault.name}". It has: {", ".join(modes)}.')
    return modes[fault.name]


def misread(
    plant: Plant, sensors: Sequence[str], values: np.ndarray, faults: Sequence[Sequence[Fault]]
) -> None:
    """Put the errors of faulty sensors into `values`, which are (episode, row, sensor) in inside units."""
    for own, episode in zip(faults, values, strict=True):
        for fault in own:
            like, error = mechanism(plant, fault), fault.severity * fault.progress(len(episode))
            if like in ("sensor_drift", "outdoor_sensor"):
                episode[:, sensors.index(fault.component)] += error
            elif like == "meter_error":
                meter = plant.sensors[str(fault.component)]
                for column, name in enumerate(sensors):  # a heat meter reckons its heat from its flow
                    other = plant.sensors[name]
                    if name == fault.component or (other.at, other.measures, "flow") == (
                        meter.at,
                        "heat",
                        meter.measures,
                    ):
                        episode[:, column] *= 1 + error


class Damage:
    """The faults that strike the network in a batch of episodes, row by row."""

    def __init__(self, circuit: NetworkArrays, faults: Sequence[Fault | None], rows: int) -> None:
        self._circuit = circuit
        likes = [mechanism(circuit.plant, fault) if fault else "" for fault in faults]
        possible = possible_sites(circuit.plant, circuit.network, set(likes))
        for fault, like in zip(faults, likes, strict=True):
            if fault and fault.component not in possible[like]:
                suited = ", ".join(possible[like])
                raise InputError(f'{fault.name} cannot happen at "{fault.component}". Use one of: {suited}.')
        index = circuit.network.index
        struck = [
            str(fault.component) if fault and like in STRUCK else ""
            for fault, like in zip(faults, likes, strict=True)
        ]
        self._like = np.array([like if at in index else "" for like, at in zip(likes, struck, strict=True)])
        self._branch = np.array([index.get(at, 0) for at in struck])  # any will do where none is struck
        self._severity = np.array([fault.severity if fault else 0.0 for fault in faults])
        self._progress = np.array([fault.progress(rows) if fault else np.zeros(rows) for fault in faults]).T
        self._flow_at_onset, self._opening_at_onset = np.zeros(len(faults)), np.ones(len(faults))

    def strike(self, row: int, before: State, opening: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Set stuck valves in `opening`. Return the wear of each branch, and the leak at each node."""
        progress = self._progress[row]
        own = self._branch, np.arange(len(progress))
        sound = self._progress[row - 1] == 0 if row else np.ones(len(progress), dtype=bool)
        self._flow_at_onset[sound] = np.abs(before.flow_kg_s[own])[sound]
        self._opening_at_onset[sound] = before.opening[own][sound]

        grown = progress * self._severity
        kept = 1 - progress + grown
        stuck = (self._like == "valve_stuck") & (progress > 0)
        opening[own] = np.where(stuck, kept * self._opening_at_onset, opening[own])
        wear, leak_kg_s = np.ones_like(opening), np.zeros_like(before.leak_kg_s)
        narrowed = np.maximum(1 - grown, 0.01) ** -5
        wear[own] = np.select([self._like == "pump_failure", self._like == "blockage"], [kept, narrowed], 1.0)
        leak_kg_s[self._circuit.end[self._branch], own[1]] = (
            (self._like == "leak") * grown * self._flow_at_onset
        )
        return wear, leak_kg_s
