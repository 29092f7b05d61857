"""Which assets to visit first, as things stand at the end of the data."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import NORMAL, Recording
from faultgraph.data.heating import flow_sensor, heat_sensor
from faultgraph.data.units import convert
from faultgraph.errors import InputError
from faultgraph.runtime.fleet_events import ALL_ASSETS
from faultgraph.runtime.model import Model
from faultgraph.runtime.sensors import Sensors
from faultgraph.runtime.statement import PROBLEMS

UNLIKE_PEERS = "unlike_peers"
_FEWEST_ASSETS = 3  # that give a reference for the water volume


class Volumes(NamedTuple):
    """What passed an asset's heat meter. Without units, these are its readings times hours."""

    water: float
    heat: float
    unit: str  # of the water


def volumes(sensors: Sensors, recording: Recording) -> Volumes | None:
    """None unless just one sensor is a flow and one a heat, or failing that their meters."""
    flow, heat = (find(sensors.names, sensors.units, sensors.meters) for find in (flow_sensor, heat_sensor))
    if flow is None or heat is None or recording.step is None:
        return None
    rates = sensors.with_rates(recording).values[:, [sensors.names.index(name) for name in (flow, heat)]]
    hours = [1 if name in sensors.meters else recording.step / pd.Timedelta(hours=1) for name in (flow, heat)]
    water, energy = rates[np.isfinite(rates).all(axis=1)].sum(axis=0) * hours
    if unit := sensors.units.get(flow, ""):
        with suppress(InputError):
            return Volumes(
                convert(float(water), unit, "m³" if flow in sensors.meters else "m³/h"), energy, "m³"
            )
    return Volumes(water, energy, "" if not unit else unit if flow in sensors.meters else f"{unit} × h")


def rank(model: Model, alarms: pd.DataFrame, metered: Mapping[str, Volumes | None]) -> pd.DataFrame:
    """A line for each asset in `metered`, with its most urgent open alarm. `alarms` has the column `asset`.

    First come those with an open fault, then a failed sensor or broken rule, then those that have always been
    unlike their peers, then those whose alarms have ended. The excess water volume orders the rest.
    """
    alarms = alarms[alarms["recording"] != ALL_ASSETS]
    standing = alarms[alarms["open"]].assign(of_plant=lambda table: ~table["fault"].isin(PROBLEMS))
    standing = standing.sort_values(["of_plant", "urgency"], ascending=False, kind="stable")
    worst = standing.drop_duplicates("asset").set_index("asset")
    table = pd.DataFrame(index=pd.Index(list(metered), name="asset", dtype="str"))
    table = table.join(
        worst[
            ["fault", "start", "severity", "unit", "trend", "confidence", "component", "size", "check"]
        ].rename(columns={"start": "since"})
    )
    table["open_alarms"] = standing.groupby("asset").size().reindex(table.index, fill_value=0)
    table["alarms"] = alarms.groupby("asset").size().reindex(table.index, fill_value=0)
    table["excess_volume"], table["volume_unit"] = _excess(metered)
    table["history"] = [model.asset(name).history for name in table.index]
    unlike = pd.Series({name: _unlike(model, name) for name in table.index}, dtype="str")
    table["explanation"] = worst["explanation"].reindex(table.index).fillna(unlike)
    table["fault"] = (
        table["fault"].astype(object).fillna(unlike.map(lambda text: UNLIKE_PEERS if text else NORMAL))
    )
    tier = np.select(
        [table["fault"].isin(PROBLEMS), table["open_alarms"] > 0, unlike != "", table["alarms"] > 0],
        [1, 0, 2, 3],
        4,
    )
    urgency = worst["urgency"].reindex(table.index).fillna(0)
    return table.iloc[np.lexsort((-table["excess_volume"].fillna(0), -urgency, tier))].reset_index()


def _excess(metered: Mapping[str, Volumes | None]) -> tuple[pd.Series, str]:
    """The water beyond what the median asset needed for the same heat."""
    known = {name: own for name, own in metered.items() if own and own.heat > 0}
    if len(known) < _FEWEST_ASSETS:
        return pd.Series(dtype=float), ""
    usual = np.median([own.water / own.heat for own in known.values()])
    excess = pd.Series({name: float(f"{own.water - usual * own.heat:.4g}") for name, own in known.items()})
    return excess, next(iter(known.values())).unit


def _unlike(model: Model, name: str) -> str:
    found = [
        f"{sensor} was {model.sensors.amount(sensor, amount)} {'above' if amount > 0 else 'below'} its peers'"
        for sensor, amount in model.asset(name).unlike_peers.items()
    ]
    return f"Throughout its history, {'; '.join(found)}" if found else ""
