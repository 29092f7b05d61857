"""`faultgraph generate`: many episodes of each fault, from a plant and a few real recordings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from faultgraph.cli.console import err, progress_bar
from faultgraph.cli.console import out as console
from faultgraph.cli.modelling import Context, Fleet, PlantOption, Window, settings
from faultgraph.cli.outputs import writes_folder
from faultgraph.cli.reading import Events, Label, Read, reads_data
from faultgraph.cli.simulate import (
    EPISODE_FILES,
    Episodes,
    Faults,
    Folder,
    Seed,
    names,
    write_episodes,
)
from faultgraph.errors import InputError

if TYPE_CHECKING:
    from faultgraph.synthesis import Measures, Synthesis


@reads_data
@writes_folder(*EPISODE_FILES, "origins.csv", "rules.csv", "verdicts.csv", "measures.csv", "report.html")
def generate(
    data: Annotated[
        list[str],
        typer.Argument(
            metavar="[PLANT] DATA...",
            help="Recordings: files or folders. A plant file or a built-in plant's name may come first.",
        ),
    ],
    read: Read,
    out: Folder,
    events: Events = None,
    label: Label = None,
    episodes: Episodes = 100,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="kg-gan or transplant; with a simulator also simulator, cgan or jitter.",
            show_default="kg-gan; transplant for a substation",
        ),
    ] = None,
    faults: Faults = None,
    rows: Annotated[
        int | None,
        typer.Option(
            min=30,
            help="The length of an episode.",
            show_default="from the events; four hours for a network; 18 days for a substation",
        ),
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(min=1, help="Of a GAN's training.", show_default="250; 2,500 for cgan"),
    ] = None,
    without: Annotated[
        str | None, typer.Option(metavar="A,B", help="Parts of the KG-GAN to leave out.")
    ] = None,
    seed: Seed = 0,
    plant: PlantOption = None,
    fleet: Fleet = False,
    window: Window = None,
    context: Context = None,
) -> None:
    """Generate episodes of each fault, from a plant's simulator or from logged events, and report on them."""
    from faultgraph.data import unify
    from faultgraph.data.findings import require_spans
    from faultgraph.diagnosis import Diagnoser
    from faultgraph.plant import load_plant, update_plant
    from faultgraph.report.generation import write_generation_report
    from faultgraph.synthesis import compare, measure, synthesize, synthesize_from_events
    from faultgraph.synthesis.events.source import conformed
    from faultgraph.synthesis.pipeline import chosen_method

    if plant is None and len(data) > 1 and "://" not in data[0] and _is_plant(Path(data[0])):
        plant, data = str(data[0]), data[1:]
    designed, parts = load_plant(plant) if plant else None, names(without) or ()
    choices: dict[str, Any] = {"method": method, "episodes": episodes, "faults": names(faults), "rows": rows}
    choices |= {"steps": steps, "without": parts, "seed": seed}
    real = read(data, events, label)
    require_spans(real, "generating")
    with progress_bar() as progress:
        if designed and (designed.buildings or designed.substations):
            progress("Fitting the plant", 0.0)
            real = unify(real)
            # A substation that stands alone is identified for each asset as its faults are generated.
            designed = designed if designed.stands_alone else update_plant(designed, real).plant
            synthesis = synthesize(designed, real, **choices, progress=progress)
            progress("Measuring", 1.0)
            measures = measure(designed, synthesis, real, seed)
        else:
            chosen_method(method, parts, simulated=False)  # refused before the training, not after it
            if not any(recording.events for recording in real):
                raise InputError(
                    "Without a simulator, faults are generated from real events, and the recordings have "
                    "none. Give --events or --label, or the PLANT of a heating network or a substation."
                )
            given = settings(window=window, context=context, plant=designed)
            diagnoser = Diagnoser(fleet=fleet, model="trees", generator=None, seed=seed, **given)
            model = diagnoser.fit(real, progress).fitted
            synthesis = synthesize_from_events(model, real, **choices, progress=progress)
            progress("Measuring", 1.0)
            measures, real = measure(model, synthesis, real, seed), conformed(model, real)
    _write_tables(synthesis, measures, out)
    write_generation_report(
        synthesis, measures, compare(synthesis.recordings, real), out / "report.html", designed
    )
    write_episodes(synthesis.recordings, out)
    for warning in synthesis.warnings:
        err.print(f"Warning: {warning}")
    console.print(f"Dropped {sum(synthesis.dropped.values()):,} of the {synthesis.made:,} episodes made.")
    console.print(
        f"Trees trained on the rest score a macro-F1 of {measures.macro_f1:.2f} on your recordings."
    )
    console.print(f"Report: {out / 'report.html'}")


def _is_plant(path: Path) -> bool:
    """Whether the first argument is no recording, folder or pattern, and so must be meant as a plant."""
    from faultgraph.io.sources import SUFFIXES
    from faultgraph.plant.file.reading import built_in_plants

    is_data = path.is_dir() or path.suffix.lower() in SUFFIXES or "*" in str(path)
    return str(path) in built_in_plants() or not is_data


def _write_tables(synthesis: "Synthesis", measures: "Measures", folder: Path) -> None:
    import pandas as pd

    from faultgraph.io import write_table

    verdicts = [(rule, *verdict) for rule, verdict in synthesis.verdicts.items()]
    write_table(pd.DataFrame(verdicts, columns=["rule", "matched", "total"]), folder / "verdicts.csv")
    origins = [
        (name, host, "; ".join(copied))
        for name, sources in synthesis.origins.items()
        for host, *copied in [sources or [""]]
    ]
    write_table(
        pd.DataFrame(origins, columns=["recording", "laid_on", "events_from"]), folder / "origins.csv"
    )
    if synthesis.confidence:
        rules = pd.DataFrame(synthesis.confidence.items(), columns=["rule", "confidence"])
        write_table(rules.round(3), folder / "rules.csv")
    write_table(measures.by_state.round(3).reset_index(names="state"), folder / "measures.csv")
