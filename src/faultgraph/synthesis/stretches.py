"""Real recordings, cut into the healthy stretches and the examples of faults that generation builds on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.signal import savgol_filter

from faultgraph.data import NO_DATA, NORMAL, UNKNOWN, Event, Recording, match_sensors, unify
from faultgraph.data.splits import runs
from faultgraph.errors import InputError
from faultgraph.plant import Plant
from faultgraph.plant.recorded import healthy_runs, plant_names
from faultgraph.plant.signals.signal import UNTIMED_STEP_S
from faultgraph.simulation.episodes import episode_times, rounded
from faultgraph.synthesis.laying import SensorLimits
from faultgraph.synthesis.source import EpisodeDraft, Site

EPISODE_S = 4 * 3600
ROWS = (120, 720)  # the range of an episode's length, whatever the step
LEAST_ROWS = 10
MOST_EPISODES = 60  # of each state; more add time and little else
RECOVERY_S = 1800.0  # after a fault ends, the plant is not yet itself
SMOOTHING_S = 900.0  # what changes faster than this is noise
LEAST_SMOOTHING_ROWS = 5


class ShortHistory:
    """Episodes of a few hours, as a network and the papers' generators take them."""

    def __init__(self, plant: Plant, recordings: Sequence[Recording], rows: int | None = None) -> None:
        recordings = unify(recordings)
        self.sensors, self.step, self.units = recordings[0].sensors, recordings[0].step, recordings[0].units
        self.step_s = self.step.total_seconds() if self.step else UNTIMED_STEP_S
        self.rows = rows or int(np.clip(EPISODE_S / self.step_s, *ROWS))
        self.shows_noise = SMOOTHING_S / self.step_s >= LEAST_SMOOTHING_ROWS
        self._smoothing_rows = max(round(SMOOTHING_S / self.step_s), LEAST_SMOOTHING_ROWS)
        # A fault goes by the plant's spelling in here, and by the log's in what comes out.
        self.logged_names = logged_names(plant, recordings)
        self._faults = {theirs: ours for ours, theirs in self.logged_names.items()}

        by_state: dict[str, list[Recording]] = {}
        for recording in recordings:
            for episode in self._cut(recording):
                if np.isfinite(episode.values).any(axis=1).mean() > 0.5:
                    by_state.setdefault(episode.events[0].fault if episode.events else NORMAL, []).append(
                        episode
                    )
        if NORMAL not in by_state:
            raise InputError(
                f"The recordings have no healthy stretch of {LEAST_ROWS} rows to build on. "
                "Add a recording of healthy running."
            )
        healthy = by_state.pop(NORMAL)
        longest = max(len(episode.values) for episode in healthy)
        self.healthy = _thinned([episode for episode in healthy if len(episode.values) > longest / 2])
        self.examples = {fault: _thinned(examples) for fault, examples in by_state.items()}

        readings = pd.DataFrame(np.concatenate([episode.values for episode in self.healthy]))
        # A valve that never moves in health has a dead sensor, which the twin must not follow.
        self.plant_sensors = tuple(
            f"{name} (dead)"
            if values < 2 and name in plant.sensors and plant.sensors[name].measures == "opening"
            else name
            for name, values in zip(plant_names(plant, self.sensors), readings.nunique(), strict=True)
        )
        self._limits = SensorLimits.of_plant([plant.sensors.get(name) for name in self.plant_sensors])
        self.mean = readings.mean().fillna(0.0).to_numpy()
        least = 1e-3 * np.abs(self.mean) + 1e-9  # for a sensor that never moves
        self.spread = np.fmax(readings.std().to_numpy(), least)
        jitter = pd.DataFrame(
            np.concatenate([e.values - _smoothed(e.values, self._smoothing_rows) for e in self.healthy])
        )
        self.noise = np.fmax(jitter.std().to_numpy(), 0.01 * self.spread)

    def smoothed(self, values: np.ndarray) -> np.ndarray:
        """(row, sensor) without its gaps, and without its noise if the rows are close enough to tell."""
        return _smoothed(values, self._smoothing_rows) if self.shows_noise else filled(values)

    def healthy_drafts(self) -> list[EpisodeDraft]:
        return [as_draft(stretch, stretch.values) for stretch in self.healthy]

    def by_site(self) -> dict[Site, list[Recording]]:
        """The real episodes of each state and logged component."""
        episodes: dict[Site, list[Recording]] = {(NORMAL, None): self.healthy}
        for fault, examples in self.examples.items():
            for example in examples:
                episodes.setdefault((fault, example.events[0].component), []).append(example)
        return episodes

    def as_episode(self, draft: EpisodeDraft, number: int) -> Recording:
        """With the recordings' columns, and times of its own."""
        values = rounded(self._limits.within(draft.healthy + draft.departure))
        times = None if self.step is None else episode_times(number, self.rows, self.step)[: len(values)]
        return Recording(
            "generated", self.sensors, values, times, self.step, draft.events, self.units, generated=True
        )

    def _cut(self, recording: Recording) -> Iterator[Recording]:
        """Healthy stretches, and each fault's beginning with the healthy rows before it as its one event."""
        healthy = {end: first for first, end in healthy_runs(recording, round(RECOVERY_S / self.step_s))}
        for end, first in healthy.items():
            for start in range(first, end - LEAST_ROWS + 1, self.rows):
                yield recording[max(first, min(start, end - self.rows)) : end][: self.rows]
        components = {event.first: event.component for event in recording.events}
        for first, end, state in runs(recording):
            if state not in (NORMAL, UNKNOWN, NO_DATA) and end - first >= LEAST_ROWS:
                lead = min(first - healthy.get(first, first), self.rows // 2)
                example = recording[first - lead : end][: self.rows]
                event = Event(lead, len(example) - 1, self._faults.get(state, state), components.get(first))
                yield replace(example, events=(event,))


def as_draft(real: Recording, values: np.ndarray) -> EpisodeDraft:
    """Whole readings in the place of a real episode's, with no departure known."""
    return EpisodeDraft(values, np.zeros_like(values), real.events, (real.name,))


def logged_names(plant: Plant, recordings: Sequence[Recording]) -> dict[str, str]:
    """Each of the plant's fault modes as the recordings' log spells it."""
    logged = sorted({event.fault for recording in recordings for event in recording.events})
    places = zip(plant.fault_modes, match_sensors(list(plant.fault_modes), logged), strict=True)
    return {name: name if place is None else logged[place] for name, place in places}


def _thinned(episodes: list[Recording]) -> list[Recording]:
    return episodes[:: -(-len(episodes) // MOST_EPISODES)]


def filled(values: np.ndarray) -> np.ndarray:
    """(row, sensor) with its gaps bridged. A sensor with no reading at all stays NaN."""
    if np.isfinite(values).all():
        return values
    return pd.DataFrame(values).interpolate(limit_direction="both").to_numpy()


def _smoothed(values: np.ndarray, rows: int) -> np.ndarray:
    values, window = filled(values), min(rows, len(values) - 1) | 1
    return np.where(np.isnan(values), np.nan, savgol_filter(np.nan_to_num(values), window, 2, axis=0))


def stretched(values: np.ndarray, rows: int) -> np.ndarray:
    """(row, sensor) cut to `rows`, or run back and forth until it is that long."""
    return np.pad(values, ((0, max(rows - len(values), 0)), (0, 0)), mode="reflect")[:rows]
