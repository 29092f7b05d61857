"""Charts of readings over time, described in few bytes. `charts.js` makes Plotly's figures of them.

A page may hold thousands. As Plotly's own JSON they would be ten times the size, and slow to write.
"""

import base64
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from faultgraph.data.binning import Bins
from faultgraph.report.theme import plain
from faultgraph.report.words import span

Chart = dict[str, Any]  # has a `kind` and a `height`
LONGEST_LABEL = 17  # letters that fit beside a lane
Shade = tuple[Any, Any, str]  # from one time or row to another, and the colour


def packed(values: np.ndarray, size: int = 2) -> list[Any]:
    """[least, step, size, base64]: each value as so many steps, in `size` bytes. The last code is NaN."""
    values, blank = np.ravel(values), 256**size - 1
    known = values[np.isfinite(values)]
    least, most = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
    step = (most / (blank - 1) - least / (blank - 1)) or 1.0
    codes = np.where(np.isfinite(values), np.rint(values / step - least / step).clip(0, blank - 1), blank)
    return [least, float(f"{step:.7g}"), size, base64.b64encode(codes.astype(f"<u{size}").tobytes()).decode()]


def on_axis(moments: Any) -> list[int]:
    """Plotly knows no time zones, so times go to it in milliseconds as the recording's own clock read."""
    if isinstance(moments, list):  # a few, for which an index would take long to make
        return [
            m.tz_localize(None).value // 10**6 if isinstance(m, pd.Timestamp) else int(m) for m in moments
        ]
    index = pd.Index(moments)
    if isinstance(index, pd.DatetimeIndex):
        return index.tz_localize(None).to_numpy("datetime64[ms]").astype(np.int64).tolist()
    return index.tolist()


def time_axis(bins: Bins) -> dict[str, Any]:
    """`restarts` give a bin's place wherever it is not one `width` after the last, as when clocks change."""
    dated, places = isinstance(bins.like, pd.DatetimeIndex), np.array(on_axis(bins.middles()))
    width = bins.width / 1e6 if dated else bins.width
    jumps = np.flatnonzero(np.abs(np.diff(places) - width) > 1) + 1
    restarts = {int(number): int(places[number]) for number in (0, *jumps)}
    return {"dated": dated, "count": bins.size, "width": width, "restarts": restarts}


def averaged(bins: Bins) -> str:
    """What a point stands for, if that is more than one reading."""
    if bins.width == bins.step:
        return ""
    dated = isinstance(bins.like, pd.DatetimeIndex)
    return f"means of {span(bins.width / 1e9 if dated else None, bins.width)}"


def readings_chart(
    bins: Bins,
    readings: np.ndarray,
    band: tuple[np.ndarray, np.ndarray] | None,
    shades: Iterable[Shade],
    *,
    expected: bool,
    height: int,
) -> Chart:
    """One value for each bin. The band is the `expected` range, or else that of the readings."""
    return readings_frame(bins, shades, expected=expected) | readings_in_frame(readings, band, height)


def readings_frame(bins: Bins, shades: Iterable[Shade], *, expected: bool) -> Chart:
    """What the charts of one stretch of time share."""
    shaded = [[*on_axis([first, last]), colour] for first, last, colour in shades]
    return {"kind": "readings", "axis": time_axis(bins), "expected": expected, "shades": shaded}


def readings_in_frame(readings: np.ndarray, band: tuple[np.ndarray, np.ndarray] | None, height: int) -> Chart:
    edges = [packed(edge) for edge in band] if band and np.isfinite(band[0]).any() else None
    return {"height": height, "readings": packed(readings), "band": edges}


def coverage_chart(bins: Bins, shares: Mapping[str, np.ndarray]) -> Chart:
    """A lane for each name, shaded by the share of each bin that has readings."""
    return {
        "kind": "coverage",
        "height": 16 * len(shares) + 48,
        "axis": time_axis(bins),
        "lanes": [[plain(name), packed(own, 1)] for name, own in shares.items()],
        "long_names": max(map(len, shares)) > LONGEST_LABEL,  # they are then written in their lanes
    }


def shares_chart(bins: Bins, shares: Sequence[np.ndarray], colours: Sequence[str]) -> Chart:
    """The share of each bin that each operating mode has, stacked."""
    parts = [[colour, packed(own, 1)] for own, colour in zip(shares, colours, strict=False)]
    return {"kind": "shares", "height": 130, "axis": time_axis(bins), "parts": parts}
