"""`faultgraph diagnose`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from faultgraph.cli import console
from faultgraph.cli.modelling import Dask, ModelFile
from faultgraph.cli.notifying import Link, Notify, job_notifier
from faultgraph.cli.outputs import a_page, a_result, check_outputs
from faultgraph.cli.reading import Data, Read, reads_data
from faultgraph.cli.results import shown, write_result

if TYPE_CHECKING:
    from faultgraph.diagnosis import Diagnosis
    from faultgraph.runtime.alarms.statement import Statement

_MOST_LINES = 10


@reads_data
def diagnose(
    model: ModelFile,
    data: Data,
    read: Read,
    stride: Annotated[
        int | None, typer.Option(metavar="ROWS", help="Rows between windows.", show_default="one window")
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="windows.csv", callback=a_result, help="Write every window's answer."),
    ] = None,
    alarms: Annotated[
        str | None, typer.Option(metavar="alarms.csv", callback=a_result, help="Write the alarms.")
    ] = None,
    ranking: Annotated[
        str | None,
        typer.Option(
            metavar="ranking.csv", callback=a_result, help="Write the assets, the most urgent first."
        ),
    ] = None,
    expected: Annotated[
        str | None,
        typer.Option(
            metavar="expected.csv",
            callback=a_result,
            help="Write each reading with its expected value and band.",
        ),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="report.html", callback=a_page, help="Write a page to read.")
    ] = None,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="Go on where a sensor has no column.")
    ] = False,
    state: Annotated[
        Path | None,
        typer.Option(
            "--state", metavar="STATE", help="Keep rows, alarms and verdicts here from one run to the next."
        ),
    ] = None,
    price: Annotated[
        list[str] | None,
        typer.Option(
            metavar="AMOUNT/UNIT",
            help='Rank faults by money, at such as "90 EUR/MWh". Give it again for water: "0.3 EUR/m³".',
        ),
    ] = None,
    dask: Dask = None,
    notify: Notify = None,
    link: Link = None,
) -> None:
    """Tell which faults new recordings show, since when, where, why and how sure."""
    tables = {"windows": out, "alarms": alarms, "ranking": ranking, "expected": expected}
    check_outputs([*tables.values(), report], [model, *data, state])

    from faultgraph.diagnosis import load_model
    from faultgraph.diagnosis.diagnose import diagnose as run
    from faultgraph.diagnosis.sources import Reading

    def write(diagnosis: "Diagnosis") -> None:
        for kind, target in tables.items():
            if target:
                write_result(diagnosis, kind, target)
        if report:
            from faultgraph.report import write_diagnosis_report

            write_diagnosis_report(diagnosis, report)

    fitted = load_model(model)
    link = link or (report.resolve().as_uri() if report else None)
    if notifier := job_notifier(notify, model, state, link) if notify else None:
        notifier.begin(fitted)
    with console.progress_bar() as progress:
        diagnosis = run(
            fitted,
            data,
            stride,
            reading=Reading(read.options, read.keep_notes),
            allow_missing=allow_missing,
            keep_readings=bool(report or expected),
            keep_windows=bool(report or out),
            state=state,
            price=price,
            dask=dask,
            progress=progress,
            write=write,
        )
    read.tell_notes()
    print_diagnosis(diagnosis)
    if written := [shown(target, kind) for kind, target in (*tables.items(), ("report", report)) if target]:
        console.out.print(f"Wrote {', '.join(written)}.")
    undelivered = notifier.tell(diagnosis) if notifier else []
    for error in (errors := dict.fromkeys([*diagnosis.errors, *diagnosis.lost, *undelivered])):
        console.err.print(f"Error: {error}")
    if errors:
        raise typer.Exit(1)


def print_diagnosis(diagnosis: "Diagnosis") -> None:
    from faultgraph.diagnosis.costs import in_words
    from faultgraph.diagnosis.failures import failure_notes
    from faultgraph.register.lines import how_sure

    say, count = console.out.print, console.count
    tally, alarms = diagnosis.tally, diagnosis.alarms
    windows = tally.groupby("fault")["windows"].sum().sort_values(ascending=False, kind="stable")
    answers = ", ".join(f"{number:,} {fault}" for fault, number in windows.items())
    where = (
        count(len(diagnosis.assets), "asset")
        if diagnosis.model.fleet
        else count(tally["recording"].nunique(), "recording")
    )
    statuses = alarms["status"].value_counts()
    news = ", ".join(f"{statuses.get(status, 0):,} {status}" for status in ("new", "standing", "ended"))
    told = f": {news}" if diagnosis.daily and len(alarms) else ""
    say(f"{count(len(alarms), 'alarm')} in {where}{told}.", style="bold")
    say(f"{count(int(windows.sum()), 'window')}{': ' if answers else ''}{answers}.")
    for note in diagnosis.notes:
        say(note)
    worst = diagnosis.worst_first[:_MOST_LINES]
    for row, alarm in zip(worst, alarms.loc[worst].to_dict("records"), strict=True):
        rows = "row " if isinstance(alarm["start"], int) else ""
        until = "the end" if alarm["open"] else alarm["end"]
        trend = f", {alarm['trend']}" if alarm["open"] and alarm["trend"] != "steady" else ""
        when = f"{rows}{alarm['start']} to {until}"
        which = f"Alarm {alarm['id']}, {alarm['status']}: " if diagnosis.daily else ""
        sure = how_sure(said := diagnosis.records[row].statement)
        say(f"\n{which}{alarm['recording']}, {when}{sure and ', '}{sure}{trend}", style="bold")
        latest = _latest_size(said) if trend or alarm["status"] == "standing" else ""
        for text in filter(None, [alarm["explanation"], latest, in_words(alarm)]):
            say(f"  {text}")
    if (more := len(diagnosis.worst_first) - _MOST_LINES) > 0:
        say(f"\n... and {more:,} more. --alarms and --report list them all.")
    if failures := failure_notes(diagnosis.assets, [diagnosis.records[row] for row in worst]):
        say("\nReadings that were left out", style="bold")
        say("\n".join(f"  {note}" for note in failures[:_MOST_LINES]))
    if (more := len(failures) - _MOST_LINES) > 0:
        say(f"... and {more:,} more such. --report lists them.")


def _latest_size(said: "Statement") -> str:
    """An alarm keeps the words that it was first told in, while its fault may grow or ease."""
    if not said.open or said.shape != "level" or said.severity is None:
        return ""
    return f"Latest departure: {said.sensors[0]} {said.severity:+,g} {said.unit}".strip() + "."
