"""Readings beside what the baseline expects of them, as a long table."""

from collections.abc import Sequence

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
    first_way: int | None = None,
) -> pd.DataFrame:
    """One sensor after the other. The first may be expected in another way than from the other sensors."""
    columns = [model.sensors.names.index(sensor) for sensor in sensors]
    ways = [FROM_OTHERS if first_way is None else first_way] + [FROM_OTHERS] * (len(columns) - 1)
    size, parts = _READINGS_AT_ONCE // len(model.sensors.names) + 1, [np.empty((3, 0, len(columns)))]
    for first in rows[::size]:
        readings, value, band = against_baseline(model, recording, first, min(first + size, rows.stop))
        parts.append(np.stack([readings[:, columns], value[:, ways, columns], band[:, ways, columns]]))
    found = np.concatenate(parts, axis=1)
    found[1:, :, np.isin(sensors, model.sensors.context)] = np.nan  # a cause from outside is as it is
    reading, middle, width = (part.T.ravel() for part in found)
    times = pd.RangeIndex(len(recording)) if recording.times is None else recording.times
    cells = (
        times[np.tile(np.arange(rows.start, rows.stop), len(columns))],
        pd.array(list(sensors), "str").repeat(len(rows)),
        pd.array([model.sensors.unit(sensor) for sensor in sensors], "str").repeat(len(rows)),
        reading,
        *np.round([middle, middle - width, middle + width], _DECIMALS),
    )
    return pd.DataFrame(dict(zip(TRACE_COLUMNS, cells, strict=True)))
