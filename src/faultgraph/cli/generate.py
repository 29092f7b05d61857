"""`faultgraph generate`: many episodes of each fault, from a plant and a few real recordings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from faultgraph.cli.console import err, progress_bar
from faultgraph.cli.console import out as console
from faultgraph.cli.outputs import writes_folder
from faultgraph.cli.reading import Data, Events, Label, Read, reads_data
from faultgraph.cli.simulate import (
    EPISODE_FILES,
    Episodes,
    Faults,
    Folder,
    PlantName,
    Seed,
    names,
    write_episodes,
)

if TYPE_CHECKING:
    from faultgraph.synthesis import Measures, Synthesis


@reads_data
@writes_folder(*EPISODE_FILES, "verdicts.csv", "measures.csv", "report.html")
def generate(
    plant: PlantName,
    data: Data,
    read: Read,
    out: Folder,
    events: Events = None,
    label: Label = None,
    episodes: Episodes = 100,
    method: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="kg-gan, transplant, simulator, cgan or jitter.",
            show_default="kg-gan; transplant for a substation",
        ),
    ] = None,
    faults: Faults = None,
    rows: Annotated[
        int | None,
        typer.Option(
            min=30, help="The length of an episode.", show_default="four hours; 18 days for a substation"
        ),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Of a GAN's training.", show_default="about a minute")
    ] = None,
    without: Annotated[
        str | None, typer.Option(metavar="A,B", help="Parts of the KG-GAN to leave out.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Fit the plant to the recordings, generate episodes of every state, and report on them."""
    from faultgraph.data import unify
    from faultgraph.plant import load_plant, update_plant
    from faultgraph.report.generation import write_generation_report
    from faultgraph.synthesis import compare, measure, synthesize

    designed, real = load_plant(plant), unify(read(data, events, label))
    with progress_bar() as progress:
        progress("Fitting the plant", 0.0)
        # A substation that stands alone is identified for each asset as its faults are generated.
        fitted = designed if designed.stands_alone else update_plant(designed, real).plant
        synthesis = synthesize(
            fitted,
            real,
            method=method,
            episodes=episodes,
            faults=names(faults),
            rows=rows,
            steps=steps,
            without=names(without) or (),
            seed=seed,
            progress=progress,
        )
        progress("Measuring", 1.0)
        measures = measure(fitted, synthesis, real, seed)
    write_episodes(synthesis.recordings, out)
    _write_tables(synthesis, measures, out)
    write_generation_report(
        synthesis, measures, compare(synthesis.recordings, real), out / "report.html", fitted
    )
    for warning in synthesis.warnings:
        err.print(f"Warning: {warning}")
    console.print(f"Dropped {sum(synthesis.dropped.values()):,} of the {synthesis.made:,} episodes made.")
    console.print(
        f"Trees trained on the rest score a macro-F1 of {measures.macro_f1:.2f} on your recordings."
    )
    console.print(f"Report: {out / 'report.html'}")


def _write_tables(synthesis: "Synthesis", measures: "Measures", folder: Path) -> None:
    import pandas as pd

    from faultgraph.io import write_table

    verdicts = [(rule, *verdict) for rule, verdict in synthesis.verdicts.items()]
    write_table(pd.DataFrame(verdicts, columns=["rule", "matched", "total"]), folder / "verdicts.csv")
    write_table(measures.by_state.round(3).reset_index(names="state"), folder / "measures.csv")
