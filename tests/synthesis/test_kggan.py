import pandas as pd
import pytest

from faultgraph.simulation import simulate
from faultgraph.synthesis import PARTS, Synthesizer, synthesize
from faultgraph.synthesis.peers.cgan import ConditionalGan

FAULTS = ["leak", "valve_stuck", "sensor_drift"]


@pytest.fixture(scope="module")
def trained(plant, real):
    return Synthesizer(plant, real, faults=FAULTS, rows=60, steps=60)


def table_of(synthesizer, *site, severity, outdoor_c=0.0):
    made = synthesizer.episode(*site, severity=severity, outdoor_c=outdoor_c)
    return pd.DataFrame(made.values, columns=made.sensors)


def test_training_uses_every_loss_and_the_episodes_keep_the_heat_balance(trained):
    synthesis = trained.sample(6)
    losses = synthesis.losses
    assert losses.iloc[-1].dropna().keys().size == 6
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
    """A leak and a drift from a KG-GAN trained for a few steps."""

    def train(*without):
        gan = Synthesizer(plant, real, faults=["leak", "sensor_drift"], rows=32, steps=8, without=without)
        return table_of(gan, "leak", "supply_main", severity=0.2), table_of(
            gan, "sensor_drift", "T_return", severity=4
        )

    return train


@pytest.fixture(scope="module")
def whole(briefly):
    return briefly()


# A simulated fault keeps the rules to begin with. The rule loss is tested on transplanted events.
@pytest.mark.parametrize("part", [part for part in PARTS if part != "rule-loss"])
def test_each_part_bears_on_what_is_generated(briefly, whole, part):
    assert not briefly(part)[0].equals(whole[0])


def test_the_mask_keeps_a_drift_to_its_own_sensor(briefly, whole):
    def differing(first, second):
        return first.columns[(first != second).any()].tolist()

    assert differing(whole[1], briefly("encoder")[1]) == ["T_return"]
    assert "F_main" in differing(whole[1], briefly("mask")[1])


def test_it_corrects_a_lone_substation_s_simulated_faults_too(substation):
    winter = simulate(substation(), 1, rows=600, faults=[], outdoor_c=(2, 2))
    made = synthesize(
        substation(), winter, method="kg-gan", episodes=4, faults=["bypass"], rows=100, steps=20
    )
    assert len(made.losses) == 20
    for episode in made.recordings:
        during = episode.to_frame()[episode.events[0].first :]
        carried_kw = (
            during.primary_flow / 3600 * 0.978 * 4.19 * (during.primary_supply - during.primary_return)
        )
        assert during.heat.mean() == pytest.approx(carried_kw.mean(), rel=0.02)


def test_a_plain_gan_that_ignores_its_input_is_reported_as_collapsed(plant, real, monkeypatch):
    generate = ConditionalGan._generate
    monkeypatch.setattr(ConditionalGan, "_generate", lambda *given: 0 * generate(*given) + 0.01)
    made = synthesize(plant, real, method="cgan", episodes=2, rows=32, steps=2)
    assert set(made.collapsed) == {"normal", "leak", "valve_stuck"}
