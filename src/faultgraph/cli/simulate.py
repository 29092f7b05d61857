"""`faultgraph simulate`: episodes of a plant, healthy and faulty."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from faultgraph.cli.console import out as console
from faultgraph.cli.console import progress_bar
from faultgraph.cli.outputs import writes_folder
from faultgraph.cli.reading import Events, Read, reads_data

if TYPE_CHECKING:
    from faultgraph.data import Recording

PlantName = Annotated[str, typer.Argument(metavar="PLANT", help="A plant file, or a built-in plant's name.")]
Folder = Annotated[Path, typer.Option(metavar="DIR", help="Gets recordings/*.csv and events.csv.")]
Episodes = Annotated[int, typer.Option(min=1, help="How many of each state.")]
Faults = Annotated[
    str | None, typer.Option(metavar="A,B", help="Only these faults, besides healthy running.")
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same episodes.")]

EPISODE_FILES = "recordings/[!.]*", "events.csv"


@writes_folder(*EPISODE_FILES)
@reads_data
def simulate(
    plant: PlantName,
    out: Folder,
    read: Read,
    data: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DATA...]", help="One substation's recordings: its numbers, weather and supply."
        ),
    ] = None,
    events: Events = None,
    episodes: Episodes = 10,
    rows: Annotated[
        int | None,
        typer.Option(
            min=1, help="The length of an episode.", show_default="240; 504 for a substation; all of DATA"
        ),
    ] = None,
    step: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION", help="The time between rows.", show_default="1min; 1h for a substation"
        ),
    ] = None,
    faults: Faults = None,
    seed: Seed = 0,
) -> None:
    """Simulate healthy and faulty episodes of a plant, as recordings that `train` reads."""
    from faultgraph import simulation
    from faultgraph.data import concatenate
    from faultgraph.plant import identify, load_plant

    loaded, recordings = load_plant(plant), read(data, events) if data else []
    with progress_bar() as progress:
        episodes_made = simulation.simulate(
            identify(loaded, recordings),
            episodes,
            rows=rows,
            step=step,
            seed=seed,
            faults=names(faults),
            weather=concatenate(recordings) if recordings else None,
            progress=progress,
        )
    write_episodes(episodes_made, out)


def names(listed: str | None) -> list[str] | None:
    return None if listed is None else [name.strip() for name in listed.split(",") if name.strip()]


def write_episodes(recordings: "Sequence[Recording]", folder: Path) -> None:
    from faultgraph.data import NORMAL
    from faultgraph.io import write_recordings

    # Writing takes a while and moving does not, so a run that is stopped leaves the folder as it was.
    (folder / "recordings").mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder) as draft:
        write_recordings(recordings, draft)
        for path in (*Path(draft).glob("recordings/*"), Path(draft, "events.csv")):
            shutil.move(path, folder / path.relative_to(draft))
    states = dict.fromkeys(
        recording.events[0].fault if recording.events else NORMAL for recording in recordings
    )
    console.print(f"Wrote {len(recordings):,} episodes of {', '.join(states)} to {folder / 'recordings'},")
    console.print(f"and their fault log to {folder / 'events.csv'}.")
