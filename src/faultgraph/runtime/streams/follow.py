"""One asset's recordings through the engine, into its windows and statements."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from faultgraph.data import UNFAMILIAR, Recording, concatenate, join_histories, match_sensors
from faultgraph.data.clock import Clock, clock_of
from faultgraph.data.histories import chains
from faultgraph.runtime.alarms.alarm import PROBLEM_OF
from faultgraph.runtime.alarms.statement import Statement, is_suspect, statements
from faultgraph.runtime.explaining.volumes import Volumes, volumes
from faultgraph.runtime.explaining.waste import Waste, waste
from faultgraph.runtime.model import Answers, Model
from faultgraph.runtime.screening.screen import Trouble
from faultgraph.runtime.screening.spells import find_spells
from faultgraph.runtime.streams.stream import Finding, Stream, answer

_DECIMALS = 6


class Chain(NamedTuple):
    """Recordings that follow on from each other, as one."""

    recording: Recording  # conformed to the model
    parts: Sequence[Recording]  # its files in order of time
    absent: tuple[str, ...] = ()  # the sensors that it has no column for


class Answered(NamedTuple):
    """Some windows of one asset, in order."""

    start: np.ndarray  # ticks
    end: np.ndarray
    answers: Answers

    def between(self, first: int, last: int) -> "Answered":
        """Those that end in that time."""
        chosen = (self.end >= first) & (self.end <= last)
        return Answered(
            self.start[chosen], self.end[chosen], Answers(*(part[chosen] for part in self.answers))
        )

    def columns(self, model: Model) -> dict[str, np.ndarray]:
        """Those of windows.csv from `start` on, and each window's `strength`, above 1 where it is faulty."""
        answers = self.answers
        probabilities = zip(model.probable, answers.probabilities.round(_DECIMALS).T, strict=True)
        return {
            "start": self.start,
            "end": self.end,
            "fault": answers.fault,
            "confidence": answers.confidence.round(_DECIMALS),
            **{f"p_{state}": column for state, column in probabilities},
            "strength": answers.strength.round(_DECIMALS),
        }

    def unfamiliar(self) -> Counter[bool]:
        """Those windows, by whether it was their context."""
        return Counter((self.answers.beyond[self.answers.fault == UNFAMILIAR] > 0).tolist())


class Failure(NamedTuple):
    """A spell in which a sensor was dead, frozen or implausible."""

    sensor: str
    trouble: Trouble
    start: int
    end: int
    windows: int

    @property
    def problem(self) -> str:
        return PROBLEM_OF[self.trouble].removeprefix("sensor_")


class Followed(NamedTuple):
    """What was found of one asset, or of one chain of recordings."""

    name: str
    clock: Clock
    files: Sequence[tuple[int, str]]  # each one's first tick and name, in order
    windows: dict[str, np.ndarray]  # see `Answered.columns`
    statements: list[Statement]
    failures: list[Failure]
    unfamiliar: Counter[bool]
    volumes: Volumes | None
    recording: Recording | None
    last_seen: int | None  # the tick of its last row
    latest: tuple[int, str] | None  # the end and the answer of its last window
    suspect: bool  # whether it ends in evidence of a fault, too little for an alarm
    wastes: Sequence[Waste] = ()  # one for each statement

    def file_at(self, ticks: np.ndarray | int) -> np.ndarray:
        """A window or an alarm goes by the file that it starts in."""
        names = np.array([name for _, name in self.files] or [self.name], object)
        return names[np.searchsorted([first for first, _ in self.files[1:]], ticks, "right")]


def histories(model: Model, recordings: Sequence[Recording], allow_missing: bool) -> list[Chain]:
    """In a fleet each asset is a chain. Otherwise files that follow on from each other are one."""
    recordings = join_histories(recordings)
    found = [[recording] for recording in recordings] if model.fleet else chains(recordings)
    return [_conformed(model, parts, allow_missing) for parts in found]


def absent_from(model: Model, recording: Recording) -> tuple[str, ...]:
    columns = match_sensors(model.sensors.names, recording.sensors)
    return tuple(name for name, column in zip(model.sensors.names, columns, strict=True) if column is None)


def is_excused(model: Model, asset: str, absent: Sequence[str]) -> bool:
    """An asset needs no column for a sensor that it does not have, and a fleet's newcomer may lack any."""
    used, names = model.asset(asset).screen.used, model.sensors.names
    return (model.fleet and asset not in model.assets) or not any(used[names.index(name)] for name in absent)


def follow(
    model: Model,
    chain: Chain,
    stride: int,
    threads: int = 1,
    progress: Callable[[int], None] = lambda rows: None,
    unanswered: int = 0,
) -> Followed:
    """Windows that end in the first `unanswered` rows are passed over. Later ones look back on them."""
    recording, ticks = chain.recording, chain.recording.ticks()
    stream, findings = Stream.of(model, recording, stride), []
    if unanswered:
        earlier = stream.take(model, ticks[:unanswered], recording.values[:unanswered], heeded=False)
        deque(answer(model, earlier), maxlen=0)
    stream.absent = chain.absent
    for finding in answer(
        model, stream.take(model, ticks[unanswered:], recording.values[unanswered:]), threads
    ):
        findings.append(finding)
        progress(len(finding.end) * stride)
    windows = joined(model, findings)
    said = statements(model, stream, [alarm for finding in findings for alarm in finding.ended])
    return Followed(
        recording.name,
        clock_of(recording.times),
        [(int(part.ticks()[:1].sum()), part.name) for part in chain.parts],
        windows.columns(model),
        said,
        list(failures(model, recording, windows)),
        windows.unfamiliar(),
        volumes(model.sensors, recording),
        recording,
        int(ticks[-1]) if len(ticks) else None,
        (int(windows.end[-1]), windows.answers.fault[-1]) if len(windows.end) else None,
        is_suspect(stream),
        [waste(model, recording, statement) for statement in said],
    )


def joined(model: Model, findings: Sequence[Finding]) -> Answered:
    """The windows of one stream's findings."""
    if len(findings) == 1:
        return Answered(findings[0].start, findings[0].end, findings[0].answers)
    none = Answered(np.empty(0, np.int64), np.empty(0, np.int64), model.no_answers())
    starts, ends, answers = zip(
        none, *((part.start, part.end, part.answers) for part in findings), strict=True
    )
    return Answered(
        np.concatenate(starts),
        np.concatenate(ends),
        Answers(*map(np.concatenate, zip(*answers, strict=True))),
    )


def failures(model: Model, recording: Recording, windows: Answered) -> Iterator[Failure]:
    """Those that some window was answered without."""
    if not windows.answers.failed.any():
        return
    screen, ticks = model.asset(recording.name).screen, recording.ticks()
    for spell in find_spells(
        screen.whole(model.sensors.with_rates(recording)), screen.used, model.window // 2 + 1
    ):
        start, end = int(ticks[spell.first]), int(ticks[spell.last])
        during = windows.answers.failed[(windows.end >= start) & (windows.start <= end)]
        for sensor in spell.sensors:
            if count := int(during[:, sensor].sum()):
                yield Failure(model.sensors.names[sensor], spell.trouble, start, end, count)


def _conformed(model: Model, parts: list[Recording], allow_missing: bool) -> Chain:
    whole = concatenate(parts)
    absent = absent_from(model, whole)
    return Chain(
        model.sensors.conform(whole, allow_missing or is_excused(model, whole.name, absent)), parts, absent
    )
