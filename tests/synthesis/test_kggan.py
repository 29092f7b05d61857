import numpy as np
import pandas as pd
import pytest

from faultgraph.plant import KnowledgeGraph
from faultgraph.synthesis import PARTS, Synthesizer
from faultgraph.synthesis.history import History
from faultgraph.synthesis.kggan.knowledge import Knowledge
from faultgraph.synthesis.kggan.method import KgGan
from faultgraph.synthesis.kggan.networks import Generator
from faultgraph.synthesis.kggan.pairs import TrainingPairs
from faultgraph.synthesis.kggan.training import WEIGHTS
from faultgraph.synthesis.transplant import Transplant

FAULTS = ["leak", "valve_stuck", "sensor_drift"]


@pytest.fixture(scope="module")
def trained(plant, real):
    return Synthesizer(plant, real, faults=FAULTS, rows=60, steps=200)


def table_of(synthesizer, *site, severity, outdoor_c=0.0):
    made = synthesizer.episode(*site, severity=severity, outdoor_c=outdoor_c)
    return pd.DataFrame(made.values, columns=made.sensors)


def test_training_lowers_the_error_and_uses_every_loss(trained):
    synthesis = trained.sample(6)
    losses = synthesis.losses
    assert losses.reconstruction[-20:].mean() < 0.5 * losses.reconstruction[:5].mean()
    assert losses.iloc[-1].dropna().keys().size == 6
    assert synthesis.collapsed == []
    assert synthesis.heat_balance > 0.97
    assert synthesis.made == len(synthesis.recordings) + sum(synthesis.dropped.values())


@pytest.mark.parametrize("severity", [0.1, 0.3])
def test_a_leak_has_the_chosen_size_at_the_chosen_operating_point(trained, severity):
    table = table_of(trained, "leak", "supply_main", severity=severity, outdoor_c=3.0)
    lost = table.F_main / 1.02 - table.B1_flow - table.B2_flow
    assert table.T_outdoor.mean() == pytest.approx(3, abs=0.1)
    assert lost[:20].mean() == pytest.approx(0, abs=0.02)
    assert lost[30:].mean() / table.F_main[19] == pytest.approx(severity, rel=0.3)


def test_a_stuck_valve_reads_frozen_at_the_chosen_share(trained):
    opening = table_of(trained, "valve_stuck", "V2", severity=0.7).B2_valve
    assert opening[30:].std() < 0.4
    assert opening[30:].mean() == pytest.approx(0.7 * opening[19], abs=0.5)


@pytest.fixture(scope="module")
def briefly(plant, real):
    """The departures of a leak and a drift from a KG-GAN trained for a few steps, and its record."""
    history = History(plant, real, rows=32)
    graph = KnowledgeGraph(plant, history.sensors)
    transplant = Transplant(plant, history, np.random.default_rng(0))
    sites = {"leak": ["supply_main"], "sensor_drift": ["T_return"]}

    def train(*without):
        rng = np.random.default_rng(0)
        gan = KgGan(graph, transplant, sites, 8, without, rng, lambda stage, done: None)
        made = gan.make([("leak", "supply_main"), ("sensor_drift", "T_return")], rng)
        return np.stack([episode.departure for episode in made]), gan.training

    return train


def disturb(part, monkeypatch):
    """Change what that part alone reads, and draw no other random numbers."""
    weight = {"compliance": "compliance", "rule-loss": "rules", "adversary": "adversarial"}.get(part)
    build, examples = Knowledge.__init__, TrainingPairs.examples

    def built(known, *arguments):
        build(known, *arguments)
        changed = {
            "encoder": {"place": 1 - known.place},
            "graph": {"edges": 1 - known.edges},
            "heat-balance": {"heat_meters": {}},
            "mask": {"mask": known.mask / 2},
        }
        vars(known).update(changed[part])

    def reversed_in_time(pairs, size):
        readings, faults = examples(pairs, size)
        return readings.flip(1), faults

    if weight:
        monkeypatch.setitem(WEIGHTS, weight, 100 * WEIGHTS[weight])
    elif part == "adaptation":
        monkeypatch.setattr(TrainingPairs, "examples", reversed_in_time)
    else:
        monkeypatch.setattr(Knowledge, "__init__", built)


@pytest.fixture(scope="module")
def whole(briefly):
    return briefly()[0]


@pytest.mark.parametrize("part", PARTS)
def test_each_part_bears_on_what_is_generated_unless_it_is_left_out(briefly, whole, part, monkeypatch):
    without, _ = briefly(part)
    disturb(part, monkeypatch)
    assert not np.array_equal(briefly()[0], whole)
    assert np.array_equal(briefly(part)[0], without)


def test_the_mask_keeps_a_drift_to_its_own_sensor(whole, real):
    _, drift = whole
    assert np.array(real[0].sensors)[np.abs(drift).max(axis=0) > 1e-3].tolist() == ["T_return"]


def test_a_generator_that_ignores_its_input_is_reported_as_collapsed(briefly, monkeypatch):
    forward = Generator.forward
    monkeypatch.setattr(Generator, "forward", lambda self, request: 0 * forward(self, request) + 0.01)
    assert briefly()[1].collapsed == ["leak", "sensor_drift"]
