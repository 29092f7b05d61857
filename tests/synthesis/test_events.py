"""Generation without a simulator, on heat meters whose law the tests know: heat = flow × drop."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import faultgraph as fg
from faultgraph.plant.file.reading import plant_from
from faultgraph.synthesis import compare, measure, synthesize_from_events
from faultgraph.synthesis.kggan import PARTS
from faultgraph.training import fit

SENSORS = ("T_outdoor", "T_supply", "T_return", "flow", "heat", "P_supply", "energy")
ROWS, ONSET, WINDOW = 90, 30, 10


def run(number, outdoor, fault=None, size=1.0):
    """`bypass` adds flow that gives off no heat, and `sensor drift` is on the supply's thermometer."""
    rng, during = np.random.default_rng(number), size * (np.arange(ROWS) >= ONSET)
    outdoor = outdoor + np.sin(np.arange(ROWS) / 20 + number)
    supply, heat = 75 - outdoor, (20 - outdoor) * 5 * rng.uniform(0.95, 1.05)
    flow = heat / (35 - 0.5 * outdoor) * (1 + 0.4 * during * (fault == "bypass"))
    read = supply + 4 * during * (fault == "sensor drift")
    values = np.column_stack([outdoor, read, supply - heat / flow, flow, heat, 6 - 0.2 * flow])
    values += rng.normal(0, [0.05, 0.05, 0.05, 0.005, 0.2, 0.005], values.shape)
    values = np.column_stack([values, 1000 + np.cumsum(values[:, 4])])
    times = pd.date_range("2025-01-01", periods=ROWS, freq="min") + pd.Timedelta(days=number)
    events = (fg.Event(ONSET, ROWS - 1, fault),) if fault else ()
    units = dict(zip(SENSORS, ["°C", "°C", "°C", "kg/s", "kW", "bar", "kJ"], strict=True))
    return fg.Recording(
        f"run{number}", SENSORS, values, times, times[1] - times[0], events, units, meters=("energy",)
    )


@pytest.fixture(scope="module")
def history():
    healthy = [run(n, outdoor) for n, outdoor in enumerate(np.linspace(-12, 12, 8))]
    return [*healthy, run(8, -9, "bypass"), run(9, 2, "sensor drift")]


@pytest.fixture(scope="module")
def model(history):
    return fg.Diagnoser(WINDOW, model="trees", generator=None).fit(history).fitted


@pytest.fixture(scope="module")
def transplanted(model, history):
    return synthesize_from_events(model, history, method="transplant", episodes=40, rows=ROWS)


def changes(synthesis, history, fault):
    """For each episode with that fault alone, how it differs from the stretch that it was laid on."""
    hosts = {episode.name: episode for episode in history}
    return np.array(
        [
            (episode.to_frame() - hosts[synthesis.origins[episode.name][0]].to_frame())
            .loc[episode.times]
            .to_numpy()
            for episode in synthesis.recordings
            if [event.fault for event in episode.events] == [fault]
        ]
    )[..., :-1]


def test_one_event_comes_out_in_other_weather_at_other_sizes_and_with_another_fault(transplanted, history):
    change = changes(transplanted, history, "bypass")
    assert np.abs(change[:, :ONSET]).max() < 1e-2
    assert np.abs(change[..., 0]).max() < 1e-3  # the weather is the host's
    real = (history[8].values - run(8, -9).values)[ONSET:, 3].mean()
    size = change[:, ONSET:, 3].mean(1) / real
    assert 0.35 < size.min() < 0.6 and 1.4 < size.max() < 1.9
    assert np.ptp([episode.values[0, 0] for episode in transplanted.recordings]) > 20
    pairs = [episode for episode in transplanted.recordings if len(episode.events) == 2]
    assert 5 < len(pairs) < 30
    assert all(sorted(transplanted.origins[episode.name][1:]) == ["run8", "run9"] for episode in pairs)
    assert all(
        episode.generated and (np.diff(episode.values[1:, -1]) > 0).all()
        for episode in transplanted.recordings
    )


