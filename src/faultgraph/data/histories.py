"""Several recordings of one asset as one history."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from faultgraph.data.matching import common_step, with_all_sensors
from faultgraph.data.names import listing, match_sensors
from faultgraph.data.recording import Logged, Recording, merge_events
from faultgraph.data.resampling import Resampler, TagResampler
from faultgraph.data.sampling import events_at, sensors_on_step, usual_step
from faultgraph.data.times import as_index, duration, nanoseconds
from faultgraph.errors import InputError


def join_histories(recordings: Sequence[Recording]) -> list[Recording]:
    """One recording for each asset, named by it. Those without an asset or times stay as they are."""
    groups = defaultdict(list)
    for place, recording in enumerate(recordings):
        groups[place if recording.asset is None or recording.times is None else recording.asset].append(
            recording
        )
    return [
        replace(concatenate(parts), name=asset) if isinstance(asset, str) else parts[0]
        for asset, parts in groups.items()
    ]


def follows(earlier: Recording, later: Recording) -> bool:
    """Whether `later` carries on from `earlier`: the same sensors and step, and no break in time."""
    step = earlier.step or later.step
    if earlier.times is None or later.times is None or step is None or not (len(earlier) and len(later)):
        return False
    kind = TagResampler if earlier.logged and earlier.logged.on_change else Resampler
    max_gap = duration(earlier.reading.get("max_gap"), "--max-gap")
    limit = kind(step.value, 0, None if max_gap is None else max_gap.value).gap
    return (
        0 <= later.times[0].value - earlier.times[-1].value <= limit
        and (earlier.asset, earlier.times.tz is None) == (later.asset, later.times.tz is None)
        and (later.step in (step, None) or bool(earlier.logged or later.logged))
        and len(earlier.sensors) == len(later.sensors)
        and None not in match_sensors(earlier.sensors, later.sensors)
    )


def chains(recordings: Sequence[Recording]) -> list[list[Recording]]:
    """Those that each begin where the last ended, unless any two overlap: then all are different runs."""
    if all(recording.times is not None and len(recording) for recording in recordings):
        ordered = sorted(recordings, key=lambda recording: recording.ticks()[0])
        pairs = list(pairwise(ordered))
        apart = all(earlier.ticks()[-1] <= later.ticks()[0] for earlier, later in pairs)
        if apart and any(links := [follows(*pair) for pair in pairs]):
            cuts = [0, *(np.flatnonzero(np.logical_not(links)) + 1), len(ordered)]
            return [ordered[first:end] for first, end in pairwise(cuts)]
    return [[recording] for recording in recordings]


def concatenate(recordings: Sequence[Recording]) -> Recording:
    """The recordings as if one file had held them all, under the name of the earliest.

    Of readings at the same time, that of the recording that began first is kept.
    """
    if len(recordings) == 1:
        return recordings[0]
    timed = [(recording, recording.times) for recording in recordings if recording.times is not None]
    if len(timed) < len(recordings) or len({times.tz is None for _, times in timed}) != 1:
        raise InputError(
            f"{listing(recording.origin for recording in recordings)} cannot be one history: all need "
            "times, and all or none a time zone. Name the zone with --timezone."
        )
    timed.sort(key=lambda pair: nanoseconds(pair[1][:1]).tolist())
    parts = with_all_sensors([recording for recording, _ in timed])
    first, step = parts[0], common_step(parts)
    logged = replace(_one_log(parts), max_gap=duration(first.reading.get("max_gap"), "--max-gap"))
    step = step or usual_step(logged)[0]
    if step is None:  # all are one row, at one time
        return first
    times, values, _ = sensors_on_step(first, logged, step)
    notes, chosen, meters, angles = (
        tuple(dict.fromkeys(item for part in parts for item in getattr(part, field)))
        for field in ("notes", "chosen", "meters", "angles")
    )
    return replace(
        replace(first, notes=notes, chosen=chosen, meters=meters, angles=angles),
        values=values,
        times=as_index(times, timed[0][1].tz),
        step=step,
        events=merge_events(event for part in parts for event in events_at(part, times)),
        logged=logged if all(part.logged for part in parts) else None,
    )


def _one_log(parts: Sequence[Recording]) -> Logged:
    logs = [part.as_logged() for part in parts]
    on_change = any(log.on_change for log in logs)
    times, values = [], []
    for sensor in range(len(parts[0].sensors)):
        # A file without a tag says nothing of it, so that the tag is held on from the file before.
        having = [log for log in logs if not on_change or not np.isnan(log.values[sensor]).all()] or logs
        if on_change or not sensor:
            distinct, firsts = np.unique(
                np.concatenate([log.times[sensor] for log in having]), return_index=True
            )
        times.append(distinct)
        values.append(np.concatenate([log.values[sensor] for log in having])[firsts])
    return Logged(tuple(times), tuple(values), on_change)
