"""What passed an asset's heat meter."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.data import Recording
from faultgraph.data.heating import flow_sensor, heat_sensor
from faultgraph.data.units import convert
from faultgraph.errors import InputError
from faultgraph.runtime.sensors import Sensors


class Volumes(NamedTuple):
    """Without units, these are the readings times hours."""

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
