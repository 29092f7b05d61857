"""`faultgraph diagnose`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from faultgraph.cli import console
from faultgraph.cli.outputs import check_outputs
from faultgraph.cli.reading import Data, Read, reads_data

if TYPE_CHECKING:
    from faultgraph.diagnosis import Diagnosis

_MOST_LINES = 10


@reads_data
def diagnose(
    model: Annotated[Path, typer.Argument(metavar="MODEL.fgm", help="A model file from `train`.")],
    data: Data,
    read: Read,
    stride: Annotated[
        int | None, typer.Option(metavar="ROWS", help="Rows between windows.", show_default="one window")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="windows.csv", help="Write every window's answer.")
    ] = None,
    alarms: Annotated[Path | None, typer.Option(metavar="alarms.csv", help="Write the alarms.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="report.html", help="Write a page to read.")] = None,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="Go on where a sensor has no column.")
    ] = False,
) -> None:
    """Tell which faults new recordings show, since when, where, why and how sure."""
    check_outputs([out, alarms, report], [model, *data])

    from faultgraph.diagnosis import Diagnoser
    from faultgraph.io import write_table

    diagnoser, recordings = Diagnoser.load(model), read(data)
    with console.progress_bar() as progress:
        diagnosis = diagnoser.diagnose(recordings, stride, allow_missing=allow_missing, progress=progress)
    if out:
        write_table(diagnosis.windows, out)
    if alarms:
        write_table(diagnosis.alarms, alarms)
    if report:
        from faultgraph.report import write_diagnosis_report

        write_diagnosis_report(diagnosis, report)
    print_diagnosis(diagnosis)
    if written := [str(path) for path in (out, alarms, report) if path]:
        console.out.print(f"Wrote {', '.join(written)}.")


def print_diagnosis(diagnosis: "Diagnosis") -> None:
    from faultgraph.data import spell_sensor

    say, count = console.out.print, console.count
    windows, alarms, sensors = diagnosis.windows, diagnosis.alarms, diagnosis.sensors
    answers = ", ".join(f"{number:,} {fault}" for fault, number in windows["fault"].value_counts().items())
    say(f"{count(len(alarms), 'alarm')} in {count(len(diagnosis.recordings), 'recording')}.", style="bold")
    say(f"{count(len(windows), 'window')}: {answers}.")
    for alarm in alarms.head(_MOST_LINES).to_dict("records"):
        rows = "row " if isinstance(alarm["start"], int) else ""
        until = "the end" if alarm["open"] else alarm["end"]
        when = f"{rows}{alarm['start']} to {until}"
        say(f"\n{alarm['recording']}, {when}, {min(alarm['confidence'], 0.99):.0%} sure", style="bold")
        say(f"  {alarm['explanation']}")
    if len(alarms) > _MOST_LINES:
        say(f"\n... and {len(alarms) - _MOST_LINES:,} more. --alarms and --report list them all.")
    if len(sensors):
        say()
    for (sensor, problem), found in list(sensors.groupby(["sensor", "problem"], sort=False))[:_MOST_LINES]:
        first, lack = found.iloc[0], " (readings are missing)" if problem == "dead" else ""
        others = f" and in {count(len(found) - 1, 'more recording')}" if len(found) > 1 else ""
        say(
            f"{spell_sensor(str(sensor))} is {problem}{lack} in {first['recording']} "
            f"from {first['start']} to {first['end']}{others}. Those windows were answered without it."
        )
