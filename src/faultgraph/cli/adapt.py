"""`faultgraph adapt`."""

from pathlib import Path
from typing import Annotated

import typer

from faultgraph.cli import console
from faultgraph.cli.modelling import ModelFile
from faultgraph.cli.outputs import check_outputs
from faultgraph.cli.reading import Data, Events, Label, Read, reads_data


@reads_data
def adapt(
    model: ModelFile,
    data: Data,
    read: Read,
    out: Annotated[Path, typer.Option(metavar="NEW.fgm", help="The model file to write.")],
    events: Events = None,
    label: Label = None,
) -> None:
    """Extend a model with new healthy data: another season, operating point or asset. It keeps its faults."""
    check_outputs([out], [model, *data, events])

    from faultgraph.diagnosis import load_model
    from faultgraph.runtime.model_file import save_model
    from faultgraph.training.adapt import adapt_model

    before = load_model(model)
    recordings = read(data, events, label, remembered=before.sensors.reading)
    with console.progress_bar() as progress:
        after = adapt_model(before, recordings, progress)
    save_model(after, out)
    for note in after.notes[len(before.notes) :]:
        console.out.print(note)
    console.out.print(f"Wrote {out}.")
