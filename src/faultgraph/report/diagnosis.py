"""The report of a diagnosis. A plant's opens on its open alarms, and a fleet's on its ranking."""

from pathlib import Path
from typing import TYPE_CHECKING

from faultgraph.register.alarm import ALL_ASSETS
from faultgraph.report.alarms import repeats, shown_alarms
from faultgraph.report.assets import SPARK_HEIGHT, shown_assets, spark_level
from faultgraph.report.page import write_page
from faultgraph.report.summary import account, headline
from faultgraph.report.theme import state_colours
from faultgraph.report.words import elapsed, sort_key
from faultgraph.runtime.model import ANY_ASSET

if TYPE_CHECKING:
    from faultgraph.diagnosis.result import Diagnosis

_MOST_SPELLS = 1000  # of failed sensors; the longest are listed


def write_diagnosis_report(diagnosis: "Diagnosis", path: str | Path) -> None:
    """One HTML file, in which every alarm and every asset has a page of its own."""
    model = diagnosis.model
    colours = state_colours([*model.states, *diagnosis.alarms["fault"]])
    alarms = shown_alarms(diagnosis, colours)
    assets = shown_assets(diagnosis, alarms, colours)
    spells = diagnosis.sensors.to_dict("records")
    for spell in spells:
        spell["length"] = elapsed(spell["start"], spell["end"], model.sensors.step_s)
        spell["began"] = sort_key(spell["start"])
    drawing = None
    if plant := model.assets[ANY_ASSET].plant:
        from faultgraph.report.plant_page import clickable_drawing  # loads networkx, which is slow

        drawing = clickable_drawing(plant.plant, model.sensors.names, alarms)
    write_page(
        "diagnosis.html",
        path,
        diagnosis=diagnosis,
        model=model,
        headline=headline(diagnosis, alarms),
        account=account(diagnosis, alarms),
        alarms=alarms,
        groups=repeats(alarms),
        assets=assets,
        asset_numbers={asset.name: asset.number for asset in assets},
        fleet_wide=[alarm for alarm in alarms if alarm.asset == ALL_ASSETS and alarm.record.standing],
        spells=sorted(spells, key=lambda spell: -spell["length"])[:_MOST_SPELLS],
        drawing=drawing,
        colours=colours,
        spark={"height": SPARK_HEIGHT, "limit": int(spark_level(1))},
    )