def drifting(number, sensor):
    """With a fault that the log only gives a code."""
    recording = run(number, number % 7 - 3)
    recording.values[ONSET:, SENSORS.index(sensor)] += 4
    return replace(recording, events=(fg.Event(ONSET, ROWS - 1, "F3"),))


@pytest.mark.parametrize(
    ("logged", "struck"),
    [
        (["T_supply", "T_return"], {(name, sign) for name in ("T_supply", "T_return") for sign in (-1, 1)}),
        (["T_supply"] * 10, {("T_supply", 1)}),
    ],
)
def test_a_fault_that_has_struck_two_thermometers_may_strike_any_either_way(model, history, logged, struck):
    recordings = [*history[:8], *(drifting(20 + n, sensor) for n, sensor in enumerate(logged))]
    made = synthesize_from_events(model, recordings, method="transplant", episodes=40, rows=ROWS)
    change = changes(made, recordings, "F3")[:, ONSET:, 1:3].mean(1)
    assert ((np.abs(change) > 1).sum(1) <= 1).all()
    found = Counter((SENSORS[1 + k], np.sign(change[n, k])) for n, k in np.argwhere(np.abs(change) > 1))
    assert {where for where, count in found.items() if count > 2} == struck


def test_a_winter_s_drop_is_not_laid_on_a_day_that_has_not_so_much_to_lose(model, history):
    starved = run(30, -11)
    starved.values[ONSET:, 3:5] *= 0.5  # flow and heat, which a mild day has less of in all
    recordings = [*history[:8], replace(starved, events=(fg.Event(ONSET, ROWS - 1, "starved"),))]
    made = synthesize_from_events(model, recordings, method="transplant", episodes=30, rows=ROWS)
    assert min(episode.to_frame().heat.iloc[-WINDOW:].mean() for episode in made.recordings) > 15
    assert made.dropped["starved", "went out of range"] > 10


def test_a_fault_s_name_changes_nothing_that_is_generated(model, history, transplanted):
    coded = [*history[:9], replace(history[9], events=(replace(history[9].events[0], fault="F3"),))]
    made = synthesize_from_events(model, coded, method="transplant", episodes=40, rows=ROWS)
    np.testing.assert_array_equal(
        *([episode.values for episode in run.recordings] for run in (made, transplanted))
    )


def test_the_gan_keeps_the_plant_files_heat_balance_that_a_transplant_breaks(history):
    rules = {"balance": "heat = flow * (T_supply - T_return)"}
    plant = plant_from({"name": "meter", "sensors": {name: {} for name in SENSORS}, "rules": rules})
    model = fg.Diagnoser(WINDOW, model="trees", plant=plant, generator=None).fit(history).fitted

    def imbalance(**choices):
        made = synthesize_from_events(model, history, episodes=30, rows=ROWS, faults=["bypass"], **choices)
        _, supply, back, flow, heat, *_ = np.array(
            [episode.values[ONSET:].mean(0) for episode in made.recordings]
        ).T
        matched, total = np.sum(list(made.verdicts.values()), axis=0)
        return np.abs(flow * (supply - back) / heat - 1).mean(), 1 - matched / total

    plain, corrected, unruled = imbalance(method="transplant"), imbalance(), imbalance(without=["rule-loss"])
    assert corrected[0] < 0.7 * plain[0]
    assert corrected[1] < 0.8 * min(plain[1], unruled[1])


def test_what_the_gan_makes_of_one_event_owes_nothing_to_another(model, history, monkeypatch):
    # A dropped copy is made anew from any event, so with retries the larger one would change the count.
    monkeypatch.setattr("faultgraph.synthesis.pipeline.ATTEMPTS", 1)

    def made(size):
        recordings = [*history, run(10, 5, "bypass", size)]
        found = synthesize_from_events(model, recordings, episodes=12, rows=ROWS, faults=["bypass"], steps=15)
        return {
            name: np.array(
                [episode.values for episode in found.recordings if found.origins[episode.name][1] == name]
            )
            for name in ("run8", "run10")
        }

    small, large = made(0.5), made(2.0)
    assert len(small["run8"]) and np.array_equal(small["run8"], large["run8"], equal_nan=True)
    assert np.nanmax(np.abs(small["run10"][0] - large["run10"][0])) > 1


