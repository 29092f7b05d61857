from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from faultgraph.data import Event
from faultgraph.errors import InputError
from faultgraph.io import read_recordings
from faultgraph.plant import check_plant, derive_rules, load_plant, residuals, save_plant, update_plant
from faultgraph.simulation import simulate


def changed(update):
    return {(row.component, row.parameter): row.after for row in update.changes.itertuples()}


def of(episodes, fault):
    return [one for one in episodes if (one.events[0].fault if one.events else "normal") == fault]


@pytest.fixture(scope="module")
def update(plant, aged_episodes):
    return update_plant(plant, aged_episodes)


def test_it_finds_the_ageing_and_nothing_else(update):
    expected = {("main", "resistance_factor"): 1.5, ("pump", "head_factor"): 0.9}
    assert changed(update) == pytest.approx(expected, rel=0.02)
    assert update.conflicts.empty
    confidence = update.rules.set_index("rule").loc[["pressure drop at main", "pump curve at pump"]]
    assert (confidence["before"] < 0.6).all()
    assert (confidence["after"] > 0.9).all()


def test_it_finds_the_ageing_of_a_network_from_another_simulator(plant, shared_data):
    folder = shared_data / "heating" / "train"
    recordings = read_recordings(folder / "recordings", events=folder / "events.csv")
    found = update_plant(plant, recordings).plant
    assert update_plant(found, recordings).changes.empty
    assert found.pipes["main"].resistance_factor == pytest.approx(1.35, rel=0.1)
    assert found.pumps["pump"].head_factor == pytest.approx(0.93, rel=0.03)


def test_a_plant_that_has_not_aged_stays_as_it_is(plant, episodes):
    update = update_plant(plant, episodes)
    assert update.changes.empty
    assert update.plant.model_copy(update={"evidence": {}}) == plant


def test_a_second_update_from_the_saved_file_changes_nothing(update, aged_episodes, tmp_path):
    save_plant(update.plant, tmp_path / "new.yaml")
    assert load_plant(tmp_path / "new.yaml") == update.plant
    assert update_plant(update.plant, aged_episodes).changes.empty


def test_logged_time_is_never_read(plant, aged_episodes, update):
    spoilt = [
        replace(r, values=np.where((r.states() != "normal")[:, None], 1e6, r.values)) for r in aged_episodes
    ]
    assert update_plant(plant, spoilt).plant == update.plant


def test_recordings_that_are_all_fault_teach_nothing(plant, aged_episodes):
    update = update_plant(plant, [replace(aged_episodes[0], events=(Event(0, 239, "leak"),))])
    assert (update.plant, update.hours) == (plant, 0)
    assert set(update.rules["standing"]) == {"untested"}


@pytest.mark.parametrize("fault", ["leak", "pump_failure", "sensor_drift"])
@pytest.mark.parametrize("healthy", [0, 4])
def test_an_unlogged_fault_is_a_conflict_and_is_not_learned(plant, episodes, unlogged, fault, healthy):
    faulty = of(episodes, fault)[0]
    update = update_plant(plant, [*of(episodes, "normal")[:healthy], unlogged(faulty)])
    assert update.changes.empty
    assert set(update.conflicts["recording"]) == {faulty.name}
    assert f"{fault} at {faulty.events[0].component}" in set(update.conflicts["suspect"])


def test_it_says_what_the_sensors_cannot_identify(plant, aged_episodes):
    kept = [k for k, name in enumerate(plant.sensors) if name not in ("DP_split", "B1_valve", "B2_valve")]
    fewer = [
        replace(r, sensors=tuple(r.sensors[k] for k in kept), values=r.values[:, kept]) for r in aged_episodes
    ]
    update = update_plant(plant, fewer)
    assert list(changed(update)) == [("pump", "head_factor")]
    assert ["main", "resistance_factor"] in update.unidentified[
        ["component", "parameter"]
    ].to_numpy().tolist()


def test_it_finds_radiators_valves_and_a_thermometers_offset(plant, edited):
    truth = edited(
        buildings={"B1": {"radiator_exponent": 1.3}, "B2": {"radiator_factor": 0.9}},
        valves={"V1": {"kvs_factor": 0.85}},
        sensors={"T_return": {"offset": 0.7}},
    )
    expected = {
        ("B1", "radiator_exponent"): 1.3,
        ("B2", "radiator_factor"): 0.9,
        ("V1", "kvs_factor"): 0.85,
        ("T_return", "offset"): 0.7,
    }
    assert changed(update_plant(plant, simulate(truth, 10, faults=[]))) == pytest.approx(expected, rel=0.06)


def test_long_recordings_with_fine_rows_and_gaps_will_do(plant, aged):
    [recording] = simulate(aged, 1, rows=4500, step="20s", faults=[])
    recording.values[::7, 3] = np.nan
    assert update_plant(plant, [recording]).plant.pumps["pump"].head_factor == pytest.approx(0.9, rel=0.02)


def test_confidence_halves_in_a_year_without_a_test(update, aged_episodes):
    last = aged_episodes[-1]
    later = replace(
        last, sensors=last.sensors[:2], values=last.values[:, :2], times=last.times + pd.Timedelta(days=365)
    )
    rules = {rule.name: rule for rule in derive_rules(update_plant(update.plant, [later]).plant)}
    assert (rules["pump curve at pump"].confidence, rules["pump curve at pump"].standing) == (0.5, "doubtful")
    assert rules["set point at source"].standing == "stable"


def test_verdicts_move_confidence_only(plant):
    update = update_plant(plant, [], {"pump curve at pump": (70, 100)})
    assert update.changes.empty
    assert {r.name: r.confidence for r in derive_rules(update.plant) if r.standing != "untested"} == {
        "pump curve at pump": 0.7
    }
    with pytest.raises(InputError, match="from 0 to the total"):
        update_plant(plant, [], {"pump curve at pump": (7, 1)})


def test_inherited_sizes_are_listed_once(edited):
    grown = edited(
        pipes={"spur": {"from": "B2", "to": "B3", "length_m": 40}}, buildings={"B3": {"design_kw": 9}}
    )
    update = update_plant(grown, [])
    assert changed(update) == {("spur", "diameter_mm"): 43.1}
    assert update_plant(update.plant, []).changes.empty


def test_data_that_does_not_fit_the_plant_is_refused(plant, episodes, recorded):
    with pytest.raises(InputError, match='none of the plant\'s sensors, such as "T_outdoor"'):
        check_plant(plant, [recorded(other=np.ones(30))])
    with pytest.raises(InputError, match='"DP_pump" in kW, but the plant file has it in kPa'):
        check_plant(plant, [replace(episodes[0], units={"DP_pump": "kW"})])


def test_columns_in_another_case_and_unit_lose_nothing(plant, aged_episodes, update):
    in_bar = np.where(np.array(aged_episodes[0].sensors) == "DP_pump", 0.01, 1.0)
    shouted = [
        replace(
            one,
            sensors=tuple(map(str.upper, one.sensors)),
            values=one.values * in_bar,
            units={"DP_PUMP": "bar"},
        )
        for one in aged_episodes
    ]
    found = update_plant(plant, shouted)
    assert changed(found) == pytest.approx(changed(update), rel=1e-3)
    np.testing.assert_allclose(
        residuals(derive_rules(found.plant, shouted[0].sensors), shouted[0].values),
        residuals(derive_rules(update.plant), aged_episodes[0].values),
        atol=0.05,
    )
