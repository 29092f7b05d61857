"""Words to calls; the only room that prints. Commands import the heavy rooms when they run."""

import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from faultgraph.cli.console import err
from faultgraph.errors import FaultgraphError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, add_completion=False)


@app.callback()
def faultgraph() -> None:
    """Which fault your sensors show, since when, where, why and how sure."""


for name in "demo inspect train diagnose evaluate simulate generate plant serve export".split():
    if find_spec(f"faultgraph.cli.{name}"):
        module = import_module(f"faultgraph.cli.{name}")
        if name == "plant":
            app.add_typer(module.app, name="plant")
        else:
            app.command()(getattr(module, name))


def main() -> None:
    try:
        app()
    except (FaultgraphError, OSError) as error:
        err.print(f"Error: {error}")
        sys.exit(1)
