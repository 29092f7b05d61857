"""Checks on where results will go, made before the work and not after it."""

import functools
import hashlib
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import typer

from faultgraph.errors import InputError

Command = Callable[..., None]


def a_table(given: Any) -> Any:
    """The callback of an option that names a table to write."""
    if given:
        from faultgraph.io.writing import table_format

        table_format(given)
    return given


def a_result(context: typer.Context, given: str | None) -> str | None:
    """The callback of an option that names a table to write, which may be in a database."""
    if given and not context.resilient_parsing:
        from faultgraph.io import Database

        if database := Database.at(given):
            with database.connect(writing=True):  # one that does not answer is told before the work
                return given
    return a_table(given)


def a_page(given: Path | None) -> Path | None:
    """The callback of an option that names a page to write."""
    if given and given.suffix.lower() not in (".html", ".htm", ".tmp", ""):
        raise InputError(f"{given}: a page is not written as {given.suffix}. Use .html, which prints to PDF.")
    return given


def check_outputs(outputs: Iterable[str | Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse a result file that is a folder, an input, or another result."""
    from faultgraph.io import Database
    from faultgraph.io.sources import expand

    taken: set[object] = {
        path.resolve() for given in inputs if given and not Database.at(given) for path in expand(given)
    }
    for given in filter(None, outputs):
        if isinstance(given, str) and (database := Database.at(given)):
            if database.table and database in taken:
                raise InputError(f"{database} is already another result of this command. Give another name.")
            taken.add(database)
            continue
        path = Path(given)
        if path.is_char_device() or path.is_fifo():
            continue
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the name of a file to write.")
        for parent in filter(Path.is_file, path.parents):
            raise InputError(f"{path} cannot be written, as {parent} is a file. Give another name.")
        if path.resolve() in taken or (taken & {*path.resolve().parents} and _is_recording(path)):
            raise InputError(
                f"{path} is already an input or another result of this command. Give another name."
            )
        taken.add(path.resolve())


def writes_folder(*patterns: str) -> Callable[[Command], Command]:
    """For a command that writes files of these patterns under `out`: let it replace only its own.

    A hidden file in the folder lists what the command wrote, with a digest of each. Files of an earlier run
    that are not written again are deleted, since a leftover recording would be read as healthy.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            from faultgraph.io import replacing

            folder: Path = arguments["out"]
            if folder.exists() and not folder.is_dir():
                raise InputError(f"{folder} is a file. Give --out a folder.")
            record = folder / f".faultgraph-{command.__name__}.json"
            earlier = {path: _version(path) for path in _written_earlier(folder, patterns, record)}
            try:
                command(**arguments)
                for path, version in earlier.items():
                    if path.exists() and _version(path) == version:
                        path.unlink()
            finally:
                if digests := _digests(folder, patterns):
                    with replacing(record) as draft:
                        draft.write_text(json.dumps(digests, indent=0), encoding="utf-8")

        return run

    return decorate


def _version(path: Path) -> tuple[int, int]:
    return path.stat().st_ino, path.stat().st_mtime_ns


def _written_earlier(folder: Path, patterns: Iterable[str], record: Path) -> list[Path]:
    written = {}
    with suppress(FileNotFoundError, ValueError, TypeError):
        written = dict(json.loads(record.read_bytes()))
    present = _digests(folder, patterns)
    for name, digest in present.items():
        if written.get(name) != digest:
            raise InputError(
                f"{folder / name} was not written by this command, or was changed since. "
                "Give --out a folder of its own, or move the file away."
            )
    return [folder / name for name in present]


def _digests(folder: Path, patterns: Iterable[str]) -> dict[str, str]:
    digests = {}
    for path in sorted(path for pattern in patterns for path in folder.glob(pattern) if path.is_file()):
        with path.open("rb") as file:
            digests[path.relative_to(folder).as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()
    return digests


def _is_recording(path: Path) -> bool:
    """In a folder of inputs an earlier result may be replaced, but a recording may not."""
    from faultgraph.io import read_recordings
    from faultgraph.io.sources import SUFFIXES

    try:
        return path.suffix.lower() in SUFFIXES and bool(read_recordings(path))
    except InputError:
        return False
