"""`faultgraph export`."""

from pathlib import Path
from typing import Annotated

import typer

from faultgraph.cli import console
from faultgraph.cli.modelling import ModelFile
from faultgraph.cli.outputs import check_outputs
from faultgraph.extras import require


def export(
    model: ModelFile,
    onnx: Annotated[Path, typer.Option(metavar="FILE", help="The ONNX file to write.")],
    asset: Annotated[
        str | None, typer.Option(metavar="NAME", help="In a fleet, whose baseline to take.")
    ] = None,
) -> None:
    """Write a model as an ONNX file: readings in, probabilities and the answer out."""
    check_outputs([onnx], [model])
    require("onnx", "ndonnx")

    from faultgraph.diagnosis import load_model
    from faultgraph.diagnosis.onnx_export import export_onnx, needs_clock

    fitted = load_model(model)
    with console.err.status("Exporting"):
        difference = export_onnx(fitted, onnx, asset)
    sensors, say = fitted.sensors, console.out.print
    say(f"Wrote {onnx}. Under ONNX Runtime its probabilities differ from ours by about {difference:.0e}.")
    say(
        f"Give it readings (batch, rows, {len(sensors.names)}). The last {fitted.window} "
        "rows are the window; "
        f"{fitted.span} rows give the answers of `diagnose`."
    )
    if sensors.meters:
        say(f"Give these meters as their rise since the row before: {', '.join(sensors.meters)}.")
    if needs_clock(fitted):
        say("Give it a clock (batch,) too: the hours from Monday 00:00 to each last row.")
    if fitted.rules:
        say("The plant's rules stay outside the file: it takes their residuals as a further input.")
