"""The report of a diagnosis. It opens on a daily job's news, a fleet's ranking or a plant's open alarms."""

from pathlib import Path
from typing import TYPE_CHECKING

from faultgraph.diagnosis.failures import FailedSpell, failed_spells
from faultgraph.register.alarm import ALL_ASSETS
from faultgraph.report.alarms import repeats, shown_alarms
from faultgraph.report.assets import SPARK_HEIGHT, shown_assets, spark_level
from faultgraph.report.news import news_of
from faultgraph.report.page import write_page
from faultgraph.report.summary import account, headline
from faultgraph.report.theme import state_colours
from faultgraph.report.words import elapsed, false_alarms, sort_key
from faultgraph.runtime.model import ANY_ASSET

if TYPE_CHECKING:
    from faultgraph.diagnosis.result import Diagnosis

_MOST_SPELLS = 1000  # of failed sensors; the longest are listed


def write_diagnosis_report(diagnosis: "Diagnosis", path: str | Path) -> None:
    """One HTML file, in which every alarm and every asset has a page of its own."""
    model = diagnosis.model
    pasts = diagnosis.pasts.values()  # another model may have named some of their faults
    earlier = {alarm.statement.fault for past in pasts for alarm in past.earlier}
    earlier |= {fault for past in pasts for fault in past.windows["fault"]}
    colours = state_colours([*model.states, *diagnosis.alarms["fault"], *earlier])
    alarms = shown_alarms(diagnosis, colours)
    assets = shown_assets(diagnosis, alarms, colours)
    spells = failed_spells(diagnosis.assets)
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
        asset_names={asset.name for asset in assets},
        as_of=diagnosis.ranking["last_seen"].max()
        if any(asset.clock.timed for asset in diagnosis.assets)
        else None,
        news=news_of(alarms) if diagnosis.daily else None,
        events={alarm.number for alarm in alarms if alarm.asset == ALL_ASSETS},
        false_alarms=false_alarms(model),
        fleet_wide=[alarm for alarm in alarms if alarm.asset == ALL_ASSETS and alarm.record.standing],
        spells=[_spell_line(spell, model.sensors.step_s) for spell in spells[:_MOST_SPELLS]],
        spell_count=len(spells),
        drawing=drawing,
        colours=colours,
        spark={"height": SPARK_HEIGHT, "limit": int(spark_level(1))},
    )


def _spell_line(spell: FailedSpell, step_s: float | None) -> dict[str, object]:
    start, end = map(spell.asset.clock.moment, (spell.start, spell.end))
    return {
        "name": spell.name,
        "sensors": () if spell.of_logger else spell.sensors,
        "recording": spell.asset.file_at(spell.start),
        "start": start,
        "end": end,
        "began": sort_key(start),
        "length": elapsed(start, end, step_s),
    }
