"""The commands: the only package that prints. Each imports the heavy packages when it runs."""

import gc
import sys

import typer

from faultgraph.cli import (
    adapt,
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
from faultgraph.cli.console import err
from faultgraph.errors import FaultgraphError

# New objects between garbage collections. Imports and a service's batches make many, and few are in cycles.
_YOUNG_OBJECTS = 20_000

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, add_completion=False)


@app.callback()
def faultgraph() -> None:
    """Which fault your sensors show, since when, where, why and how sure."""


for command in (
    demo.demo,
    inspect.inspect,
    train.train,
    adapt.adapt,
    diagnose.diagnose,
    evaluate.evaluate,
    simulate.simulate,
    generate.generate,
    serve.serve,
    export.export,
):
    app.command()(command)
app.add_typer(plant.app, name="plant")


def main() -> None:
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        app()
    except (FaultgraphError, OSError) as error:
        err.print(f"Error: {error}")
        sys.exit(1)
    finally:
        gc.freeze()  # or Python walks all that was imported before it exits, which takes up to a second
