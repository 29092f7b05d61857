"""Files that each hold one sensor, as one recording."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import pairwise

from faultgraph.data.limits import check_sensors
from faultgraph.data.names import heading_key, listing
from faultgraph.errors import InputError
from faultgraph.io.columns import VALUE
from faultgraph.io.options import Options
from faultgraph.io.series import Draft, as_logged
from faultgraph.io.sources import Source


def check_apart(drafts: list[Draft], options: Options) -> None:
    """Ask about files that look like the sensors of one recording."""
    files = [draft for draft in drafts if draft.source and draft.source.file and not draft.recording.asset]
    if options.join is None and len(files) == len(drafts) and _are_single(drafts) and _are_points(drafts):
        raise InputError(
            f"{listing(draft.recording.origin for draft in drafts)} each hold one sensor over the same time. "
            "Give --join to read them as one recording, or --no-join to keep them apart."
        )


def joined(source: Source, drafts: list[Draft], options: Options) -> list[Draft]:
    """One draft for each asset. A --join that a model remembers leaves whole recordings apart."""
    if not (options.stated("join") or _are_single(drafts) or _are_points(drafts)):
        return drafts
    by_asset = defaultdict(list)
    for draft in drafts:
        by_asset[draft.recording.asset].append(draft)
    return [_as_one(source, group) for group in by_asset.values()]


def _as_one(source: Source, drafts: list[Draft]) -> Draft:
    """A sensor keeps its heading, unless that is one such as "Value" or is shared: then its file names it."""
    shared = Counter(sensor for draft in drafts for sensor in draft.recording.sensors)
    sensors: list[str] = []
    units, series = {}, []
    for draft in drafts:
        part, logged = draft.recording, draft.logged
        if logged is None or draft.source is None or (draft.zone is None) != (drafts[0].zone is None):
            raise InputError(f"{part.origin} cannot be joined. All files need times, and all or none a zone.")
        for sensor, times, values in zip(part.sensors, logged.times, logged.values, strict=True):
            by_file = f"{draft.source.name} {sensor}" if part.sensors[1:] else draft.source.name
            sensors.append(by_file if shared[sensor] > 1 or VALUE.fullmatch(heading_key(sensor)) else sensor)
            series.append((times, values[None]))
            if sensor in part.units:
                units[sensors[-1]] = part.units[sensor]
    if twice := [sensor for sensor, count in Counter(sensors).items() if count > 1]:
        raise InputError(f"Several files hold {listing(twice)}. --join takes one file for each sensor.")
    check_sensors(source.origin, len(sensors))
    first, notes = drafts[0].recording, tuple(dict.fromkeys(n for d in drafts for n in d.recording.notes))
    recording = replace(first, name=first.asset or source.name, file=source.origin, sensors=tuple(sensors))
    spans = [span for draft in drafts for span in draft.spans]
    return Draft(replace(recording, units=units, notes=notes), *as_logged(series), drafts[0].zone, spans)


def _are_single(drafts: list[Draft]) -> bool:
    return all(len(draft.recording.sensors) == 1 for draft in drafts)


def _are_points(drafts: list[Draft]) -> bool:
    """Whether the files share their time, and not their sensors."""
    names = [name for d in drafts for name in d.recording.sensors if not VALUE.fullmatch(heading_key(name))]
    spans = sorted(
        (d.logged.times[0][0], d.logged.times[0][-1]) for d in drafts if d.logged and d.logged.times[0].size
    )
    return len(set(names)) == len(names) and any(start < end for (_, end), (start, _) in pairwise(spans))
