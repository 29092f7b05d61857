"""`faultgraph train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from faultgraph.cli import console
from faultgraph.cli.modelling import (
    Context,
    Dask,
    Epochs,
    FalseAlarms,
    Fleet,
    Generator,
    Holidays,
    Kinds,
    ModelName,
    PlantOption,
    Preset,
    Seed,
    Window,
    named_kinds,
    settings,
)
from faultgraph.cli.outputs import check_outputs
from faultgraph.cli.reading import Data, Events, ExactLog, Label, Read, WriteLog, reads_data

if TYPE_CHECKING:
    from faultgraph.diagnosis import Diagnoser


@reads_data
def train(
    data: Data,
    read: Read,
    out: Annotated[Path, typer.Option(metavar="MODEL.fgm", help="The model file to write.")],
    events: Events = None,
    label: Label = None,
    exact_log: ExactLog = False,
    write_log: WriteLog = None,
    window: Window = None,
    context: Context = None,
    kinds: Kinds = None,
    holidays: Holidays = None,
    fleet: Fleet = False,
    plant: PlantOption = None,
    generator: Generator = None,
    model: ModelName = "default",
    preset: Preset = None,
    false_alarms: FalseAlarms = None,
    epochs: Epochs = None,
    seed: Seed = 0,
    dask: Dask = None,
) -> None:
    """Learn a plant's faults from recordings. With no fault log, learn to tell normal from unknown."""
    check_outputs([out, write_log], [*data, *(holidays or ()), events, Path(plant) if plant else None])
    recordings = read(data, events, label)

    from faultgraph.diagnosis import Diagnoser
    from faultgraph.io.writing import write_table

    given = settings(
        window=window,
        context=context,
        kinds=named_kinds(kinds),
        holidays=holidays,
        plant=plant,
        generator=generator,
        false_alarms=false_alarms,
        epochs=epochs,
    )
    diagnoser = Diagnoser(fleet=fleet, model=model, preset=preset, exact_log=exact_log, seed=seed, **given)
    with console.progress_bar() as progress:
        diagnoser.fit(recordings, progress, dask=dask)
    diagnoser.save(out)
    if write_log:
        write_table(diagnoser.log_, write_log)
    for note in diagnoser.notes_:
        console.out.print(note)
    console.out.print(
        f"Wrote {out}: {console.count(len(diagnoser.states_) - 1, 'fault')}, "
        + (f"{console.count(len(diagnoser.fitted.assets) - 1, 'asset')}, " if fleet else "")
        + f"{console.count(len(diagnoser.sensors_), 'sensor')}, windows of {diagnoser.window_} rows."
    )
    print_trust(diagnoser)


def print_trust(diagnoser: "Diagnoser") -> None:
    from faultgraph.report.words import false_alarms

    trust, say = diagnoser.trust_, console.out.print
    held_out = "recordings" if trust.whole_recordings else "parts of the recordings"
    say(f"\nHow far to trust it, from {held_out} that were held out in training:", style="bold")
    if trust.faults:
        table = Table(
            "Fault",
            "Events",
            "Windows found (worst to best event)",
            "Right when named",
            box=None,
            pad_edge=False,
        )
        for column in table.columns[1:]:
            column.justify = "right"
        for entry in trust.faults:
            found, right = (
                "-" if share is None or not entry.events else f"{share:.0%}"
                for share in (entry.found, entry.right)
            )
            if entry.found_range:
                found += " ({:.0%} to {:.0%})".format(*entry.found_range)
            table.add_row(entry.fault, str(entry.events), found, right)
        say(table)
    say(false_alarms(diagnoser.fitted))
    if promise := _promise(diagnoser):
        say(promise)
    if trust.faults:
        points = console.count(round(100 * trust.calibration_error), "point")
        say(f"Calibration error: probabilities are off by {points} on average.")
    else:
        say("It knows no fault, so what it finds is unknown.")
    if not trust.whole_recordings:
        if diagnoser.fitted.layout.seasonal:
            say(
                "Weeks of one year are alike, so expect less of the next. `evaluate --split time` would tell."
            )
        else:
            say("Parts of one recording are alike, so expect less on a new run. More recordings would tell.")
    if trust.too_few:
        say(f"Too few examples to judge: {', '.join(trust.too_few)}.")


def _promise(diagnoser: "Diagnoser") -> str:
    """Where held-out data cannot bear the budget out, what it can."""
    from faultgraph.training.pace import pace_of

    trust, (share, a_year) = diagnoser.trust_, pace_of(diagnoser.fitted).budget
    if not diagnoser.fitted.decision.limits:
        return ""
    if a_year:
        budget, most = a_year, trust.false_alarms_a_year[2] if trust.false_alarms_a_year else None
    else:
        budget, most = share or 0, trust.false_alarms_range[1] if trust.false_alarms_range else None
    if most is not None and most <= budget:
        return ""
    words = ("{:.2g} a year" if a_year else "{:.1%}").format
    return (
        f"This history cannot bear out the budget of {words(budget)}"
        + (f", and promises only {words(most)} or fewer" if most is not None else "")
        + f". More healthy {'time' if a_year else 'runs'} would tell."
    )
