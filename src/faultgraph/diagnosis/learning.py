"""Learning from a register's verdicts: false alarms become healthy time, and named ones examples."""

import shutil
import uuid
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from faultgraph.data import NORMAL, UNKNOWN, Event, Recording
from faultgraph.data.names import counted, listing
from faultgraph.diagnosis.hindsight import changes_on_kept_rows
from faultgraph.diagnosis.loading import load_model
from faultgraph.errors import InputError
from faultgraph.io import replacing
from faultgraph.parallel import Progress, no_progress
from faultgraph.register.alarm import Alarm
from faultgraph.register.entries import AssetEntry
from faultgraph.register.recordings import LogLine, covered, fault_log, in_rows, kept_recording
from faultgraph.register.state import Register
from faultgraph.runtime.alarms.statement import PROBLEMS
from faultgraph.runtime.model import Model
from faultgraph.runtime.model_file import save_model

_LEARNED = (
    "verdicts"  # in a model's settings: by register and alarm, the verdict and the last tick it has had
)


class Proposal(NamedTuple):
    model: Model
    account: list[str]  # what it has learned, and what it would have changed on the kept rows


def learn(register: Register, model: Model, progress: Progress = no_progress) -> Proposal:
    """The model with the verdicts that it has not had yet. No file changes."""
    from faultgraph.diagnosis.diagnoser import Diagnoser

    with register.writing():
        register.set_fact("id", site := register.fact("id") or uuid.uuid4().hex)
        names = [
            name
            for (name,) in register.db.execute("SELECT DISTINCT asset FROM alarms WHERE verdict IS NOT NULL")
        ]
    learned = dict(model.settings.get(_LEARNED, {}).get(site, {}))
    recordings, taught = [], []
    for name in names:
        with register.reading():
            if (asset := register.rows.assets.get(name)) and (
                lesson := _lesson(register, model, asset, learned)
            ):
                recordings.append(lesson[0])
                taught += lesson[1]
    if not recordings:
        raise InputError(
            "There is no verdict on kept rows that this model has not learned. Give some with "
            "`faultgraph alarms`, or on the page of `serve`."
        )
    diagnoser = Diagnoser()
    diagnoser.model_ = model
    adapted = diagnoser.adapt(recordings, progress, healthy=True, exact_log=True).fitted
    verdicts = model.settings.get(_LEARNED, {}) | {site: learned}
    adapted = adapted.but(settings=adapted.settings | {_LEARNED: verdicts})
    account = [_summary(taught, model, adapted), *adapted.notes[len(model.notes) :]]
    return Proposal(adapted, account + changes_on_kept_rows(register, adapted, progress))


def earlier_file(path: Path) -> Path:
    return path.with_name(f"{path.stem}.previous{path.suffix}")


def replace_model(path: Path, model: Model) -> None:
    """The file that is there now stays beside it."""
    with replacing(earlier_file(path)) as draft:
        shutil.copyfile(path, draft)
    save_model(model, path)


def put_back(path: Path) -> None:
    """Exchange a model file with the one that it replaced."""
    if not (earlier := earlier_file(path)).is_file():
        raise InputError(f"There is no earlier model {earlier} to put back.")
    load_model(earlier)  # or it says what is wrong with it
    with replacing(earlier) as later, replacing(path) as restored:
        shutil.copyfile(path, later)
        shutil.copyfile(earlier, restored)


def _lesson(
    register: Register, model: Model, asset: AssetEntry, learned: dict[str, list]
) -> tuple[Recording, list[Alarm]] | None:
    """The rows of its new verdicts, which are added to `learned`, with as many as the model looks back on.

    All rows that no such verdict covers are `unknown`: a fault may have been coming on unseen.
    """
    alarms, spans, taught = register.alarms.of_asset(asset.name), [], []
    for alarm in alarms:
        if alarm.verdict and alarm.verdict.fault not in (UNKNOWN, *PROBLEMS):
            fault, had = learned.get(str(alarm.id), (None, 0))
            first = had + 1 if fault == alarm.verdict.fault else alarm.statement.start
            if first <= (last := covered(alarm, alarms)):
                spans.append(LogLine(first, last, alarm.verdict.fault))
                taught.append(alarm)
    if not spans:
        return None
    before = model.memory * ((asset.step or 1) if asset.clock.timed else 1)
    first, last = min(span.first for span in spans), max(span.last for span in spans)
    recording, ticks = kept_recording(register, asset, first - before, last)
    log = fault_log(alarms, asset.clock.timed)
    lines = list(in_rows([part for span in spans for part in _within(log, span)], ticks))
    if not lines:
        return None
    learned |= {str(alarm.id): [span.fault, span.last] for alarm, span in zip(taught, spans, strict=True)}
    unjudged = np.ones(len(recording), bool)
    for line in lines:
        unjudged[line.first : line.last + 1] = False
    edges = np.flatnonzero(np.diff(unjudged, prepend=False, append=False)).reshape(-1, 2).tolist()
    events = [Event(*line) for line in lines if line.fault != NORMAL]
    events += [Event(begin, stop - 1, UNKNOWN) for begin, stop in edges]
    return replace(recording, events=tuple(sorted(events, key=lambda event: event.first))), taught


def _within(log: list[LogLine], span: LogLine) -> Iterator[LogLine]:
    for line in log:
        if line.fault == span.fault and line.first <= span.last and span.first <= line.last:
            yield line._replace(first=max(line.first, span.first), last=min(line.last, span.last))


def _summary(taught: list[Alarm], before: Model, after: Model) -> str:
    false = sum(alarm.false for alarm in taught)
    new = [state for state in after.states if state not in before.states]
    names = f" It now knows {listing(new)}." if new else ""
    return f"Learned from {counted(false, 'false alarm')} and {counted(len(taught) - false, 'fault')}.{names}"
