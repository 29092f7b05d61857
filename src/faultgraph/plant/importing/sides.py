"""Junctions as places. pandapipes has a junction on each side where a plant file has one place with two."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import networkx as nx

from faultgraph.plant.importing.draft import PlantDraft

JOINER = {"length_m": 0.01, "diameter_mm": 500.0, "friction_factor": 0.02, "loss_w_m_k": 0.0}


class Link(NamedTuple):
    name: str
    start: int
    end: int
    keys: dict[str, Any]  # of its entry under `pipes`


class Station(NamedTuple):
    """A source or a consumer, by its junctions."""

    name: str
    supply: int
    back: int | None  # None in a network without a return


class PipeLayout(NamedTuple):
    places: dict[Station, str]
    pipes: list[tuple[str, dict[str, Any]]]


def lay_out(
    links: list[Link],
    sources: list[Station],
    consumers: list[Station],
    names: Mapping[int, str],
    draft: PlantDraft,
) -> PipeLayout:
    graph = nx.MultiGraph()
    graph.add_nodes_from(names)
    graph.add_edges_from((link.start, link.end, {"link": link}) for link in links if link.start != link.end)
    sides = _sides(graph, sources + consumers)
    for start, end, key, link in list(graph.edges(keys=True, data="link")):
        if sides.get(start) != sides.get(end):
            draft.note("These join the supply straight to the return, and are left out", link.name)
            graph.remove_edge(start, end, key)
    stations = _prune(graph, sources, consumers, draft)
    counts = Counter(names.values())
    labels = {node: name if counts[name] == 1 else f"{name} {node}" for node, name in names.items()}
    places, pipes = {}, []
    opposite: dict[int, int] = {}  # each paired junction's one on the other side
    for station in stations:
        places[station] = labels[station.supply]
        if station.back is None or opposite.get(station.supply) == station.back:
            continue
        if station.supply in opposite or station.back in opposite:  # it needs a place of its own
            places[station] = f"at {station.name} {len(places)}"
        else:
            opposite |= {station.supply: station.back, station.back: station.supply}
    twins = _mirror(graph, sides, opposite)

    def place(node: int) -> str:
        return labels[opposite[node] if sides[node] == "return" and node in opposite else node]

    returns = set(twins.values())
    for _, _, link in graph.edges(data="link"):
        if id(link) not in returns:
            side = sides[link.start]
            start, end = (link.start, link.end) if side == "supply" else (link.end, link.start)
            paired = id(link) in twins or stations[0].back is None
            pipes.append(
                (
                    link.name,
                    {"from": place(start), "to": place(end), **link.keys}
                    | ({} if paired else {"side": side}),
                )
            )
    for station in (one for one in stations if places[one] != labels[one.supply]):
        for side, node in ("supply", station.supply), ("return", station.back):
            assert node is not None
            pipes.append(
                (
                    f"{station.name} {side}",
                    {"from": place(node), "to": places[station], "side": side, **JOINER},
                )
            )
    return PipeLayout(places, pipes)


def _sides(graph: nx.MultiGraph, stations: list[Station]) -> dict[int, str]:
    """Each junction is on the side of the nearest station's junction."""
    seeds = {one.back: "return" for one in stations if one.back is not None} | {
        one.supply: "supply" for one in stations
    }
    cells = nx.voronoi_cells(graph, set(seeds))
    return {node: seeds[seed] for seed, nodes in cells.items() if seed in seeds for node in nodes}


def _prune(
    graph: nx.MultiGraph, sources: list[Station], consumers: list[Station], draft: PlantDraft
) -> list[Station]:
    """Take out all through which no water can flow, and give the stations that are left."""

    def ends(stations: list[Station]) -> set[int]:
        return {node for one in stations for node in (one.supply, one.back) if node is not None}

    def joined(stations: list[Station], others: list[Station]) -> list[Station]:
        reached = set().union(*(part for part in nx.connected_components(graph) if part & ends(others)))
        return [one for one in stations if ends([one]) <= reached]

    served = joined(consumers, sources)
    stations = joined(sources, served) + served
    for one in set(sources + consumers) - set(stations):
        draft.note("No water can flow through these, so they are left out", one.name)
    needed = ends(stations)
    idle = [node for part in nx.connected_components(graph) if not part & needed for node in part]
    while idle := idle or [node for node, degree in graph.degree if degree <= 1 and node not in needed]:
        for _, _, link in graph.edges(idle, data="link"):
            draft.note("No water can flow through these, so they are left out", link.name)
        graph.remove_nodes_from(idle)
        idle = []
    return stations


def _mirror(graph: nx.MultiGraph, sides: dict[int, str], opposite: dict[int, int]) -> dict[int, int]:
    """From paired junctions outwards, pair the supply and return pipes that are alike, and their far ends.

    Gives the id of each paired supply link's return link.
    """
    twins: dict[int, int] = {}
    taken: set[int] = set()
    waiting = [node for node in opposite if sides[node] == "supply"]
    while waiting:
        near = waiting.pop()
        for _, far, link in graph.edges(near, data="link"):
            for _, far_back, back in graph.edges(opposite[near], data="link"):
                free = id(link) not in twins and id(back) not in taken and link.keys == back.keys
                unpaired = (
                    far not in opposite
                    and far_back not in opposite
                    and graph.degree(far) == graph.degree(far_back)
                )
                if free and (unpaired or opposite.get(far) == far_back):
                    twins[id(link)] = id(back)
                    taken.add(id(back))
                    waiting += [far] * unpaired
                    opposite |= {far: far_back, far_back: far}
    return twins
