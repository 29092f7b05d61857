"""The options that say how a model is trained, shared by the commands that train one."""

from typing import Annotated

import typer

Window = Annotated[
    int | None, typer.Option(metavar="ROWS", help="Rows in a window.", show_default="chosen from the data")
]
PlantOption = Annotated[
    str | None, typer.Option("--plant", metavar="PLANT", help="A plant file, or a built-in plant's name.")
]
Generator = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="What makes the plant's faults: a method of `generate`, or none."),
]
ModelName = Annotated[
    str,
    typer.Option(
        "--model", metavar="NAME", help="default, congt, gtransformer, gcn, gat, sage, iagnn or trees."
    ),
]
Preset = Annotated[str | None, typer.Option(metavar="paper", help="Train the network as its paper does.")]
FalseAlarms = Annotated[
    float | None,
    typer.Option(
        metavar="RATE", help="The most healthy windows to call faulty, as a share.", show_default="0.05"
    ),
]
Epochs = Annotated[int | None, typer.Option(metavar="N", help="The most epochs to train a network for.")]
Seed = Annotated[int, typer.Option(metavar="N", help="The same seed gives the same model.")]


def settings(**given: object) -> dict:
    """The arguments for a Diagnoser; what was not given keeps its default there."""
    chosen = {name: value for name, value in given.items() if value is not None}
    return chosen | {"generator": None} if given.get("generator") == "none" else chosen
