"""Playing recordings into the service, each as a stream of its own."""

import logging
import threading
from collections.abc import Sequence
from concurrent.futures import Future

from faultgraph.data import Recording
from faultgraph.live.intake import Busy, Intake, Receipts
from faultgraph.live.service import stream_name
from faultgraph.register.lines import as_json

_PAUSE_S = 0.25
_MOST_READINGS = 20_000  # in one batch
_log = logging.getLogger(__name__)


class Replay:
    """Sends `speed` rows of each recording a second; by default, a window's length."""

    def __init__(self, intake: Intake, recordings: Sequence[Recording], speed: float | None = None) -> None:
        model = intake.service.model
        self._intake, self._speed = intake, speed or model.window
        self._most_rows = _MOST_READINGS // (len(model.sensors.names) + 1)
        self._recordings = [model.sensors.conform(recording, model.fleet) for recording in recordings]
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
            sent = [self._send(recording, first, size) for recording in playing]
            first, before, playing = first + size, playing, []
            for recording, result in zip(before, sent, strict=True):
                while not (result and result.done()):
                    if self._stop.wait(0.002):
                        return
                outcome = result.exception() or result.result()[stream_name(recording.name)]
                if isinstance(outcome, Exception):
                    _log.warning("%s cannot be replayed: %s", recording.origin, outcome)
                elif first < len(recording):
                    playing.append(recording)
        if not playing:
            _log.info("The replay has ended.")

    def _send(self, recording: Recording, first: int, size: int) -> Future[Receipts] | None:
        while not self._stop.is_set():
            try:
                return self._intake.submit(
                    stream_name(recording.name), _rows(recording, first, size), patient=True
                )
            except Busy:
                self._stop.wait(_PAUSE_S)
        return None


def _rows(recording: Recording, first: int, size: int) -> bytes:
    values = recording.values[first : first + size]
    times = range(first, first + len(values)) if recording.times is None else recording.times[first:][:size]
    names, lines = ("time", *recording.sensors), zip(times, values.tolist(), strict=True)
    return as_json([dict(zip(names, (time, *row), strict=True)) for time, row in lines])
