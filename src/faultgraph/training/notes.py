"""What training chose or left out, a sentence each."""

from collections.abc import Iterator, Sequence

import numpy as np

from faultgraph.data import UNKNOWN, Recording, spell_step
from faultgraph.data.names import counted, listing
from faultgraph.errors import InputError
from faultgraph.runtime.model import ANY_ASSET
from faultgraph.runtime.sensors import Sensors
from faultgraph.runtime.stage import UNBOUNDED
from faultgraph.runtime.summaries import LOOK_BACK
from faultgraph.training.assets import FittedAssets
from faultgraph.training.examples import Examples
from faultgraph.training.modes import describe_modes
from faultgraph.training.pace import Pace

_MOST_LISTED = 5


def window_note(pace: Pace) -> str:
    lasting = f" ({spell_step(pace.length)})" if pace.length else ""
    return f"Chose windows of {pace.window} rows{lasting}; --window sets another length."


def unlearned_notes(recordings: Sequence[Recording], states: tuple[str, ...], window: int) -> list[str]:
    logged = {event.fault for recording in recordings for event in recording.events}
    too_short = sorted(logged - {*states, UNKNOWN})
    if too_short and len(states) == 1:
        raise InputError(
            f"No logged event lasts a whole window of {window} rows, so no fault can be learned. "
            "Use a shorter --window."
        )
    return [f"{fault} is not learned: none of its events lasts a whole window." for fault in too_short]


def baseline_notes(sensors: Sensors, fitted: FittedAssets) -> Iterator[str]:
    terms, assets = fitted.layout.terms, fitted.assets
    for sensor, name in enumerate(sensors.names):
        if not any(asset.health.used[sensor] for asset in assets.values()):
            yield f"{name} is not used: it has too few readings in healthy time."
        codes = {code for asset in assets.values() for code in asset.health.dropouts[:, sensor]} - {UNBOUNDED}
        if codes:
            spelled = " and ".join(f"{code:g}" for code in sorted(codes)[:3])
            yield f"{name} drops out to {spelled}, which is read as missing."
    if terms.switches:
        modes = describe_modes(terms, sensors.signal_names)
        yield f"Found {len(modes)} operating modes: {'; '.join(modes)}."
    if terms.rhythm:
        yield f"The baseline knows the {terms.rhythm} rhythm."
    if short := [name for name, asset in assets.items() if asset.history != "own" and name != ANY_ASSET]:
        yield f"{counted(len(short), 'asset')} with a short history will borrow from peers: {listing(short)}."
    for name, asset in assets.items():
        for unlike, amount in asset.unlike_peers.items():
            side = "above" if amount > 0 else "below"
            yield (
                f"{name} is unlike its peers throughout: "
                f"{unlike} is {sensors.amount(unlike, amount)} {side} theirs."
            )
    if stretches := _stretches(fitted.suspects):
        more = f"; and {len(stretches) - _MOST_LISTED} more" if len(stretches) > _MOST_LISTED else ""
        yield (
            f"Set aside {len(stretches)} "
            f"{'stretch' if len(stretches) == 1 else 'stretches'} unlike the rest of "
            f"the healthy time: {'; '.join(stretches[:_MOST_LISTED])}{more}. Log any that were faults."
        )


def suspect_stretches(suspects: Examples) -> list[np.ndarray]:
    """The places of each stretch's windows, the longest stretch first."""
    windows = suspects.windows
    place = windows.recording * 2**40 + windows.start
    parts = np.split(
        np.arange(len(place)), np.flatnonzero(np.diff(place) > 2 * LOOK_BACK * windows.length) + 1
    )
    return sorted(filter(len, parts), key=len, reverse=True)


def _stretches(suspects: Examples) -> list[str]:
    windows, found = suspects.windows, []
    for part in suspect_stretches(suspects):
        recording = windows.recordings[windows.recording[part[0]]]
        assert recording.times is not None
        first, last = recording.times[windows.start[part[[0, -1]]]]
        found.append(f"{recording.name} {first:%Y-%m-%d} to {last:%Y-%m-%d}")
    return found
