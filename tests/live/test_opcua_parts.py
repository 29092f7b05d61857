"""Finding the sensors among a server's nodes, and making rows of their changes."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

ua = pytest.importorskip("asyncua.ua", reason="needs the extra opcua")

from faultgraph.data.times import SECOND  # noqa: E402
from faultgraph.errors import InputError  # noqa: E402
from faultgraph.live.opcua.matching import Matcher, Variable, read_map  # noqa: E402
from faultgraph.live.opcua.sampler import Sampler  # noqa: E402

RIG = "flow", "pressure", "supply", "back", "energy_kwh"
STEP, START = 10 * SECOND, 1_800_000_000 * SECOND


def under(folder, names=RIG):
    return [f"{folder}{name}" for name in names]


@pytest.fixture
def found(diagnoser, tmp_path):
    """Each stream's paths, in the order of the model's sensors."""

    def find(paths, mapped=None, model=diagnoser, rename=()):
        (tmp_path / "map.yaml").write_text(mapped or "")
        maps = read_map(tmp_path / "map.yaml", model.fitted.sensors.names) if mapped else {}
        variables = [Variable(tuple(path.split(">")), ua.NodeId(n, 2)) for n, path in enumerate(paths, 1)]
        streams = Matcher(model.fitted, rename, maps).streams(variables)
        paths = {variable.node: path for variable, path in zip(variables, paths, strict=True)}
        return {
            name: [paths.get(feed.node, feed.node) + feed.unit for _, feed in sorted(feeds.items())]
            for name, feeds in streams.items()
        }

    return find


def test_one_plant_is_found_by_name(found):
    spread = ["A>Flow", "A>B>pressure", "PLC.DB1.supply", "C>TT 2", "C>Energy kWh"]
    assert found([*spread, "C>level"], rename=["TT 2=back"]) == {"plant": spread}
    assert found([*under("Rig>"), "Chiller>flow"]) == {"plant": under("Rig>")}
    assert found(["flow [m³/h]"]) == {"plant": ["flow [m³/h]m³/h"]}


@pytest.mark.parametrize(
    "paths", [[*under("A>"), *under("B>")], [*under("A>", RIG[:3]), *under("B>", RIG[2:])]]
)
def test_namesakes_are_not_guessed_at(found, paths):
    with pytest.raises(InputError, match=r'several nodes named "\w+": "A/\w+", "B/\w+".*--opcua-map'):
        found(paths)


def test_a_map_says_only_what_names_do_not(found):
    two = [*under("A>"), *under("B>")]
    assert found(two, "left: A\nright: Objects/B") == {"left": under("A>"), "right": under("B>")}
    assert found([*two, "C>FT1"], "B:\n  flow [l/s]: C/FT1") == {"B": ["C>FT1l/s", *under("B>")[1:]]}
    assert found(under("A>"), "flow: ns=2;s=x") == {"plant": ["ns=2;s=x", *under("A>")[1:]]}


@pytest.mark.parametrize(
    ("mapped", "message"),
    [
        ("flow: A/flow\npresure: A/pressure", 'no sensor "presure". Closest: "pressure"'),
        ("presure: ns=2;i=1", 'Closest: "pressure"'),
        ("A:\n  flow: [a, b]", "no sensor with one node"),
        ("flow: A/flw", 'no variable "A/flw".*Closest: "A/flow"'),
        ("rig: B", 'none of the model\'s sensors for "rig"'),
        ("- flow", "maps nothing"),
    ],
)
def test_a_wrong_map_is_named(found, mapped, message):
    with pytest.raises(InputError, match=message):
        found(under("A>"), mapped)


def test_a_fleet_has_a_stream_for_each_folder(found, fleet):
    model = fleet[0]
    first, new = (under(folder, model.fitted.sensors.names) for folder in ("North>s1>Inputs>", "Line.S/9."))
    assert found([*first, *new, "Weather>T_outdoor"], model=model) == {"S1": first, "9": new}
    assert found(first, model=model) == {"S1": first}


def played(changes, seconds, sampler):
    """The rows, if each change is published at its second, and the server is heard from in every one."""
    rows = []
    for second in range(seconds):
        due = [
            (START + dated * SECOND, node, value) for came, dated, node, value in changes if came == second
        ]
        rows += sampler.rows(due, second * SECOND, START + second * SECOND)
    return pd.DataFrame(rows).assign(time=lambda table: (table.time - START) // SECOND).set_index("time")


@given(
    st.lists(
        st.tuples(st.integers(1, 900), st.sampled_from("ab"), st.integers(0, 2)),
        max_size=40,
        unique_by=lambda c: c[0] // 3,
    )
)
def test_a_row_has_each_last_value_however_long_it_stands(drawn):
    changes = [(0, 0, "a", 0), *((time + delay, time, node, time) for time, node, delay in drawn)]
    (sampler := Sampler(STEP)).begin([(START - 10**6 * SECOND, node, -1) for node in "ab"])
    rows = played(changes, 1000, sampler)
    logged = pd.DataFrame([(-1, -1, "b", -1), *changes], columns=["came", "time", "node", "value"])
    expected = logged.pivot(index="time", columns="node", values="value").ffill()
    expected = expected.reindex(range(0, 971, 10), method="ffill")
    assert rows[["a", "b"]].values.tolist()[: len(expected)] == expected.values.tolist()
    assert rows.index[-1] == 970


def test_a_plant_that_stands_still_has_rows_from_now_on():
    (sampler := Sampler(STEP)).begin([(START - 10**6 * SECOND, "a", 1)])
    assert played([], 60, sampler).a.to_dict() == {30: 1, 40: 1, 50: 1}


def test_wait_gives_a_late_source_its_time():
    changes = [
        (time + delay, time, node, time) for time in range(0, 100, 10) for node, delay in (("a", 0), ("b", 8))
    ]
    hurried, patient = (played(changes, 100, Sampler(STEP, wait * SECOND)) for wait in (0, 10))
    assert (hurried.b - hurried.a).dropna().unique().tolist() == [-10]
    assert (patient.b - patient.a).dropna().unique().tolist() == [0]
