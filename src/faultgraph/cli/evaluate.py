"""`faultgraph evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from faultgraph.cli import console
from faultgraph.cli.modelling import (
    Context,
    Dask,
    Epochs,
    FalseAlarms,
    Fleet,
    Generator,
    Holidays,
    Kinds,
    PlantOption,
    Preset,
    Seed,
    Window,
    named_kinds,
    settings,
)
from faultgraph.cli.outputs import check_outputs, writes_folder
from faultgraph.cli.reading import Data, Events, ExactLog, Label, Read, reads_data

if TYPE_CHECKING:
    import pandas as pd

    from faultgraph.evaluation import Evaluation

Models = Annotated[
    str,
    typer.Option(
        "--models",
        "--model",
        metavar="A,B",
        help="Any of default, congt, gtransformer, gcn, gat, sage, iagnn, trees.",
    ),
]
Split = Annotated[
    str | None,
    typer.Option(
        metavar="recordings|assets|time|windows",
        help="What to hold out. windows is the paper's way, and flatters.",
        show_default="recordings; time with no fault log",
    ),
]
Folds = Annotated[
    int | None, typer.Option(metavar="N", help="Times to train each model.", show_default="3; 10 for windows")
]
Jobs = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="Models to train at once.", show_default="one a core, up to 4"),
]

_SCORES = {"accuracy": "Accuracy", "macro_f1": "Macro-F1"}
_FLAGGED = {"false_alarm_rate": "Healthy windows flagged"}


@reads_data
@writes_folder("report.html", "metrics.json")
def evaluate(
    data: Data,
    read: Read,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for report.html and metrics.json.")],
    events: Events = None,
    label: Label = None,
    exact_log: ExactLog = False,
    models: Models = "default",
    split: Split = None,
    folds: Folds = None,
    window: Window = None,
    context: Context = None,
    kinds: Kinds = None,
    holidays: Holidays = None,
    fleet: Fleet = False,
    plant: PlantOption = None,
    generator: Generator = None,
    preset: Preset = None,
    false_alarms: FalseAlarms = None,
    epochs: Epochs = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    dask: Dask = None,
) -> None:
    """Measure how models do on data that they have never seen. If stopped, run it again to go on."""
    report, metrics = out / "report.html", out / "metrics.json"
    check_outputs([report, metrics], [*data, *(holidays or ()), events])
    recordings = read(data, events, label)

    from faultgraph import evaluation
    from faultgraph.diagnosis import Diagnoser
    from faultgraph.report import write_evaluation_report

    given = settings(
        window=window,
        context=context,
        kinds=named_kinds(kinds),
        holidays=holidays,
        plant=plant,
        generator=generator,
        false_alarms=false_alarms,
        exact_log=exact_log,
        epochs=epochs,
    )
    names = models.replace(",", " ").lower().split()
    diagnosers = {
        name: Diagnoser(fleet=fleet or split == "assets", model=name, preset=preset, seed=seed, **given)
        for name in names
    }
    with console.progress_bar() as progress:
        result = evaluation.evaluate(
            recordings,
            diagnosers,
            split=split,
            folds=folds,
            seed=seed,
            store=out / "folds",
            jobs=jobs,
            dask=dask,
            progress=progress,
        )
    result.write_metrics(metrics)
    write_evaluation_report(result, report)
    print_evaluation(result)
    console.out.print(f"Wrote {report} and {metrics}.")


def print_evaluation(evaluation: "Evaluation") -> None:
    from faultgraph.report.verdict import verdict

    say, found = console.out.print, verdict(evaluation)
    say(found.headline, style="bold")
    say(f"{found.account}\n")
    with_faults = any(recording.events for recording in evaluation.recordings)
    columns = _SCORES | _FLAGGED if with_faults else _FLAGGED
    table = Table("Model", *columns.values(), box=None, pad_edge=False)
    for name, metrics in evaluation.metrics["models"].items():
        table.add_row(name, *(_with_spread(metrics[key], metrics["std"][key]) for key in columns))
    say(table)
    for name, model in evaluation.models.items():
        if len(model.shapes):
            _print_shapes(name, model.shapes)
    folds = console.count(len(evaluation.split.folds), "fold")
    say(f"\n{folds}, windows of {evaluation.window} rows. {found.method}")
    for caution in found.cautions:
        say(caution)
    if evaluation.reused:
        say(f"Reused {console.count(evaluation.reused, 'finished fold')} from an earlier run.")


def _print_shapes(name: str, shapes: "pd.DataFrame") -> None:
    from faultgraph.report.words import span

    caught = f"{shapes['caught'].sum()} of {len(shapes)}"
    console.out.print(
        f"\nFaults were planted in one sensor at a time, and the {name} model caught {caught}, "
        "if they were large enough:"
    )
    table = Table("Sensor", "Shape", "Caught", "Typical delay", box=None, pad_edge=False)
    for line, is_repeat in zip(shapes.to_dict("records"), shapes["sensor"].duplicated(), strict=True):
        size = f"from {line['size']:g} {line['unit']}".strip() if line["size"] > 0 else "yes"
        outcome = (size, span(line["delay_s"], line["delay_rows"])) if line["caught"] else ("no", "-")
        table.add_row("" if is_repeat else line["sensor"], line["shape"], *outcome)
    console.out.print(table)


def _with_spread(mean: float | None, deviation: float | None) -> str:
    return "-" if mean is None else f"{mean:.1%}" + ("" if deviation is None else f" ± {100 * deviation:.1f}")
