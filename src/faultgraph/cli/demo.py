"""`faultgraph demo`."""

import os
import signal
from pathlib import Path
from typing import Annotated

import typer

from faultgraph.cli import console
from faultgraph.cli.diagnose import print_diagnosis
from faultgraph.cli.modelling import Epochs, Seed
from faultgraph.cli.outputs import writes_folder
from faultgraph.cli.train import print_trust

_PLANT, _WINDOW = "two-buildings", 30
_EXAMPLES, _NEW = 3, 2  # episodes of each state

_ASSETS, _SILENT = 8, 7
_FLEET_FROM, _WATCHED_FROM = "2025-01-01", "2026-01-01"
_FRIDAY, _SATURDAY, _MONDAY = "2026-02-27", "2026-02-28", "2026-03-02"
_PRICES = "90 €/MWh", "0.3 €/m³"
# The asset, the fault, its severity, when it began and was mended, and the days that it grew over
_LOGGED: list[tuple] = [
    (0, "bypass", 0.1, "2025-03-12", "2025-03-26"),
    (1, "bypass", 0.06, "2025-11-20", "2025-12-04"),
    (2, "pump_failure", 0.4, "2025-10-28", "2025-11-08"),
    (3, "pump_failure", 0.55, "2025-01-14", "2025-01-24"),
    (4, "hot_water_cold", 8, "2025-07-02", "2025-07-16"),
    (5, "hot_water_cold", 12, "2025-12-09", "2025-12-20"),
]
_REMARKS = {
    "bypass": "Summer valve was left open",
    "pump_failure": "Pump ran at its lowest speed after a power cut",
    "hot_water_cold": "Changed the hot water valve's actuator",
}
_WATCHED: list[tuple] = [
    (3, "bypass", 0.2, "2026-01-25", None, 20),
    (5, "wrong_curve", 8, "2026-02-12"),
    (0, "pump_failure", 0.45, "2026-02-17", "2026-02-26 18:00"),
    (1, "hot_water_cold", 12, "2026-02-28 06:00"),
    (6, "valve_hunting", 0.6, "2026-02-27 06:00"),
]


@writes_folder(
    *("history/**/[!.]*", "new/**/[!.]*", "model.fgm", "windows.csv", "alarms.csv", "report.html"),
    "fleet/**/[!.]*",
)
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")] = Path("demo"),
    epochs: Epochs = None,
    seed: Seed = 0,
) -> None:
    """Learn and find the faults of a simulated heating network, and run a fleet's daily job."""
    from multiprocessing import get_context

    with get_context("spawn").Pool(1, _stay_aside) as beside:  # simulating the network takes one core only
        fleet = beside.apply_async(_fleet_told, (out / "fleet", seed))
        _network(out, epochs, seed)
        console.out.file.write(fleet.get())
    console.out.print(f"\nOpen {out / 'report.html'} and {out / 'fleet' / 'report.html'}.", style="bold")


def _stay_aside() -> None:
    """A pool's process may start no others. Ctrl+C is left to its parent, which ends it."""
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _network(out: Path, epochs: int | None, seed: int) -> None:
    from faultgraph.data import NORMAL
    from faultgraph.diagnosis import Diagnoser
    from faultgraph.io import write_recordings, write_table
    from faultgraph.plant import load_plant
    from faultgraph.report import write_diagnosis_report
    from faultgraph.simulation import simulate

    say, plant = console.out.print, load_plant(_PLANT)
    say(f"1. Simulating {_PLANT}: {_EXAMPLES} episodes of each state to learn from, and {_NEW} new ones.")
    history, new = simulate(plant, _EXAMPLES, seed=seed), simulate(plant, _NEW, seed=seed + 1)
    write_recordings(history, out / "history")
    write_recordings(new, out / "new")

    say("2. Fitting the plant, generating more faults, and training. This takes about half a minute.")
    with console.progress_bar() as progress:
        diagnoser = Diagnoser(_WINDOW, plant=plant, epochs=epochs, seed=seed).fit(history, progress)
    diagnoser.save(out / "model.fgm")
    print_trust(diagnoser)

    say("\n3. Diagnosing the new episodes.\n")
    diagnosis = diagnoser.diagnose(new, stride=_WINDOW // 3)
    write_table(diagnosis.windows, out / "windows.csv")
    write_table(diagnosis.alarms, out / "alarms.csv")
    write_diagnosis_report(diagnosis, out / "report.html")
    print_diagnosis(diagnosis)

    last_alarm = diagnosis.alarms.groupby("recording")["fault"].last()
    right = sum(last_alarm.get(recording.name, NORMAL) == recording.states()[-1] for recording in new)
    say(f"\nRight in {right} of {len(new)} episodes, by the log in {out / 'new' / 'events.csv'}.")


def _fleet_told(out: Path, seed: int) -> str:
    """What the fleet's half would have printed."""
    with console.out.capture() as printed:
        _fleet(out, seed)
    return printed.get()


def _fleet(out: Path, seed: int) -> None:
    from dataclasses import replace

    from faultgraph.diagnosis import Diagnoser
    from faultgraph.io import write_recordings, write_table
    from faultgraph.report import write_diagnosis_report
    from faultgraph.simulation.fleet import Planned, simulate_fleet

    say = console.out.print
    say(f"\n4. Simulating {_ASSETS} substations, and learning from a year with {len(_LOGGED)} logged faults.")
    planned = [Planned(*fault) for fault in (*_LOGGED, *_WATCHED)]
    fleet = simulate_fleet(_ASSETS, _FLEET_FROM, _MONDAY, planned, seed)
    watched, friday, saturday = (
        len(fleet[0]) - len(fleet[0][day:]) for day in (_WATCHED_FROM, _FRIDAY, _SATURDAY)
    )
    history = [
        replace(past, events=tuple(replace(event, remark=_REMARKS[event.fault]) for event in past.events))
        for past in (asset[:watched] for asset in fleet)
    ]
    write_recordings(history, out / "history")
    diagnoser = Diagnoser(fleet=True, model="trees", seed=seed).fit(history)
    diagnoser.save(out / "model.fgm")

    say("5. Running a daily job on a Friday morning, and again on the Monday. This is Monday's.\n")
    (state := out / "state.sqlite").unlink(missing_ok=True)
    new = [asset[watched : saturday if number == _SILENT else None] for number, asset in enumerate(fleet)]
    write_recordings(new, out / "new")
    for rows in slice(friday - watched), slice(friday - watched, None):
        diagnosis = diagnoser.diagnose([asset[rows] for asset in new], state=state, price=_PRICES)
    write_table(diagnosis.alarms, out / "alarms.csv")
    write_table(diagnosis.ranking, out / "ranking.csv")
    write_diagnosis_report(diagnosis, out / "report.html")
    print_diagnosis(diagnosis)

    raised = diagnosis.alarms.groupby("recording")["fault"].agg(set)
    faults = [(event.fault, raised.get(asset.name, set())) for asset in new for event in asset.events]
    known = [fault in names for fault, names in faults if fault in diagnoser.states_]
    say(
        f"\nCaught {sum(bool(names) for _, names in faults)} of {len(faults)} faults, and named "
        f"{sum(known)} of the {len(known)} that it had learned, by the log in {out / 'new' / 'events.csv'}."
    )
