"""Which rows each fold of an evaluation tests on, and which it must not train on."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from faultgraph.data.recording import NORMAL, UNKNOWN, Recording
from faultgraph.errors import InputError

DEFAULT_FOLDS = 3
_KNOWN_PART = 6  # the first sixth of a held-out asset's rows makes its baseline
PAPER_FOLDS, PAPER_TEST_SHARE = 10, 0.1


class RowRange(NamedTuple):
    recording: int  # its place in the list of recordings
    first: int
    stop: int  # one past the last row


Part = TypeVar("Part", RowRange, int)


@dataclass(frozen=True)
class Fold:
    test: tuple[RowRange, ...]
    gap: int = 0  # rows
    unseen: tuple[RowRange, ...] = ()  # neither trained nor tested on
    adapted: tuple[RowRange, ...] = ()  # not trained on, but given to `adapt` before the test

    def training(self, recordings: Sequence[Recording]) -> list[Recording]:
        """The recordings with the test rows, and the gap around them, blanked."""
        hidden = rows_in(recordings, (*self.test, *self.unseen, *self.adapted), self.gap)
        return [
            _blanked(recording, hidden[place]) if place in hidden else recording
            for place, recording in enumerate(recordings)
            if place not in hidden or not hidden[place].all()
        ]


@dataclass(frozen=True)
class Split:
    kind: str  # what is held out: "recordings", "assets", "time", "events", "blocks" or "windows"
    folds: tuple[Fold, ...]

    @property
    def raises_alarms(self) -> bool:
        """Scattered windows raise none."""
        return self.kind != "windows"


def split_recordings(
    recordings: Sequence[Recording], window: int, folds: int | None = None, seed: int = 0
) -> Split:
    """Hold out whole recordings or, if most faults are in only one, whole events, or else blocks of time.

    Every row is tested once. There are fewer folds than asked if there are fewer parts to hold out.
    """
    folds = _fold_count(folds, DEFAULT_FOLDS, least=2)
    places = _testable(recordings, window)
    gap = _gap([recordings[place] for place in places], window)
    whole = [RowRange(place, 0, len(recordings[place])) for place in places]
    events = [span for place in places for span in _around_events(place, recordings[place])]
    for kind, parts, margin in ("recordings", whole, 0), ("events", events, gap):
        held = {part: _states_in(recordings[part.recording], part, window) for part in parts}
        held = {part: states for part, states in held.items() if states}
        if _repeats_most_states(list(held.values())):
            return Split(kind, tuple(Fold(test, margin) for test in deal(held, folds, seed)))
    by_run = [windows for _, windows in _runs_of_windows(recordings, places, window)]
    blocks = (tuple(_blocks(by_run, fold, folds)) for fold in range(min(folds, max(map(len, by_run)))))
    return Split("blocks", tuple(Fold(test, gap) for test in blocks))


def split_time(
    recordings: Sequence[Recording], window: int, folds: int | None = None, seed: int = 0
) -> Split:
    """Train on the past and test on what follows, as in use.

    The first half of the time is never tested. The folds share out the rest, each trained on all before it.
    """
    folds = _fold_count(folds, DEFAULT_FOLDS, least=1)
    places = _measured(recordings)
    if untimed := [
        recordings[place].origin for place in places if recordings[place].times is None and places[1:]
    ]:
        raise InputError(f"--split time puts the recordings in order, and {untimed[0]} has no times.")
    ticks = {place: recordings[place].ticks() for place in places}
    distinct = np.unique(np.concatenate(list(ticks.values())))
    cuts = distinct[(np.linspace(0.5, 1, folds + 1)[:-1] * len(distinct)).astype(int)]
    rows = {place: [*np.searchsorted(times, cuts).tolist(), len(times)] for place, times in ticks.items()}

    def spans(begin: int, end: int) -> tuple[RowRange, ...]:
        return tuple(
            RowRange(place, edges[begin], edges[end])
            for place, edges in rows.items()
            if edges[begin] < edges[end]
        )

    return Split(
        "time",
        tuple(Fold(spans(n, n + 1), unseen=spans(n + 1, folds)) for n in range(folds) if spans(n, n + 1)),
    )


def split_assets(
    recordings: Sequence[Recording], window: int, folds: int | None = None, seed: int = 0
) -> Split:
    """Hold out whole assets. Each joins the fleet as a newcomer would: by `adapt`, with its first weeks."""
    folds, places = _fold_count(folds, DEFAULT_FOLDS, least=2), _measured(recordings)
    if len(places) <= folds:
        raise InputError(
            f"--split assets needs more assets than its {folds} folds, and there are {len(places)}."
        )
    held = {
        place: _states_in(recordings[place], RowRange(place, 0, len(recordings[place])), window)
        for place in places
    }
    known = {place: len(recordings[place]) // _KNOWN_PART for place in places}
    return Split(
        "assets",
        tuple(
            Fold(
                tuple(RowRange(place, known[place], len(recordings[place])) for place in hand),
                adapted=tuple(RowRange(place, 0, known[place]) for place in hand),
            )
            for hand in deal(held, folds, seed)
        ),
    )


def split_windows(
    recordings: Sequence[Recording], window: int, folds: int | None = None, seed: int = 0
) -> Split:
    """The paper's protocol: a random tenth of each state's windows is the test set of every fold."""
    folds = _fold_count(folds, PAPER_FOLDS, least=1)
    by_state: dict[str, list[RowRange]] = {}
    for state, windows in _runs_of_windows(recordings, _testable(recordings, window), window):
        by_state.setdefault(state, []).extend(windows)
    random, test = np.random.default_rng(seed), []
    for windows in by_state.values():
        count = min(max(round(PAPER_TEST_SHARE * len(windows)), 1), len(windows) - 1)
        test += [windows[place] for place in random.permutation(len(windows))[:count]]
    return Split("windows", (Fold(tuple(sorted(test))),) * folds)


def rows_in(
    recordings: Sequence[Recording], spans: Iterable[RowRange], margin: int = 0
) -> dict[int, np.ndarray]:
    """For each recording that the spans touch, a mask of their rows and `margin` more on each side."""
    rows: dict[int, np.ndarray] = {}
    for place, first, stop in sorted(spans):
        if place not in rows:
            rows[place] = np.zeros(len(recordings[place]), dtype=bool)
        rows[place][max(first - margin, 0) : stop + margin] = True
    return rows


def _fold_count(asked: int | None, default: int, least: int) -> int:
    if asked is not None and asked < least:
        raise InputError(f"--folds is {asked}. This split needs at least {least}.")
    return asked or default


def _gap(recordings: Sequence[Recording], window: int) -> int:
    """Two windows, or as little as half of one where more would leave little of an event to learn from."""
    lengths = [event.last + 1 - event.first for recording in recordings for event in recording.events]
    return int(np.clip(np.median(lengths) / 10, window / 2, 2 * window))


def _measured(recordings: Sequence[Recording]) -> list[int]:
    """The places of the measured recordings, or of all if every one is generated."""
    return [place for place, recording in enumerate(recordings) if not recording.generated] or list(
        range(len(recordings))
    )


def _testable(recordings: Sequence[Recording], window: int) -> list[int]:
    places = _measured(recordings)
    states = {state for state, _ in _runs_of_windows(recordings, places, window)}
    if not states - {NORMAL, UNKNOWN}:
        raise InputError(
            f"No logged fault fills a window of {window} rows, so there is nothing to score. "
            "Give the faults with --events or --label, choose a shorter --window, or count false "
            "alarms with --split time."
        )
    return places


def runs(recording: Recording) -> Iterator[tuple[int, int, str]]:
    """The half-open ranges of rows in one state, with no break in time."""
    states = recording.states()
    edges = {0, *(stop for _, stop in recording.stretches())}
    edges.update((np.flatnonzero(states[1:] != states[:-1]) + 1).tolist())
    return ((first, stop, states[first]) for first, stop in pairwise(sorted(edges)))


def _runs_of_windows(
    recordings: Sequence[Recording], places: list[int], window: int
) -> Iterator[tuple[str, list[RowRange]]]:
    """Each run's state and windows, which are cut without overlap from the first row after a break."""
    for place in places:
        beginnings, origin = {first for first, _ in recordings[place].stretches()}, 0
        for first, stop, state in runs(recordings[place]):
            origin = first if first in beginnings else origin
            if starts := range(first + (origin - first) % window, stop - window + 1, window):
                yield state, [RowRange(place, start, start + window) for start in starts]


