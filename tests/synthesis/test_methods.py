"""The contract that every method keeps, and what transplanting adds to the simulator."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from faultgraph.data import Event
from faultgraph.errors import InputError
from faultgraph.plant import KnowledgeGraph, load_plant
from faultgraph.simulation import simulate
from faultgraph.synthesis import METHODS, Synthesizer, measure, synthesize
from faultgraph.synthesis.network.source import NetworkSource
from faultgraph.synthesis.result import BREAKS_RULE, UNSEEN
from faultgraph.synthesis.screening import RuleScreen, RuleVerdicts
from faultgraph.synthesis.source import EpisodeDraft
from faultgraph.synthesis.stretches import ShortHistory


def frame(recording):
    return pd.DataFrame(recording.values, columns=recording.sensors)


def of_state(synthesis, state):
    return [recording for recording in synthesis.recordings if recording.states()[-1] == state]


def untidy(recording):
    """With a sensor lost, one respelt, one that the plant lacks, a dead one and gaps."""
    table = frame(recording).drop(columns=["T_outdoor", "B1_heat"]).rename(columns={"DP_pump": "dp pump"})
    table = table.assign(wind=np.arange(len(table)) % 7, B2_valve=np.nan)
    table.iloc[10:13, :4] = np.nan
    return replace(recording, sensors=tuple(table), values=table.to_numpy())


@pytest.fixture(scope="module")
def transplanted(plant, real):
    return synthesize(plant, real, method="transplant", episodes=12, rows=60)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_copes_with_untidy_recordings_and_repeats_with_its_seed(plant, real, method):
    given = [untidy(recording) for recording in real]
    first, again = (
        synthesize(plant, given, method=method, episodes=2, faults=["leak"], rows=32, steps=8)
        for _ in range(2)
    )
    assert first.recordings
    for made, twin in zip(first.recordings, again.recordings, strict=True):
        assert (made.generated, made.sensors, made.step) == (True, given[0].sensors, given[0].step)
        assert frame(made).drop(columns="B2_valve").notna().mean().min() > 0.8
        assert set(first.origins[made.name]) <= {recording.name for recording in real}
        np.testing.assert_array_equal(made.values, twin.values)


def test_every_site_is_covered_evenly(transplanted):
    events = pd.DataFrame([vars(event) for made in transplanted.recordings for event in made.events])
    counts = events.groupby(["fault", "component"]).size()
    assert len(of_state(transplanted, "normal")) == 12
    assert counts["sensor_drift"].tolist() == [2] * 6
    assert counts["valve_stuck"].to_dict() == {"V1": 6, "V2": 6}


def test_the_mismatch_comes_along_and_noise_does_not_double(plant, real, transplanted):
    def imbalance(recordings):
        table = pd.concat(map(frame, recordings))
        return table.F_main / (table.B1_flow + table.B2_flow)

    alone = synthesize(plant, real, method="simulator", episodes=6, faults=[], rows=60)
    assert imbalance(alone.recordings).mean() == pytest.approx(1.0, abs=0.003)
    made = imbalance(of_state(transplanted, "normal"))
    assert made.mean() == pytest.approx(1.02, abs=0.003)
    assert made.std() == pytest.approx(imbalance(real[:3]).std(), rel=0.15)


def test_a_stuck_valve_reads_frozen(transplanted):
    for made in of_state(transplanted, "valve_stuck"):
        [event] = made.events
        assert frame(made)[f"B{event.component[1]}_valve"][event.first + 13 :].std() < 0.4


def test_quarter_hourly_movement_is_not_taken_for_noise(plant):
    healthy = simulate(plant, 2, rows=40, step="15min", faults=[], outdoor_c=(0, 3))
    synthesis = synthesize(plant, healthy, method="transplant", episodes=2, faults=["valve_stuck"], rows=40)
    for made in of_state(synthesis, "valve_stuck"):
        [event] = made.events
        assert 0.1 < frame(made)[f"B{event.component[1]}_valve"][event.first + 2 :].std() < 0.3


def test_a_fault_without_a_model_is_learned_from_its_examples(plant, real):
    def fouled(recording):
        table = frame(recording)
        table.loc[30:, "B2_heat"] *= 0.5
        return replace(recording, values=table.to_numpy(), events=(Event(30, 59, "Meter fouled"),))

    given = [
        *real[:2],
        fouled(real[2]),
        replace(real[3], events=(replace(real[3].events[0], fault="Valve Stuck"),)),
    ]
    synthesis = synthesize(
        plant, given, method="transplant", episodes=4, faults=["Meter fouled", "valve_stuck"], rows=60
    )
    assert len(of_state(synthesis, "Valve Stuck")) == len(of_state(synthesis, "Meter fouled")) == 4
    for made in of_state(synthesis, "Meter fouled"):
        table = frame(made)
        share = table.B2_heat / (4.19 * table.B2_flow * (table.B2_T_supply - table.B2_T_return))
        assert share[:10].mean() == pytest.approx(1, abs=0.02)
        assert share[-10:].mean() < 0.85
        assert real[2].name in synthesis.origins[made.name]


def test_another_network_in_other_units_keeps_its_rules():
    ring = load_plant("ring")
    healthy = simulate(ring, 3, rows=40, step="3min", faults=[])
    synthesis = synthesize(ring, healthy, method="transplant", episodes=4, rows=40)
    assert len(synthesis.recordings) >= 22
    assert synthesis.heat_balance > 0.98


def test_the_screen_drops_what_breaks_a_rule_unless_the_fault_excuses_it(plant, real):
    history = ShortHistory(plant, real)
    screen = RuleScreen(KnowledgeGraph(plant, history.sensors), history.step_s, history.healthy_drafts())
    misread = frame(real[0])
    misread.loc[30:, "B1_heat"] *= 1.2
    leak = next(recording for recording in real if recording.states()[-1] == "leak")
    episodes = [
        (real[0].values, ()),
        (leak.values, leak.events),
        (leak.values, ()),
        (misread.to_numpy(), leak.events),
    ]
    verdicts = screen.judge([EpisodeDraft(values, 0 * values, events, ()) for values, events in episodes])
    assert [verdict.objection for verdict in verdicts] == [False, False, True, True]
    assert [verdict.held["heat balance at B1"] for verdict in verdicts] == [True, True, True, False]
    assert verdicts[3].heat_balance == (90, 120)


def test_a_fault_too_small_to_show_is_dropped(plant, real):
    faint = plant.model_copy(
        update={"faults": {"leak": plant.faults["leak"].model_copy(update={"severity": (0, 1e-4)})}}
    )
    synthesis = synthesize(faint, real, method="transplant", episodes=2, faults=["leak"], rows=60)
    assert (len(synthesis.recordings), synthesis.dropped) == (2, {("leak", UNSEEN): 10})


def test_real_scatter_carries_no_valve_past_its_stops(transplanted):
    openings = pd.concat(map(frame, transplanted.recordings))[["B1_valve", "B2_valve"]]
    assert openings.min().min() >= 0
    assert 99 < openings.max().max() <= 100


def test_a_fault_that_turns_the_flow_in_a_ring_around_is_not_dropped():
    ring = load_plant("ring")
    healthy = [replace(recording, generated=False) for recording in simulate(ring, 3, faults=[])]
    synthesis = synthesize(ring, healthy, method="transplant", faults=["pump_failure"], episodes=20)
    assert synthesis.dropped.get(("pump_failure", BREAKS_RULE), 0) <= 5
    assert len(synthesis.recordings) == 40


def test_measures_tell_good_episodes_from_copies_and_from_strangers(plant, real, transplanted):
    good = measure(plant, transplanted, real)
    assert good.macro_f1 > 0.75
    copies = measure(plant, replace(transplanted, recordings=real), real).by_state
    assert copies.nearest_real.max() == pytest.approx(0, abs=1e-4)
    assert copies.diversity.tolist() == pytest.approx([1, 1, 1])
    noise = np.random.default_rng(0).normal(1, 0.05, real[0].values.shape)
    strangers = [replace(made, values=made.values * noise) for made in transplanted.recordings]
    assert (
        measure(plant, replace(transplanted, recordings=strangers), real).by_state.two_sample_auc.min() > 0.95
    )


def test_mistakes_are_named(plant, real):
    with pytest.raises(InputError, match="Use one of: kg-gan"):
        Synthesizer(plant, real, method="gan")
    with pytest.raises(InputError, match='no part "lstm"'):
        Synthesizer(plant, real, without=["lstm"])
    with pytest.raises(InputError, match="no healthy stretch"):
        Synthesizer(plant, [replace(real[0], events=(Event(0, 59, "leak"),))])
    with pytest.raises(InputError, match="none of the sensors"):
        Synthesizer(load_plant("ring"), real)


def test_dropped_episodes_are_made_anew_unless_their_site_never_passes(plant, real, monkeypatch):
    rng = np.random.default_rng(0)

    def harsh(_, drafts):
        share = {None: 1, "leak": 0.35, "pump_failure": 0}
        return [RuleVerdicts({}, objection=rng.random() > share[draft.family]) for draft in drafts]

    monkeypatch.setattr(NetworkSource, "judge", harsh)
    synthesis = synthesize(plant, real, method="transplant", episodes=30, faults=["leak", "pump_failure"])
    assert [event.fault for made in synthesis.recordings for event in made.events] == ["leak"] * 30
    assert synthesis.dropped["pump_failure", BREAKS_RULE] == 5 * 30
    assert synthesis.warnings[0].endswith("missing: 30 of pump_failure.")
