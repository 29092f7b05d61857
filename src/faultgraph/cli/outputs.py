"""Checks on where results will go, made before the work and not after it."""

from collections.abc import Iterable
from pathlib import Path

from faultgraph.errors import InputError


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse a result file that is a folder, an input, or another result."""
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give the name of a file to write.")
        for parent in filter(Path.is_file, path.parents):
            raise InputError(f"{path} cannot be written, as {parent} is a file. Give another name.")
        if path.resolve() in taken or (taken & {*path.resolve().parents} and _is_recording(path)):
            raise InputError(
                f"{path} is already an input or another result of this command. Give another name."
            )
        taken.add(path.resolve())


def _is_recording(path: Path) -> bool:
    """In a folder of inputs an earlier result may be replaced, but a recording may not."""
    from faultgraph.io import read_recordings
    from faultgraph.io.tables import SUFFIXES

    try:
        return path.suffix.lower() in SUFFIXES and bool(read_recordings(path))
    except InputError:
        return False
