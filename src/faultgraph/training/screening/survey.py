"""What training will make of a long history: its operating modes, and what it will set aside."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import Recording
from faultgraph.data.findings import LogFinding
from faultgraph.parallel import Progress, one_thread_each
from faultgraph.runtime.baselines.terms import LAGS, Terms
from faultgraph.runtime.model import ANY_ASSET
from faultgraph.runtime.sensors import Sensors
from faultgraph.training.baselines.assets import FittedAssets, Shared, fit_assets, see
from faultgraph.training.baselines.layout import choose_features
from faultgraph.training.dating.review import Reviewed, review_log
from faultgraph.training.examples import in_folds, label_windows
from faultgraph.training.notes import suspect_stretches
from faultgraph.training.screening.inspecting import Trainable
from faultgraph.training.settings import Settings

_ROWS_AT_ONCE = 20_000


class Suspect(NamedTuple):
    """Supposedly healthy time that is unlike the rest, and may be a fault that nobody logged."""

    recording: str
    start: pd.Timestamp
    end: pd.Timestamp
    sensor: str  # that departs most


@dataclass(frozen=True)
class Survey:
    """Empty unless there are weeks of healthy history."""

    searched: bool = False
    modes: Sequence[str] = ()  # what sets each apart
    mode_of_row: dict[str, pd.Series] = field(default_factory=dict)  # by recording; the times are the index
    suspects: Sequence[Suspect] = ()  # the longest first
    log: Sequence[LogFinding] = ()  # what becomes of each logged event, also in short runs
    log_notes: Sequence[str] = ()


def survey(trainable: Trainable, settings: Settings, progress: Progress) -> Survey:
    """Fits the baselines as training does, and no scorer."""
    recordings, log, notes, _ = reviewed_log(trainable, settings, progress)
    surveyed = _survey(trainable, recordings, settings, progress)
    return replace(surveyed, log=log, log_notes=notes)


def reviewed_log(trainable: Trainable, settings: Settings, progress: Progress) -> Reviewed:
    sensors, pace, history = trainable
    with one_thread_each():
        return review_log(sensors, history.recordings, pace, settings, progress)


def _survey(
    trainable: Trainable, recordings: list[Recording], settings: Settings, progress: Progress
) -> Survey:
    sensors, pace, history = trainable
    if not pace.seasonal:
        return Survey()
    with one_thread_each(), np.errstate(all="ignore"):
        features = choose_features(pace)
        examples = label_windows(recordings, pace.window, pace.window, settings.fleet)
        fitted = fit_assets(
            sensors, features, in_folds(examples, True, settings.seed), pace, history.screens, {}, progress
        )
        suspects = _suspects(Shared(sensors, features, fitted.layout), fitted)
        if not fitted.layout.terms.switches:
            return Survey(True, suspects=suspects)
        modes = {}
        for recording in recordings:
            asset = fitted.assets.get(recording.name) or fitted.assets[ANY_ASSET]
            modes[recording.name] = _modes(sensors, asset.baselines[0].relations.terms, recording)
    return Survey(True, fitted.layout.mode_names, modes, suspects)


def _suspects(shared: Shared, fitted: FittedAssets) -> list[Suspect]:
    found, names = [], shared.sensors.signal_names
    for places in suspect_stretches(fitted.suspects):
        stretch = fitted.suspects[places]
        recording, starts = stretch.windows.recordings[stretch.windows.recording[0]], stretch.windows.start
        assert recording.times is not None
        features = see(shared, fitted.assets[stretch.table["asset"].iloc[0]], stretch).unwidened
        departure = np.square(np.nan_to_num(features)).mean(axis=(0, 2))
        start, end = recording.times[[starts[0], starts[-1] + stretch.windows.length - 1]]
        found.append(Suspect(recording.name, start, end, names[int(departure.argmax())]))
    return sorted(found, key=lambda suspect: suspect.start - suspect.end)


def _modes(sensors: Sensors, terms: Terms, recording: Recording) -> pd.Series:
    """NaN for a row without readings."""
    bare, parts = terms.but(context=(), rhythm=None, memory=0), []  # no switch reads the other terms
    for first in range(0, len(recording), _ROWS_AT_ONCE):
        signals = sensors.signals(recording.values[max(first - LAGS, 0) : first + _ROWS_AT_ONCE])
        found, missing = bare(signals[None], np.zeros(1), len(signals))
        parts.append(np.where(missing[0].all(axis=1), np.nan, bare.modes(found[0]))[min(first, LAGS) :])
    return pd.Series(np.concatenate(parts), recording.times)
