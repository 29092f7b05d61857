"""The simulator: chosen faults under chosen conditions, to what the plant's sensors would read."""

from collections.abc import Iterator

import numpy as np

from faultgraph.errors import InputError
from faultgraph.plant import Plant, build_network
from faultgraph.plant.topology.installation import installations
from faultgraph.plant.topology.sites import mechanism_sites
from faultgraph.simulation.conditions import Conditions
from faultgraph.simulation.faults import Damage, Faults
from faultgraph.simulation.meters import Meters
from faultgraph.simulation.network.solver import NetworkSolver
from faultgraph.simulation.network.state import State
from faultgraph.simulation.substation.solver import SubstationSolver

ROWS_AT_ONCE = 200_000  # of episodes without a network, which bounds the memory


class Simulator:
    """A network gives its substations their supply, row by row. Without one, the conditions give it."""

    def __init__(self, plant: Plant, step_s: float = 60.0) -> None:
        if not step_s > 0:
            raise InputError("The step between rows must be longer than zero.")
        self.plant, self.step_s, self.network = plant, step_s, build_network(plant)
        self._solver = NetworkSolver(plant, step_s) if self.network.branches else None
        read = set(self.network.points) if self._solver else set()
        read.update(*(installation.sensor_names for installation in installations(plant).values()))
        self.meters = Meters(plant, [name for name in plant.sensors if name in read])
        self._sites: dict[str, list[str]] = {}  # by mechanism, everywhere that it may happen

    @property
    def solver(self) -> NetworkSolver:
        if self._solver is None:
            raise InputError(
                f'The plant "{self.plant.name}" has no heating network to simulate. '
                "Give it a source, a pump and a building."
            )
        return self._solver

    def batch(self, rows: int) -> int:
        """How many episodes are best run at once."""
        return self._solver.batch if self._solver else max(ROWS_AT_ONCE // rows, 1)

    def readings(self, conditions: Conditions, faults: Faults | None = None) -> np.ndarray:
        """(episode, row, sensor) in the sensors' own units, without noise."""
        faults = faults or [None] * len(conditions)
        return self._read(self.true_values(conditions, faults), faults)

    def pairs(
        self, conditions: Conditions, faults: Faults, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Readings with and without each fault. Given `rng`, both carry one and the same noise."""
        # All run as one batch, and a fault of a sensor alone needs no run of its own.
        count, struck = len(faults), self.damage(faults, conditions.rows).struck_episodes
        episodes = np.array([*range(count), *struck], dtype=int)
        values = self.true_values(conditions[episodes], [*[None] * count, *(faults[k] for k in struck)])
        faulty = values[:count].copy()
        faulty[struck] = values[count:]
        faulty, healthy = self._read(faulty, faults), self.meters.to_readings(values[:count])
        if rng is None:
            return faulty, healthy
        shocks = rng.standard_normal(faulty.shape)
        return self.meters.noisy(faulty, shocks), self.meters.noisy(healthy, shocks)

    def states(self, conditions: Conditions, faults: Faults | None = None) -> Iterator[State]:
        """The whole network, row by row."""
        return self.solver.states(
            conditions, self.damage(faults or [None] * len(conditions), conditions.rows)
        )

    def true_values(self, conditions: Conditions, faults: Faults) -> np.ndarray:
        """(episode, row, sensor) in inside units, as sound sensors would give them."""
        values = np.empty((len(conditions), conditions.rows, len(self.meters.sensors)))
        batches = max(round(len(conditions) / self.batch(conditions.rows)), 1)  # with no small last one
        size = max(-(-len(conditions) // batches), 1)
        for first in range(0, len(conditions) if self.meters.sensors else 0, size):
            batch = slice(first, first + size)
            given, damage = conditions[batch], self.damage(faults[batch], conditions.rows)
            if self._solver:
                for row, state in enumerate(self._solver.states(given, damage)):
                    values[batch, row] = self._solver.read(state, given.outdoor_c[:, row])
            else:
                by_sensor = SubstationSolver(self.plant, given, damage, self.step_s).alone()
                values[batch] = np.stack([by_sensor[name] for name in self.meters.sensors], axis=-1)
        return values

    def damage(self, faults: Faults, rows: int) -> Damage:
        """What the faults come to, unless one cannot happen at its component."""
        damage = Damage(self.plant, faults, rows)
        for _, fault, mechanism in damage.strikes:
            if mechanism.name not in self._sites:
                _, self._sites[mechanism.name] = mechanism_sites(self.plant, self.network, mechanism)
            if fault.component not in self._sites[mechanism.name]:
                suited = ", ".join(self._sites[mechanism.name])
                raise InputError(f'{fault.name} cannot happen at "{fault.component}". Use one of: {suited}.')
        return damage

    def _read(self, values: np.ndarray, faults: Faults) -> np.ndarray:
        misread = self.damage(faults, values.shape[1]).misread(self.meters.sensors, values)
        return self.meters.to_readings(misread)
