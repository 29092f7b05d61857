"""The service's figures for Prometheus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from prometheus_client import ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from faultgraph.live.intake import Intake
from faultgraph.live.status import STATES, StreamStatus
from faultgraph.register.admission import OUTCOMES


@dataclass
class Metrics(Collector):
    intake: Intake
    streams: Sequence[StreamStatus]
    unsent: int  # alarms

    def collect(self) -> Iterator[Metric]:
        counts = self.intake.service.counts
        rows = CounterMetricFamily("faultgraph_rows", "Rows that came, by outcome.", labels=["outcome"])
        for outcome in OUTCOMES:
            rows.add_metric([outcome], counts[outcome])
        yield rows
        yield CounterMetricFamily(
            "faultgraph_refused_batches", "Batches that were refused.", counts["refused"]
        )
        yield CounterMetricFamily("faultgraph_windows", "Windows answered.", counts["windows"])
        yield CounterMetricFamily("faultgraph_alarms", "Alarms raised.", counts["alarms"])
        yield GaugeMetricFamily("faultgraph_waiting_bytes", "Rows in the queue.", self.intake.waiting_bytes)
        yield GaugeMetricFamily("faultgraph_unsent_alarms", "Messages not yet delivered.", self.unsent)
        due = self.intake.service.due_streams
        yield GaugeMetricFamily("faultgraph_due_streams", "Streams whose windows wait for an answer.", due)
        problems = len(self.intake.service.problems)
        yield GaugeMetricFamily("faultgraph_problems", "Those that /health tells of.", problems)
        yield from self._of_streams()
        yield from self.intake.delay.collect()
        yield from self.intake.answer_delay.collect()
        yield from ProcessCollector(registry=None).collect()

    def _of_streams(self) -> Iterator[Metric]:
        states = GaugeMetricFamily("faultgraph_streams", "Streams in each state.", labels=["state"])
        for state in STATES:
            states.add_metric([state], sum(stream.state == state for stream in self.streams))
        silence = GaugeMetricFamily("faultgraph_silent_seconds", "Since the last new row.", labels=["stream"])
        alarms = GaugeMetricFamily("faultgraph_open_alarm", "1 for each.", labels=["stream", "fault"])
        for stream in self.streams:
            silence.add_metric([stream.name], stream.silent_s)
            if stream.fault:
                alarms.add_metric([stream.name, stream.fault], 1)
        yield from (states, silence, alarms)
