"""Which faults a plant's sensors can detect and tell apart, and which further sensor would help most."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from faultgraph.plant.components.sensor import Sensor
from faultgraph.plant.graph.knowledge import KnowledgeGraph
from faultgraph.plant.schema import Plant
from faultgraph.plant.topology.installation import MEASURES

Site = tuple[str, str]  # a fault, and its component
EFFORT = 6000  # sensors tried times the network's branches, which keeps the search to a few seconds
NEW = "the further sensor"
ON_BRANCHES = {
    "source": ("supply_temperature", "return_temperature", "flow"),
    "pump": ("differential_pressure",),
    "valve": ("opening",),
    "pipe": ("flow",),
    "building": ("flow", "differential_pressure", "supply_temperature", "return_temperature"),
    "primary": ("flow", "differential_pressure", "supply_temperature", "return_temperature"),
    "substation": ("differential_pressure",),
}


@dataclass(frozen=True)
class FurtherSensor:
    measures: str
    at: str | None
    detects: list[Site]  # that break no rule without it
    separates: list[Site]  # that it tells from some of those that they are now like


@dataclass(frozen=True)
class Separability:
    """Every site is in just one of the three lists."""

    told_apart: list[Site]
    alike: list[list[Site]]  # groups that break the same rules
    undetected: list[Site]
    further: FurtherSensor | None = None  # None if no one sensor that was tried would help


def separability(plant: Plant, sensors: Sequence[str] | None = None) -> Separability:
    """By the rules that each fault breaks, with these of the plant's sensors; by default with all."""
    return separability_in(KnowledgeGraph(plant, sensors))


def separability_in(graph: KnowledgeGraph) -> Separability:
    groups = _groups(graph, graph.sites)
    undetected = groups.get(frozenset(), [])
    seen = [group for signature, group in groups.items() if signature]
    alike = [group for group in seen if len(group) > 1]
    further = _best_further(graph, undetected, alike) if undetected or alike else None
    return Separability([group[0] for group in seen if len(group) == 1], alike, undetected, further)


def _groups(graph: KnowledgeGraph, sites: Sequence[Site]) -> dict[frozenset[str], list[Site]]:
    groups = defaultdict(list)
    for site in sites:
        groups[graph.signature(*site)].append(site)
    return groups


def _best_further(
    graph: KnowledgeGraph, undetected: list[Site], alike: list[list[Site]]
) -> FurtherSensor | None:
    """Detecting a fault counts for more than telling two apart, and a sensor's own faults for least."""
    plant, best, most = graph.plant, None, 0.0

    def worth(sites: list[Site]) -> float:
        return sum(0.25 if component in plant.sensors else 1.0 for _, component in sites)

    troubled = {component for group in (undetected, *alike) for _, component in group}
    candidates = sorted(_candidates(graph), key=lambda sensor: sensor.at not in troubled)
    for sensor in islice(candidates, max(EFFORT // max(len(graph.network.branches), 100), 2)):
        richer = graph.with_sensor(NEW, sensor)
        detects = [site for site in undetected if richer.signature(*site)]
        splits = [sorted(_groups(richer, group).values(), key=len) for group in alike]
        separates = [site for split in splits for part in split[:-1] for site in part]
        if (gain := 2 * worth(detects) + worth(separates)) > most:
            best, most = FurtherSensor(sensor.measures, sensor.at, detects, separates), gain
    return best


def _candidates(graph: KnowledgeGraph) -> Iterator[Sensor]:
    plant = graph.plant
    places = [("outdoor_temperature", None)] if plant.buildings or plant.substations else []
    wanted: list[tuple[str, str | None]] = [*places]
    wanted += [
        (m, name)
        for section, measures in MEASURES.items()
        for name in getattr(plant, section)
        for m in measures
    ]
    for branch in graph.network.branches:
        if branch.side == "supply":
            wanted += [(measures, branch.component) for measures in ON_BRANCHES.get(branch.kind, ())]
    present = {(plant.sensors[name].measures, plant.sensors[name].at) for name in graph.sensors}
    return (Sensor.model_validate({"measures": m, "at": at}) for m, at in wanted if (m, at) not in present)
