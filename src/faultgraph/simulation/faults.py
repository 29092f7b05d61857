"""Faults: how they are drawn, how they grow, and what they do to the network (Eqs. 13 and 17 to 20)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from faultgraph.data import Event
from faultgraph.errors import InputError
from faultgraph.plant import FaultMode, Plant, fault_sites
from faultgraph.simulation.circuit import Circuit
from faultgraph.simulation.state import State

STRUCK = {"valve_stuck": "valve", "pump_failure": "pump", "leak": "pipe", "blockage": "pipe"}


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
    circuit, modes = Circuit(plant), plant.fault_modes
    sites: dict[str, list[str]] = {}
    for fault, component in fault_sites(plant, circuit.network):
        like = modes[fault].like
        if like in STRUCK or (like == "sensor_drift" and component in circuit.network.taps):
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
    return Fault(name, component, float(rng.choice(felt)), onset, 60 * rng.uniform(*mode.growth_min) / step_s)


def mechanism(plant: Plant, fault: Fault) -> str:
    modes = {name: mode.like for name, mode in plant.fault_modes.items() if mode.like}
    if fault.name not in modes:
        raise InputError(f'The plant has no model of the fault "{fault.name}". It has: {", ".join(modes)}.')
    return modes[fault.name]


class Damage:
    """The faults of a batch of episodes, row by row."""

    def __init__(self, circuit: Circuit, faults: Sequence[Fault | None], rows: int) -> None:
        self._circuit = circuit
        self._like = np.array([mechanism(circuit.plant, fault) if fault else "" for fault in faults])
        self._branch = np.array([self._struck(*pair) for pair in zip(faults, self._like, strict=True)])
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

    def _struck(self, fault: Fault | None, like: str) -> int:
        """The branch that a fault strikes; any will do for one that leaves the network alone."""
        if fault is None:
            return 0
        network = self._circuit.network
        suited = dict.fromkeys(network.taps, 0)
        if like in STRUCK:
            suited = {network.branches[n].component: n for n in self._circuit.of_kind(STRUCK[like])}
        if fault.component not in suited:
            raise InputError(
                f'{fault.name} cannot happen at "{fault.component}". Use one of: {", ".join(suited)}.'
            )
        return suited[fault.component]
