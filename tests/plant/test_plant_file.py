import jsonschema
import pytest
import yaml

from faultgraph.errors import InputError
from faultgraph.plant import (
    Plant,
    Sensor,
    Water,
    built_in_plants,
    built_in_text,
    fault_sites,
    file_schema,
    load_plant,
    save_plant,
)

TEXT = built_in_text("two-buildings")


def load(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "mine.yaml"
    path.write_text(text, encoding=encoding)
    return load_plant(path)


@pytest.mark.parametrize("name", built_in_plants())
def test_a_plant_survives_json_and_yaml(name, tmp_path):
    plant = load_plant(name)
    save_plant(plant, tmp_path / "saved.yaml")
    assert load_plant(tmp_path / "saved.yaml") == plant
    assert Plant.model_validate_json(plant.model_dump_json()) == plant


@pytest.mark.parametrize("name", built_in_plants())
def test_the_schema_accepts_the_built_in_plants_but_no_stray_key(name):
    content = yaml.safe_load(built_in_text(name))
    jsonschema.validate(content, file_schema())
    next(iter(content["sensors"].values()))["lenght_m"] = 3
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(content, file_schema())


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("length_m: 650", "lenght_m: 650", 'pipes.main.lenght_m: there is no such key. Closest: "length_m"'),
        ("length_m: 650, ", "", "pipes.main: `length_m` is missing"),
        ("length_m: 650", "length_m: 650 m", '"650 m" is no number'),
        ("length_m: 650", "length_m: -650", "greater than 0"),
        ("length_m: 650", "length_m: .nan", "no number"),
        ("diameter_mm: 70.3", "diameter_mm: 70,3", "decimal comma"),
        ("diameter_mm: 70.3", "diameter_mm: 0.0703", "pipes.main.diameter_mm"),
        ("loss_w_m_k: 0.25", "loss_w_m_k: much", "defaults.pipes.loss_w_m_k"),
        ("to: B2", "to: B22", 'side of "B22". Closest: "B2"'),
        ("at: B1, kvs", "at: B11, kvs", 'no building or exchanger is named "B11". Closest: "B1"'),
        ("V2: {at: B2", "V1: {at: B2", '"V1" comes again'),
        ("flow, at: pump", "flow, at: pump, unit: furlongs", '"furlongs" is no unit of flow'),
        ("opening, at: V1", "opening, at: main", '"main" has no one opening'),
        ("at: [supply_main]", "at: [V1]", 'leak cannot happen at "V1"'),
        ("at: [supply_main]", "severity: [5, 30]", "from 0 to 1"),
        ("version: 1", "version: 3", "Upgrade faultgraph"),
        ("  split: {}", "\tsplit: {}", "not tabs"),
        ("ground_c: 8", "grund_c: 8", 'Closest: "ground_c"'),
    ],
)
def test_a_mistake_is_told_with_its_line_and_cause(tmp_path, right, wrong, message):
    line = TEXT[: TEXT.index(right)].count("\n") + 1
    with pytest.raises(InputError) as error:
        load(tmp_path, TEXT.replace(right, wrong, 1))
    assert message in str(error.value)
    assert f"line {line}" in str(error.value)
    assert "\n" not in str(error.value)


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no plant"),
        ("time,flow\n1,2\n", "holds no plant"),
        ("version: 1\n", "no component and no sensor"),
        ("a: &a [*a]\n", "holds itself"),
        (ALIASES, "fewer aliases"),
        ("#" * 1_000_001, "over 1,000,000 bytes"),
        ("sources: {s: {}}\nbuildings: {b: {at: s, design_kw: 5}}\n", "joined to no pump"),
    ],
    ids=range(7),
)
def test_what_is_no_plant_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_encodings_read_alike(tmp_path, plant, encoding):
    assert load(tmp_path, TEXT.replace("\n", "\r\n"), encoding) == plant


def test_names_that_yaml_would_take_for_something_else_stay_names(tmp_path):
    assert list(load(tmp_path, "sensors:\n  no:\n  007:\n  1.10: {}\n").sensors) == ["no", "007", "1.10"]


@pytest.mark.parametrize(
    ("measures", "unit", "reading", "inside"),
    [
        ("flow", "m3/h", 3.6, 0.978),
        ("flow", "L/h", 3600, 0.978),
        ("flow", "t/h", 3.6, 1),
        ("supply_temperature", "degF", 212, 100),
        ("supply_temperature", "K", 300, 26.85),
        ("differential_pressure", "bar", 2.5, 250),
        ("heat", "MW", 0.3, 300),
        ("opening", "", 40, 0.4),
    ],
)
def test_units(measures, unit, reading, inside):
    sensor = Sensor(measures=measures, unit=unit)
    assert sensor.to_inside(reading, Water()) == pytest.approx(inside)
    assert sensor.to_reading(inside, Water()) == pytest.approx(reading)


def test_a_new_pipe_and_valve_inherit_from_their_neighbours(edited):
    grown = edited(
        pipes={"spur": {"from": "B2", "to": "B3", "length_m": 40}},
        buildings={"B3": {"design_kw": 105}},
        valves={"V3": {"at": "B3"}},
    )
    assert (grown.pipes["spur"].diameter_mm, grown.pipes["spur"].inherited_from) == (43.1, "branch2")
    assert grown.valves["V3"].kvs_m3_h == 6  # half the load of B2, so half its Kvs


def test_a_fault_mode_takes_what_it_leaves_out_from_its_mechanism(edited):
    plant = edited(faults={"strainer": {"like": "blockage", "at": "branch1"}, "blockage": {"at": []}})
    assert plant.fault_modes["strainer"].severity == (0.15, 0.4)
    assert ("strainer", "supply_branch1") in fault_sites(plant)
    assert "blockage" not in dict(fault_sites(plant))
