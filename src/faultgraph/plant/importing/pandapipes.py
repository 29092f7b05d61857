"""A plant from a pandapipes network. Its steady state becomes the plant's in the design weather."""

import math
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from pydantic import ValidationError

from faultgraph.errors import InputError
from faultgraph.plant.components import Water
from faultgraph.plant.importing.draft import ASSUMED_HEAD_KPA, Imported, PlantDraft
from faultgraph.plant.importing.pandapipes_file import PandapipesFile, Row
from faultgraph.plant.importing.sides import Link, Station, lay_out

KELVIN = 273.15
AMBIENT_K = 293.15  # pandapipes' default
MOST_KJ_KG_K = 10.0  # a heat capacity below this is in kJ, and not in J
ASSUMED_DROP_K = 30.0
CONSUMER_KPA = 1.0  # pandapipes' consumers get their flow whatever the pressure
FITTING_M, FITTING_MM = 0.1, 100.0  # the short pipe that stands for a valve
USUAL_FRICTION = 0.025
STEEP_KPA = 1e6  # at no flow, for a pump that sets its flow: 100 kPa more then cost it 0.01% of that flow
CARRIED = {"junction", "pipe", "valve", "flow_control", "pump", "heat_consumer", "heat_exchanger"}
CARRIED |= {"circ_pump_pressure", "circ_pump_mass"}


class PumpedSource(NamedTuple):
    station: Station
    supply_c: float
    pump: dict[str, float]


def import_pandapipes(path: str | Path) -> Imported:
    """A closed heating network; or one of external grids and sinks, whose return pipes then mirror it."""
    path = Path(path)
    try:
        return _imported(PandapipesFile.read(path), PlantDraft(path.name, path.stem))
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise InputError(
            f"{path} is not as pandapipes writes a network ({type(error).__name__}: {error}). Check that "
            "pandapipes can solve it, and save it again with a recent version."
        ) from None


def _imported(file: PandapipesFile, draft: PlantDraft) -> Imported:
    if file.fluid.get("is_gas"):
        raise InputError(f"{draft.origin} is a network of gas. Only water networks can be imported.")
    tables = _in_service(file.tables, draft)
    closed = bool(tables["circ_pump_pressure"] or tables["circ_pump_mass"])
    suppliers = list(_circulation_pumps(tables, draft) if closed else _external_grids(tables, draft))
    if not suppliers:
        raise InputError(f"{draft.origin} has no circulation pump and no external grid in service. Add one.")
    for name in sorted(tables.keys() - CARRIED - (set() if closed else {"ext_grid", "sink"})):
        if tables[name]:
            draft.note(f'The table "{name}" was not carried over')
    supply_c = mean(one.supply_c for one in suppliers)
    water = _water(file, KELVIN + supply_c - ASSUMED_DROP_K / 2 * closed, draft.origin)
    draft.content["water"] = water.model_dump()
    draft.note(f"Water has constant properties, such as {water.density_kg_m3:.0f} kg/m³")
    _ground_and_heights(tables, file.options.get("ambient_temperature", AMBIENT_K), draft)
    consumers = list(_consumers(tables, water, supply_c, draft) if closed else _sinks(tables, water, draft))
    chosen = str(file.options.get("friction_model", "nikuradse")).casefold()
    friction_model = "nikuradse" if "nikuradse" in chosen else "colebrook"
    draft.note(f"Pipes have `friction_model: {friction_model}`, as pandapipes would solve this file")
    names = {row["index"]: row["name"] for row in tables["junction"]}
    layout = lay_out(
        list(_links(tables, friction_model, draft)),
        [one.station for one in suppliers],
        [one for one, _ in consumers],
        names,
        draft,
    )
    for station, source_c, pump in suppliers:
        if station in layout.places:
            source = draft.add("sources", station.name, at=layout.places[station], supply_c=source_c)
            draft.add("pumps", f"{station.name} pump", at=source, **pump)
    for station, keys in consumers:
        if station in layout.places:
            draft.add(
                "buildings", station.name, at=layout.places[station], pressure_drop_kpa=CONSUMER_KPA, **keys
            )
    if "buildings" not in draft.content:
        raise InputError(
            f"{draft.origin} has no consumer that a source reaches. Add a heat consumer or a sink."
        )
    for name, keys in layout.pipes:
        draft.add("pipes", name, **keys)
    draft.note("Each building takes its load at −12 °C outdoors, and less in milder weather")
    return draft.finished()