def _around_events(place: int, recording: Recording) -> list[RowRange]:
    """A recording cut halfway between its events."""
    events = sorted(recording.events, key=lambda event: event.first)
    cuts = [(one.last + 1 + following.first) // 2 for one, following in pairwise(events)]
    return [RowRange(place, first, stop) for first, stop in pairwise([0, *cuts, len(recording)])]


def _states_in(recording: Recording, span: RowRange, window: int) -> set[str]:
    """The states that have a window's worth of rows in the span."""
    rows: Counter[str] = Counter()
    for event in recording.events:
        rows[event.fault] += max(min(event.last + 1, span.stop) - max(event.first, span.first), 0)
    rows[NORMAL] = span.stop - span.first - rows.total()
    return {state for state, count in rows.items() if count >= window}


def _repeats_most_states(parts: list[set[str]]) -> bool:
    counts = Counter(state for states in parts for state in states - {UNKNOWN})
    healthy = counts.pop(NORMAL, 0)
    return healthy != 1 and 2 * sum(count > 1 for count in counts.values()) >= max(len(counts), 1)


def deal(parts: Mapping[Part, set[str]], folds: int, seed: int) -> list[tuple[Part, ...]]:
    """Give each part, rarest first, to the fold that has least of its states."""
    counts = Counter(state for states in parts.values() for state in states)
    rarest_first = {part: sorted((counts[s], s) for s in states) for part, states in parts.items()}
    listed = list(parts)
    shuffled = [listed[place] for place in np.random.default_rng(seed).permutation(len(listed))]
    hands: list[list[Part]] = [[] for _ in range(min(folds, len(parts)))]
    dealt: Counter[tuple[int, str]] = Counter()
    for part in sorted(shuffled, key=lambda part: rarest_first[part][0]):
        loads = [([dealt[n, s] for _, s in rarest_first[part]], len(hand)) for n, hand in enumerate(hands)]
        lightest = loads.index(min(loads))
        hands[lightest].append(part)
        dealt.update((lightest, state) for state in parts[part])
    return [tuple(sorted(hand)) for hand in hands]


def _blocks(by_run: list[list[RowRange]], fold: int, folds: int) -> Iterator[RowRange]:
    """The fold's share of each run, so that every fold has some of every state."""
    for windows in by_run:
        if len(share := np.array_split(np.arange(len(windows)), folds)[fold]):
            yield windows[share[0]]._replace(stop=windows[share[-1]].stop)


def _blanked(recording: Recording, hidden: np.ndarray) -> Recording:
    values = np.where(hidden[:, None], np.nan, recording.values)
    events = tuple(event for event in recording.events if not hidden[event.first : event.last + 1].all())
    return replace(recording, values=values, events=events, logged=None)
