"""Playing recordings into the service, each as a stream of its own."""

import json
import logging
import re
import threading
from collections.abc import Sequence

import numpy as np
import pandas as pd

from faultgraph.data import Recording
from faultgraph.live.history import moments
from faultgraph.live.intake import Intake
from faultgraph.live.limits import MAX_NAME

_PAUSE_S = 0.25
_MOST_READINGS = 20_000  # in one batch
_log = logging.getLogger(__name__)


class Replay:
    """Sends `speed` rows of each recording a second; by default, a window's length."""

    def __init__(self, intake: Intake, recordings: Sequence[Recording], speed: float | None = None) -> None:
        model = intake.service.model
        self._intake, self._speed = intake, speed or model.window
        self._most_rows = _MOST_READINGS // (len(model.sensors.names) + 1)
        self._recordings = [model.sensors.conform(recording) for recording in recordings]
        self._stop = threading.Event()
        self._player = threading.Thread(target=self._play, name="replay", daemon=True)
        self._player.start()

    def close(self) -> None:
        self._stop.set()
        self._player.join()

    def _play(self) -> None:
        size = min(max(1, round(self._speed * _PAUSE_S)), self._most_rows)
        playing, first = self._recordings, 0
        while playing and not self._stop.wait(size / self._speed):
            sent = [self._intake.submit(_stream_name(r), _rows(r, first, size), wait=True) for r in playing]
            first, before, playing = first + size, playing, []
            for recording, result in zip(before, sent, strict=True):
                if error := result.exception():
                    _log.warning("%s cannot be replayed: %s", recording.origin, error)
                elif first < len(recording):
                    playing.append(recording)
        if not playing:
            _log.info("The replay has ended.")


def _stream_name(recording: Recording) -> str:
    return re.sub(r"^\W|[^\w .()-]", "_", recording.name)[:MAX_NAME]


def _rows(recording: Recording, first: int, size: int) -> bytes:
    rows = np.arange(first, min(first + size, len(recording)))
    names = "time", *recording.sensors
    lines = zip(moments(recording, rows), recording.values[rows].tolist(), strict=True)
    batch = [dict(zip(names, (time, *values), strict=True)) for time, values in lines]
    return json.dumps(batch, default=pd.Timestamp.isoformat).encode()