def _in_service(tables: dict[str, list[Row]], draft: PlantDraft) -> dict[str, list[Row]]:
    down = {row["index"] for row in tables.get("junction", ()) if not row.get("in_service", True)}
    kept: dict[str, list[Row]] = {name: [] for name in (*CARRIED, "ext_grid", "sink", *tables)}
    for name, rows in tables.items():
        for row in rows:
            if row.get("in_service", True) and down.isdisjoint(
                row[key] for key in row if key.endswith("junction")
            ):
                kept[name].append(row)
            else:
                draft.note("Out of service, and left out", row["name"])
    return kept


def _water(file: PandapipesFile, kelvin: float, origin: str) -> Water:
    keys = {
        "density_kg_m3": "density",
        "heat_capacity_j_kg_k": "heat_capacity",
        "viscosity_pa_s": "viscosity",
    }
    found = {key: file.fluid_property(name, kelvin) for key, name in keys.items()}
    if (capacity := found["heat_capacity_j_kg_k"]) and capacity < MOST_KJ_KG_K:  # as its converters wrote it
        found["heat_capacity_j_kg_k"] = 1000 * capacity
    try:
        return Water.model_validate({key: float(f"{value:.5g}") for key, value in found.items() if value})
    except ValidationError as error:
        key = str(error.errors()[0]["loc"][0])
        raise InputError(
            f"{origin} has a fluid whose {keys[key].replace('_', ' ')} is {found[key]:g}, which is not like "
            "water's. Only water networks can be imported."
        ) from None


def _ground_and_heights(tables: dict[str, list[Row]], ambient_k: float, draft: PlantDraft) -> None:
    """A pipe that gives no temperature around it has the solver's ambient one."""
    if around := [row.get("text_k") or ambient_k for row in tables["pipe"]]:
        draft.content["ground_c"] = round(mean(around) - KELVIN, 2)
    if len(set(around)) > 1:
        draft.note(f"The pipes' surroundings differ, and all get {draft.content['ground_c']:g} °C")
    if len({row.get("height_m") for row in tables["junction"]}) > 1:
        draft.note("Heights are left out, since they cancel in a closed circuit")


def _circulation_pumps(tables: dict[str, list[Row]], draft: PlantDraft) -> Iterator[PumpedSource]:
    for row in tables["circ_pump_pressure"] + tables["circ_pump_mass"]:
        pump = {"head_kpa": 100.0 * row["plift_bar"] if "plift_bar" in row else ASSUMED_HEAD_KPA}
        if "plift_bar" not in row and (
            tables["circ_pump_pressure"] or row is not tables["circ_pump_mass"][0]
        ):
            pump = {"head_kpa": STEEP_KPA, "slope_kpa_per_kg_s": -STEEP_KPA / row["mdot_flow_kg_per_s"]}
            draft.note("A very steep curve stands for the set flow of", row["name"])
        elif "plift_bar" not in row:
            draft.note(f"A head of {ASSUMED_HEAD_KPA:g} kPa stands for the set flow of", row["name"])
        station = Station(row["name"], row["flow_junction"], row["return_junction"])
        yield PumpedSource(station, row.get("t_flow_k", KELVIN + 70) - KELVIN, pump)


def _external_grids(tables: dict[str, list[Row]], draft: PlantDraft) -> Iterator[PumpedSource]:
    """Twice the grid's pressure, since the mirrored return loses as much as the supply."""
    heights = {row["index"]: row.get("height_m", 0.0) for row in tables["junction"]}
    for row in (row for row in tables["ext_grid"] if "p" in row.get("type", "pt")):
        kpa = 100.0 * row["p_bar"] + 9.7 * (heights[row["junction"]] - min(heights.values()))
        draft.note("The network has no return, so return pipes mirror its own")
        yield PumpedSource(
            Station(row["name"], row["junction"], None), row["t_k"] - KELVIN, {"head_kpa": 2 * kpa}
        )


def _sinks(
    tables: dict[str, list[Row]], water: Water, draft: PlantDraft
) -> Iterator[tuple[Station, dict[str, float]]]:
    for row in tables["sink"]:
        if (flow_kg_s := row["mdot_kg_per_s"] * row.get("scaling", 1.0)) > 0:
            draft.note(f"Each sink becomes a building that cools its flow by {ASSUMED_DROP_K:g} K")
            keys = {"design_kw": flow_kg_s * water.kj_kg_k * ASSUMED_DROP_K, "fixed_drop_k": ASSUMED_DROP_K}
            yield Station(row["name"], row["junction"], None), keys


