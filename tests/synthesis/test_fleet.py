"""Generated faults for substations that stand alone."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from faultgraph import Diagnoser
from faultgraph.data import Event
from faultgraph.errors import InputError
from faultgraph.plant import load_plant
from faultgraph.plant.recorded import hour_of_week
from faultgraph.simulation import Fault, Simulator, draw_conditions, simulate
from faultgraph.synthesis import synthesize

FAULTS = ["bypass", "wrong_curve", "hot_water_cold", "pump_failure"]


@pytest.fixture(scope="module")
def fleet(substation):
    """Two assets in winter. The second has no hot water, and the first a logged fault and a stray sensor."""
    plants = {"north": substation(), "south": substation(water_heaters={"hot_water": {"installed": False}})}
    recordings = {}
    for seed, (name, plant) in enumerate(plants.items()):
        [one] = simulate(plant, 1, rows=900, faults=[], outdoor_c=(2, 2), seed=seed)
        values = np.column_stack([one.values, np.arange(900)])
        recordings[name] = replace(
            one, name=name, asset=name, sensors=(*one.sensors, "row"), values=values, generated=False
        )
    return recordings | {"north": replace(recordings["north"], events=(Event(400, 450, "Wrong Curve"),))}


@pytest.fixture(scope="module")
def made(fleet):
    return synthesize(load_plant("substation"), list(fleet.values()), episodes=12, faults=FAULTS, rows=240)


def real_of(fleet, episode):
    return fleet[episode.asset][int(episode.values[0, -1]) :][: len(episode)]


def test_an_episode_is_its_asset_s_own_healthy_stretch(fleet, made):
    assert len(made.recordings) == 48
    for episode in made.recordings:
        real = real_of(fleet, episode)
        assert (episode.generated, made.origins[episode.name], real.events) == (True, (episode.asset,), ())
        assert episode.times.equals(real.times)
        assert min(event.first for event in episode.events) >= 60


def test_faults_go_by_the_log_s_names_and_only_where_an_asset_can_have_them(made):
    found = {(one.asset, event.fault) for one in made.recordings for event in one.events}
    wanted = {
        (asset, fault) for asset in ("north", "south") for fault in ("bypass", "Wrong Curve", "pump_failure")
    }
    assert found == wanted | {("north", "hot_water_cold")}
    assert any(len({event.fault for event in one.events}) == 2 for one in made.recordings)


def test_a_bypass_adds_flow_and_warms_the_return_at_the_same_heat(fleet, made):
    alone = [one for one in made.recordings if {event.fault for event in one.events} == {"bypass"}]
    for episode in alone:
        change = episode.to_frame() - real_of(fleet, episode).to_frame()
        before, during = change[: episode.events[0].first].mean(), change[episode.events[0].first :].mean()
        assert (during - before)[["primary_flow", "primary_return"]].min() > 0
        assert abs(during - before)["heat"] < 5
    assert len(alone) > 5


def test_the_heat_meter_keeps_its_own_error_under_every_fault(fleet, made):
    def balance(recording):
        table = recording.to_frame()
        return table.heat / (table.primary_flow * (table.primary_supply - table.primary_return))

    for episode in made.recordings:
        np.testing.assert_allclose(balance(episode), balance(real_of(fleet, episode)), rtol=0.02)


def test_a_fault_that_cannot_show_is_dropped_and_reported(substation):
    summer = simulate(substation(), 1, rows=200, faults=[], outdoor_c=(30, 30))
    made = synthesize(substation(), summer, episodes=3, faults=["fouling", "hot_water_hot"], rows=100)
    assert {event.fault for one in made.recordings for event in one.events} == {"hot_water_hot"}
    assert "3 of fouling" in made.warnings[0]
    with pytest.raises(InputError, match="No fault could be generated"):
        synthesize(substation(), summer, episodes=1, faults=["fouling"])


def test_the_same_seed_gives_the_same_episodes(substation, fleet):
    given = {"episodes": 2, "faults": ["bypass"], "rows": 100, "identified": {"north": substation()}}
    first, second = (synthesize(load_plant("substation"), [fleet["north"]], **given) for _ in range(2))
    np.testing.assert_array_equal(first.recordings[1].values, second.recordings[1].values)


def test_rules_load_no_slow_library_and_generation_no_torch():
    code = """
