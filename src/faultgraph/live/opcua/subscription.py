"""What a server publishes of the nodes that we subscribe to. Times are nanoseconds since 1970."""

import asyncio
import datetime as dt
from collections import defaultdict
from typing import Any, NamedTuple

from asyncua import Client, ua

from faultgraph.data.times import DAY, NO_TIME, SECOND
from faultgraph.errors import InputError
from faultgraph.live.opcua import nodes
from faultgraph.live.opcua.sampler import Change

_PUBLISHING_MS, _QUEUE = 500, 1_000  # the queue holds each node's changes between two publications
_SILENT_S = 20  # of a server that should be heard from every second
_EPOCH, _MICROSECOND = dt.datetime(1970, 1, 1, tzinfo=dt.UTC), dt.timedelta(microseconds=1)
_UNSET = 30 * 365 * DAY  # a clock that shows less was never set


class Item(NamedTuple):
    stream: str
    heading: str  # the sensor's name with the node's unit, as in a row that is posted
    node: ua.NodeId


class Subscription:
    def __init__(self, client: Client, items: list[Item]) -> None:
        self._client, self._items = client, items
        self._published: asyncio.Queue[ua.PublishResult] = asyncio.Queue()
        self._unheard = set(range(len(items)))  # whose first value has yet to come
        self._early: dict[str, list[Change]] = defaultdict(list)  # changes that came with the first values
        self._sequence = self._elapsed = 0
        self._now: int | None = None

    async def open(self, step: int) -> list[str]:
        """Gives the nodes that the server refuses."""
        server = self._client.uaclient
        wanted = ua.CreateSubscriptionParameters(_PUBLISHING_MS, 600, 1, 0, True, 0)
        made = await server.create_subscription(wanted, self._published.put_nowait)
        sampling_ms = min(step / 2e6, 2 * _PUBLISHING_MS)
        requests = [
            ua.MonitoredItemCreateRequest(
                ua.ReadValueId(item.node, ua.AttributeIds.Value),
                ua.MonitoringMode.Reporting,
                ua.MonitoringParameters(handle, sampling_ms, QueueSize=_QUEUE, DiscardOldest=True),
            )
            for handle, item in enumerate(self._items)
        ]
        results = await nodes.in_parts(
            lambda part: server.create_monitored_items(
                ua.CreateMonitoredItemsParameters(made.SubscriptionId, ua.TimestampsToReturn.Both, part)
            ),
            requests,
        )
        refused = {
            handle: result.StatusCode.name
            for handle, result in enumerate(results)
            if result.StatusCode.is_bad()
        }
        self._unheard -= refused.keys()
        return [f"{self._items[handle].node.to_string()} ({why})" for handle, why in refused.items()]

    async def first_values(self) -> dict[str, list[Change]]:
        found: dict[str, list[Change]] = defaultdict(list)
        while self._unheard and self._elapsed < _SILENT_S * SECOND:
            for handle, change in await self._notifications():
                (found if handle in self._unheard else self._early)[self._items[handle].stream].append(change)
                self._unheard.discard(handle)
        return found

    async def next(self) -> tuple[dict[str, list[Change]], int, int]:
        """With the time since subscribing and the present time, both by the server's clock."""
        changes, self._early = self._early, defaultdict(list)
        for handle, change in await self._notifications():
            changes[self._items[handle].stream].append(change)
        return changes, self._elapsed, self._now or 0

    async def _notifications(self) -> list[tuple[int, Change]]:
        found, more = [], True
        while more:
            async with asyncio.timeout(_SILENT_S):
                published = await self._published.get()
            message, more = published.NotificationMessage, published.MoreNotifications
            now = time_of(message.PublishTime)
            for data in message.NotificationData or ():
                if isinstance(data, ua.StatusChangeNotification):
                    raise InputError("was lost")
                for item in data.MonitoredItems:
                    change = (
                        _dated(item.Value, now),
                        self._items[item.ClientHandle].heading,
                        reading_of(item.Value),
                    )
                    found.append((item.ClientHandle, change))
            if message.NotificationData:
                if self._sequence and message.SequenceNumber > self._sequence + 1:
                    raise InputError("has left out some changes")
                self._sequence = message.SequenceNumber
            self._elapsed, self._now = self._elapsed + max(now - (self._now or now), 0), now
        return found


def reading_of(value: ua.DataValue) -> Any:
    """None unless its status is good, and it is one number or word."""
    good = value.StatusCode is None or value.StatusCode.is_good()
    reading = value.Value.Value if good and value.Value is not None else None
    return reading if isinstance(reading, int | float | str) else None


def _dated(value: ua.DataValue, now: int) -> int:
    """By its source, unless that has no clock or one that cannot be right."""
    time = time_of(value.SourceTimestamp)
    return time if _UNSET < time < now + DAY else now


def time_of(moment: dt.datetime | None) -> int:
    return NO_TIME if moment is None else (moment - _EPOCH) // _MICROSECOND * 1000


def moment_of(time: int) -> dt.datetime:
    return _EPOCH + time // 1000 * _MICROSECOND
