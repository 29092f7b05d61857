"""Finished trials on disk, each named by a digest of everything that went into it."""

import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import ValidationError
from pydantic_core import to_json

from faultgraph.data import Recording
from faultgraph.data.splits import Fold
from faultgraph.diagnosis import Diagnoser
from faultgraph.evaluation.trial import Trial
from faultgraph.io import replacing

_SHOWING_ROOMS = {"cli", "live", "report"}  # no change in these can change a trial


class TrialStore:
    """The trials run on one set of recordings. Without a folder it keeps nothing."""

    def __init__(self, folder: str | Path | None, recordings: Sequence[Recording]) -> None:
        self.folder = None if folder is None else Path(folder)
        if self.folder:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._inputs = _source_digest() + b"".join(map(_recording_digest, recordings))

    def load(self, diagnoser: Diagnoser, fold: Fold, number: int) -> Trial | None:
        """None if the trial was not finished, or if its file is damaged."""
        path = self._path(diagnoser, fold, number)
        try:
            return Trial.model_validate_json(path.read_bytes()) if path else None
        except (FileNotFoundError, ValidationError):
            return None

    def save(self, diagnoser: Diagnoser, fold: Fold, number: int, trial: Trial) -> None:
        if path := self._path(diagnoser, fold, number):
            with replacing(path) as draft:
                draft.write_text(trial.model_dump_json(), encoding="utf-8")

    def _path(self, diagnoser: Diagnoser, fold: Fold, number: int) -> Path | None:
        if self.folder is None:
            return None
        digest = hashlib.sha256(self._inputs + to_json([diagnoser.get_params(), fold, number], fallback=repr))
        return self.folder / f"{diagnoser.model}-{number + 1}-{digest.hexdigest()[:24]}.json"


def _recording_digest(recording: Recording) -> bytes:
    arrays = {"values", "times", "logged", "file", "notes"}
    described = {name: value for name, value in vars(recording).items() if name not in arrays}
    digest = hashlib.sha256(to_json(described, fallback=repr))
    for column in recording.values.T:
        digest.update(np.ascontiguousarray(column).data)
    if recording.times is not None:
        digest.update(recording.times.values.tobytes())
    return digest.digest()


@cache
def _source_digest() -> bytes:
    package = Path(__file__).parents[1]
    files = sorted(
        path for path in package.glob("*/**/*.py") if path.relative_to(package).parts[0] not in _SHOWING_ROOMS
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).digest()
