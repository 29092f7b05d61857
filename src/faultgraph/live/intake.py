"""The queue before the service. All that waits is taken together: one model call and one write to disk."""

import json
import queue
import threading
import time
from concurrent.futures import Future
from typing import Any, NamedTuple

from prometheus_client import Histogram

from faultgraph.errors import FaultgraphError, InputError
from faultgraph.live.limits import MAX_BYTES, MAX_WAITING_BYTES, check_bytes
from faultgraph.live.service import Receipt, Service


class Busy(FaultgraphError):
    """Rows come faster than they are answered."""


class _Job(NamedTuple):
    name: str
    body: bytes
    came: float
    result: Future[Receipt]


class Intake:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.waiting_bytes = 0
        self.delay = Histogram(
            "faultgraph_delay_seconds", "From a batch's arrival to its answers on disk.", registry=None
        )
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._room = threading.Condition()
        self._worker = threading.Thread(target=self._work, name="intake", daemon=True)
        self._worker.start()

    def submit(self, name: str, body: bytes, wait: bool = False) -> Future[Receipt]:
        """Queue JSON rows for a stream. If the queue is full, `wait` for room or raise `Busy`."""
        job = _Job(name, body, time.monotonic(), Future())
        job.result.set_running_or_notify_cancel()  # a sender who hangs up cannot take the rows back
        with self._room:
            if not self._room.wait_for(lambda: self.waiting_bytes < MAX_WAITING_BYTES, None if wait else 0):
                raise Busy("The service is behind with its rows. Send these again in a moment.")
            self.waiting_bytes += len(body)
        self._jobs.put(job)
        return job.result

    def close(self) -> None:
        """Finish what waits."""
        self._jobs.put(None)
        self._worker.join()

    def _work(self) -> None:
        jobs: list[_Job] = []
        size = 0
        while job := self._jobs.get():
            jobs.append(job)
            size += len(job.body)
            if self._jobs.empty() or size >= MAX_BYTES:
                self._take(jobs)
                with self._room:
                    self.waiting_bytes -= size
                    self._room.notify_all()
                jobs, size = [], 0
        self._take(jobs)

    def _take(self, jobs: list[_Job]) -> None:
        readable, deliveries = [], []
        for job in jobs:
            try:
                deliveries.append((job.name, _decoded(job.body)))
                readable.append(job)
            except InputError as error:
                self.service.counts.update(refused=1)
                job.result.set_exception(error)
        try:
            results = self.service.receive(deliveries)
        except Exception as error:  # even the state cannot be read; the senders must not wait for ever
            results = [FaultgraphError(f"The service's state cannot be used ({error}).")] * len(readable)
        for job, result in zip(readable, results, strict=True):
            self.delay.observe(time.monotonic() - job.came)
            if isinstance(result, Exception):
                job.result.set_exception(result)
            else:
                job.result.set_result(result)


def _decoded(body: bytes) -> Any:
    check_bytes(len(body))
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The rows are not JSON: {error}. No row was taken.") from None
