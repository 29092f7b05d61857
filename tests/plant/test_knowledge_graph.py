from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest
import rdflib

from faultgraph.plant import (
    KnowledgeGraph,
    built_in_plants,
    export_graph,
    load_plant,
    residuals,
    sensor_edges,
    tolerances,
)
from faultgraph.report.plant import plant_svg


@pytest.fixture(scope="module")
def graph(plant):
    return KnowledgeGraph(plant)


def test_a_stuck_valve_reaches_its_own_building_first(graph):
    assert graph.reaches("valve_stuck", "V1") == [
        "T_return",
        "F_main",
        "B1_T_return",
        "B1_flow",
        "B1_valve",
        "B1_heat",
    ]
    assert set(graph.sensors) - set(graph.reaches("valve_stuck", "V1", knock_on=True)) == {
        "T_outdoor",
        "T_supply",
    }


def test_each_fault_is_a_best_explanation_of_its_own_signs(graph):
    for site in graph.sites:
        assert graph.explain(graph.reaches(*site), graph.breaks(*site))[0] == (*site, 1.0)


def test_simulated_faults_break_only_the_laws_that_the_graph_says(graph, episodes):
    named = []
    for recording in (one for one in episodes if one.events):
        [event] = recording.events
        misfit = (residuals(graph.rules, recording.values) / tolerances(graph.rules, recording.values))[
            -30:
        ].mean(0)
        broken = {
            rule.name
            for rule, size in zip(graph.rules, misfit, strict=True)
            if abs(size) > 1 and rule.kind != "demand"
        }
        assert broken <= set(graph.breaks(event.fault, event.component))
        named += [
            suspect[:2] == (event.fault, event.component) for suspect in graph.explain(rules=broken)[:1]
        ]
    assert all(named)
    assert len(named) >= 16


def test_a_users_fault_mode_joins_the_graph():
    graph = KnowledgeGraph(load_plant("energy-centre"))
    assert graph.breaks("low_refrigerant", "heat_pump") == ["heat pump at heat_pump"]
    assert graph.explain(["store_level"])[0].fault == "low_refrigerant"


def test_sensor_edges_follow_the_columns(plant):
    sensors = [*reversed(plant.sensors), "stranger"]
    edges = sensor_edges(plant, sensors)
    joined = {(sensors[a], sensors[b]) for a, b in np.argwhere(edges)}
    assert {("B1_flow", "F_main"), ("B1_valve", "B1_heat"), ("T_outdoor", "T_supply")} <= joined
    assert ("B1_heat", "B2_T_supply") not in joined
    assert (edges == edges.T).all()
    assert not edges.diagonal().any()
    assert not edges[-1].any()


def test_both_exports_hold_the_three_layers(plant, tmp_path):
    export_graph(plant, tmp_path / "plant.graphml")
    export_graph(plant, tmp_path / "plant.ttl")
    keys = [key.get("id") for key in ElementTree.parse(tmp_path / "plant.graphml").iterfind("{*}key")]
    assert len(keys) == len(set(keys)) > 10
    graph = nx.read_graphml(tmp_path / "plant.graphml")
    assert {layer for _, layer in graph.nodes(data="layer")} == {"components", "faults", "monitoring"}
    edges = set(graph.edges(data="relation"))
    assert ("valve:V1", "building:B1", "controls") in edges
    assert ("pump:pump", "sensor:DP_pump", "monitored_by") in edges
    query = 'SELECT ?name { ?f rdfs:label "sensor_drift at T_return"; fg:causes/rdfs:label ?name }'
    assert [str(name) for (name,) in rdflib.Graph().parse(tmp_path / "plant.ttl").query(query)] == [
        "T_return"
    ]


def drawn(plant):
    return {shape.get("data-component") for shape in ElementTree.fromstring(plant_svg(plant)).iter()}


@pytest.mark.parametrize("name", built_in_plants())
def test_the_drawing_has_a_shape_for_every_suspect_and_sensor(name):
    plant = load_plant(name)
    assert drawn(plant) >= {component for _, component in KnowledgeGraph(plant).sites} | set(plant.sensors)


def test_odd_names_stay_text(edited, tmp_path):
    name = '<b x="1">& ü'
    plant = edited(sensors={name: {"measures": "flow", "at": "V1"}})
    export_graph(plant, tmp_path / "plant.ttl")
    assert name in drawn(plant)
    assert rdflib.Literal(name) in set(rdflib.Graph().parse(tmp_path / "plant.ttl").objects())
