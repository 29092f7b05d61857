"""JSON in and out, and the envelopes that gateways put around their readings."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from faultgraph.data.names import listing
from faultgraph.errors import InputError
from faultgraph.live.limits import check_bytes, check_rows

STREAM_KEY = "stream"


class Metric(dict):
    """A row from Telegraf, which sends the sensors of one moment in as many metrics as it likes."""


def decoded(body: bytes) -> Any:
    """One JSON document, or one on each line."""
    check_bytes(len(body))
    try:
        return from_json(body)
    except ValueError:  # the standard reader is slower, but takes other encodings and halves of characters
        pass
    try:
        return _whole_characters(json.loads(body))
    except (ValueError, RecursionError) as error:
        if len(lines := list(filter(bytes.strip, body.splitlines()))) > 1:
            with suppress(ValueError, RecursionError):
                return _whole_characters([json.loads(line) for line in lines])
        raise InputError(f"The rows are not JSON: {error}. No row was taken.") from None


def _whole_characters(content: Any) -> Any:
    """JSON can hold halves of characters, which UTF-8 cannot."""
    return json.loads(json.dumps(content, ensure_ascii=False).encode(errors="replace"))


def tag_message(tag: str, body: bytes) -> dict[str, Any]:
    """The reading of a tag that a topic names: an object with `value`, or the bare value."""
    try:
        content = decoded(body)
    except InputError:
        content = body[:100].decode(errors="replace")
    return {"tag": tag} | (content if isinstance(content, dict) else {"value": content})


def unwrapped(message: Any) -> list[Any]:
    """The rows in a message: one, a list of them, or a batch of Telegraf or Kepware."""
    if type(message) is not list and isinstance(message, Mapping):
        if isinstance(values := message.get("values"), list):
            shared = {key: message[key] for key in ("timestamp", STREAM_KEY) if key in message}
            return [shared | row if isinstance(row, dict) else row for row in values]
        message = message["metrics"] if isinstance(message.get("metrics"), list) else [message]
    if type(message) is not list and (isinstance(message, str | bytes) or not isinstance(message, Sequence)):
        raise InputError('Send a list of rows, such as [{"time": "2026-01-31T14:30:00Z", "flow": 1.5}].')
    return [_metric(row) if type(row) is dict and type(row.get("fields")) is dict else row for row in message]


def by_stream(message: Any) -> dict[str, Any]:
    """Each stream's part of a message: an object of streams' batches, or rows that each name their stream."""
    parts = message.values() if isinstance(message, dict) and not _is_envelope(message) else [None]
    if all(isinstance(part, (list, dict)) for part in parts):
        check_rows(sum(len(part) if isinstance(part, list) else 1 for part in parts))
        return message
    rows, streams = unwrapped(message), defaultdict(list)
    check_rows(len(rows))
    for number, row in enumerate(rows, 1):
        name = row.pop(STREAM_KEY, None) if isinstance(row, dict) else None
        if name is None and isinstance(row, dict) and str(row.get("id")).count(".") > 1:
            name = row["id"].split(".")[1]  # Kepware's Channel.Device.Tag
        if not isinstance(name, str | int):
            raise InputError(
                f'Row {number} of {len(rows)} has no "{STREAM_KEY}": {listing([row])}. Give each row one, '
                'or send {"boiler": [ROW, ...], "pump": [ROW, ...]}. No row was taken.'
            )
        streams[str(name)].append(row)
    return streams


def _is_envelope(message: dict[str, Any]) -> bool:
    values = message.get("values")
    return "metrics" in message or (
        isinstance(values, list) and any("id" in v for v in values if type(v) is dict)
    )


def _metric(metric: dict[str, Any]) -> Metric:
    row, tags = Metric(metric["fields"]), metric.get("tags")
    if "timestamp" in metric:
        row["time"] = metric["timestamp"]
    if isinstance(tags, dict) and STREAM_KEY in tags:
        row[STREAM_KEY] = tags[STREAM_KEY]
    return row
