"""The knowledge graph in its three layers, and its files: GraphML and Turtle."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import networkx as nx

from faultgraph.errors import InputError
from faultgraph.extras import require
from faultgraph.io import replacing
from faultgraph.plant.components import Entry
from faultgraph.plant.graph.knowledge import KnowledgeGraph
from faultgraph.plant.schema import SECTIONS, Plant
from faultgraph.plant.topology.installation import installations


def layered_graph(plant: Plant) -> nx.MultiDiGraph:
    """Nodes are "kind:name", and have a `layer`, `kind` and `name`. Edges have a `relation`."""
    knowledge, graph = KnowledgeGraph(plant), nx.MultiDiGraph(name=plant.name)
    parts = _add_components(graph, knowledge)
    _add_monitoring(graph, knowledge, parts)
    for fault, component in knowledge.sites:
        site = _node(graph, "faults", "fault", f"{fault} at {component}", mode=fault)
        if (where := parts.get(component, f"sensor:{component}")) in graph:
            _link(graph, site, "occurs_at", where)
        for sensor in knowledge.reaches(fault, component):
            _link(graph, site, "causes", f"sensor:{sensor}")
        for rule in knowledge.breaks(fault, component):
            _link(graph, site, "breaks", f"rule:{rule}")
    return graph


def export_graph(plant: Plant, path: str | Path) -> None:
    """Write the graph as GraphML (`.graphml`) or Turtle (`.ttl`)."""
    writers = {".graphml": _write_graphml, ".ttl": _write_turtle}
    if (suffix := Path(path).suffix.lower()) not in writers:
        raise InputError(f"{path} names no format. End it in .graphml or .ttl.")
    with replacing(path) as draft:
        writers[suffix](layered_graph(plant), draft)


def _add_components(graph: nx.MultiDiGraph, knowledge: KnowledgeGraph) -> dict[str, str]:
    plant, network = knowledge.plant, knowledge.network
    entries = [
        (section[:-1], name, entry)
        for section in SECTIONS
        if section != "pipes"
        for name, entry in getattr(plant, section).items()
    ]
    entries += [
        ("pipe", branch.component, branch.spec) for branch in network.branches if branch.kind == "pipe"
    ]
    parts = {name: _node(graph, "components", kind, name, **_numbers(entry)) for kind, name, entry in entries}
    junctions = [_node(graph, "components", "junction", name) for name in network.nodes]
    for branch in network.branches:
        _link(graph, junctions[branch.start], "feeds", parts[branch.component])
        _link(graph, parts[branch.component], "feeds", junctions[branch.end])
    for name in plant.manifolds:
        for number in network.places[name]:
            _link(graph, junctions[number], "part_of", parts[name])
    for name, installation in installations(plant).items():
        for part in installation.components[1:]:
            _link(graph, parts[part], "part_of", parts[name])
    for name, valve in plant.valves.items():
        if valve.at:
            _link(graph, parts[name], "controls", parts[valve.at])
    return parts


def _add_monitoring(graph: nx.MultiDiGraph, knowledge: KnowledgeGraph, parts: dict[str, str]) -> None:
    for name, sensor in knowledge.plant.sensors.items():
        _node(graph, "monitoring", "sensor", name, measures=sensor.measures, unit=sensor.unit)
    for component, part in parts.items():
        for name in knowledge.mounted_on(component):
            _link(graph, part, "monitored_by", f"sensor:{name}")
    for rule in knowledge.rules:
        facts = {
            "law": rule.kind,
            "unit": rule.unit,
            "confidence": rule.confidence,
            "standing": rule.standing,
        }
        node = _node(graph, "monitoring", "rule", rule.name, **facts)
        for name in rule.sensors:
            _link(graph, node, "reads", f"sensor:{name}")


def _node(graph: nx.MultiDiGraph, layer: str, kind: str, name: str, **facts: Any) -> str:
    graph.add_node(node := f"{kind}:{name}", layer=layer, kind=kind, name=name, **facts)
    return node


def _link(graph: nx.MultiDiGraph, start: str, relation: str, end: str) -> None:
    graph.add_edge(start, end, key=f"{start} {relation} {end}", relation=relation)


def _numbers(entry: Entry) -> dict[str, float]:
    return {key: value for key, value in entry if isinstance(value, float)}


def _write_graphml(graph: nx.MultiDiGraph, path: Path) -> None:
    # Keys go by their attribute's name, and the graph's own `name` would clash with the nodes'.
    graph.graph = {"plant": graph.name}
    nx.write_graphml(graph, path, named_key_ids=True)


def _write_turtle(graph: nx.MultiDiGraph, path: Path) -> None:
    require("rdf", "rdflib")
    import rdflib

    terms = rdflib.Namespace("urn:faultgraph:terms:")
    things = rdflib.Namespace(f"urn:faultgraph:plant:{quote(graph.name, safe='')}:")
    triples = rdflib.Graph()
    triples.bind("fg", terms)
    for node, facts in graph.nodes.items():
        subject = things[quote(node, safe=":")]
        triples.add((subject, rdflib.RDF.type, terms[facts["kind"].capitalize()]))
        for key, value in facts.items():
            if key != "kind":
                triples.add(
                    (subject, rdflib.RDFS.label if key == "name" else terms[key], rdflib.Literal(value))
                )
    for start, end, relation in graph.edges(data="relation"):
        triples.add((things[quote(start, safe=":")], terms[relation], things[quote(end, safe=":")]))
    triples.serialize(path, format="turtle")