def test_each_part_is_used_and_no_other_is_taken(model, history):
    def made(*without):
        found = synthesize_from_events(
            model, history, episodes=4, faults=["bypass"], steps=6, without=without
        )
        return np.nan_to_num([episode.values for episode in found.recordings]), set(found.losses)

    whole, terms = made()
    lost = {
        "rule-loss": {"rules"},
        "compliance": {"compliance"},
        "adversary": {"adversarial", "compliance", "discriminator"},
    }
    assert np.array_equal(made()[0], whole)
    for part in PARTS.keys() - {"heat-balance"}:  # which takes a plant file
        values, episode = made(part)
        assert terms - episode == lost.get(part, set())
        assert np.abs(values - whole).max() > 1e-3
        assert np.array_equal(values[..., 0], whole[..., 0]) == (part != "mask")  # the weather


def test_a_fault_is_shown_by_its_own_sensors_and_not_by_a_second_fault_s(transplanted, history):
    def shown(recordings):
        compared = compare(recordings, history)["sensor drift"]
        return [
            (one.sensor, one.densities["generated"].tolist()) for one in compared if one.sensor != "energy"
        ]

    alone = [episode for episode in transplanted.recordings if len(episode.events) == 1]
    assert len(alone) < len(transplanted.recordings)
    assert shown(transplanted.recordings)[0] == shown(alone)[0]
    assert shown(alone)[0][0] in ("T_supply", "T_return")


def test_generated_faults_teach_trees_the_real_ones_in_other_weather(model, transplanted):
    unseen = [run(20 + n, 7 * n - 7, fault) for fault in ("bypass", "sensor drift") for n in range(3)]
    assert measure(model, transplanted, unseen).by_state.f1.min() > 0.8
    assert transplanted.confidence["T_supply from all other sensors"] > 0.95


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"faults": ["bypas"]}, 'Closest: "bypass"'),
        ({"method": "simulator"}, "Without a simulator there is no method"),
        ({"without": ["lstm"]}, 'no part "lstm"'),
        ({"rows": 15}, "two windows"),
        ({"rows": 500}, "the longest run has 90"),
        ({"episodes": 10**7}, "the limit is"),
    ],
)
def test_what_cannot_be_made_is_refused_with_its_cause(model, history, choices, message):
    with pytest.raises(fg.InputError, match=message):
        synthesize_from_events(model, history, **choices)


def training_set(monkeypatch, recordings, **settings):
    class Reached(Exception):
        pass

    def stop(data, *_):
        raise Reached(data)

    monkeypatch.setattr(fit, "train_scorers", stop)
    with pytest.raises(Reached) as reached:
        fg.Diagnoser(WINDOW, model="trees", **settings).fit(recordings)
    return reached.value.args[0]


@pytest.mark.parametrize("generator", ["transplant", "kggan", "mix", "jitter"])
def test_no_generated_window_that_owes_anything_to_an_event_trains_that_events_fold(
    history, monkeypatch, generator
):
    monkeypatch.setattr("faultgraph.synthesis.kggan.gan.STEPS", 10)
    small, large = (
        training_set(monkeypatch, [*history, run(10, 5, "bypass", size)], generator=generator)
        for size in (0.5, 2)
    )
    (fold,) = set(small.table.query("recording == 10 and state == 'bypass'").fold)
    kept = [np.nan_to_num(episode.features[episode.outside(fold)]) for episode in (small, large)]
    assert small.table.generated[small.outside(fold)].sum() > 100
    assert np.array_equal(*kept)
    assert not np.array_equal(
        *(np.nan_to_num(made.features[made.table.fold == fold]) for made in (small, large))
    )


