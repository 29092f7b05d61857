"""Which columns are sensors, quality codes, meters, and matching sensors to a model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from faultgraph.data import Event, Recording, conform, cumulative_sensors, leaking_columns, to_rates, unify
from faultgraph.errors import InputError
from faultgraph.io import write_table

ROWS = np.arange(240.0)
NOISE = np.random.default_rng(0).normal(size=240)
FAULTY = (ROWS >= 100) * 1.0


def single(name, column):
    return [Recording("run", (name,), np.asarray(column, float)[:, None], events=(Event(100, 239, "leak"),))]


def with_quality(codes, heading="Quality"):
    return f"time,tag,value,{heading}\n" + "".join(
        f"2026-01-20 00:0{i},a,{i}.5,{code}\n" for i, code in enumerate(codes)
    )


def test_columns_that_are_no_sensors_are_left_out_with_a_note(read, hours):
    extras = {"Row": range(240), "operator": "Kim", "Ground Truth": FAULTY, "fault_flag": FAULTY}
    recording = read(
        hours.assign(**extras, blank=np.nan, **{"Fan Status": FAULTY, "Air Quality": NOISE}).to_csv()
    )
    assert recording.sensors == (*hours, "blank", "Fan Status", "Air Quality")
    assert all(name in recording.notes[0] for name in extras)


def test_choosing_by_hand(read, refusal, hours):
    text = hours.assign(label=FAULTY).to_csv()
    assert read(text, sensors=["FLOW,label"]).sensors == ("flow", "label")
    assert read(text, ignore="*o*").sensors == ("supply",)
    assert 'Closest: "supply"' in refusal(text, sensors="suply")
    assert 'Closest: "supply"' in read(text, ignore="suply").notes[0]


def test_a_sensor_that_is_down_stays_a_sensor(read, hours):
    late = read(hours.assign(flow=["Shutdown"] * 200 + [1.5] * 40).to_csv())
    assert late.sensors == tuple(hours)
    assert "200 cells" in late.notes[0]
    never = conform(read(hours.assign(flow="Pt Created").to_csv()), hours.columns, None)
    assert np.isnan(never.values[:, 1]).all()


def test_numbers_that_stand_for_no_reading(read):
    assert_array_equal(read("a\n1.5\n-39.9\n2.5\n", missing=-39.9).values[:, 0], [1.5, np.nan, 2.5])


@pytest.mark.parametrize(
    "codes",
    [(192, 0, 216), (128, 0, 128), ("Good", "Bad Comm", "GOOD"), (0, 0x80000000, 0), ("0xC0", "0x40", "")],
)
def test_bad_quality_is_a_missing_reading(read, codes):
    recording = read(with_quality(codes))
    assert_array_equal(recording.values[:, 0], [0.5, np.nan, 2.5])
    assert "1 reading of bad quality" in recording.notes[0]


def test_ambiguous_quality_is_asked_for(read, refusal):
    assert "--good-quality" in refusal(with_quality([0, 0, 0]))
    assert_array_equal(read(with_quality([0, 1, 0]), good_quality="0").values[:, 0], [0.5, np.nan, 2.5])


def test_quality_beside_each_sensor(read):
    recording = read(
        "time,a,a Quality,b,b_status\n2026-01-20 00:00,1,192,2,Bad\n2026-01-20 00:01,3,0,4,Good\n"
    )
    assert_array_equal(recording.values, [[1, np.nan], [np.nan, 4]])


def test_off_is_a_value_for_a_switch_and_a_word_for_a_flow(read):
    rows = ["00,pump,On", "00,flow,1.5", "01,pump,Off", "01,flow,Off"]
    recording = read("time,tag,value\n" + "".join(f"2026-01-20 00:{row}\n" for row in rows))
    assert_array_equal(recording.values, [[1, 1.5], [0, np.nan]])


def test_one_field_of_several_devices(read):
    rows = [f"2026-01-20 00:0{i},{device},temp,{i}.5\n" for i in range(3) for device in ("B1", "B2")]
    assert read("time,device,field,value\n" + "".join(rows)).sensors == ("B1 temp", "B2 temp")


@pytest.mark.parametrize(
    ("name", "column", "is_meter"),
    [
        ("x", (5 + NOISE).cumsum(), True),
        ("x", (5 + NOISE).cumsum() % 500, True),
        ("B1_kWh", (0.2 + NOISE / 50).cumsum().round(), True),
        ("steam [t]", (5 + NOISE).cumsum(), True),
        ("heat kWh", (5 + NOISE).cumsum() + np.where(ROWS < 100, 5000, 3000), True),
        ("heat kWh", np.where(ROWS == 99, -1, (5 + NOISE).cumsum()), True),
        ("Wärmemenge", (0.2 + NOISE / 50).cumsum().round(), True),
        ("e", np.where(ROWS % 20 == 9, 0, ((5 + NOISE) * (ROWS < 115)).cumsum()), True),
        ("energy", 50 + np.sin(ROWS / 50), False),
        ("x", 20 + ROWS / 10, False),
        ("x", (20 + 50 * (1 - np.exp(-ROWS / 90))).round(1), False),
        ("x", 20 + ROWS / 10 + NOISE / 10, False),
        ("T_tank", 20 + (5 + NOISE).cumsum() / 100, False),
        ("total_flow", 5 + NOISE, False),
        ("energy", np.full(240, 7), False),
    ],
)
def test_meters(name, column, is_meter):
    assert cumulative_sensors(single(name, column)) == ((name,) if is_meter else ())


def test_rates():
    values = np.array([[10.0, 1], [12, 2], [15, 3], [1, 4], [2, 5]])
    assert_array_equal(to_rates(values, [0]).T, [[np.nan, 2, 3, np.nan, 1], [1, 2, 3, 4, 5]])
    assert values[0, 0] == 10


def test_a_meter_that_drops_out_gives_no_spike():
    values = np.array([[5000.0, 5002, 0, 0, 5008, 5011]]).T
    assert_array_equal(to_rates(values, [0])[:, 0], [np.nan, 2, np.nan, 0, np.nan, 3])


@pytest.mark.parametrize(
    ("name", "column", "gives_away"),
    [
        ("x", ROWS + 1, True),
        ("x", ROWS + 7 * (ROWS > 100), True),
        ("x", FAULTY * 3, True),
        ("Status", FAULTY + 1, True),
        ("is_ok", 1 - FAULTY, True),
        ("severity", FAULTY * ROWS / 300, True),
        ("leak_active", np.roll(FAULTY, 1), True),
        ("leak flow", FAULTY * (5 + NOISE), False),
        ("anomaly score", np.roll(FAULTY, 3), True),
        ("x", FAULTY * 50 + NOISE, False),
        ("x", FAULTY * (50 + NOISE).round(), False),
        ("pump running", 1 - FAULTY, False),
    ],
)
def test_giveaways(name, column, gives_away):
    recordings = single(name, column)
    assert (name in leaking_columns(recordings)) == gives_away
    assert not leaking_columns([replace(recordings[0], chosen=(name,))])


def test_a_code_for_each_fault_gives_the_label_away():
    events = Event(80, 159, "leak"), Event(160, 239, "fouling")
    recording = Recording("run", ("condition",), np.repeat([1.0, 2, 3], 80)[:, None], events=events)
    assert list(leaking_columns([recording])) == ["condition"]


def test_conform_matches_by_name():
    recording = Recording("today", ("PT-312", "t supply [°C]"), np.array([[1.0, 2.0]]), file="today.csv")
    assert conform(recording, recording.sensors, pd.Timedelta("1s")).values is recording.values
    assert_array_equal(conform(recording, ["T_Supply", "PT-312"], None).values, [[2, 1]])
    with pytest.raises(
        InputError, match=r'today.csv has no sensor "PT312". Closest: "PT-312".*--allow-missing'
    ):
        conform(recording, ["PT312", "T_supply"], None)
    assert_array_equal(conform(recording, ["F", "T_supply"], None, allow_missing=True).values, [[np.nan, 2]])
    assert conform(recording, ["t supply [°F]"], None).values[0, 0] == pytest.approx(35.6)


def test_unify(read, hours):
    whole = read(hours.to_csv())
    assert_array_equal(unify([whole, read(hours.iloc[:, ::-1].to_csv())])[1].values, hours)
    with pytest.raises(InputError, match='no sensor "flow"'):
        unify([read(hours.drop(columns="flow").to_csv()), whole])
    with pytest.raises(InputError, match="--step 2min"):
        unify([whole, read(hours[::2].to_csv())])


def test_names_stay_text_in_spreadsheets(tmp_path):
    frame = pd.DataFrame(
        {"=a": ["@x", "-1", "leak"], "n": [-1.5, 0, 1], "t": pd.to_datetime(["2026-01-20", None, None])}
    )
    write_table(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "'=a,n,t\n'@x,-1.5,2026-01-20T00:00:00\n-1,0.0,\nleak,1.0,\n"
