"""Plant files from tables, from pandapipes and from a recording's columns."""

import json
from dataclasses import replace

import numpy as np
import pytest

from faultgraph.errors import InputError
from faultgraph.plant import load_plant
from faultgraph.plant.importing import import_pandapipes, import_tables, propose_sensors
from faultgraph.simulation import Conditions, Simulator, mean_demand_kw, simulate

PIPES = (
    "From,To,Length [km],inner_diameter_m,owner\nplant,a,0.2,0.07,us\na,b,0.05,0.04,us\na,c,0.06,0.04,them\n"
)


def written(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def pandapipes_file(folder, fluid=None, **tables):
    """As `pandapipes.to_json` lays a network out."""
    net = {"fluid": {"_object": json.dumps(fluid or {})}}
    for name, rows in tables.items():
        columns = list({column: None for row in rows for column in row})
        frame = {
            "columns": columns,
            "index": list(range(len(rows))),
            "data": [[*map(row.get, columns)] for row in rows],
        }
        net[name] = {"_class": "DataFrame", "_object": json.dumps(frame)}
    return written(folder, "net.json", json.dumps({"_class": "pandapipesNet", "_object": net}))


def pipe(name, start, end, length_km=0.1, **keys):
    ends = {"from_junction": start, "to_junction": end}
    return {"name": name, **ends, "length_km": length_km, "inner_diameter_mm": 50, "k_mm": 0.1, **keys}


def design_flows(plant):
    simulator, cold = Simulator(plant), np.full((1, 1), -12.0)
    state = simulator.solver.steady(Conditions(cold, mean_demand_kw(plant, cold), np.ones(1)))
    return {
        one.component: flow for one, [flow] in zip(simulator.network.branches, state.flow_kg_s, strict=True)
    }


def test_tables_give_pipes_in_the_file_s_units_and_say_what_was_assumed(tmp_path):
    consumers = written(tmp_path, "loads.csv", "name;node;peak load [MW]\nschool;b;0,12\n")
    plant, notes = vars(import_tables(written(tmp_path, "pipes.csv", PIPES), consumers)).values()
    assert (plant.pipes["a-b"].length_m, plant.pipes["a-b"].diameter_mm) == (50, 40)
    assert {name: (one.at, one.design_kw) for name, one in plant.buildings.items()} == {
        "school": ("b", 120),
        "c": ("c", 50),
    }
    assert list(plant.sources) == ["plant"]
    assert 'not carried over: "owner".' in notes[0]
    assert 'A building of 50 kW is assumed at: "c".' in notes


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("Length [km]", "Length", 'no column "length_m"'),
        ("0.05,", "long,", 'line 3: "long" in "Length.*" is no plain number'),
        ("a,c,0.06", "a,c,", "line 4: .* is blank"),
        ("0.2,0.07", "0.2,70", "makes no sound plant: pipes.plant-a.diameter_mm"),
        ("a,c", "b,plant", "Name the source's with --source"),
    ],
)
def test_a_bad_table_is_told_by_line_and_cause(tmp_path, right, wrong, message):
    with pytest.raises(InputError, match=message):
        import_tables(written(tmp_path, "pipes.csv", PIPES.replace(right, wrong)))


def test_pandapipes_junctions_become_places_with_the_flows_that_its_law_gives(tmp_path):
    path = pandapipes_file(
        tmp_path,
        junction=[{"name": name} for name in ("plant", "house", "house back", "plant back", "bend", "stub")],
        circ_pump_pressure=[
            {"name": "P", "flow_junction": 0, "return_junction": 3, "plift_bar": 3, "t_flow_k": 353.15}
        ],
        pipe=[
            pipe("short", 0, 1),
            pipe("long 1", 0, 4, 0.2),
            pipe("long 2", 4, 1, 0.2),
            pipe("back", 2, 3),
            pipe("stub", 4, 5),
            pipe("old", 0, 1, in_service=False),
        ],
        heat_consumer=[
            {"name": "H", "from_junction": 1, "to_junction": 2, "qext_w": 4e5, "controlled_mdot_kg_per_s": 3}
        ],
        mass_storage=[{"junction": 1}],
    )
    imported = import_pandapipes(path)
    flows = design_flows(imported.plant)

    def drop(flow, length):  # up to a factor: Nikuradse's friction as pandapipes documents it
        reynolds = 4 * flow / (np.pi * 0.05 * 4.7e-4)
        return (64 / reynolds + (2 * np.log10(0.1 / 50 / 3.71)) ** -2) * length * flow**2

    assert flows["supply_short"] + flows["long 1"] == pytest.approx(3, rel=1e-3)
    assert drop(flows["supply_short"], 100) == pytest.approx(drop(flows["long 1"], 400), rel=1e-3)
    assert imported.plant.sources["P"].supply_c == 80
    for told in ('"old"', '"stub"', '"mass_storage"'):
        assert told in " ".join(imported.notes)