def test_a_fleets_fault_grows_with_its_host_and_stays_off_one_without_the_sensor():
    def asset(number, fault=False):
        rng, hours, size = np.random.default_rng(number), np.arange(24 * 30), 2.0**number
        outdoor = 8 * np.sin(hours / 70 + number) + rng.normal(0, 0.3, len(hours))
        heat = size * (20 - outdoor) * rng.normal(1, 0.02, len(hours))
        flow = heat / 30 * rng.normal(1, 0.01, len(hours)) + 0.3 * size * fault * (hours >= 600)
        values = np.column_stack(
            [outdoor, heat, flow * (np.nan if number == 4 else 1), rng.normal(70 - outdoor, 0.2)]
        )
        times = pd.date_range("2025-01-01", periods=len(hours), freq="h")
        events = (fg.Event(600, 719, "leak"),) * fault
        return fg.Recording(
            f"S{number}",
            ("T_outdoor", "heat", "flow", "T_supply"),
            values,
            times,
            times[1] - times[0],
            events,
        )

    fleet = [asset(number, number == 0) for number in range(5)]
    model = fg.Diagnoser(fleet=True, model="trees", generator=None).fit(fleet).fitted
    made = synthesize_from_events(model, fleet, method="transplant", episodes=80)
    extra = pd.Series(
        [(episode.values[-48:, 2] - episode.values[-48:, 1] / 30).mean() for episode in made.recordings]
    )
    by_host = extra.groupby(np.array([episode.asset for episode in made.recordings])).median()
    assert list(by_host.index) == ["S0", "S1", "S2", "S3"]
    assert (by_host / 2.0 ** np.arange(4)).between(0.15, 0.45).all()
    assert made.dropped["leak", "showed in no sensor"] > 0


def test_none_generates_nothing_and_a_misspelt_generator_is_refused(history, monkeypatch):
    assert not training_set(monkeypatch, history, generator="none").table.generated.any()
    with pytest.raises(fg.InputError, match='no generator "gan"'):
        fg.Diagnoser(generator="gan").fit(history)


@pytest.mark.parametrize("generator", ["simulator", "cgan"])
def test_a_generator_that_needs_a_plant_is_refused_without_one(history, generator):
    with pytest.raises(fg.InputError, match="needs the plant file"):
        fg.Diagnoser(generator=generator).fit(history)


def test_the_gan_is_refused_where_it_has_no_fault_to_learn(history):
    with pytest.raises(fg.InputError, match="no fault to learn"):
        fg.Diagnoser(generator="kg-gan").fit([recording for recording in history if not recording.events])


@pytest.mark.parametrize(("name", "unit"), [("V1", "%"), ("B1_valve", "")])
def test_a_larger_copy_opens_no_valve_past_its_stop_and_leaves_a_switch_on_or_off(history, name, unit):
    def with_valve(recording):
        flow, during = recording.values[:, 3], recording.states() == "bypass"
        values = np.column_stack([recording.values, np.where(during, 98, 15 * flow + 20), flow > 2.5])
        sensors, units = (*SENSORS, name, "second_pump"), {**recording.units, name: unit}
        return replace(recording, sensors=sensors, values=values, units=units)

    recordings = [with_valve(recording) for recording in history]
    model = fg.Diagnoser(WINDOW, model="trees", generator=None).fit(recordings).fitted
    made = synthesize_from_events(model, recordings, method="transplant", episodes=30, faults=["bypass"])
    table = pd.concat(episode.to_frame() for episode in made.recordings)
    assert 99 < table[name].max() <= 100
    assert set(table.second_pump) == {0, 1}


def test_gaps_and_a_dead_sensor_in_the_event_leave_no_gaps_in_the_episodes(model, history):
    values = history[8].values.copy()
    values[50:53], values[ONSET:, 5] = np.nan, np.nan
    recordings = [*history[:8], replace(history[8], values=values)]
    made = synthesize_from_events(model, recordings, episodes=5, steps=5)
    assert all(np.isfinite(episode.values[1:]).all() for episode in made.recordings)
