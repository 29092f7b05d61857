"""What many assets see at once, such as a drop in the network's supply, is one event and one alarm."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from faultgraph.runtime.model import Model
from faultgraph.runtime.statement import PROBLEMS
from faultgraph.runtime.summaries import LOOK_BACK
from faultgraph.runtime.tables import SEPARATOR

ALL_ASSETS, FLEET_EVENT = "all assets", "fleet_event"

_FEWEST, _LEAST_SHARE = 4, 0.2  # of the assets
_SHARED = 0.15  # of an event's alarms: a sensor that fewer name first marks an asset's own fault


def merge_fleet_events(model: Model, alarms: pd.DataFrame, assets: int) -> pd.DataFrame:
    """The alarms, with those that many assets raised within two look-backs as one."""
    found = list(find_fleet_events(model, alarms, assets))
    if not found:
        return alarms
    events = pd.DataFrame([event for event, _ in found]).astype(alarms.dtypes.to_dict())
    merged = np.concatenate([members for _, members in found])
    return pd.concat([events, alarms.drop(index=merged.tolist())], ignore_index=True)


def find_fleet_events(model: Model, alarms: pd.DataFrame, assets: int) -> Iterator[tuple[dict, pd.Index]]:
    """The line of each event, and the rows of `alarms` that it stands for."""
    if not model.sensors.step or not pd.api.types.is_datetime64_any_dtype(alarms["start"]):
        return
    reach, enough = 2 * LOOK_BACK * model.window * model.sensors.step, max(_FEWEST, _LEAST_SHARE * assets)
    kinds = alarms["fault"].where(alarms["fault"].isin(PROBLEMS), FLEET_EVENT)
    merged = np.zeros(len(alarms), bool)
    for kind in kinds.unique():
        own = alarms[kinds == kind].sort_values("raised", kind="stable")
        ends, first = own["raised"].searchsorted(own["raised"] + reach, "right"), 0
        while first < len(own):
            together = own.iloc[first : ends[first]]
            if len(together) >= enough and (shared := _shared(together))["asset"].nunique() >= enough:
                # Those that notice it late belong to it while it lasts.
                late = own.iloc[ends[first] :]
                late = late[
                    (late["start"] <= shared["start"].median() + reach)
                    & _first_sensor(late).isin(_first_sensor(shared))
                ]
                members = pd.concat([shared, late])
                members = members[~merged[members.index]]
                if members["asset"].nunique() >= enough:
                    merged[members.index] = True
                    yield _event(kind, members, assets, int(np.ceil(enough))), members.index
                first = ends[first]
            else:
                first += 1


def _first_sensor(alarms: pd.DataFrame) -> pd.Series:
    return alarms["sensors"].str.split(SEPARATOR).str[0]


def _shared(together: pd.DataFrame) -> pd.DataFrame:
    """Those that name a common sensor first, and do not go on long after the others."""
    sensor, end = _first_sensor(together), together["end"].median()
    common = sensor.map(sensor.value_counts(normalize=True)) >= _SHARED
    return together[common & (together["end"] <= end + 2 * (end - together["start"].median()))]


def _event(kind: str, members: pd.DataFrame, assets: int, enough: int) -> dict:
    sensors, seen_by = _first_sensor(members), members["asset"].nunique()
    typical = members[sensors == sensors.mode()[0]].sort_values("severity", kind="stable")
    middle = typical.iloc[len(typical) // 2]
    finding = middle["explanation"].partition(": ")[2].split(SEPARATOR)[0]
    return dict(middle) | {
        "recording": ALL_ASSETS,
        "start": members["start"].min(),
        "end": members["end"].max(),
        "fault": kind,
        "confidence": round(members["confidence"].median(), 6),
        "component": None,
        "sensors": SEPARATOR.join(sensors.value_counts().index[:3]),
        "rules": "",
        "size": "",
        "check": "",
        "explanation": f"{kind}: {seen_by} of {assets} assets at once; at {middle['asset']}, {finding}",
        "raised": members["raised"].sort_values().iloc[enough - 1],
        "open": bool(members["open"].mean() > 0.5),
    }
