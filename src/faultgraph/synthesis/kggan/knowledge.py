"""What the knowledge graph says about each site and fault, as tensors."""

from collections.abc import Sequence

import networkx as nx
import numpy as np
import torch
from torch import Tensor

from faultgraph.plant import KnowledgeGraph, Point, sensor_edges
from faultgraph.simulation import Fault
from faultgraph.synthesis.adversarial import tensor
from faultgraph.synthesis.episode import Site
from faultgraph.synthesis.screening import excused
from faultgraph.synthesis.transplant import Transplant

QUANTITIES = ("outdoor", "temperature", "flow", "pressure", "opening", "heat")
KINDS = ("pipe", "pump", "valve")
# What a mechanism changes at first hand: pressure, flow, a reading, or something unknown; and which way.
CAUSES = {
    "pump_failure": (-1, 0, 0, 0),
    "blockage": (1, 0, 0, 0),
    "valve_stuck": (0, -1, 0, 0),
    "leak": (0, 1, 0, 0),
    "sensor_drift": (0, 0, 1, 0),
    None: (0, 0, 0, 1),
}
SIZES = ("length_m", "diameter_mm", "friction_factor", "kvs_m3_h", "head_kpa")
FADING_HOPS = 3.0


class Knowledge:
    """Rows are sites, in the order of `sites`, unless marked."""

    def __init__(self, graph: KnowledgeGraph, transplant: Transplant, sites: Sequence[Site]) -> None:
        history, twin = transplant.history, transplant.twin
        self._graph, self._sensors, self._modes = graph, history.plant_sensors, transplant.modes
        self.sites, self.faults = list(sites), list(dict.fromkeys(fault for fault, _ in sites))
        self.rules, self.step_s = graph.rules, history.step_s
        self.fault = torch.tensor([self.faults.index(fault) for fault, _ in sites])
        self.cause = tensor([CAUSES.get(self._modes[fault].like, CAUSES[None]) for fault, _ in sites])
        self.place = tensor([self._place(site) for site in sites])
        self.sizes = _standardised(tensor([self._sizes(site) for site in sites]))
        self.mask = tensor([self._reach(site) for site in sites])  # (site, sensor)
        self.held = tensor([self._held(site) for site in sites])  # (site, sensor)
        self.binding = tensor([~excused(graph, *site) for site in sites])  # (site, rule)
        self.confidence = tensor([rule.confidence for rule in self.rules])  # (rule,)
        self.edges = tensor(sensor_edges(graph.plant, self._sensors))  # (sensor, sensor)
        self.quantity = tensor(twin.quantities[:, None] == np.array(QUANTITIES))  # (sensor, quantity)
        self.mean, self.spread, self.noise = map(tensor, (history.mean, history.spread, history.noise))
        self.scale = tensor(twin.scale)  # inside units for each unit of a reading
        self.heat_meters = {  # a heat balance's place among the rules, to its meter's column
            number: column
            for number, rule in enumerate(self.rules)
            for column in rule.columns
            if rule.kind == "heat_balance"
            and graph.network.points[self._sensors[column]]
            == Point("heat", branch=graph.network.index.get(rule.components[0]))
        }
        stops = (np.array([[0.0], [1.0]]) - twin.zero) / twin.scale
        self.stops = tensor(np.where(twin.quantities == "opening", stops, [[-np.inf], [np.inf]]))

    def intensity(self, fault: Fault) -> float:
        """Severity on a scale where 0 is health."""
        is_share_left = self._modes[fault.name].like in ("valve_stuck", "pump_failure")
        return 1 - fault.severity if is_share_left else fault.severity

    def _place(self, site: Site) -> list[float]:
        """The kind of the struck component, and how near each sensor is to it along the pipes."""
        network, component = self._graph.network, site[1]
        if component not in network.index:
            return [0.0] * len(KINDS) + [float(sensor == component) for sensor in self._sensors]
        struck = network.branches[network.index[component]]
        pipes = nx.Graph((branch.start, branch.end) for branch in network.branches)
        hops = nx.shortest_path_length(pipes, struck.end)

        def nearness(point: Point | None) -> float:
            node = point and (point.node if point.branch is None else network.branches[point.branch].end)
            return float(np.exp(-hops.get(node, np.inf) / FADING_HOPS))

        return [float(struck.kind == kind) for kind in KINDS] + [
            nearness(network.points.get(sensor)) for sensor in self._sensors
        ]

    def _sizes(self, site: Site) -> list[float]:
        network = self._graph.network
        spec = network.branches[network.index[site[1]]].spec if site[1] in network.index else None
        return [np.log(getattr(spec, size, None) or np.nan) for size in SIZES]

    def _reach(self, site: Site) -> np.ndarray:
        fault, component = site
        if component is None or not self._modes[fault].like:
            return np.ones(len(self._sensors))
        return np.isin(self._sensors, self._graph.reaches(fault, component, knock_on=True))

    def _held(self, site: Site) -> list[bool]:
        """The sensors that read the opening of a stuck valve."""
        network, stuck = self._graph.network, self._modes[site[0]].like == "valve_stuck"
        own = Point("opening", branch=network.index.get(site[1] or ""))
        return [stuck and network.points.get(sensor) == own for sensor in self._sensors]


def _standardised(logs: Tensor) -> Tensor:
    """Each column about its mean, and 0 for the components that lack that size."""
    return (logs - logs.nanmean(0)).nan_to_num()
