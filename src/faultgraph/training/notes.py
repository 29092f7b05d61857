"""What training chose or left out, a sentence each."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from faultgraph.data import UNKNOWN, Recording, spell_step
from faultgraph.data.names import counted, listing
from faultgraph.errors import InputError
from faultgraph.runtime.baselines.summaries import LOOK_BACK
from faultgraph.runtime.explaining.wording import reading
from faultgraph.runtime.model import ANY_ASSET
from faultgraph.runtime.screening.screen import Trouble
from faultgraph.runtime.screening.spells import Spell, trouble_in_words
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.baselines.assets import FittedAssets
from faultgraph.training.examples import Examples
from faultgraph.training.pace import Pace
from faultgraph.training.screening.screen import ScreenedHistory
from faultgraph.training.settings import Settings

_MOST_LISTED = 5
_MOST_REMARKS, _LONGEST_REMARK = 3, 160  # for each fault, and in letters


def window_note(pace: Pace, settings: Settings) -> Iterator[str]:
    if settings.window is None:
        lasting = f" ({spell_step(pace.length)})" if pace.length else ""
        yield f"Chose windows of {pace.window} rows{lasting}; --window sets another length."


def unlearned_notes(recordings: Sequence[Recording], states: tuple[str, ...], window: int) -> list[str]:
    logged = {event.fault for recording in recordings for event in recording.events}
    too_short = sorted(logged - {*states, UNKNOWN})
    if too_short and len(states) == 1:
        raise InputError(
            f"No logged event lasts a whole window of {window} rows, so no fault can be learned. "
            "Use a shorter --window."
        )
    return [f"{fault} is not learned: none of its events lasts a whole window." for fault in too_short]


def spell_notes(sensors: Sensors, recordings: Sequence[Recording], history: ScreenedHistory) -> list[str]:
    """The longest stretches in which readings were there and could not be believed."""
    found = [
        (recording, spell)
        for recording, of_recording in zip(recordings, history.spells, strict=True)
        for spell in of_recording
        if spell.trouble != Trouble.MISSING
    ]
    found.sort(key=lambda pair: pair[1].first - pair[1].last)
    notes = [f"Not learned from: {spell_in_words(sensors, *pair)}." for pair in found[:_MOST_LISTED]]
    if more := len(found[_MOST_LISTED:]):
        notes.append(f"Nor from {counted(more, 'shorter such spell')}, which `faultgraph inspect` lists.")
    return [*notes, *stray_notes(sensors, history)]


def stray_notes(sensors: Sensors, history: ScreenedHistory) -> Iterator[str]:
    if count := int(history.strays.sum()):
        names = [sensors.names[n] for n in np.argsort(-history.strays, kind="stable") if history.strays[n]]
        yield f"Left out {counted(count, 'stray reading')} that cannot be true, in {listing(names)}."


def trouble_of_spell(sensors: Sensors, recording: Recording, spell: Spell) -> str:
    names = [sensors.names[sensor] for sensor in spell.sensors]
    read = [
        reading(sensors, name, value)
        for name, value in zip(names, recording.values[spell.last, spell.sensors], strict=True)
    ]
    return " and ".join(trouble_in_words(spell.trouble, names, read))


def spell_in_words(sensors: Sensors, recording: Recording, spell: Spell) -> str:
    when = f"rows {spell.first} to {spell.last}"
    if recording.times is not None:
        when = "{:%Y-%m-%d %H:%M} to {:%Y-%m-%d %H:%M}".format(*recording.times[[spell.first, spell.last]])
    return f"{recording.name} {when}, when {trouble_of_spell(sensors, recording, spell)}"


def modes_note(modes: Sequence[str]) -> str:
    return f"Found {len(modes)} operating modes: {'; '.join(modes)}."


def baseline_notes(sensors: Sensors, fitted: FittedAssets) -> Iterator[str]:
    terms, assets = fitted.layout.terms, fitted.assets
    for sensor, name in enumerate(sensors.names):
        if not any(asset.screen.used[sensor] for asset in assets.values()):
            yield f"{name} is not used: it has too few readings in healthy time."
    if modes := fitted.layout.mode_names:
        yield modes_note(modes)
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


def logged_remarks(
    recordings: Sequence[Recording], earlier: Mapping[str, tuple[str, ...]] | None = None
) -> dict[str, tuple[str, ...]]:
    """The latest few that the log has on each fault, and after them any `earlier` ones."""
    dated = [
        (int(recording.ticks()[event.first]), event.fault, textwrap.shorten(event.remark, _LONGEST_REMARK))
        for recording in recordings
        for event in recording.events
        if any(map(str.isalpha, event.remark)) and event.fault != UNKNOWN
    ]
    remarks = dict(earlier or {})
    for _, fault, text in sorted(dated):
        others = (other for other in remarks.get(fault, ()) if other.casefold() != text.casefold())
        remarks[fault] = (text, *others)[:_MOST_REMARKS]
    return remarks
