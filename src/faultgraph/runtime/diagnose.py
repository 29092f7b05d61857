"""Running a model over whole recordings, or over a fleet's files one at a time."""

from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import TypeVar

from faultgraph.data import Recording
from faultgraph.data.splits import RowRange
from faultgraph.data.windows import check_long_enough, check_window
from faultgraph.errors import InputError
from faultgraph.io import OnlyFaultLogs
from faultgraph.parallel import Progress, cores, no_progress, one_thread_each, run_all
from faultgraph.runtime.checkpoint import load_streams, save_streams
from faultgraph.runtime.diagnosis import Diagnosis, assemble
from faultgraph.runtime.follow import Followed, History, follow, histories, silent
from faultgraph.runtime.model import ANY_ASSET, Model
from faultgraph.runtime.stream import Stream

Source = TypeVar("Source")
# Stores a result. The state moves on only afterwards, so a run whose outputs fail can be repeated.
Writer = Callable[[Diagnosis], None]

_LARGE = 2_000_000  # readings in one history, from which it is worth threads of its own


def diagnose(
    model: Model,
    recordings: Sequence[Recording],
    stride: int | None = None,
    *,
    allow_missing: bool = False,
    state: str | Path | None = None,
    dask: str | None = None,
    progress: Progress = no_progress,
    write: Writer = lambda diagnosis: None,
) -> Diagnosis:
    """`state` is a file that carries open alarms and the last rows from one run to the next."""
    check_window(model.window, stride)
    stride = stride or model.window
    before = load_streams(model, stride, state) if state else {}
    found = histories(model, recordings, allow_missing)
    if state and not model.fleet and len(found) > 1:
        raise InputError("--state follows one plant, and these recordings do not follow on from each other.")
    if not state and (len(found) == 1 or not model.fleet):
        for history in found:
            check_long_enough(history.recording, model.window)
    total, rows = sum(len(history.recording) for history in found), 0

    def tell(more: int) -> None:
        nonlocal rows
        progress("Diagnosing", min((rows := rows + more) / total, 1))

    if dask or (len(found) > 1 and max(history.recording.values.size for history in found) < _LARGE):
        tasks = ((_for(model, h.recording.name, dask), h, stride, before.get(_key(model, h))) for h in found)
        followed = list(
            run_all(follow, tasks, len(found), lambda done: progress("Diagnosing", done), dask, threads=True)
        )
    else:
        with one_thread_each():
            threads = [cores() if history.recording.values.size > _LARGE / 4 else 1 for history in found]
            followed = [
                follow(model, h, stride, before.get(_key(model, h)), n, tell)
                for h, n in zip(found, threads, strict=True)
            ]
    return _finished(model, followed, [], stride, before, state, write)


def diagnose_apart(model: Model, recordings: Sequence[Recording], ranges: Sequence[RowRange]) -> Diagnosis:
    """Each range of rows by itself and in the given order, even if it follows on from another.

    Its windows may look back on earlier rows, but only those that lie within it count towards its alarms.
    """
    with one_thread_each():
        places = {rows.recording for rows in ranges}
        whole = {place: histories(model, [recordings[place]], allow_missing=False)[0] for place in places}
        followed = [
            follow(
                model,
                whole[place]._replace(recording=whole[place].recording[:stop]),
                model.window,
                unanswered=first and first + model.window - 1,
            )
            for place, first, stop in ranges
        ]
        return assemble(model, followed, [], model.window)


def diagnose_sources(
    model: Model,
    sources: Sequence[Source],
    read: Callable[[Source], list[Recording]],
    stride: int | None = None,
    *,
    allow_missing: bool = False,
    keep_readings: bool = True,
    state: str | Path | None = None,
    dask: str | None = None,
    progress: Progress = no_progress,
    write: Writer = lambda diagnosis: None,
) -> Diagnosis:
    """For a fleet whose assets each lie in one source. One that cannot be read goes to `errors`."""
    check_window(model.window, stride)
    stride = stride or model.window
    before = load_streams(model, stride, state) if state else {}
    tasks = ((model, source, read, stride, before, allow_missing, keep_readings) for source in sources)
    results = list(
        run_all(
            _follow_source, tasks, len(sources), lambda done: progress("Diagnosing", done), dask, threads=True
        )
    )
    errors = [result for result in results if isinstance(result, str)]
    followed = list(chain.from_iterable(result for result in results if not isinstance(result, str)))
    if not followed:
        raise InputError(errors[0] if errors else "There are no recordings to read.")
    return _finished(model, followed, errors, stride, before, state, write)


def _follow_source(
    model: Model,
    source: Source,
    read: Callable[[Source], list[Recording]],
    stride: int,
    before: dict[str, Stream],
    allow_missing: bool,
    keep_readings: bool,
) -> list[Followed] | str:
    try:
        found = [
            follow(model, h, stride, before.get(_key(model, h)))
            for h in histories(model, read(source), allow_missing)
        ]
    except OnlyFaultLogs as error:
        return [] if getattr(source, "in_folder", False) else str(error)
    except (InputError, OSError) as error:
        return str(error)
    return found if keep_readings else [own._replace(recording=None) for own in found]


def _key(model: Model, history: History) -> str:
    return history.recording.name if model.fleet else ANY_ASSET


def _for(model: Model, asset: str, dask: str | None) -> Model:
    """A cluster's worker is sent the one asset's baseline, and not the whole fleet's."""
    if not (dask and model.fleet):
        return model
    return model.but(assets={ANY_ASSET: model.assets[ANY_ASSET], asset: model.asset(asset)})


def _finished(
    model: Model,
    followed: list[Followed],
    errors: list[str],
    stride: int,
    before: dict[str, Stream],
    state: str | Path | None,
    write: Writer,
) -> Diagnosis:
    streams = {own.stream.asset: own.stream for own in followed}
    if state:  # an asset that sent nothing today keeps its alarms
        followed = followed + [
            silent(model, stream) for asset, stream in before.items() if asset not in streams
        ]
    diagnosis = assemble(model, followed, errors, stride)
    write(diagnosis)
    if state:
        save_streams(before | streams, model, stride, state)
    return diagnosis
