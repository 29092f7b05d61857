"""A database's rows read as the same rows in a file do."""

import traceback

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from faultgraph import extras
from faultgraph.data import Event
from faultgraph.errors import FaultgraphError, InputError
from faultgraph.io import Database, list_sources, read_recordings

sqlalchemy = pytest.importorskip("sqlalchemy", reason="needs the extra sql")
only_postgres = pytest.mark.parametrize("database", ["postgres"], indirect=True)
only_sqlite = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


@pytest.fixture
def fleet():
    """Ten days of three assets, in no order."""
    times, rng = pd.date_range("2026-01-20", periods=240, freq="h"), np.random.default_rng(0)
    parts = [
        pd.DataFrame({"time": times, "site": site, "T [°C]": rng.normal(70, 1, 240), "flow": rng.random(240)})
        for site in ("north", "O'Hare 100% \\ :x", "south")
    ]
    return pd.concat(parts).round({"T [°C]": 2, "flow": 3}).sample(frac=1, random_state=0)


def store(database, table, name="readings", **options):
    table.to_sql(name, database.engine, index=False, if_exists="append", **options)


def run(database, statement):
    with database.engine.begin() as connection:
        connection.exec_driver_sql(statement)


def assert_same(recordings, expected):
    expected = {recording.asset: recording for recording in expected}
    assert {recording.asset for recording in recordings} == expected.keys()
    for recording in recordings:
        pd.testing.assert_frame_equal(
            recording.to_frame(), expected[recording.asset].to_frame(), check_exact=True, check_like=True
        )


@pytest.mark.parametrize("long", [False, True])
@pytest.mark.parametrize("cells_at_once", [1, 10**6])
def test_wide_and_long_tables(database, fleet, long, cells_at_once, monkeypatch):
    monkeypatch.setattr("faultgraph.io.database.reading._CELLS_AT_ONCE", cells_at_once)
    store(database, fleet.melt(["time", "site"], var_name="tag") if long else fleet)
    recordings = read_recordings(database.url, table="Readings", asset="site")
    assert_same(recordings, read_recordings(fleet, asset="site"))
    assert not {"table", "query"} & recordings[0].reading.keys()


def test_a_query_and_a_fault_log(database, fleet):
    store(database, fleet)
    log = {"start": pd.to_datetime(["2026-01-21"]), "end": pd.to_datetime([None]), "fault": ["leak"]}
    store(database, pd.DataFrame(log), "faults")
    query = "SELECT time, flow FROM readings WHERE site LIKE '%100%:x' -- one asset\n;"
    for log in (
        {"events": f"{database.url}#faults"},
        {"events": database.url, "log_query": "SELECT * FROM faults"},
    ):
        (recording,) = read_recordings(database.url, query=query, **log)
        assert (recording.sensors, recording.events) == (("flow",), (Event(24, 239, "leak"),))


def test_names_stay_names(database, fleet):
    table, column = 'r"; DROP TABLE other; --', "site\"' %s :x"
    store(database, fleet[:1], "other")
    store(database, fleet, "plain")
    quoted = ['"{}"'.format(name.replace('"', '""')) for name in (table, column)]
    with database.engine.begin() as connection:
        view = f'CREATE VIEW {quoted[0]} AS SELECT time, site AS {quoted[1]}, "T [°C]", flow FROM plain'
        connection.connection.cursor().execute(view)
    assert_same(
        read_recordings(database.url, table=table, asset=column), read_recordings(fleet, asset="site")
    )
    with pytest.raises(InputError, match='has no table "plain; DROP'):
        read_recordings(database.url, table="plain; DROP TABLE other")
    assert len(pd.read_sql_table("other", database.engine)) == 1


@only_postgres
def test_a_query_changes_nothing(database):
    run(database, "CREATE SEQUENCE counter")
    with pytest.raises(InputError, match="read-only"):
        read_recordings(database.url, query="SELECT now() AS time, nextval('counter') AS n")


@only_postgres
@pytest.mark.parametrize("adbc", [True, False])
def test_the_types_of_postgres(database, adbc, monkeypatch):
    if not adbc:
        monkeypatch.setattr("faultgraph.io.database.fetching.find_spec", lambda name: None)
    run(
        database,
        """DROP SCHEMA IF EXISTS "Plant" CASCADE; CREATE SCHEMA "Plant"; CREATE TABLE "Plant".r AS SELECT
        timestamptz '2026-01-20 00:00+01' + n * interval '1h' AS ts, md5('a')::uuid AS unit_id,
        '["a"]'::jsonb AS j, (n + 0.1)::real AS r,
        (n + 1.234)::numeric(9, 3) AS d, n > 3 AS running, NULL::numeric AS dead
        FROM generate_series(0, 9) n""",
    )
    (recording,) = read_recordings(f"{database.url}#Plant.r", asset="unit_id")
    assert (recording.name, recording.sensors) == (
        "0cc175b9-c0f1-b6a8-31c3-99e269772661",
        ("r", "d", "running", "dead"),
    )
    assert recording.times[0].isoformat() == "2026-01-19T23:00:00+00:00"
    assert_array_equal(recording.values[4], [4.1, 5.234, 1, np.nan])


