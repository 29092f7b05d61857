"""What has changed since a daily job's last run."""

from collections.abc import Sequence
from typing import NamedTuple

from faultgraph.report.alarms import ShownAlarm


class Headlines(NamedTuple):
    """Alarms by their `status`, the most urgent first."""

    new: list[ShownAlarm]
    ended: list[ShownAlarm]
    standing: list[ShownAlarm]


def news_of(alarms: Sequence[ShownAlarm]) -> Headlines:
    """A fleet event stands for the members that have its status. A false alarm no longer stands."""
    statuses, news = {alarm.number: alarm.line["status"] for alarm in alarms}, Headlines([], [], [])
    for alarm in alarms:
        status = alarm.line["status"]
        if statuses.get(alarm.record.event or 0) != status and not (
            status == "standing" and alarm.record.false
        ):
            getattr(news, status).append(alarm)
    return news