def test_a_file_of_pandapipes_0_2_has_its_pump_the_right_way_round_and_a_blank_text_k_is_20_c(tmp_path):
    def imported(heat_capacity):
        path = pandapipes_file(
            tmp_path,
            {"all_properties": {"heat_capacity": {"value": heat_capacity}}},
            junction=[{}] * 4,
            circ_pump_pressure=[{"from_junction": 0, "to_junction": 3, "t_k": 353.15, "plift_bar": 2}],
            pipe=[pipe("out", 0, 1, text_k=None), pipe("back", 2, 3, 0.2, text_k=None)],
            heat_exchanger=[{"from_junction": 1, "to_junction": 2, "qext_w": 50_000}],
        )
        return import_pandapipes(path).plant

    plant = imported(4.1868)
    assert (plant.ground_c, plant.water.heat_capacity_j_kg_k) == (20, 4186.8)
    assert ([source.supply_c for source in plant.sources.values()], plant.pipes["out"].side) == (
        [80],
        "supply",
    )
    with pytest.raises(InputError, match="heat capacity is 140, which is not like water's"):
        imported(140)


def test_a_network_without_a_return_is_mirrored(tmp_path):
    path = pandapipes_file(
        tmp_path,
        junction=[{}, {}],
        ext_grid=[{"junction": 0, "p_bar": 3, "t_k": 343.15}],
        pipe=[pipe("main", 0, 1)],
        sink=[{"junction": 1, "mdot_kg_per_s": 2, "scaling": 0.5}],
    )
    assert design_flows(import_pandapipes(path).plant)["return_main"] == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda folder: written(folder, "net.json", "{"), "is not JSON"),
        (lambda folder: written(folder, "net.json", "[]"), "holds no pandapipes network"),
        (lambda folder: pandapipes_file(folder, {"is_gas": True}), "a network of gas"),
        (lambda folder: pandapipes_file(folder, junction=[{}]), "no circulation pump and no external grid"),
        (lambda folder: pandapipes_file(folder, ext_grid=[{}]), "not as pandapipes writes a network"),
    ],
)
def test_what_is_no_water_network_is_refused(tmp_path, make, message):
    with pytest.raises(InputError, match=message):
        import_pandapipes(make(tmp_path))


def test_columns_without_telling_names_are_placed_by_their_readings(substation, tmp_path):
    truth = substation(sensors={"primary_flow": {"unit": "m³/h"}})
    [recording] = simulate(truth, 1, faults=[], outdoor_c=(3, 3))
    order = np.random.default_rng(0).permutation(9)
    hidden = replace(
        recording, sensors=tuple(f"AI: {k}" for k in order), values=recording.values[:, order], units={}
    )
    proposed = load_plant(written(tmp_path, "plant.yaml", propose_sensors(hidden))).sensors
    assert [proposed[f"AI: {k}"] for k in range(9)] == list(truth.sensors.values())


def test_thermometers_that_drop_out_are_not_taken_for_meters(substation, tmp_path):
    [recording] = simulate(substation(), 1, faults=[], outdoor_c=(3, 3))
    table = recording.to_frame().drop(columns="primary_flow").rename(columns={"heat": "Q"})
    table.loc[table.index[:100], ["primary_supply", "primary_return"]] = 0
    text = propose_sensors(replace(recording, sensors=tuple(table), values=table.to_numpy(), units={}))
    assert load_plant(written(tmp_path, "plant.yaml", text)).sensors["Q"].measures == "heat"


def test_names_alone_will_do_and_no_hot_water_means_no_heater(recorded, tmp_path):
    names = ("Außentemperatur", "FW Vorlauf", "FW Rücklauf", "HK1 Vorlauf Soll", "Pumpe")
    plant = load_plant(
        written(tmp_path, "plant.yaml", propose_sensors(recorded(**dict.fromkeys(names, np.ones(5)))))
    )
    assert [(one.measures, one.at) for one in plant.sensors.values()] == [
        ("outdoor_temperature", None),
        ("supply_temperature", "substation"),
        ("return_temperature", "substation"),
        ("set_point", "heating"),
    ]
    assert not plant.water_heaters