@only_sqlite
def test_words_among_sqlites_numbers(database, fleet, monkeypatch, tmp_path):
    monkeypatch.setattr("faultgraph.io.database.fetching._CELLS_AT_ONCE", 100)
    store(database, north := fleet[fleet.site == "north"].drop(columns="site").sort_values("time"))
    run(database, "UPDATE readings SET flow = 'Bad' WHERE rowid = 100")
    (recording,) = read_recordings(tmp_path / "plant.sqlite")
    assert_array_equal(recording.values[:, 1], north.flow.mask(np.arange(240) == 99))


TIMES = {
    "typed": lambda times: times,
    "zoned": lambda times: times.dt.tz_localize("America/Denver"),
    "text": lambda times: times.dt.strftime("%Y-%m-%dT%H:%M:%S"),
    "unix-ms": lambda times: times.astype("datetime64[ms]").astype("int64"),
}


@pytest.mark.parametrize("form", TIMES)
def test_only_the_time_that_is_asked_for_is_fetched(database, fleet, form):
    store(database, fleet.assign(time=TIMES[form](fleet.time)))
    options = {"timezone": "America/Denver"} if form == "zoned" and database.server else {}
    options |= {"asset": "site", "since": "2026-01-24 12:00", "until": "2026-01-25"}
    assert [len(recording) for recording in read_recordings(database.url, **options)] == [36] * 3
    assert [len(source.fetch()) for source in list_sources(database.url, **options)] == [96] * 3


@pytest.mark.parametrize("form", TIMES)
def test_a_bookmark_leaves_out_all_but_what_is_new_or_late(database, fleet, form):
    def fetched(bookmarks, **options):
        sources = list_sources(database.url, asset="site", bookmarks=bookmarks, **options)
        bookmarks |= {source.origin: source.bookmark for source in sources}
        return {source.of_asset[:5]: round(len(source.fetch()) / 24) for source in sources}

    late = (fleet.site == "south") & (fleet.time == "2026-01-24 12:00")
    new = (fleet.site == "north") & (fleet.time >= "2026-01-27 12:00") | fleet.site.str.startswith("O")
    fleet, bookmarks = fleet.assign(time=TIMES[form](fleet.time)), {}
    store(database, fleet[~late & ~new])
    fetched(bookmarks, until="2026-01-22")
    assert fetched(bookmarks) == {"north": 8, "south": 10}  # in days
    store(database, fleet[late | new])
    assert fetched(bookmarks) == {"north": 4, "south": 7, "O'Har": 10}
    assert fetched(bookmarks) == {"north": 2, "south": 2, "O'Har": 2}


@only_postgres
def test_a_password_comes_from_anywhere_and_goes_nowhere(database, fleet, monkeypatch):
    store(database, fleet)
    password, place = database.server.password, f"127.0.0.1:{database.server.port}/postgres"
    typed = read_recordings(f"postgres://plant:{password}@{place}#readings", asset="site")
    with pytest.raises(InputError, match="FAULTGRAPH_DB_PASSWORD"):
        read_recordings(f"postgresql://plant@{place}")
    monkeypatch.setenv("FAULTGRAPH_DB_PASSWORD", password)
    assert_same(read_recordings(f"postgresql://plant@{place}", asset="site"), typed)
    assert "w/rd" not in repr([typed, list_sources(database.url), Database.at(database.url)])
    secret = "s3c" + "ret"
    for url in (
        f"postgresql://plant:a@{secret}@{place}",
        f"postgresql://plant@{place}?password=a@{secret}",
        f"postgresql://plant:{secret}@127.0.0.1:port/postgres",
        f"postgresql+nothing://plant:{secret}@{place}",
        f"mssql+pyodbc:///?odbc_connect=UID%3Dplant%3BPWD%3D{secret}",
    ):
        with pytest.raises(InputError) as caught:
            read_recordings(url)
        assert secret not in "".join(traceback.format_exception(caught.value))


def test_what_is_not_there_is_named(database, fleet, tmp_path, monkeypatch):
    for name in "readings", "faults":
        store(database, fleet, name)
    for options, cause in (
        ({}, "--table. It has"),
        ({"table": "reading"}, 'Closest: "readings"'),
        ({"table": "readings", "asset": "sight"}, 'no column "sight"'),
        ({"table": "readings", "asset": "site", "since": "2027"}, "no rows in that time"),
        ({"query": "SELECT flaw FROM readings"}, "flaw"),
    ):
        with pytest.raises(InputError, match=cause):
            read_recordings(database.url, **options)
    with pytest.raises(InputError, match="does not exist"):
        read_recordings(f"sqlite:///{tmp_path}/other.db")
    assert not (tmp_path / "other.db").exists()
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(FaultgraphError, match=r'pip install "\.\[sql\]"'):
        read_recordings(database.url)
