"""Staying subscribed to a server, and filling the gaps between connections from its history."""

import asyncio
import logging
import math
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from asyncua import Client, ua

from faultgraph.data.names import listing, split_unit
from faultgraph.data.times import DAY, NO_TIME, SECOND
from faultgraph.data.units import is_unit
from faultgraph.errors import InputError
from faultgraph.live.intake import Busy, Intake
from faultgraph.live.opcua import nodes
from faultgraph.live.opcua.access import Identity, Server, fingerprint
from faultgraph.live.opcua.matching import Feed, Matcher, StreamMap
from faultgraph.live.opcua.sampler import Change, Row, Sampler
from faultgraph.live.opcua.subscription import Item, Subscription, moment_of, reading_of, time_of
from faultgraph.register.lines import as_json

_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.5, 10
_MOST_READINGS = 20_000  # in one message to the intake, and wanted in one answer from the history
_LEAST_SLICE, _MOST_SLICE = 600 * SECOND, DAY // 4  # of the history
_log = logging.getLogger(__name__)


class Subscriber:
    def __init__(
        self, intake: Intake, server: Server, identity: Identity, maps: Mapping[str, StreamMap]
    ) -> None:
        self._intake, self._service = intake, intake.service
        self._server, self._identity, self._maps = server, identity, maps
        self._samplers: dict[str, Sampler] = {}  # they last from one connection to the next
        self._headings: dict[str, Any] = {}  # what each was made for
        self._refused: dict[str, str] = {}  # by stream, why its rows were not taken
        library = logging.getLogger("asyncua")  # it would log a traceback for each try
        library.propagate, library.handlers = False, [logging.NullHandler()]
        if not (self._service.model.sensors.timezone or self._service.reader.options.timezone):
            _log.warning("OPC UA's times are in UTC. If the model learned from local times, give --timezone.")
        self._service.problems = self._service.problems | {"opcua": "The OPC UA server is not connected yet."}
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._stay_connected())
        self._thread = threading.Thread(
            target=self._loop.run_until_complete,
            args=(asyncio.wait([self._task]),),
            name="opcua",
            daemon=True,
        )
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._task.cancel)
        self._thread.join()
        self._loop.close()

    async def _stay_connected(self) -> None:
        pause = _FIRST_RETRY_S
        while True:
            try:
                async with self._server.connected(self._identity) as client:
                    await self._follow(client)
                continue
            except Exception as error:
                was_connected, cause = "opcua" not in self._service.problems, self._cause(error)
            self._service.report("opcua", f"The OPC UA server {cause}. Trying again.")
            await asyncio.sleep(
                pause := _FIRST_RETRY_S if was_connected else min(2 * pause, _LONGEST_RETRY_S)
            )

    def _cause(self, error: Exception) -> str:
        if isinstance(error, InputError):
            return str(error)
        if isinstance(error, ua.UaStatusCodeError):
            name = ua.StatusCode(error.code).name
            if name.startswith(("BadUser", "BadIdentity")):
                return f"refuses the user or the password ({name})"
            if name.startswith(("BadCertificate", "BadSecurity")):
                ours = fingerprint(self._identity.certificate)
                return f"refuses this service ({name}). Have it trust the certificate {ours}"
            return f"answers {name}"
        if isinstance(error, TimeoutError):
            return "does not answer"
        if isinstance(error, OSError | ua.UaError):
            return f"cannot be reached ({getattr(error, 'strerror', None) or error})"
        _log.error("The connection to the OPC UA server failed", exc_info=error)
        return f"failed ({error})"

    async def _follow(self, client: Client) -> None:
        """Until the service has another model."""
        model = self._service.model
        if not (step := model.sensors.step_ns):
            raise InputError("cannot feed a model that was trained without times")
        matcher = Matcher(model, self._service.reader.options.rename, self._maps)
        streams = matcher.streams(await nodes.browse(client) if matcher.needs_names else [])
        places = [(stream, place) for stream, feeds in streams.items() for place in feeds]
        feeds = await nodes.resolved(client, [streams[stream][place] for stream, place in places])
        items = [
            Item(stream, _heading(model.sensors.names[place], feed), feed.node)
            for (stream, place), feed in zip(places, feeds, strict=True)
        ]
        subscription = Subscription(client, items)
        refused = await subscription.open(step)
        lacking = [
            f"{name} of {stream}" for stream in streams for name in matcher.lacking(stream, streams[stream])
        ]
        problems = [f"The OPC UA server has no node for {listing(lacking)}. See --opcua-map."] * bool(lacking)
        problems += [f"The OPC UA server does not give {listing(refused)}."] * bool(refused)
        if strange := {
            feed.unit: None
            for (_, place), feed in zip(places, feeds, strict=True)
            if feed.unit
            and not is_unit(feed.unit)
            and self._service.watch.columns.units[place] not in ("", feed.unit)
        }:
            problems.append(
                f"The OPC UA units {listing(strange)} are not known, and are taken to be the model's. "
                "Give the right ones with --opcua-map."
            )
        self._service.report("opcua nodes", " ".join(problems) or None, "Every sensor has its node.")
        fed = f"{len(items):,} nodes feed {listing(streams)}"
        self._service.report("opcua", None, f"The OPC UA server at {self._server.url} is connected: {fed}.")

        of_stream: dict[str, dict[str, ua.NodeId]] = defaultdict(dict)
        for item in items:
            of_stream[item.stream][item.heading] = item.node
        found = await subscription.first_values()
        for stream, stream_nodes in of_stream.items():
            if self._headings.get(stream) != (made_for := (step, *stream_nodes)):
                sampler = Sampler(step, self._service.watch.wait or 0, self._last_row(stream, stream_nodes))
                self._headings[stream], self._samplers[stream] = made_for, sampler
            await self._fill_gap(client, stream, stream_nodes, found[stream])
            self._samplers[stream].begin(found[stream])
        while self._service.model is model:
            changes, elapsed, now = await subscription.next()
            await self._send(
                {name: self._samplers[name].rows(changes[name], elapsed, now) for name in streams}
            )

    def _last_row(self, stream: str, headings: Iterable[str]) -> Row | None:
        """As it is stored. Its readings say that they are in the model's units, and not in the nodes'."""
        with self._service.register.reading() as register:
            asset, columns = register.rows.assets.get(stream), register.rows.columns
            if not (asset and asset.clock.timed and (kept := register.rows.newest(asset, 1)).size):
                return None
        readings = {
            split_unit(name)[0]: {"value": value, "unit": unit or split_unit(name)[1]}
            for name, unit, value in zip(*columns, kept.values[-1].tolist(), strict=False)
            if math.isfinite(value) and not asset.tagged
        }
        return {"time": int(kept.times[-1])} | {name: readings.get(split_unit(name)[0]) for name in headings}

    async def _fill_gap(
        self, client: Client, stream: str, wanted: Mapping[str, ua.NodeId], found: list[Change]
    ) -> None:
        """From the stream's last row to the last of the changes that were `found` on subscribing."""
        sampler, length = self._samplers[stream], _LEAST_SLICE
        first = start = sampler.reached
        end = max((time for time, _, _ in found), default=NO_TIME)
        while first != NO_TIME and start < end:
            stop = min(start + length, end)
            stored = await nodes.history(client, wanted, moment_of(start), moment_of(stop), start == first)
            if not stored:
                return
            if start == first:  # without a history, a node's value is not known before its last change
                unknown = [
                    name for time, name, _ in found if name not in stored and time - first > sampler.gap
                ]
                sampler.add([*((first + 1, name, None) for name in unknown), *found])
            changes = [
                (time, heading, reading_of(value))
                for heading, values in stored.items()
                for value in values
                if (time := time_of(value.SourceTimestamp)) <= stop
            ]
            sampler.add(changes)
            if changes:  # whether all stood still after the last or the server was down, only the next shows
                await self._send({stream: sampler.until(max(time for time, _, _ in changes) - 1)})
            start = stop
            length = _LEAST_SLICE if len(changes) > _MOST_READINGS else min(2 * length, _MOST_SLICE)

    async def _send(self, streams: Mapping[str, Iterable[Row]]) -> None:
        """It returns once the rows are on disk."""
        most = max(_MOST_READINGS // (len(self._service.model.sensors.names) + 1), 1)
        rows = ((stream, row) for stream, its_rows in streams.items() for row in its_rows)
        while part := list(islice(rows, most)):
            message = defaultdict(list)
            for stream, row in part:
                message[stream].append(row | {"time": moment_of(row["time"])})
            while True:
                with suppress(Busy):
                    sent = self._intake.submit(None, as_json(message), patient=True)
                    break
                await asyncio.sleep(_FIRST_RETRY_S)
            for stream, receipt in (await asyncio.wrap_future(sent)).items():
                self._refused.pop(stream, None)
                if isinstance(receipt, Exception):
                    self._refused[stream] = f'The OPC UA rows of "{stream}" are refused. {receipt}'
            problem = self._refused[min(self._refused)] if self._refused else None
            self._service.report("opcua rows", problem, "The OPC UA rows are taken again.")


def _heading(sensor: str, feed: Feed) -> str:
    heading = f"{split_unit(sensor)[0]} [{feed.unit}]"
    return heading if split_unit(heading)[1] else sensor
