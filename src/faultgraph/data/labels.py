"""Fault names: which spellings are one fault, and which names mean something else."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from faultgraph.data.names import name_key
from faultgraph.data.recording import NO_DATA, NORMAL, UNKNOWN, Event, Recording

_HEALTHY = {
    "",
    "normal",
    "healthy",
    "ok",
    "none",
    "nofault",
    "faultfree",
    "normaloperation",
    "0",
    "false",
    "nan",
}


def fault_key(name: str) -> str:
    return name_key(name).rstrip(".")


def state_of(name: str) -> str:
    """A logged name as it is, or the reserved state that it spells."""
    name = re.sub(r"^(-?\d+)[.,]0+$", r"\1", name)
    key = fault_key(name)
    if key.replace("-", "") in _HEALTHY:
        return NORMAL
    return {fault_key(UNKNOWN): UNKNOWN, fault_key(NO_DATA): NO_DATA}.get(key, name)


def label_events(codes: np.ndarray, texts: Sequence[str]) -> tuple[Event, ...]:
    """The runs of one fault in a label column, given as a code for each row and each code's text."""
    states = [state_of(text) for text in texts]
    first_codes: dict[str, int] = {}
    codes = np.array([first_codes.setdefault(fault_key(state), code) for code, state in enumerate(states)])[
        codes
    ]
    edges = [0, *(np.flatnonzero(np.diff(codes)) + 1).tolist(), len(codes)]
    runs = [Event(first, end - 1, states[codes[first]]) for first, end in pairwise(edges)]
    return tuple(run for run in runs if run.fault != NORMAL)


def settle_states(recordings: Sequence[Recording]) -> list[Recording]:
    """Give each fault its first spelling in all recordings, and blank the rows logged as `no_data`."""
    spellings: dict[str, str] = {}
    settled = []
    for recording in recordings:
        values = recording.values
        if blanks := [event for event in recording.events if event.fault == NO_DATA]:
            values = values.copy(order="K")
            for event in blanks:
                values[event.first : event.last + 1] = np.nan
        events = tuple(
            replace(event, fault=spellings.setdefault(fault_key(event.fault), event.fault))
            for event in recording.events
            if event.fault != NO_DATA
        )
        if events != recording.events:
            recording = replace(
                recording, events=events, values=values, logged=None if blanks else recording.logged
            )
        settled.append(recording)
    return settled
