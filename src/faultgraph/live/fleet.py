"""A fleet's alarms that are one event get one line, by the rule that `diagnose` merges them by."""

from collections import Counter
from collections.abc import Mapping

import pandas as pd

from faultgraph.live.answering import Told
from faultgraph.live.feed import Feed
from faultgraph.live.state.alarms import AlarmLog
from faultgraph.runtime.fleet_events import ALL_ASSETS, find_fleet_events
from faultgraph.runtime.model import Model
from faultgraph.runtime.tables import ALARM_COLUMNS

_ALARMS_AN_ASSET = 2  # of the newest that have ended, so many are looked at again


def regroup(model: Model, log: AlarmLog, feeds: Mapping[str, Feed]) -> None:
    recent = [pair for pair in log.recent(_ALARMS_AN_ASSET * len(feeds)) if feeds[pair[0].stream].clock.timed]
    if not recent:
        return
    stored = [alarm for alarm, _ in recent]
    table = pd.DataFrame([line | {"asset": line["recording"]} for _, line in recent]).astype(
        {"severity": float}
    )
    zone = feeds[stored[0].stream].clock.zone
    for column in "start", "end", "raised":
        table[column] = pd.to_datetime(table[column], utc=True, format="ISO8601").dt.tz_convert(zone)
    places: dict[int, int] = {}  # each alarm's event
    for event, members in find_fleet_events(model, table, len(feeds)):
        earlier = Counter(stored[row].event for row in members)
        kept = next((own for own, _ in earlier.most_common() if own and own not in places.values()), None)
        number = log.stored(id=kept)[0].number if kept else log.last_number(ALL_ASSETS) + 1
        # It stays on the page for as long as it stands for an open alarm.
        line = {name: event[name] for name in ALARM_COLUMNS} | {
            "open": any(stored[row].open for row in members)
        }
        saved, _ = log.save(Told(line, number, None))
        places |= {stored[row].id: saved for row in members}
    for alarm in stored:
        if alarm.event != places.get(alarm.id):
            log.place(alarm.id, places.get(alarm.id))
    log.drop_empty_events()
