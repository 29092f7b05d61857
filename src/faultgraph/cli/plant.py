"""`faultgraph plant`: write, check, draw, export and update a plant file."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.table import Column, Table

from faultgraph.cli.console import err, progress_bar
from faultgraph.cli.console import out as console
from faultgraph.cli.outputs import check_outputs
from faultgraph.cli.reading import Data, Events, Label, Read, reads_data
from faultgraph.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from faultgraph.plant import Plant, Update

app = typer.Typer(no_args_is_help=True, help="Describe a plant, and keep the description true.")

PlantName = Annotated[str, typer.Argument(metavar="PLANT", help="A plant file, or a built-in plant's name.")]
MOST_LISTED = 12


@app.command()
def new(
    path: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="By default plant.yaml.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The same as FILE.")] = None,
    like: Annotated[str, typer.Option(metavar="NAME", help="The built-in plant to copy.")] = "starter",
) -> None:
    """Write a commented plant file to start from."""
    from faultgraph.io import replacing
    from faultgraph.plant import built_in_text

    path, text = path or out or Path("plant.yaml"), built_in_text(like)
    if path.exists():
        raise InputError(f"{path} is already there. Name another file.")
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
    console.print(f"Wrote {path}. Edit it, then run: faultgraph plant check {path}")


@app.command()
@reads_data
def check(
    plant: PlantName,
    read: Read,
    data: Annotated[
        list[Path] | None, typer.Argument(metavar="[DATA...]", help="Recordings to try it on.")
    ] = None,
    events: Events = None,
    label: Label = None,
) -> None:
    """Check a plant file and list its rules. With recordings, show how well each rule holds."""
    from faultgraph.plant import check_plant, load_plant

    loaded = load_plant(plant)
    if not data:
        _describe(loaded)
        return
    result = check_plant(loaded, read(data, events, label))
    _warn_if_untested(result.hours)
    console.print(f"{loaded.name}: {len(result.rules)} rules on {result.hours:,.1f} hours of healthy time.")
    if result.absent:
        console.print(f"The recordings lack these sensors: {_some(result.absent)}.")
    rows = [
        (row.rule, _number(row.bias), _number(row.tolerance), row.unit, _share(row.confidence), row.standing)
        for row in _rows(result.rules)
    ]
    _table(["Rule", ">Off by", ">Allowed", "Unit", ">Holds", "Standing"], rows)
    _conflicts(result.conflicts)
    if (result.rules["standing"] == "doubtful").any():
        console.print("Where the plant has aged, `faultgraph plant update` corrects its file.")


@app.command()
def show(
    plant: PlantName,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help=".html or .svg; by default PLANT.html.")
    ] = None,
) -> None:
    """Draw a plant, with its rules and what each fault would disturb."""
    from faultgraph.io import replacing
    from faultgraph.plant import load_plant
    from faultgraph.report.plant import plant_svg, write_plant_page

    loaded, out = load_plant(plant), out or Path(f"{Path(plant).stem}.html")
    if out.suffix.lower() == ".svg":
        with replacing(out) as draft:
            draft.write_text(plant_svg(loaded), encoding="utf-8")
    elif out.suffix.lower() in (".html", ".htm"):
        write_plant_page(loaded, out)
    else:
        raise InputError(f"{out} names no format. End it in .html or .svg.")
    console.print(f"Wrote {out}.")


@app.command()
def export(
    plant: PlantName, out: Annotated[Path, typer.Option(metavar="FILE", help=".graphml or .ttl")]
) -> None:
    """Write the knowledge graph as GraphML or Turtle."""
    from faultgraph.plant import export_graph, load_plant

    export_graph(load_plant(plant), out)
    console.print(f"Wrote {out}.")


@app.command()
def explain(
    plant: PlantName,
    sensors: Annotated[list[str], typer.Argument(metavar="SENSOR...", help="Those that moved.")],
) -> None:
    """List the faults that could have moved these sensors."""
    from faultgraph.data import closest
    from faultgraph.plant import KnowledgeGraph, load_plant

    graph = KnowledgeGraph(load_plant(plant))
    for unknown in (name for name in sensors if name not in graph.sensors):
        raise InputError(f'{plant} has no sensor "{unknown}".{closest(unknown, graph.sensors)}')
    rows = [
        (
            fault,
            component,
            _share(score),
            _some([name for name in graph.reaches(fault, component) if name not in sensors]),
        )
        for fault, component, score in graph.explain(sensors)[:MOST_LISTED]
    ]
    _table(["Fault", "At", ">Fit", "It would also move"], rows, "No fault mode moves these sensors.")


@app.command()
def schema() -> None:
    """Print the JSON Schema of plant files, for an editor."""
    from faultgraph.plant import file_schema

    console.print_json(data=file_schema(), highlight=False, ensure_ascii=True)


@app.command()
@reads_data
def update(
    plant: PlantName,
    data: Data,
    read: Read,
    out: Annotated[Path, typer.Option(metavar="NEW.yaml", help="The corrected plant. PLANT stays as it is.")],
    events: Events = None,
    label: Label = None,
    changes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The changes and their evidence, as CSV.")
    ] = None,
    conflicts: Annotated[Path | None, typer.Option(metavar="FILE", help="All conflicts, as CSV.")] = None,
    verdicts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="On generated samples: rule,matched,total.")
    ] = None,
) -> None:
    """Correct a plant's parameters and its rules' confidence from healthy recordings."""
    from faultgraph.io import write_table
    from faultgraph.plant import load_plant, read_rule_counts, save_plant, update_plant

    check_outputs([out, changes, conflicts], [Path(plant), *data, events, verdicts])
    loaded = load_plant(plant)
    judged = read_rule_counts(verdicts, loaded) if verdicts else None
    recordings = read(data, events, label)
    with progress_bar() as progress:
        result = update_plant(loaded, recordings, judged, progress)
    save_plant(result.plant, out)
    for table, path in (result.changes, changes), (result.conflicts, conflicts):
        if path:
            write_table(table, path)
    _report(result)
    console.print(f"Wrote {', '.join(str(path) for path in (out, changes, conflicts) if path)}.")


def _warn_if_untested(hours: float) -> None:
    if not hours:
        err.print("The recordings hold no quarter of an hour without a logged fault, so nothing was tested.")


def _describe(plant: "Plant") -> None:
    from faultgraph.plant import KnowledgeGraph

    graph = KnowledgeGraph(plant)
    console.print(f"{plant.name} is sound: {len(plant.sensors)} sensors give {len(graph.rules)} rules.")
    for name, pipe in plant.pipes.items():
        if pipe.inherited_from:
            console.print(f"{name} takes its diameter, {pipe.diameter_mm:g} mm, from {pipe.inherited_from}.")
    for name, valve in plant.valves.items():
        if valve.inherited_from:
            console.print(f"{name} is sized after {valve.inherited_from}: Kvs {valve.kvs_m3_h:g} m³/h.")
    _table(
        ["Rule", "Unit", "Standing", "Sensors"],
        [(r.name, r.unit, r.standing, _some(r.sensors, 3)) for r in graph.rules],
    )
    if unseen := [
        f"{fault} at {component}" for fault, component in graph.sites if not graph.breaks(fault, component)
    ]:
        console.print(f"No rule would show: {_some(unseen)}.")


def _report(result: "Update") -> None:
    _warn_if_untested(result.hours)
    console.print(f"Learned from {result.hours:,.1f} hours of healthy time.")
    rows = [
        (
            row.component,
            row.parameter,
            _number(row.before),
            _number(row.after),
            _number(row.standard_error, 2),
            row.note,
        )
        for row in _rows(result.changes)
    ]
    _table(
        ["Component", "Parameter", ">Before", ">After", ">±", "Note"],
        rows,
        "No parameter has moved beyond noise.",
    )
    notable = result.rules[
        ((result.rules["after"] - result.rules["before"]).abs() >= 0.01)
        | (result.rules["standing"] != "stable")
    ]
    shares = [(row.rule, _share(row.before), _share(row.after), row.standing) for row in _rows(notable)]
    _table(["Rule", ">Confidence before", ">After", "Standing"], shares, "Every rule is stable.")
    for (parameter, reason), group in result.unidentified.groupby(["parameter", "reason"]):
        console.print(f"Cannot identify {parameter} of {_some(list(group['component']))}: {reason}.")
    _conflicts(result.conflicts, ", from which nothing was learned")


def _conflicts(conflicts: "pd.DataFrame", aside: str = "") -> None:
    """The worst first, and at most two of a rule, so that a pipe that has aged hides no leak."""
    if conflicts.empty:
        return
    console.print(f"Conflicts with time that is logged as healthy{aside}: {len(conflicts):,}. The largest:")
    largest = conflicts.sort_values("tolerances", ascending=False).groupby("rule").head(2).head(8)
    for row in _rows(largest):
        suspect = f" Like {row.suspect}." if row.suspect else ""
        console.print(f"  {row.recording}, {row.start} to {row.end}: {row.finding}.{suspect}")


def _table(headers: list[str], rows: Iterable[Sequence[str]], otherwise: str = "") -> None:
    """A header that starts with ">" heads a column of numbers."""
    columns = [
        Column(h.lstrip(">"), justify="right" if h[0] == ">" else "left", overflow="fold") for h in headers
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    console.print(table if table.row_count else otherwise, soft_wrap=False)


def _rows(frame: "pd.DataFrame") -> Iterable[Any]:
    return frame.itertuples()


def _some(names: Sequence[str], most: int = MOST_LISTED) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _number(value: float, digits: int = 3) -> str:
    return "" if math.isnan(value) else f"{float(f'{value:.{digits}g}'):g}"


def _share(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.0%}"
