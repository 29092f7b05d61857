"""`faultgraph export`."""

from pathlib import Path
from typing import Annotated

import typer

from faultgraph.cli import console
from faultgraph.cli.outputs import check_outputs
from faultgraph.extras import require


def export(
    model: Annotated[Path, typer.Argument(metavar="MODEL.fgm", help="A model file from `train`.")],
    onnx: Annotated[Path, typer.Option(metavar="FILE", help="The ONNX file to write.")],
) -> None:
    """Write a model as an ONNX file: readings in, state probabilities out."""
    check_outputs([onnx], [model])
    require("onnx", "onnx", "onnxruntime", "onnxscript")

    from faultgraph.diagnosis import Diagnoser
    from faultgraph.diagnosis.onnx_export import export_onnx

    fitted = Diagnoser.load(model).fitted
    with console.err.status("Exporting"):
        difference = export_onnx(fitted, onnx)
    card, say = fitted.card, console.out.print
    say(f"Wrote {onnx}. Under ONNX Runtime its probabilities differ from ours by at most {difference:.0e}.")
    say(
        f"Give it readings (batch, rows, {len(card.sensors)}). The last {card.window} rows are the window; "
        f"{fitted.span} rows give the answers of `diagnose`."
    )
    if card.meters:
        say(f"Give these meters as their rise since the row before: {', '.join(card.meters)}.")
    if card.rules:
        say("The plant's rules stay outside the file: it takes their residuals as a second input.")
