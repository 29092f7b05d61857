"""A plant as a page. A click on its drawing shows a component's sensors, rules, fault modes and alarms."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from faultgraph.plant import KnowledgeGraph, Plant, Rule
from faultgraph.plant.recorded import columns_of
from faultgraph.report.alarms import ShownAlarm
from faultgraph.report.page import write_page
from faultgraph.report.plant import drawn_names, plant_svg


@dataclass
class Component:
    sensors: list[str] = field(default_factory=list)  # with what each measures
    rules: list[Rule] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    alarms: list[ShownAlarm] = field(default_factory=list)


class Drawing(NamedTuple):
    plant: Plant
    graph: KnowledgeGraph
    svg: Markup
    components: dict[str, Component]  # by the names in the drawing, its sensors' included
    alarmed: list[str]  # where an open alarm is


def write_plant_page(plant: Plant, path: str | Path) -> None:
    drawing = clickable_drawing(plant)
    graph = drawing.graph
    sites = [(*site, graph.reaches(*site), graph.breaks(*site)) for site in graph.sites]
    write_page("plant.html", path, plant=plant, drawing=drawing, rules=graph.rules, sites=sites)


def clickable_drawing(
    plant: Plant, columns: Sequence[str] | None = None, alarms: Sequence[ShownAlarm] = ()
) -> Drawing:
    """An alarm is at its component, and at its most telling sensor. Without a component, at that sensor's."""
    graph, found = KnowledgeGraph(plant, columns), defaultdict[str, Component](Component)
    names, homes = drawn_names(plant), defaultdict(list)
    for name in names:
        for sensor in graph.mounted_on(name) + [name] * (name in plant.sensors):
            measures, unit = plant.sensors[sensor].measures.replace("_", " "), plant.sensors[sensor].unit
            found[name].sensors.append(f"{sensor}: {measures}" + (f" in {unit}" if unit else ""))
            homes[sensor].append(name)
    for rule in graph.rules:
        for name in dict.fromkeys((*rule.components, *rule.sensors)):
            found[name].rules.append(rule)
    for fault, name in graph.sites:
        found[name].faults.append(fault)
    spelled = (
        {columns[column]: name for name, column in columns_of(plant, columns).items()} if columns else {}
    )
    alarmed = []
    for alarm in alarms:
        sensor = spelled.get("".join(alarm.sensors[:1]), "")
        places = [alarm.component, sensor] if alarm.component else homes[sensor]
        for name in dict.fromkeys(places):
            found[name].alarms.append(alarm)
        alarmed += [alarm.component or sensor] * alarm.line["open"]
    components = {name: found[name] for name in names}
    return Drawing(plant, graph, Markup(plant_svg(plant)), components, list(dict.fromkeys(alarmed)))