def _consumers(
    tables: dict[str, list[Row]], water: Water, supply_c: float, draft: PlantDraft
) -> Iterator[tuple[Station, dict[str, float]]]:
    """Each sets two of its heat, flow, drop and return. A flow control beside it sets its flow."""
    controls = [row for row in tables["flow_control"] if row.get("control_active", True)]
    for row in tables["heat_consumer"] + tables["heat_exchanger"]:
        ends = row["from_junction"], row["to_junction"]
        beside = [c for c in controls if c["to_junction"] == ends[0] or c["from_junction"] == ends[1]]
        flow_kg_s = row.get("controlled_mdot_kg_per_s") or next(
            (c["controlled_mdot_kg_per_s"] for c in beside), None
        )
        heat_kw, drop_k = row.get("qext_w", math.nan) / 1000, row.get("deltat_k", math.nan)
        if flow_kg_s and not math.isnan(heat_kw):
            drop_k = heat_kw / (flow_kg_s * water.kj_kg_k)
        elif "treturn_k" in row:
            drop_k = supply_c + KELVIN - row["treturn_k"]
            draft.note("A fixed drop from the source's supply stands for the set return of", row["name"])
        elif math.isnan(drop_k):
            drop_k = ASSUMED_DROP_K
            draft.note(f"Nothing sets the flow, so a drop of {ASSUMED_DROP_K:g} K is assumed at", row["name"])
        heat_kw = flow_kg_s * water.kj_kg_k * drop_k if flow_kg_s else heat_kw
        if heat_kw > 0 and drop_k > 0:
            yield Station(row["name"], *ends), {"design_kw": heat_kw, "fixed_drop_k": float(drop_k)}
        else:
            draft.note("These take no heat, and are left out", row["name"])


def _links(tables: dict[str, list[Row]], friction_model: str, draft: PlantDraft) -> Iterator[Link]:
    on_pipes = [row for row in tables["valve"] if row.get("et") == "pi"]
    for row in tables["pipe"]:
        valves = [valve for valve in on_pipes if valve["element"] == row["index"]]
        if not all(valve.get("opened", True) for valve in valves):
            draft.note("Shut, and left out", row["name"])
            continue
        diameter_mm, length_m = _diameter_mm(row), max(1000.0 * row["length_km"], 0.01)
        u_w_m2_k = row.get("u_w_per_m2k") or row.get("alpha_w_per_m2k") or 0.0
        keys: dict[str, Any] = {
            "length_m": length_m,
            "diameter_mm": diameter_mm,
            "roughness_mm": float(row["k_mm"]),
            "friction_model": friction_model,
        }
        keys["loss_w_m_k"] = u_w_m2_k * math.pi * row.get("outer_diameter_mm", diameter_mm) / 1000
        if coefficient := sum(one.get("loss_coefficient", 0.0) for one in (row, *valves)):
            keys["resistance_factor"] = 1 + coefficient * diameter_mm / 1000 / (USUAL_FRICTION * length_m)
            draft.note("More friction stands for the loss coefficient of", row["name"])
        yield Link(row["name"], row["from_junction"], row["to_junction"], keys)
    for row in (row for row in tables["valve"] if row.get("et") != "pi"):
        ends = (
            (row["junction"], row["element"]) if "et" in row else (row["from_junction"], row["to_junction"])
        )
        if row.get("opened", True):
            yield Link(row["name"], *ends, _fitting(_diameter_mm(row), row.get("loss_coefficient", 0.0)))
            draft.note("A short pipe of the same resistance stands for the valve", row["name"])
        else:
            draft.note("Shut, and left out", row["name"])
    served = {row[end] for row in tables["heat_exchanger"] for end in ("from_junction", "to_junction")}
    for row in tables["flow_control"] + tables["pump"]:
        ends = row["from_junction"], row["to_junction"]
        yield Link(row["name"], *ends, _fitting(FITTING_MM, 0.0))
        if "std_type" in row or served.isdisjoint(ends):
            draft.note("A plain pipe stands for the booster pump or flow control", row["name"])


def _diameter_mm(row: Row) -> float:
    """Older versions give it in metres."""
    return float(row["inner_diameter_mm"] if "inner_diameter_mm" in row else 1000 * row["diameter_m"])


def _fitting(diameter_mm: float, loss_coefficient: float) -> dict[str, float]:
    """A pipe whose friction times its length over its diameter is the loss coefficient."""
    friction = max(loss_coefficient, 1e-3) * diameter_mm / 1000 / FITTING_M
    return {"length_m": FITTING_M, "diameter_mm": diameter_mm, "friction_factor": friction, "loss_w_m_k": 0.0}
