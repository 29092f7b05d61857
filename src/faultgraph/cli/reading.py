"""The one way for a command to take DATA, its labels and the reading options."""

import functools
import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from faultgraph.cli.console import err
from faultgraph.cli.outputs import a_table
from faultgraph.cli.settings import SettingsFile
from faultgraph.errors import InputError

if TYPE_CHECKING:
    from faultgraph.data import Recording

# As text, since a Path would spoil a URL.
Data = Annotated[
    list[str], typer.Argument(metavar="DATA...", help="Recordings: files, folders or a database's URL.")
]
Events = Annotated[
    str | None,
    typer.Option(metavar="FILE|URL#TABLE", help="Fault log: recording,start,end,fault, or a date."),
]
Label = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column that holds each row's fault.")]
ExactLog = Annotated[
    bool, typer.Option("--exact-log", help="Take each event as it is logged, whatever the readings show.")
]
WriteLog = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        callback=a_table,
        help="Write the events that the readings bear out, as a fault log to correct.",
    ),
]

_MOST_NOTES = 8


@dataclass
class Read:
    """Reads DATA with a command's reading options, and prints what it left out or changed."""

    options: dict[str, Any]
    _notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # the files of each

    def __call__(
        self,
        data: Sequence[str | Path],
        events: str | Path | None = None,
        label: str | None = None,
        quiet: bool = False,
        remembered: Mapping[str, Any] | None = None,
    ) -> "list[Recording]":
        from faultgraph.io import read_recordings

        recordings = read_recordings(data, events, label, remembered=remembered, **self.options)
        if not quiet:
            _add_notes(self._notes, recordings)
            self.tell_notes()
        return recordings

    def keep_notes(self, recordings: "list[Recording]") -> None:
        """Of recordings that were read elsewhere. They wait for `tell_notes`."""
        _add_notes(self._notes, recordings)

    def tell_notes(self) -> None:
        notes = _merged(self._notes)
        for note in notes[:_MOST_NOTES]:
            err.print(note)
        if notes[_MOST_NOTES:]:
            err.print(f"`faultgraph inspect` shows {len(notes) - _MOST_NOTES} more notes.")
        self._notes.clear()


def _option(kind: Any, metavar: str | None, text: str, *flags: str) -> Any:
    option = typer.Option(*flags, metavar=metavar, help=text, rich_help_panel="Reading", show_default=False)
    return Annotated[kind | None, option]


_OPTIONS = {
    "table": _option(str, "NAME", "The table or view of a database that holds the readings."),
    "query": _option(str, "SQL", "A SELECT in place of --table."),
    "rename": _option(list[str], "OLD=NEW", "Read a sensor under another name."),
    "sensors": _option(list[str], "A,B", "Read only these sensors. * stands for any text."),
    "ignore": _option(list[str], "A,B", "Leave these columns out. * stands for any text."),
    "time": _option(str, "COLUMN", "The time column."),
    "tag": _option(list[str], "A,B", "The columns that together name a sensor or a device."),
    "value": _option(list[str], "A,B", "The columns that hold the readings."),
    "quality": _option(list[str], "A,B", "The columns that hold quality codes."),
    "asset": _option(str, "COLUMN", "The column that says which asset a row is of."),
    "join": _option(bool, None, "Each file is one sensor of one recording.", "--join/--no-join"),
    "meters": _option(list[str], "A,B", "Sensors that are cumulative meters."),
    "angles": _option(list[str], "A,B", "Sensors in degrees that wrap at 360."),
    "since": _option(str, "TIME", "Read from this time on, such as 2026-01-31."),
    "until": _option(str, "TIME", "Read up to and including this time."),
    "step": _option(str, "DURATION", "Resample to this step, such as 1min, without looking ahead."),
    "max_gap": _option(str, "DURATION", "The longest silence that a reading is held over."),
    "date_format": _option(str, "FORMAT", "How times are written, such as %y-%m-%d %H:%M or labview."),
    "day_first": _option(bool, None, "How to read a date such as 01/02/2026.", "--day-first/--month-first"),
    "timezone": _option(str, "ZONE", "The zone of times without an offset, such as Europe/Berlin."),
    "decimal": _option(str, "MARK", "The decimal mark, where a number such as 1,234 leaves it open."),
    "encoding": _option(str, "NAME", "The text encoding, such as cp1251."),
    "sheet": _option(str, "NAME", "The sheet of a workbook that holds the readings."),
    "good_quality": _option(list[str], "A,B", "The quality codes that mean a good reading."),
    "missing": _option(list[float], "NUMBER", "A number that stands for no reading, such as -39.9."),
    "log_columns": _option(str, "FIELDS", "The fault log's columns, such as start=A+B,end=C,fault=D."),
    "log_faults": _option(list[str], "A,B", "The logged names that are faults. E1*=leak also renames."),
    "log_query": _option(str, "SQL", "A SELECT for the fault log, on the database that --events names."),
}


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading options in place of its parameter `read`, which then applies them.

    One that the command declares itself goes to both. It also gets --settings.
    """
    declared = inspect.signature(command).parameters

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        for name, given in arguments.items():
            if isinstance(given, Path) and re.match(r"\w[\w+]+:[/\\]", str(given)):
                raise InputError(f'"{name}" takes the name of a file or folder, and no URL.')
        options = {name: arguments.get(name) for name in _OPTIONS}
        command(**{name: arguments[name] for name in arguments.keys() & declared}, read=Read(options))

    kept = [parameter for parameter in declared.values() if parameter.name != "read"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in {"settings_file": SettingsFile, **_OPTIONS}.items()
        if name not in declared
    ]
    run.__signature__ = inspect.Signature(kept + added)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in kept + added}
    return run


def merged_notes(recordings: "list[Recording]") -> list[str]:
    """Each note once, however many files it applies to."""
    return _merged(_add_notes(defaultdict(list), recordings))


def _add_notes(origins: dict[str, list[str]], recordings: "list[Recording]") -> dict[str, list[str]]:
    for recording in recordings:
        for note in recording.notes:
            origins[note].append(recording.origin)
    return origins


def _merged(origins: dict[str, list[str]]) -> list[str]:
    return [
        f"{first}{f' and {len(rest)} more' if rest else ''}: {note}"
        for note, (first, *rest) in origins.items()
    ]
