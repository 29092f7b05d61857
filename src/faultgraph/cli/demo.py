"""`faultgraph demo`."""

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


@writes_folder("history/**/[!.]*", "new/**/[!.]*", "model.fgm", "windows.csv", "alarms.csv", "report.html")
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")] = Path("demo"),
    epochs: Epochs = None,
    seed: Seed = 0,
) -> None:
    """Simulate a heating network, learn its faults from three examples each, and diagnose new episodes."""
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

    say("2. Fitting the plant, generating more faults, and training. This takes a few minutes.")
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
    say(f"Open {out / 'report.html'}.", style="bold")
