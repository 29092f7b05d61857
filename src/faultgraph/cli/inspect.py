"""`faultgraph inspect`: what was read, and what will hurt training."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.cells import cell_len, set_cell_size

from faultgraph.cli.console import out, progress_bar
from faultgraph.cli.modelling import Context, Fleet, Holidays, Kinds, named_kinds
from faultgraph.cli.outputs import a_page, check_outputs
from faultgraph.cli.reading import Data, Events, ExactLog, Label, Read, WriteLog, merged_notes, reads_data
from faultgraph.errors import InputError

if TYPE_CHECKING:
    from faultgraph.data import Recording
    from faultgraph.data.findings import LogFinding
    from faultgraph.data.inspection import Inspection, SensorSummary, SpellSummary
    from faultgraph.training.screening.inspecting import Trainable
    from faultgraph.training.settings import Settings

_MOST_GAPS, _MOST_SUSPECTS, _MOST_SPELLS = 3, 10, 20


@reads_data
def inspect(
    data: Data,
    read: Read,
    events: Events = None,
    label: Label = None,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="data.html",
            callback=a_page,
            help="Write a page of the readings, gaps, modes and unlogged faults.",
        ),
    ] = None,
    exact_log: ExactLog = False,
    write_log: WriteLog = None,
    context: Context = None,
    kinds: Kinds = None,
    holidays: Holidays = None,
    fleet: Fleet = False,
) -> None:
    """Show what is read from each file, what will hurt training, and what to do about it."""
    check_outputs([report, write_log], [*data, *(holidays or ()), events])

    from faultgraph.data.inspection import inspect_recordings
    from faultgraph.io import read_holidays
    from faultgraph.training.screening.inspecting import screen_recordings
    from faultgraph.training.settings import Settings

    recordings = read(data, events, label, quiet=True)
    fleet = fleet or len({recording.asset for recording in recordings}) > 1
    settings = Settings(
        context=context,
        kinds=named_kinds(kinds),
        holidays=read_holidays(holidays, recordings),
        fleet=fleet,
        exact_log=exact_log,
    )
    screening, trainable = screen_recordings(_histories(recordings, fleet), settings)
    found = inspect_recordings(recordings, screening)
    _table(
        ["Recording", "Rows", "Sensors", "From", "To", "Step", "Gaps"],
        [_recording_row(r) for r in recordings],
    )
    _table(
        ["Sensor", "Unit", "Kind", "Lowest", "Mean", "Highest", "Missing", ""],
        [_sensor_row(s) for s in found.sensors],
    )
    if found.faults:
        rows = [[f.name, f"{f.events}", f"{f.recordings}", f"{f.rows:,}", f.example] for f in found.faults]
        rows.append(["normal", "", "", f"{found.healthy_rows:,}", ""])
        _table(["Fault", "Events", "Recordings", "Rows", "Example"], rows)
    _list("Readings that cannot be believed", _spell_lines(screening.spells))
    _list("Notes", [*merged_notes(recordings), *filter(None, map(_gaps, recordings)), *screening.notes])
    _list("Before training", found.concerns or ["Nothing was found that will hurt it."])
    log = _write_report(found, trainable, settings, merged_notes(recordings), report) if report else None
    if write_log:
        _write_log(log, trainable, settings, write_log)


def _write_log(
    log: "Sequence[LogFinding] | None", trainable: "Trainable | None", settings: "Settings", path: Path
) -> None:
    """`log` is what the report has found already."""
    from faultgraph.data.findings import log_table
    from faultgraph.io import write_table
    from faultgraph.training.screening.survey import reviewed_log

    if trainable is None:
        raise InputError(f"{path} is not written, as these recordings cannot be trained on. See above.")
    if not log:
        with progress_bar() as progress:
            _, log, notes, _ = reviewed_log(trainable, settings, progress)
        _list("The log against the readings", notes)
    write_table(log_table(log), path)
    out.print(f"Wrote {path}.")


def _histories(recordings: "list[Recording]", fleet: bool) -> "list[Recording]":
    """An asset's files as one, and so those that follow on from each other: a spell is told once."""
    from faultgraph.data.histories import chains, concatenate, join_histories

    try:
        histories = join_histories(recordings)
        return histories if fleet else list(map(concatenate, chains(histories)))
    except InputError:  # the screening tells why
        return recordings


