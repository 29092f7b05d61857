"""`faultgraph adapt`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from faultgraph.cli import console
from faultgraph.cli.modelling import ModelFile
from faultgraph.cli.outputs import check_outputs
from faultgraph.cli.reading import Events, ExactLog, Label, Read, WriteLog, reads_data
from faultgraph.errors import InputError


@reads_data
def adapt(
    model: ModelFile,
    read: Read,
    data: Annotated[
        list[str] | None,
        typer.Argument(metavar="[DATA...]", help="Recordings: files, folders or a database's URL."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="NEW.fgm", help="The model file to write.", show_default="MODEL.fgm, with --state"
        ),
    ] = None,
    events: Events = None,
    label: Label = None,
    exact_log: ExactLog = False,
    write_log: WriteLog = None,
    state: Annotated[
        Path | None,
        typer.Option("--state", metavar="STATE", help="Learn from the verdicts of a daily job or a service."),
    ] = None,
    healthy: Annotated[
        bool,
        typer.Option("--healthy", help="The plant was well outside the events, whatever the model says."),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would change, and write nothing.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Put back the model that MODEL.fgm replaced.")] = False,
) -> None:
    """Extend a model with new data or with verdicts. It keeps what it knows, and needs no old data."""
    from faultgraph.data.findings import log_table
    from faultgraph.diagnosis import learning, load_model
    from faultgraph.diagnosis.sources import remembering
    from faultgraph.io.options import towards
    from faultgraph.io.writing import write_table
    from faultgraph.register.state import Register
    from faultgraph.register.watch import check_sensors, columns_of
    from faultgraph.runtime.model_file import save_model

    say = console.out.print
    if undo:
        if data or out or dry_run:
            raise InputError("--undo takes only the model file.")
        learning.put_back(model)
        say(f"Put the earlier model back in {model}. The other is now {learning.earlier_file(model)}.")
        return
    rename = read.options.pop("rename") or []
    if not (state or ((data or rename) and (out or dry_run))):
        raise InputError("Give DATA and --out NEW.fgm, or --state STATE to learn from its verdicts.")
    in_place = state is not None and (out is None or out.resolve() == model.resolve())
    check_outputs([None if in_place else out, write_log], [model, *(data or ()), events, state])
    before = load_model(model)
    before = after = remembering(before, towards(before.sensors.names, {"rename": rename})["rename"])
    if data:
        from faultgraph.training.adapt import adapt_model

        recordings = read(data, events, label, remembered=before.sensors.reading)
        with console.progress_bar() as progress:
            exact_log = exact_log or bool(before.settings.get("exact_log"))
            after = adapt_model(before, recordings, progress, healthy=healthy, exact_log=exact_log)
        if write_log and not dry_run:
            write_table(log_table(after.log[len(before.log) :]), write_log)
    account = list(after.notes[len(before.notes) :])
    if state:
        with closing(Register.existing(state, columns_of(before))) as register:
            with register.reading():
                check_sensors(register, columns_of(before))
            with console.progress_bar() as progress:
                after, lessons = learning.learn(register, after, progress)
        account += lessons
    for sentence in account:
        say(sentence)
    if dry_run:
        say("Wrote nothing.")
    elif out and not in_place:
        save_model(after, out)
        say(f"Wrote {out}.")
    else:
        learning.replace_model(model, after)
        say(f"Replaced {model}. `faultgraph adapt {model} --undo` puts the earlier one back.")
