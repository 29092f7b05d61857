import re
from pathlib import Path

import pytest

from faultgraph.plant import assess, derive_rules, fault_sites, load_plant
from faultgraph.plant.faults import MECHANISMS, built_in_modes
from faultgraph.simulation import simulate


def blocks(page, language):
    text = (Path(__file__).parents[2] / "docs" / page).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, flags=re.DOTALL)


def test_the_plant_files_in_the_docs_give_rules(tmp_path):
    found = []
    for text in blocks("plant-file.md", "yaml"):
        (tmp_path / "plant.yaml").write_text(text, encoding="utf-8")
        found.append([rule.name for rule in derive_rules(load_plant(tmp_path / "plant.yaml"))])
    assert found == [["mass balance at pump"], ["header", "outflow", "delivery"]]


def test_the_substation_in_the_docs_renames_a_fault(tmp_path):
    [text] = blocks("substations.md", "yaml")
    (tmp_path / "plant.yaml").write_text(text, encoding="utf-8")
    faults = {fault for fault, _ in fault_sites(load_plant(tmp_path / "plant.yaml"))}
    assert "scaled exchanger" in faults
    assert faults.isdisjoint({"fouling", "valve_hunting"})


def test_the_mechanism_in_the_docs_is_simulated_graphed_and_sized_with_no_other_change(substation, request):
    request.addfinalizer(built_in_modes.cache_clear)
    request.addfinalizer(lambda: MECHANISMS.pop("clogged_strainer"))
    built_in_modes.cache_clear()
    exec(next(block for block in blocks("development.md", "python") if "Mechanism" in block), {})
    plant = substation(faults={"clogged_strainer": {"severity": [0.4, 0.4]}})
    [_, episode] = simulate(plant, 1, faults=["clogged_strainer"], outdoor_c=(0, 0))
    found = assess(plant, "clogged_strainer", episode.values[-24:], episode.sensors, 3600)
    assert (found.component, found.check) == ("heating", "Check the strainer before the pump.")
    assert int(re.fullmatch(r"flow down (\d+)%", found.size)[1]) == pytest.approx(40, abs=8)


def test_the_python_example_keeps_its_own_assertions():
    [example] = blocks("plant-knowledge.md", "python")
    exec(example, {})