import sys, faultgraph.plant as plant
plant.derive_rules(plant.load_plant("substation"))
assert not {"networkx", "scipy", "torch"} & sys.modules.keys()
import faultgraph.synthesis
assert "torch" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_fault_that_starts_the_heat_in_summer_draws_the_network_s_water_and_not_what_stood(substation):
    plant = substation(
        water_heaters={"hot_water": {"installed": False}}, faults={"outdoor_sensor": {"severity": [-14, -14]}}
    )
    [summer] = simulate(plant, 1, rows=300, faults=[], outdoor_c=(24, 24))
    summer.values[:, summer.sensors.index("primary_supply")] = 22
    [episode] = synthesize(plant, [summer], episodes=1, faults=["outdoor_sensor"], rows=240).recordings
    heated = episode.to_frame()[episode.events[0].first :].query("heating_set_point > 30")
    assert heated.primary_supply.min() > 70
    assert (heated.heating_supply - heated.heating_set_point).abs().max() < 1


def test_behind_a_valve_that_sticks_shut_all_water_cools_to_the_room(substation, fleet):
    plant = substation(
        water_heaters={"hot_water": {"installed": False}}, faults={"valve_stuck": {"severity": [0, 0]}}
    )
    [episode] = synthesize(plant, [fleet["south"]], episodes=1, faults=["valve_stuck"], rows=240).recordings
    table = episode.to_frame()[["primary_supply", "primary_return", "heating_supply", "heating_return"]]
    assert table["primary_supply"].iloc[: episode.events[0].first - 1].min() > 70
    np.testing.assert_allclose(table.iloc[-1], 20, atol=0.5)


def test_a_model_with_no_example_names_a_moved_setback_and_swapped_thermometers(substation):
    kept = {"wrong_clock", "wrong_schedule", "swapped_thermometers", "meter_error", "valve_stuck"}
    plant = substation(faults={name: {"at": []} for name in substation().fault_modes.keys() - kept})
    [history] = simulate(plant, 1, rows=1500, faults=[], outdoor_c=(2, 2))
    diagnoser = Diagnoser(plant=plant, model="trees").fit([replace(history, generated=False)])
    struck = substation(faults={"wrong_clock": {"severity": [4, 4]}})
    _, *later = simulate(struck, 1, faults=["wrong_clock", "swapped_thermometers"], outdoor_c=(2, 2), seed=1)
    alarms = [diagnoser.diagnose([episode]).alarms for episode in later]
    assert [list(found.fault) for found in alarms] == [["swapped_thermometers"], ["wrong_clock"]]
    assert alarms[1]["size"][0] == "setback moved by 4 h or more"


def test_a_saved_model_with_no_example_names_two_faults_at_once(substation, tmp_path):
    plant, rng = substation(), np.random.default_rng(0)
    [history] = simulate(plant, 1, rows=1500, faults=[], outdoor_c=(2, 2))
    Diagnoser(plant=plant, model="trees").fit([replace(history, generated=False)]).save(tmp_path / "m.fgm")
    diagnoser, simulator, later = Diagnoser.load(tmp_path / "m.fgm"), Simulator(plant, 3600), history[:400]
    conditions = draw_conditions(plant, 1, 400, 3600, rng, (2, 2), hour_of_week(later.times, 400)[None])
    for pair in (
        [Fault("valve_stuck", "heating", 0.5, 150), Fault("hot_water_cold", "hot_water", 10, 200)],
        [Fault("wrong_curve", "heating", 7, 150), Fault("bypass", "substation", 0.15, 200)],
    ):
        [readings], _ = simulator.pairs(conditions, [pair], rng)
        alarms = diagnoser.diagnose([replace(later, values=readings)]).alarms
        assert list(alarms.fault) == [fault.name for fault in pair]
