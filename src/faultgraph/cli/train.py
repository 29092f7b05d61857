"""`faultgraph train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from faultgraph.cli import console
from faultgraph.cli.modelling import (
    Epochs,
    FalseAlarms,
    Generator,
    ModelName,
    PlantOption,
    Preset,
    Seed,
    Window,
    settings,
)
from faultgraph.cli.outputs import check_outputs
from faultgraph.cli.reading import Data, Events, Label, Read, reads_data

if TYPE_CHECKING:
    from faultgraph.diagnosis import Diagnoser


@reads_data
def train(
    data: Data,
    read: Read,
    out: Annotated[Path, typer.Option(metavar="MODEL.fgm", help="The model file to write.")],
    events: Events = None,
    label: Label = None,
    window: Window = None,
    plant: PlantOption = None,
    generator: Generator = None,
    model: ModelName = "default",
    preset: Preset = None,
    false_alarms: FalseAlarms = None,
    epochs: Epochs = None,
    seed: Seed = 0,
) -> None:
    """Learn a plant's faults from recordings. With no fault log, learn to tell normal from unknown."""
    check_outputs([out], [*data, events, Path(plant) if plant else None])
    recordings = read(data, events, label)

    from faultgraph.diagnosis import Diagnoser

    given = settings(
        window=window, plant=plant, generator=generator, false_alarms=false_alarms, epochs=epochs
    )
    diagnoser = Diagnoser(model=model, preset=preset, seed=seed, **given)
    with console.progress_bar() as progress:
        diagnoser.fit(recordings, progress)
    diagnoser.save(out)
    for note in diagnoser.notes_:
        console.out.print(note)
    console.out.print(
        f"Wrote {out}: {console.count(len(diagnoser.states_) - 1, 'fault')}, "
        f"{console.count(len(diagnoser.sensors_), 'sensor')}, windows of {diagnoser.window_} rows."
    )
    print_trust(diagnoser)


def print_trust(diagnoser: "Diagnoser") -> None:
    trust, say = diagnoser.trust_, console.out.print
    held_out = "recordings" if trust.whole_recordings else "parts of the recordings"
    say(f"\nHow far to trust it, from {held_out} that were held out in training:", style="bold")
    if trust.faults:
        table = Table("Fault", "Events", "Windows found", "Right when named", box=None, pad_edge=False)
        for column in table.columns[1:]:
            column.justify = "right"
        for entry in trust.faults:
            shares = ("-" if share is None else f"{share:.0%}" for share in (entry.found, entry.right))
            table.add_row(entry.fault, str(entry.events), *shares)
        say(table)
    judged = f"{trust.healthy_windows:,} judged"
    say(f"False alarms: {trust.false_alarms:.1%} of a recording's healthy windows ({judged}).")
    if trust.faults:
        points = console.count(round(100 * trust.calibration_error), "point")
        say(f"Calibration error: probabilities are off by {points} on average.")
    else:
        say("It knows no fault, so it answers normal or unknown.")
    if not trust.whole_recordings:
        say("Parts of one recording are alike, so expect less on a new run. More recordings would tell.")
    if trust.too_few:
        say(f"Too few examples to judge: {', '.join(trust.too_few)}.")
