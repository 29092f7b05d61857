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
        if path.resolve() in taken:
            raise InputError(
                f"{path} is already an input or another result of this command. Give another name."
            )
        taken.add(path.resolve())
