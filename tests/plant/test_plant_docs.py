import re
from pathlib import Path

from faultgraph.plant import derive_rules, fault_sites, load_plant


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


def test_the_python_example_keeps_its_own_assertions():
    [example] = blocks("plant-knowledge.md", "python")
    exec(example, {})
