"""The tutorials' own commands, on the files that they describe."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from faultgraph.cli import main
from faultgraph.plant import load_plant
from faultgraph.simulation import Fault, Simulator, draw_conditions

DOCS = Path(__file__).parents[1] / "docs"
TAGS = ["T_outdoor", "T_supply", "T_return", "F_main", "DP_pump", "B1_flow", "B2_flow"]
ROWS, ONSET, STEP = 96, 48, pd.Timedelta("5min")  # a shift of eight hours
PUMP, LEAK = Fault("pump_failure", "pump", 0.6, ONSET), Fault("leak", "supply_main", 0.2, ONSET)
SHIFTS = [PUMP, None, LEAK] * 3


def export(path, first_day, faults, seed):
    """A shift a day as a long table, with a heat meter, words, bad quality and a thermometer that fails."""
    plant, rng = load_plant("two-buildings"), np.random.default_rng(seed)
    simulator = Simulator(plant, STEP.total_seconds())
    conditions = draw_conditions(plant, len(faults), ROWS, simulator.step_s, rng, (-4, 0))
    readings, _ = simulator.pairs(conditions, faults, rng)
    days = pd.date_range(first_day, periods=len(faults))
    times = pd.DatetimeIndex([day + row * STEP for day in days for row in range(ROWS)], name="Zeitstempel")
    wide = pd.DataFrame(np.concatenate(readings), times, simulator.meters.sensors)
    wide = wide[TAGS].assign(B1_energy=81_000 + wide["B1_heat"].cumsum() / 12).round(2)
    wide.iloc[20:23, 0] = -39.9
    table = wide.rename_axis(columns="Tag").stack().rename("Wert").reset_index()
    table["Wert"] = table["Wert"].astype(str).str.replace(".", ",")
    table["Einheit"] = table["Tag"].map({**simulator.meters.units, "B1_energy": "kWh"})
    table["Qualität"] = 0
    table.loc[100::997, "Wert"] = "E/A-Fehler"
    table.loc[203::1499, ["Wert", "Qualität"]] = "0", 1
    table.to_csv(path, sep=";", index=False, date_format="%d.%m.%Y %H:%M:%S", encoding="cp1252")
    return days


def write_files(folder):
    export(folder / "today.csv", "2026-02-16", [LEAK], seed=1)
    days = export(folder / "history.csv", "2026-01-12", SHIFTS, seed=0)
    book = openpyxl.Workbook()
    for row in ["Maintenance log"], [], ["Order", "From", "To", "Failure", "Remark"]:
        book.active.append(row)
    for number, (day, fault) in enumerate(zip(days, SHIFTS, strict=True)):
        if fault:
            name = fault.name.replace("_", " ")
            span = day + ONSET * STEP, day + (ROWS - 1) * STEP
            book.active.append([4101 + number, *span, name if number > 2 else name.capitalize(), "Repaired"])
    book.save(folder / "maintenance.xlsx")


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Runs a page's commands in `tmp_path`, checks what they print, and gives their names."""

    def run(page):
        monkeypatch.chdir(tmp_path)
        steps = re.findall(
            r"```console\n\$ (.*?[^\\])\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL
        )
        for line, shown in steps:
            monkeypatch.setattr(sys, "argv", shlex.split(line.replace("\\\n", "")))
            with pytest.raises(SystemExit) as ended:
                main()
            printed = "".join(capsys.readouterr())
            assert ended.value.code == shown.startswith("Error"), printed
            for part in re.split("[…\n]", shown):
                assert " ".join(part.split()) in " ".join(printed.split())
        return [line.split()[1] for line, _ in steps]

    return run


def test_a_real_substation_needs_no_editing(follow, shared_data, tmp_path):
    shutil.copy(shared_data / "substations" / "L4.csv.gz", tmp_path)
    assert follow("substation-tutorial.md") == ["inspect", "train", "diagnose", "evaluate"]


def test_a_historian_export_and_a_log_give_the_leak(follow, tmp_path):
    write_files(tmp_path)
    assert follow("tutorial.md") == ["inspect", "inspect", "train", "diagnose"]
    (alarm,) = pd.read_csv("alarms.csv").query("fault != 'unknown'").itertuples()
    assert alarm.fault == "Leak"
    assert abs(pd.Timestamp(alarm.start) - pd.Timestamp("2026-02-16 04:00")) <= pd.Timedelta("1h")
    assert "Leak" in Path("report.html").read_text("utf-8")
