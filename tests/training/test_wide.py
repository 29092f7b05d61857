"""A plant with more sensors than one group holds."""

import numpy as np
import pandas as pd
import pytest

import faultgraph as fg
from faultgraph.runtime.baselines.relations import CHANNELS
from faultgraph.training.baselines import groups
from faultgraph.training.scoring import scorers

LOADS, SENSORS = 4, 24


def run(seed, fault=False, rows=400):
    """Sensors that follow the same load are spread over the columns."""
    rng = np.random.default_rng(seed)
    load, weather = rng.normal(size=(rows, LOADS)), rng.normal(10, 3, rows)
    values = (
        load[:, np.arange(SENSORS) % LOADS] + 0.05 * weather[:, None] + rng.normal(50, 0.05, (rows, SENSORS))
    )
    values[rows // 2 :, 13] += fault
    label = np.repeat(["normal", "shift" if fault else "normal"], rows // 2)
    wind = (np.arange(rows) * 37.0 + 5 * seed) % 360
    return pd.DataFrame(values).add_prefix("s").assign(T_outdoor=weather, wind=wind, label=label)


@pytest.fixture(scope="module")
def wide():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(groups, "MOST_IN_GROUP", 14)
        patch.setattr(scorers, "_MOST_NODES", 6)
        history = fg.read_recordings([run(seed, seed % 2) for seed in range(6)], label="label")
        return fg.Diagnoser(20, epochs=2).fit(history)


def test_grouped_relations_give_what_their_whole_weights_give(wide):
    relations = wide.fitted.assets[""].baselines[0].relations
    assert len(relations.groups) == 2
    terms = np.random.default_rng(0).normal(size=(7, 200)).astype(np.float32)
    for channel in range(len(CHANNELS)):
        grouped, whole = (each.weighed(terms, channel, 0) for each in (relations, relations.but(groups=())))
        np.testing.assert_allclose(grouped, whole, atol=1e-4)


def test_one_sensors_fault_is_found_named_and_kept_in_the_file(wide, tmp_path):
    wide.save(tmp_path / "wide.fgm")
    new = fg.read_recordings(run(9, fault=True).drop(columns="label"))
    (alarm,) = fg.Diagnoser.load(tmp_path / "wide.fgm").diagnose(new).alarms.itertuples()
    assert (alarm.fault, alarm.sensors, alarm.start) == ("shift", "s13", 200)
    assert alarm.severity == pytest.approx(1, abs=0.1)
    inside = wide.represent(new)
    assert "s13" in inside.nodes and inside.graphs.shape == (20, 6, 6)
