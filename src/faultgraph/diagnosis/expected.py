"""Readings beside what the baseline expects of them, as a long table."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from faultgraph.data import Recording
from faultgraph.runtime.baselines.bands import FROM_OTHERS
from faultgraph.runtime.baselines.expected import against_baseline
from faultgraph.runtime.model import Model

TRACE_COLUMNS = ["time", "sensor", "unit", "reading", "expected", "low", "high"]
_READINGS_AT_ONCE = 500_000
_DECIMALS = 9  # few enough to drop the noise of floats, and enough for a flow in m³/s


def expected_table(
    model: Model,
    recording: Recording,
    rows: range,
    sensors: Sequence[str],
    ways: Mapping[str, int] | None = None,
    screened: bool = False,
) -> pd.DataFrame:
    """One sensor after the other. Each is expected from the other sensors, unless `ways` says otherwise.

    If `screened`, the readings that the model does not believe are blank.
    """
    columns = [model.sensors.names.index(sensor) for sensor in sensors]
    way = [(ways or {}).get(sensor, FROM_OTHERS) for sensor in sensors]
    size, parts = _READINGS_AT_ONCE // len(model.sensors.names) + 1, [np.empty((3, 0, len(columns)))]
    for first in rows[::size]:
        stop = min(first + size, rows.stop)
        readings, value, band = against_baseline(model, recording, first, stop, screened)
        parts.append(np.stack([readings[:, columns], value[:, way, columns], band[:, way, columns]]))
    found = np.concatenate(parts, axis=1)
    found[1:, :, np.isin(sensors, model.sensors.context)] = np.nan  # a cause from outside is as it is
    reading, middle, width = (part.T.ravel() for part in found)
    never_negative = (model.asset(recording.name).screen.usual[0][columns] >= 0).repeat(len(rows))
    low = np.maximum(middle - width, np.where(never_negative, 0, -np.inf))
    times = pd.RangeIndex(len(recording)) if recording.times is None else recording.times
    cells = (
        times[np.tile(np.arange(rows.start, rows.stop), len(columns))],
        pd.array(list(sensors), "str").repeat(len(rows)),
        pd.array([model.sensors.unit(sensor) for sensor in sensors], "str").repeat(len(rows)),
        reading,
        *np.round([middle, low, middle + width], _DECIMALS),
    )
    return pd.DataFrame(dict(zip(TRACE_COLUMNS, cells, strict=True)))
