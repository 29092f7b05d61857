"""The options that say how a model is trained, shared by the commands that train one."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from faultgraph.errors import InputError

_NAMED_KIND = re.compile(r"(.+?)=([^=,]+)(?:,|$)")

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL.fgm", help="A model file from `train`.")]
Window = Annotated[
    str | None,
    typer.Option(
        metavar="ROWS|DURATION",
        help="A window's length, such as 50 or 1d.",
        show_default="chosen from the data",
    ),
]
Context = Annotated[
    list[str] | None,
    typer.Option(
        metavar="A,B",
        help="Sensors that are causes from outside, such as the weather; or none.",
        show_default="an outdoor temperature",
    ),
]
Kinds = Annotated[
    list[str] | None,
    typer.Option(
        "--kind",
        metavar="NAME=KIND",
        help="What a signal is: measurement, setpoint, command, switch, counter or id.",
        show_default="found from its name and readings",
    ),
]
Holidays = Annotated[
    list[str] | None,
    typer.Option(
        metavar="REGION|FILE",
        help="Days with Sunday's timetable: a region such as DE-BY, or a file of dates.",
    ),
]
Fleet = Annotated[
    bool, typer.Option("--fleet", help="Each recording is an asset with a baseline of its own.")
]
Dask = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask scheduler's cluster.")]
PlantOption = Annotated[
    str | None, typer.Option("--plant", metavar="PLANT", help="A plant file, or a built-in plant's name.")
]
Generator = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="What makes more examples of faults: transplant, kg-gan, mix, jitter or none.",
        show_default="transplant",
    ),
]
ModelName = Annotated[
    str,
    typer.Option(
        "--model", metavar="NAME", help="default, congt, gtransformer, gcn, gat, sage, iagnn or trees."
    ),
]
Preset = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Train as in the ConGTransformer paper: paper (as printed) or paper-protocol (with our inputs).",
    ),
]
FalseAlarms = Annotated[
    str | None,
    typer.Option(
        metavar="RATE",
        help="False alarms to allow: for each asset a rate such as 2/year, or a share of healthy windows.",
        show_default="2/year; down to 0.5/year in a large fleet; 0.03 with under two weeks of history",
    ),
]
Epochs = Annotated[int | None, typer.Option(metavar="N", help="The most epochs to train a network for.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same model.")]


def named_kinds(given: list[str] | None) -> dict[str, str] | None:
    """From `a=switch` or `a=switch,b=id`. A name may have commas and = in it, and a kind has neither."""
    kinds: dict[str, str] = {}
    for text in given or ():
        if not (pairs := list(_NAMED_KIND.finditer(text))) or pairs[-1].end() < len(text):
            raise InputError(f'--kind takes NAME=KIND, such as valve=command; not "{text}".')
        kinds |= {pair[1].strip(): pair[2].strip() for pair in pairs}
    return kinds or None


def settings(**given: object) -> dict:
    """The arguments for a Diagnoser; what was not given keeps its default there."""
    chosen = {name: value for name, value in given.items() if value is not None}
    for name, kind in ("window", int), ("false_alarms", float):  # as Python would be given them
        with suppress(KeyError, ValueError):
            chosen[name] = kind(str(chosen[name]))
    return chosen | {"generator": None} if given.get("generator") == "none" else chosen
