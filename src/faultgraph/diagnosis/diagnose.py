"""Running a model over whole recordings, or over a fleet's files one at a time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from faultgraph.data import Recording
from faultgraph.data.splits import RowRange
from faultgraph.data.windows import check_long_enough, check_window
from faultgraph.diagnosis.costs import Tariff
from faultgraph.diagnosis.result import Diagnosis, from_followed
from faultgraph.diagnosis.sources import Reading
from faultgraph.diagnosis.tally import Tallied, tallied
from faultgraph.errors import InputError
from faultgraph.io import Source
from faultgraph.parallel import Progress, cores, no_progress, one_thread_each, run_all
from faultgraph.runtime.model import ANY_ASSET, Model
from faultgraph.runtime.streams.follow import Chain, Followed, follow, histories

_LARGE = 2_000_000  # readings in one chain, from which it is worth threads of its own


def diagnose(
    model: Model,
    data: Any,
    stride: int | None = None,
    *,
    reading: Reading = Reading(),  # noqa: B008 (it is frozen)
    allow_missing: bool = False,
    keep_readings: bool = True,
    keep_windows: bool = True,
    state: str | Path | None = None,
    price: str | float | Sequence[str] | None = None,
    dask: str | None = None,
    progress: Progress = no_progress,
    write: Callable[[Diagnosis], None] = lambda diagnosis: None,
) -> Diagnosis:
    """`data` is what `read_recordings` takes.

    Without `keep_readings` and `keep_windows` a fleet's are not all held at once, and the result lacks them.
    With a `state` this is a daily job, whose news stay news until `write` has stored them.
    """
    check_window(model.window, stride)
    stride, tariff = stride or model.window, Tariff.of(model.sensors, price)
    if state:
        from faultgraph.diagnosis.daily import DailyJob

        notes = ["A state is kept on this machine, so the Dask cluster was not used."] * bool(dask)
        return DailyJob(
            model, stride, reading, allow_missing, keep_readings, keep_windows, tariff, notes
        ).run(data, state, progress, write)
    errors: list[str] = []
    if not model.fleet:
        chains = histories(model, reading.whole(model, data), allow_missing)
        followed = list(map(tallied, _follow_all(model, chains, stride, dask, progress)))
    elif not dask and (groups := reading.by_asset(model, sources := reading.sources(model, data))):
        tasks = (
            (model, group, reading, stride, allow_missing, keep_readings, keep_windows) for group in groups
        )
        followed = []
        for found, failed in run_all(
            _follow_sources, tasks, len(groups), lambda done: progress("Diagnosing", done), threads=True
        ):
            followed, errors = followed + found, errors + failed
    else:
        sources = reading.sources(model, data) if dask else sources
        chains, errors = _fleet_chains(model, sources, reading, allow_missing)
        followed = list(map(tallied, _follow_all(model, chains, stride, dask, progress))) if chains else []
    if not followed:
        raise InputError(errors[0] if errors else "There are no recordings to read.")
    write(diagnosis := from_followed(model, followed, stride, errors, tariff))
    return diagnosis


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
        return from_followed(model, list(map(tallied, followed)), model.window)


def _follow_all(
    model: Model, chains: list[Chain], stride: int, dask: str | None, progress: Progress
) -> list[Followed]:
    if len(chains) == 1 or not model.fleet:
        for chain in chains:
            check_long_enough(chain.recording, model.window)
    sizes = [chain.recording.values.size for chain in chains]
    if dask or (len(chains) > 1 and max(sizes) < _LARGE):
        tasks = ((_for(model, chain.recording.name, dask), chain, stride) for chain in chains)
        return list(
            run_all(follow, tasks, len(chains), lambda done: progress("Diagnosing", done), dask, threads=True)
        )
    total, rows = sum(len(chain.recording) for chain in chains), 0

    def tell(more: int) -> None:
        nonlocal rows
        progress("Diagnosing", min((rows := rows + more) / total, 1))

    with one_thread_each():
        return [
            follow(model, chain, stride, cores() if size > _LARGE / 4 else 1, tell)
            for chain, size in zip(chains, sizes, strict=True)
        ]


def _fleet_chains(
    model: Model, sources: Sequence[Source], reading: Reading, allow_missing: bool
) -> tuple[list[Chain], list[str]]:
    """Files of one name, as in two days' folders, are one asset's."""
    (recordings, errors), by_asset, chains = reading.each(model, sources), defaultdict(list), []
    for recording in recordings:
        by_asset[recording.asset or recording.name].append(recording)
    for name, parts in by_asset.items():
        try:
            parts = [replace(part, asset=name) for part in parts] if parts[1:] else parts
            chains += histories(model, parts, allow_missing)
        except InputError as error:
            errors.append(str(error))
    return chains, errors


def _follow_sources(
    model: Model,
    sources: Sequence[Source],
    reading: Reading,
    stride: int,
    allow_missing: bool,
    keep_readings: bool,
    keep_windows: bool,
) -> tuple[list[Tallied], list[str]]:
    chains, errors = _fleet_chains(model, sources, reading, allow_missing)
    followed = [follow(model, chain, stride) for chain in chains]
    followed = followed if keep_readings else [asset._replace(recording=None) for asset in followed]
    return [tallied(asset, keep_windows) for asset in followed], errors


def _for(model: Model, asset: str, dask: str | None) -> Model:
    """A cluster's worker is sent the one asset's baseline, and not the whole fleet's."""
    if not (dask and model.fleet):
        return model
    return model.but(assets={ANY_ASSET: model.assets[ANY_ASSET], asset: model.asset(asset)})
