"""`faultgraph plant`: write, import, check, draw, export and update a plant file."""

from pathlib import Path
from typing import Annotated

import typer

from faultgraph.cli.console import count, progress_bar
from faultgraph.cli.console import out as console
from faultgraph.cli.outputs import a_table, check_outputs
from faultgraph.cli.plant_summaries import (
    MOST_LISTED,
    as_number,
    as_share,
    print_conflicts,
    print_description,
    print_rule_alarms,
    print_table,
    print_update,
    rows_of,
    some,
    warn_if_untested,
)
from faultgraph.cli.reading import Data, Events, Label, Read, reads_data
from faultgraph.cli.simulate import PlantName
from faultgraph.errors import InputError

app = typer.Typer(no_args_is_help=True, help="Describe a plant, and keep the description true.")

PAGE_MARK = " · faultgraph</title>".encode()  # in every page that faultgraph writes


@app.command()
@reads_data
def new(
    read: Read,
    path: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="By default plant.yaml.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The same as FILE.")] = None,
    like: Annotated[str, typer.Option(metavar="NAME", help="The built-in plant to copy.")] = "starter",
    data: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="With --like substation: propose its columns as the sensors."),
    ] = None,
) -> None:
    """Write a commented plant file to start from."""
    from faultgraph.io import replacing
    from faultgraph.plant import built_in_text

    path, text = _unused(path or out or Path("plant.yaml")), built_in_text(like)
    if data and like != "substation":
        raise InputError(
            "Only a substation's sensors can be proposed. Add --like substation, or leave --data out."
        )
    if data:
        from faultgraph.plant.importing import propose_sensors

        # Of a fleet, an asset that has all the parts and has seen the most weather tells the most.
        text = propose_sensors(max(read([data]), key=lambda one: one.to_frame().count().sum()))
        console.print(text[text.index("\nsensors:") + 1 :].partition("\n\n")[0])
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
    console.print(f"Wrote {path}. Edit it, then run: faultgraph plant check {path}")


@app.command("import")
def import_(
    network: Annotated[
        Path, typer.Argument(metavar="NETWORK", help="A pandapipes .json file, or a table of pipes.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The plant file to write.")] = Path("plant.yaml"),
    consumers: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of consumers: name, design_kw.")
    ] = None,
    source: Annotated[
        str | None, typer.Option(metavar="PLACE", help="The source's, if not where the table's pipes begin.")
    ] = None,
) -> None:
    """Make a plant file from a pandapipes network, or from tables of pipes and consumers."""
    from faultgraph.plant import save_plant
    from faultgraph.plant.importing import import_pandapipes, import_tables

    _unused(out)
    if network.suffix.lower() != ".json":
        imported = import_tables(network, consumers, source)
    elif consumers or source:
        raise InputError(f"{network} has its own consumers and sources. Leave --consumers and --source out.")
    else:
        imported = import_pandapipes(network)
    plant = imported.plant
    save_plant(plant, out, imported.notes)
    parts = (
        count(len(plant.sources), "source"),
        count(len(plant.pipes), "pipe"),
        count(len(plant.buildings), "building"),
    )
    console.print(f"Wrote {out}: {', '.join(parts)}. Not carried over as it was, or assumed:")
    for note in imported.notes:
        console.print(f"  {note}")


@app.command()
@reads_data
def check(
    plant: PlantName,
    read: Read,
    data: Annotated[
        list[str] | None, typer.Argument(metavar="[DATA...]", help="Recordings to try it on.")
    ] = None,
    events: Events = None,
    label: Label = None,
    alarms: Annotated[
        Path | None,
        typer.Option(metavar="alarms.csv", callback=a_table, help="Write when your own rules were broken."),
    ] = None,
) -> None:
    """List a plant's rules and the faults that they tell apart. With recordings, show how well each holds."""
    from faultgraph.plant import load_plant

    loaded = load_plant(plant)
    if alarms and not (data and loaded.rules):
        raise InputError("--alarms needs recordings, and a plant file with `rules` of your own.")
    if not data:
        print_description(loaded)
        return
    from faultgraph.plant import check_plant

    check_outputs([alarms], [plant, *data, events])
    result = check_plant(loaded, recordings := read(data, events, label))
    if not loaded.rules:  # the user's are also tested row by row
        warn_if_untested(result.hours)
    console.print(f"{loaded.name}: {len(result.rules)} rules on {result.hours:,.1f} hours of healthy time.")
    if result.absent:
        console.print(f"The recordings lack these sensors: {some(result.absent)}.")
    rows = [
        (
            row.rule,
            as_number(row.bias),
            as_number(row.tolerance),
            row.unit,
            as_share(row.confidence),
            row.standing,
        )
        for row in rows_of(result.rules)
    ]
    print_table(["Rule", ">Off by", ">Allowed", "Unit", ">Holds", "Standing"], rows)
    print_conflicts(result.conflicts)
    if (result.rules["standing"] == "doubtful").any():
        console.print("Where the plant has aged, `faultgraph plant update` corrects its file.")
    if loaded.rules:
        from faultgraph.diagnosis.rule_alarms import rule_alarms
        from faultgraph.io import write_table

        print_rule_alarms(raised := rule_alarms(loaded, recordings))
        if alarms:
            write_table(raised, alarms)
            console.print(f"Wrote {alarms}.")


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
    from faultgraph.report.plant import plant_svg
    from faultgraph.report.plant_page import write_plant_page

    loaded = load_plant(plant)
    if out is None:
        out = Path(f"{Path(plant).stem}.html")
        if out.is_file() and PAGE_MARK not in out.read_bytes():
            raise InputError(f"{out} is already there, and faultgraph did not write it. Give --out a name.")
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
            as_share(score),
            some([name for name in graph.reaches(fault, component) if name not in sensors]),
        )
        for fault, component, score in graph.explain(sensors)[:MOST_LISTED]
    ]
    print_table(["Fault", "At", ">Fit", "It would also move"], rows, "No fault mode moves these sensors.")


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
        Path | None,
        typer.Option(metavar="FILE", callback=a_table, help="The changes and their evidence, as a table."),
    ] = None,
    conflicts: Annotated[
        Path | None, typer.Option(metavar="FILE", callback=a_table, help="All conflicts, as a table.")
    ] = None,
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
    print_update(result)
    console.print(f"Wrote {', '.join(str(path) for path in (out, changes, conflicts) if path)}.")


def _unused(path: Path) -> Path:
    if path.exists():
        raise InputError(f"{path} is already there. Name another file.")
    return path