def _write_report(
    found: "Inspection",
    trainable: "Trainable | None",
    settings: "Settings",
    notes: list[str],
    path: Path,
) -> "Sequence[LogFinding]":
    from faultgraph.report.inspection import write_inspection_report
    from faultgraph.training.notes import modes_note
    from faultgraph.training.screening.survey import Survey, survey

    try:
        with progress_bar() as progress:
            surveyed = survey(trainable, settings, progress) if trainable else Survey()
    except InputError as error:  # data that cannot be trained on is the most in need of a look
        surveyed, notes = Survey(), [f"Modes and unlogged faults were not sought. {error}", *notes]
    write_inspection_report(found, surveyed, [*notes, *found.screening.notes], path)
    if surveyed.modes:
        out.print(f"{modes_note(surveyed.modes)}\n")
    suspects = [
        f"{suspect.recording}: {suspect.start} to {suspect.end}, most in {suspect.sensor}."
        for suspect in surveyed.suspects
    ]
    _list("May be faults that nobody logged", suspects[:_MOST_SUSPECTS])
    _list("The log against the readings", surveyed.log_notes)
    out.print(f"Wrote {path}.")
    return surveyed.log


def _recording_row(recording: "Recording") -> list[str]:
    from faultgraph.data import spell_step

    row = [recording.name, f"{len(recording):,}", f"{len(recording.sensors)}"]
    if recording.times is None:
        return [*row, "row 0", f"row {len(recording) - 1}", "no times", ""]
    step = "" if recording.step is None else spell_step(recording.step)
    return [
        *row,
        f"{recording.times[0]}",
        f"{recording.times[-1]}",
        step,
        f"{len(recording.stretches()) - 1}",
    ]


def _sensor_row(sensor: "SensorSummary") -> list[str]:
    figures = [
        f"{value:.6g}" if sensor.missing < 1 else "" for value in (sensor.low, sensor.mean, sensor.high)
    ]
    missing = "<0.1%" if 0 < sensor.missing < 0.001 else f"{sensor.missing:.1%}"
    return [sensor.name, sensor.unit, sensor.role, *figures, missing, sensor.remark]


def _spell_lines(spells: "Sequence[SpellSummary]") -> list[str]:
    longest = sorted(range(len(spells)), key=lambda place: -spells[place].rows)[:_MOST_SPELLS]
    lines = [f"{spells[place].sentence}." for place in sorted(longest)]
    if more := len(spells) - len(lines):
        lines.append(f"And {more:,} shorter spells, which --report lists.")
    return lines


def _gaps(recording: "Recording") -> str:
    from faultgraph.data.times import intervals, nanoseconds

    times, starts = recording.times, [first for first, _ in recording.stretches()[1:]]
    if times is None or not starts:
        return ""
    between = intervals(nanoseconds(times))
    longest = sorted(starts, key=lambda row: -between[row - 1])[:_MOST_GAPS]
    spans = "; ".join(f"{times[row - 1]} to {times[row]}" for row in longest)
    which = (
        f"{len(starts)} gaps, which no window crosses. The longest"
        if starts[1:]
        else "1 gap, which no window crosses"
    )
    return f"{recording.origin}: {which}: {spans}."


def _table(headings: Sequence[str], rows: list[list[str]]) -> None:
    """Plain columns, since a fitted table would cut long names short in a pipe."""
    widths = [max(map(cell_len, column)) for column in zip(headings, *rows, strict=True)]
    for place, row in enumerate([headings, *rows]):
        line = "  ".join(set_cell_size(cell, width) for cell, width in zip(row, widths, strict=True))
        out.print(line.rstrip(), style="" if place else "bold")
    out.print()


def _list(heading: str, lines: Sequence[str]) -> None:
    if lines:
        out.print(heading, style="bold")
        out.print("".join(f"- {line}\n" for line in lines))
