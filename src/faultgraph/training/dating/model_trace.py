"""An asset's trace from a fitted model, whose features are the measures. It needs no healthy time."""

from collections.abc import Sequence

import numpy as np

from faultgraph.data import Recording
from faultgraph.data.windows import cut_windows
from faultgraph.runtime.baselines.summaries import LEVEL, SPREAD
from faultgraph.runtime.detection.shapes import softened
from faultgraph.runtime.model import Model, spans_of
from faultgraph.training.dating.traces import (
    LEVEL_CHANNELS,
    SCATTER_CHANNELS,
    Trace,
    centred_in_periods,
    periods_of,
)


@np.errstate(all="ignore")
def model_trace(
    model: Model, asset: str, recordings: Sequence[Recording], doubted: Sequence[np.ndarray]
) -> Trace | None:
    """`doubted` marks each recording's rows that may not be healthy. None if no window fits."""
    long_enough = [
        number
        for number, recording in enumerate(recordings)
        if any(end - first >= model.window for first, end in recording.stretches())
    ]
    if not long_enough:
        return None
    windows = cut_windows([recordings[number] for number in long_enough], model.window)
    spans = spans_of(windows, asset, model.sensors, model.span)
    features = np.concatenate([model.see(batch).features for batch in spans])[:, : model.layout.terms.signals]
    places = [model.features.place(channel, LEVEL) for channel in LEVEL_CHANNELS]
    places += [model.features.place(channel, SPREAD) for channel in SCATTER_CHANNELS]
    scores = np.sinh(np.nan_to_num(features[:, :, places])).swapaxes(1, 2).reshape(len(features), -1)

    recording = np.array(long_enough)[windows.recording]
    first = np.cumsum([0, *map(len, recordings)])[recording] + windows.start  # among all recordings' rows
    ticks = np.concatenate([part.ticks() for part in recordings])
    doubted_so_far = np.append(0, np.concatenate(doubted).cumsum())
    trusted = doubted_so_far[first] == doubted_so_far[first + model.window]
    weight = np.ones_like(scores)
    healthy = centred_in_periods(scores, weight, periods_of(trusted), trusted)[trusted]
    last = first + model.window - 1
    return Trace(recording, ticks[first], ticks[last], softened(scores), weight, softened(healthy), True)
