"""Packing a sample of the scorers' examples into the model, and unpacking it for `adapt`."""

import numpy as np
import pandas as pd

from faultgraph.data import NORMAL
from faultgraph.runtime.baselines.features import LARGEST
from faultgraph.runtime.scoring.kept import KeptExamples
from faultgraph.training.examples import thinned
from faultgraph.training.scoring.mixing import Labelled

_MOST_VALUES, _MOST_HEALTHY = 2_500_000, 2000  # features in all, and windows
_STEPS, UNKNOWN_FEATURE = 127 / LARGEST, -128
_NAMES = "state", "second", "component"
_NUMBERS = "recording", "event", "fold", "also"
_MARKS = "generated", "recovering", "in_step", "judged"


def packed(examples: Labelled, edges: np.ndarray | None, rng: np.random.Generator) -> KeptExamples:
    features, table = examples
    most = _MOST_VALUES // features[0].size
    chosen = thinned(table, min(most, _MOST_HEALTHY + int((table["state"] != NORMAL).sum())), rng)
    table, names = table.iloc[chosen], pd.Index(pd.unique(table[list(_NAMES)].to_numpy().ravel()))
    columns = {name: names.get_indexer(pd.Index(table[name])).astype(np.int32) for name in _NAMES}
    columns |= {name: table[name].to_numpy(np.int32) for name in _NUMBERS}
    columns |= {name: table[name].to_numpy(bool) for name in _MARKS}
    steps = np.nan_to_num(np.round(features[chosen] * _STEPS), nan=UNKNOWN_FEATURE).astype(np.int8)
    return KeptExamples(features=steps, columns=columns, names=tuple(names), edges=edges)


def unpacked(kept: KeptExamples) -> Labelled:
    names = np.array(kept.names, object)
    table = pd.DataFrame(kept.columns | {name: names[kept.columns[name]] for name in _NAMES})
    features = np.where(kept.features == UNKNOWN_FEATURE, np.nan, kept.features / _STEPS)
    return Labelled(features.astype(np.float32), table)
