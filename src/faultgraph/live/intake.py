"""The queue before the service. All that waits is taken together: one model call and one write to disk."""

import logging
import threading
import time
from collections import deque
from concurrent.futures import Future
from itertools import islice
from typing import NamedTuple

from prometheus_client import Histogram

from faultgraph.errors import FaultgraphError, InputError
from faultgraph.live.limits import MAX_BYTES, MAX_WAITING_BYTES
from faultgraph.live.messages import by_stream, decoded, tag_message
from faultgraph.live.service import Message, Service
from faultgraph.register.admission import Receipt
from faultgraph.register.state import StateError

Receipts = dict[str, Receipt | Exception]  # by stream

_TICK_S, _RETRY_S = 0.25, 0.5
_OVERHEAD_BYTES = 1_000  # what a job takes beside its rows
_BUCKETS_S = 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 1.5, 2, 3, 4, 5, 7.5, 10, 12.5, 15, 20, 60
_log = logging.getLogger(__name__)


class Busy(FaultgraphError):
    """Rows come faster than they are answered."""


class _Job(NamedTuple):
    stream: str | None  # None where the message names its streams
    tag: str | None
    body: bytes
    patient: bool
    came: float
    result: Future[Receipts]

    @property
    def size(self) -> int:
        return len(self.body) + _OVERHEAD_BYTES

    def messages(self) -> list[Message]:
        if self.stream is None:
            return list(by_stream(decoded(self.body)).items())
        return [(self.stream, tag_message(self.tag, self.body) if self.tag else decoded(self.body))]


class Intake:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.waiting_bytes = 0
        self.delay = Histogram(
            "faultgraph_delay_seconds", "From a batch's arrival to its receipt.", registry=None
        )
        self.answer_delay = Histogram(
            "faultgraph_answer_delay_seconds",
            "From a window's last row to its answer.",
            buckets=_BUCKETS_S,
            registry=None,
        )
        service.on_answered = self.answer_delay.observe
        self._jobs: deque[_Job] = deque()
        self._closing = False
        self._news = threading.Condition()
        self._worker = threading.Thread(target=self._work, name="intake", daemon=True)
        self._worker.start()

    def submit(
        self, stream: str | None, body: bytes, tag: str | None = None, patient: bool = False
    ) -> Future[Receipts]:
        """Queue a JSON message. A sender that cannot send again is `patient`: its rows stay in the queue,
        in their order, for as long as the state cannot be written. A full queue raises `Busy`.
        """
        job = _Job(stream, tag, body, patient, time.monotonic(), Future())
        job.result.set_running_or_notify_cancel()  # a sender who hangs up cannot take the rows back
        with self._news:
            if self.waiting_bytes >= MAX_WAITING_BYTES or self._closing:
                raise Busy("The service is behind with its rows. Send these again in a moment.")
            self.waiting_bytes += job.size
            self._jobs.append(job)
            self._news.notify()
        return job.result

    def close(self) -> None:
        """Finish what waits."""
        with self._news:
            self._closing = True
            self._news.notify()
        self._worker.join()

    def _work(self) -> None:
        next_tick = 0.0
        while self._jobs or not self._closing:
            if jobs := self._next_jobs():
                self._take(jobs)
            if self._jobs_are_stuck():
                continue
            try:
                self.service.catch_up()
                if time.monotonic() >= next_tick:
                    self.service.tick()
                    next_tick = time.monotonic() + _TICK_S
            except StateError:
                time.sleep(_RETRY_S)
            except Exception:
                _log.exception("The work that falls due by the clock failed")
                next_tick = time.monotonic() + _TICK_S

    def _jobs_are_stuck(self) -> bool:
        return bool(self._jobs) and "state" in self.service.problems

    def _next_jobs(self) -> list[_Job]:
        jobs, size = [], 0
        with self._news:
            self._news.wait_for(lambda: self._jobs or self._closing or self.service.due_streams, _TICK_S)
            while self._jobs and size < MAX_BYTES:
                jobs.append(self._jobs.popleft())
                size += jobs[-1].size
            self.waiting_bytes -= size
        return jobs

    def _take(self, jobs: list[_Job]) -> None:
        readable = []
        for job in jobs:
            try:
                readable.append((job, job.messages()))
            except InputError as error:
                self.service.counts["refused"] += 1
                job.result.set_exception(error)
        try:
            results = iter(
                self.service.receive(
                    [m for _, messages in readable for m in messages],
                    lambda: len(jobs) > 1 or bool(self._jobs),
                )
            )
        except StateError as error:
            self._put_back([job for job, _ in readable], error)
            return
        now = time.monotonic()
        for job, messages in readable:
            self.delay.observe(now - job.came)
            job.result.set_result(
                {
                    name: result
                    for (name, _), result in zip(messages, islice(results, len(messages)), strict=True)
                }
            )

    def _put_back(self, jobs: list[_Job], error: StateError) -> None:
        with self._news:
            jobs += self._jobs
            self._jobs = deque(job for job in jobs if job.patient and not self._closing)
            self.waiting_bytes = sum(job.size for job in self._jobs)
            given_up = [job for job in jobs if not job.patient or self._closing]
        for job in given_up:
            job.result.set_exception(error)
        time.sleep(_RETRY_S * (not self._closing))
