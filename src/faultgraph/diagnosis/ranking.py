"""Which assets to visit first, as things stand at the end of the data."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from faultgraph.data import NO_DATA, NORMAL, UNFAMILIAR
from faultgraph.diagnosis.costs import COST_TYPES
from faultgraph.register.alarm import Alarm
from faultgraph.register.lines import MOMENT, UNLIKE_PEERS, Line, alarm_line, typed
from faultgraph.runtime.explaining.volumes import Volumes
from faultgraph.runtime.model import Model
from faultgraph.runtime.streams.follow import Followed

_TYPES = {
    "asset": "str",
    "fault": "str",
    "since": MOMENT,
    "severity": "float64",
    "unit": "str",
    "trend": "str",
    "confidence": "float64",
    "component": "object",
    "size": "str",
    "check": "str",
    "open_alarms": "int64",
    "alarms": "int64",
    "excess_volume": "float64",
    "volume_unit": "str",
    "history": "str",
    "explanation": "str",
    "last_seen": MOMENT,
    "alarm": "Int64",
    "certainty": "float64",
} | COST_TYPES
_ALARMED, _UNSEEN, _UNLIKE, _ENDED, _WELL = range(5)
_FEWEST_ASSETS = 3  # that give a reference for the water volume


def rank(
    model: Model,
    assets: Sequence[Followed],
    alarms: Sequence[Alarm],
    costs: Mapping[str, Line],
    unseen: Mapping[str, str],
    moments: object,
) -> pd.DataFrame:
    """A line for each asset, with its most urgent open alarm. `unseen` says why nothing is known of some.

    The `alarms` come the most urgent first, and so do the assets with an open one. Then come the unseen,
    those that have always been unlike their peers, and those whose alarms have ended. The excess water volume
    orders the rest.
    """
    by_asset, places = defaultdict(list), {alarm.id: place for place, alarm in enumerate(alarms)}
    for alarm in alarms:
        by_asset[alarm.asset].append(alarm)
    excess, unit = _excess({asset.name: asset.volumes for asset in assets})
    ranked = []
    for asset in assets:
        raised = by_asset[asset.name]
        standing = [alarm for alarm in raised if alarm.standing]
        if standing:
            tier, line = _ALARMED, alarm_line(standing[0], asset.clock)
            line |= {"since": line["start"], "alarm": line["id"], **costs[asset.name]}
        else:
            tier, line = _without_alarm(model, asset, unseen.get(asset.name), bool(raised))
        line |= {
            "supply_lost": line.get("supply_lost", False),
            "asset": asset.name,
            "open_alarms": len(standing),
            "alarms": len(raised),
            "excess_volume": excess.get(asset.name, np.nan),
            "volume_unit": unit,
            "history": model.asset(asset.name).history,
            "last_seen": None if asset.last_seen is None else asset.clock.moment(asset.last_seen),
        }
        ranked.append(((tier, places[standing[0].id] if standing else 0, -excess.get(asset.name, 0)), line))
    lines = [line for _, line in sorted(ranked, key=lambda pair: pair[0])]
    return typed(lines, _TYPES, "Int64" if moments == np.int64 else moments)


def _without_alarm(model: Model, asset: Followed, unseen: str | None, had_alarms: bool) -> tuple[int, Line]:
    if unseen:
        return _UNSEEN, {"fault": NO_DATA, "explanation": unseen}
    if unlike := _unlike(model, asset.name):
        return _UNLIKE, {"fault": UNLIKE_PEERS, "explanation": unlike}
    tier = _ENDED if had_alarms else _WELL
    if asset.latest and asset.latest[1] == UNFAMILIAR:
        return tier, {"fault": UNFAMILIAR, "explanation": "The model has not seen its present conditions"}
    return tier, {"fault": NORMAL, "explanation": ""}


def _excess(metered: Mapping[str, Volumes | None]) -> tuple[dict[str, float], str]:
    """The water beyond what the median asset needed for the same heat."""
    known = {name: passed for name, passed in metered.items() if passed and passed.heat > 0}
    if len(known) < _FEWEST_ASSETS:
        return {}, ""
    usual = np.median([passed.water / passed.heat for passed in known.values()])
    excess = {name: float(f"{passed.water - usual * passed.heat:.4g}") for name, passed in known.items()}
    return excess, next(iter(known.values())).unit


def _unlike(model: Model, name: str) -> str:
    found = [
        f"{sensor} was {model.sensors.amount(sensor, amount)} {'above' if amount > 0 else 'below'} its peers'"
        for sensor, amount in model.asset(name).unlike_peers.items()
    ]
    return f"Throughout its history, {'; '.join(found)}" if found else ""
