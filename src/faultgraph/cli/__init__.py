"""The commands: the only package that prints. Each imports the heavy packages when it runs."""

import gc
import os
import signal
import sys
from typing import Annotated

import typer

from faultgraph.cli import (
    adapt,
    alarms,
    demo,
    diagnose,
    evaluate,
    export,
    generate,
    inspect,
    plant,
    serve,
    simulate,
    train,
)
from faultgraph.cli.console import err, out, speak_unicode, without_password
from faultgraph.cli.notifying import TellsItsFailure
from faultgraph.errors import FaultgraphError

# New objects between garbage collections. Imports and a service's batches make many, and few are in cycles.
_YOUNG_OBJECTS = 20_000

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, add_completion=False)


def _tell_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        out.print(f"faultgraph {version('faultgraph')}")
        raise typer.Exit


@app.callback()
def faultgraph(
    version: Annotated[
        bool, typer.Option("--version", callback=_tell_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Which fault your sensors show, since when, where, why and how sure."""


for command in (
    demo.demo,
    inspect.inspect,
    train.train,
    adapt.adapt,
    diagnose.diagnose,
    alarms.alarms,
    evaluate.evaluate,
    simulate.simulate,
    generate.generate,
    serve.serve,
    export.export,
):
    app.command(cls=TellsItsFailure if command is diagnose.diagnose else None)(command)
app.add_typer(plant.app, name="plant")


def main() -> None:
    gc.set_threshold(_YOUNG_OBJECTS)
    speak_unicode()
    # By default the signal ends Python on the spot, with its workers running and its drafts left behind.
    before = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        # Typer would expand every * on Windows, also that of `--ignore "B2*"`. DATA expands its own.
        app([os.path.expanduser(word) for word in sys.argv[1:]])  # noqa: PTH111 (a Path would change other words)
    except (FaultgraphError, OSError) as error:
        err.print(without_password(f"Error: {error}"))
        sys.exit(1)
    finally:
        signal.signal(signal.SIGTERM, before)
        gc.freeze()  # or Python walks all that was imported before it exits, which takes up to a second
