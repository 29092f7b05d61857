"""An asset's windows in a few lines: all that is needed of them where nobody asked for their table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from faultgraph.register.lines import MOMENT, typed
from faultgraph.runtime.streams.follow import Followed

_TYPES = {"recording": "str", "fault": "str", "windows": "int64", "start": MOMENT, "end": MOMENT}


class Tallied(NamedTuple):
    asset: Followed
    lines: list[tuple]  # for each of its files and answers
    windows: int


def tallied(asset: Followed, keep_windows: bool = True) -> Tallied:
    windows, lines = asset.windows, []
    (files, names), (faults, answers) = map(pd.factorize, (asset.file_at(windows["start"]), windows["fault"]))
    order = np.lexsort((faults, files))
    changes = np.flatnonzero(np.diff(files[order]) | np.diff(faults[order])) + 1
    for rows in np.split(order, changes) if len(order) else ():
        file, fault = files[rows[0]], faults[rows[0]]
        start, end = int(windows["start"][rows[0]]), int(windows["end"][rows[-1]])
        lines.append(
            (names[file], answers[fault], len(rows), asset.clock.moment(start), asset.clock.moment(end))
        )
    if not keep_windows:  # as copies, since a view would hold on to the whole
        asset = asset._replace(windows={name: column[:0].copy() for name, column in windows.items()})
    return Tallied(asset, lines, len(files))


def tally_table(assets: Sequence[Tallied], moment_type: object) -> pd.DataFrame:
    return typed([line for asset in assets for line in asset.lines], _TYPES, moment_type)
