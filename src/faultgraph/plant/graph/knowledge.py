"""What the knowledge graph answers: what a fault disturbs, and what could explain a disturbance."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from faultgraph.data import closest
from faultgraph.errors import InputError
from faultgraph.plant.components.sensor import Sensor
from faultgraph.plant.faults.mode import FaultMode
from faultgraph.plant.recorded import plant_names
from faultgraph.plant.rules import derive_rules
from faultgraph.plant.schema import Plant
from faultgraph.plant.topology.installation import installations
from faultgraph.plant.topology.network import Network
from faultgraph.plant.topology.sites import fault_sites
from faultgraph.plant.topology.wiring import build_network, with_sensors

if TYPE_CHECKING:
    from faultgraph.plant.topology.reach import Reach


class Candidate(NamedTuple):
    fault: str
    component: str
    score: float  # 1 if it would show in just what was seen


class KnowledgeGraph:
    """A plant as seen through `sensors`; by default, through all that it has."""

    def __init__(
        self, plant: Plant, sensors: Sequence[str] | None = None, network: Network | None = None
    ) -> None:
        self.plant = plant
        self.network = network or build_network(plant)
        self.sensors = [
            name
            for name in plant_names(plant, list(plant.sensors if sensors is None else sensors))
            if name in plant.sensors
        ]
        self.rules = derive_rules(plant, sensors, self.network)
        self._modes = plant.fault_modes
        self.substation_of = {  # each component and sensor that belongs to one
            name: installation
            for installation in installations(plant).values()
            for name in (*installation.components, *installation.sensor_names)
        }
        self._resting_on: dict[tuple[str, str], set[int]] = defaultdict(set)  # the rules, by their places
        for place, rule in enumerate(self.rules):
            keys = [*rule.premises, *(("reading", name) for name in rule.sensors), ("name", rule.name)]
            for key in (*keys, *((rule.kind, name) for name in rule.components)):
                self._resting_on[key].add(place)

    @cached_property
    def sites(self) -> list[tuple[str, str]]:
        return fault_sites(self.plant, self.network)

    def with_sensor(self, name: str, sensor: Sensor) -> "KnowledgeGraph":
        """The graph that one more sensor would give."""
        plant = self.plant.model_copy(update={"sensors": self.plant.sensors | {name: sensor}})
        return KnowledgeGraph(plant, [*self.sensors, name], with_sensors(self.network, plant))

    def reaches(self, fault: str, component: str, knock_on: bool = False) -> list[str]:
        """The sensors that a fault moves at first hand; with `knock_on`, all that it can move at all."""
        mode, substation = self._mode(fault), self.substation_of.get(component)
        reached = set(mode.reaches)
        if mode.mechanism.voids == "reading":
            reached.add(component)
        elif mode.like and substation and knock_on:
            reached.update(substation.sensor_names)
            reached |= self._reach.joined(self.network.index[substation.name]) if substation.place else set()
        elif mode.like and substation:
            reached |= mode.mechanism.moves_in_substation(substation, component)
        elif mode.like and component in self.network.index:
            number = self.network.index[component]
            reached |= self._reach.joined(number) if knock_on else self._reach.moved(mode.mechanism, number)
        elif not reached:
            reached = set(self.mounted_on(component))
        return [name for name in self.sensors if name in reached]

    def breaks(self, fault: str, component: str) -> list[str]:
        """The names of the rules that a fault breaks."""
        mode = self._mode(fault)
        mechanism = mode.mechanism
        keys = [(mechanism.voids, component), *(("name", name) for name in mode.breaks)]
        if substation := self.substation_of.get(component):
            struck = (
                substation.components if mechanism.at_sensor or component == substation.name else [component]
            )
            keys += [
                (kind, part) for kind in mechanism.broken_kinds(self.plant, component) for part in struck
            ]
        places = set().union(*(self._resting_on.get(key, ()) for key in keys))
        if mechanism.at_sensor:  # the rules outside its substation believe the sensor too
            reading = self._resting_on.get(("reading", component), ())
            places |= {k for k in reading if self.plant.circuits.keys().isdisjoint(self.rules[k].components)}
        return [self.rules[place].name for place in sorted(places)]

    def signature(self, fault: str, component: str) -> frozenset[str]:
        """Faults with the same signature break the same rules in the same way."""
        way = self._mode(fault).mechanism.way
        return frozenset(name + way for name in self.breaks(fault, component))

    def explain(self, sensors: Iterable[str] = (), rules: Iterable[str] = ()) -> list[Candidate]:
        """The faults that could explain these moved sensors and broken rules, likeliest first.

        The score is mostly the share of them that a fault explains, less for what else it would disturb.
        """
        moved, broken = set(sensors), set(rules)
        suspects = []
        for site in self.sites:
            reached = set(self.reaches(*site)) if moved else set()
            voided = set(self.breaks(*site)) if broken else set()
            if explained := len(reached & moved) + len(voided & broken):
                recall = explained / (len(moved) + len(broken))
                precision = explained / (len(reached) + len(voided))
                suspects.append(Candidate(*site, round(recall * (0.75 + 0.25 * precision), 3)))
        return sorted(suspects, key=lambda suspect: -suspect.score)

    def _mode(self, fault: str) -> FaultMode:
        if fault not in self._modes:
            raise InputError(f'The plant has no fault mode "{fault}".{closest(fault, self._modes)}')
        return self._modes[fault]

    @cached_property
    def _reach(self) -> "Reach":
        from faultgraph.plant.topology.reach import Reach  # loads networkx, which is slow

        return Reach(self.network)

    def mounted_on(self, component: str) -> list[str]:
        """The sensors mounted on a component."""
        names = {component}
        if component in self.network.index:
            names.add(self.network.branches[self.network.index[component]].entry)
        bound = (
            {sensor for _, sensor, _ in self.plant.devices[component].bound()}
            if component in self.plant.devices
            else set()
        )
        return [name for name in self.sensors if self.plant.sensors[name].at in names or name in bound]
