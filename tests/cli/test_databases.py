"""From a database to a database, with a settings file and a renamed tag."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import faultgraph as fg

pytest.importorskip("sqlalchemy", reason="needs the extra sql")
only_postgres = pytest.mark.parametrize("database", ["postgres"], indirect=True)
KINDS = "windows", "alarms", "ranking"


@pytest.fixture(scope="module")
def model(loop, tmp_path_factory):
    history = [loop(name, seed=seed, rows=600) for seed, name in enumerate("abc")]
    history = [replace(own, times=history[0].times) for own in history]
    fg.Diagnoser(10, fleet=True, model="trees").fit(history).save(
        path := tmp_path_factory.mktemp("m") / "m.fgm"
    )
    return path


@pytest.fixture(scope="module")
def rows(loop):
    """Four mornings of three assets. From the third on, b has a blockage."""
    days = [
        loop(name, "blockage" if name == "b" and day > 1 else None, seed=20 + day)
        .to_frame()
        .assign(site=name)
        for day in range(4)
        for name in "abc"
    ]
    return pd.concat(days).reset_index()


@pytest.fixture
def diagnose(command, database, model):
    def diagnose(*more, data=None):
        outputs = [word for option in ("--out", "--alarms", "--ranking") for word in (option, database.url)]
        return command(
            "diagnose", model, data or f"{database.url}#readings", "--asset", "site", *outputs, *more
        )

    return diagnose


def store(database, rows):
    rows.to_sql("readings", database.engine, index=False, if_exists="append")


def stored(database, kind):
    table = pd.read_sql_table(f"faultgraph_{kind}", database.engine)
    return table.sort_values(["rank"] if kind == "ranking" else ["recording", "start"], ignore_index=True)


def assert_same(table, expected, columns=("recording", "start", "end", "fault", "confidence")):
    expected = expected.sort_values(["recording", "start"], ignore_index=True)
    assert len(expected)
    pd.testing.assert_frame_equal(table[list(columns)], expected[list(columns)], check_dtype=False)


@pytest.fixture(scope="module")
def expected(model, rows):
    return fg.Diagnoser.load(model).diagnose(fg.read_recordings(rows, asset="site"))


def test_running_again_adds_no_duplicates(diagnose, database, rows, expected):
    store(database, rows)
    for more in ("--stride", 7), ("--until", "2026-03-23"), (), ():
        status, printed, errors = diagnose(*more)
        assert (status, errors) == (0, "")
    assert "#faultgraph_alarms" in printed
    assert "plant:" not in printed
    assert_same(stored(database, "windows"), expected.windows, expected.windows.columns)
    assert_same(stored(database, "alarms"), expected.alarms)
    assert stored(database, "ranking").asset.tolist() == expected.ranking.asset.tolist()


def test_a_daily_job_takes_what_is_new_or_late(diagnose, command, database, rows, expected):
    day, late = (
        rows.time.dt.day - 21,
        (rows.site == "c") & rows.time.between("2026-03-21 01:03", "2026-03-21 02:00"),
    )
    for arrived in (day < 3) & ~late, day == 3, late, day < 0:
        store(database, rows[arrived])
        assert diagnose("--state", "state")[0] == 0
    assert command("alarms", "state", "--out", database.url)[0] == 0
    assert_same(stored(database, "windows"), expected.windows)
    assert_same(stored(database, "alarms").query("status != 'withdrawn'"), expected.alarms)


@only_postgres
def test_a_server_that_is_killed_in_mid_run_loses_nothing(diagnose, database, rows, expected, monkeypatch):
    from faultgraph.io.database import reading, writing

    def killing(module, name, call):
        def then(*arguments, **options):
            calls.append(name)
            if calls.count(name) == call:
                database.server.kill()
            return original(*arguments, **options)

        original, calls = getattr(module, name), []
        monkeypatch.setattr(module, name, then)

    store(database, rows)
    monkeypatch.setattr(reading, "_CELLS_AT_ONCE", 1)
    # After the first asset was read; and in a transaction that has deleted rows, and not yet added any.
    for moment in (reading, "fetch", 3), (writing, "_records", 2):
        killing(*moment)
        try:
            status, _, errors = diagnose("--state", "state")
        finally:
            database.server.start()
        assert (status, "cannot be written" in errors, "w/rd" in errors) == (1, True, False)
    assert diagnose("--state", "state")[0] == 0
    assert_same(stored(database, "windows"), expected.windows)
    assert_same(stored(database, "alarms"), expected.alarms)
    assert not any(
        b"w/rd" in file.read_bytes() or b"w%2Frd" in file.read_bytes() for file in Path("state").iterdir()
    )


def test_another_table_is_left_as_it_is(refused, database, model, rows):
    store(database, rows)
    words = "diagnose", model, database.url, "--asset", "site", "--alarms", f"{database.url}#readings"
    assert "holds something else" in refused(*words)
    assert len(pd.read_sql_table("readings", database.engine)) == len(rows)


def test_a_table_grows_by_the_faults_that_a_model_learns(database, expected):
    from faultgraph.io import Database
    from faultgraph.io.database.writing import write_rows

    target, windows = Database.at(f"{database.url}#100% w"), expected.windows[:3].copy()
    windows[["start", "end"]] = windows[["start", "end"]].apply(
        lambda times: times.dt.tz_localize("Etc/GMT-1")
    )
    wider = windows[1:].assign(**{'p_50% "shut" (V2)': 0.5, f"p_{'long ' * 20}": 0.25})
    for table in windows, wider, wider:
        write_rows(table, target, [table[["recording", "start"]]])
    table = pd.read_sql_table("100% w", database.engine).sort_values("start")
    assert pd.to_datetime(table.start, utc=True).tolist() == windows.start.tolist()
    assert table.iloc[:, -2:].fillna(0).values.tolist() == [[0, 0], [0.5, 0.25], [0.5, 0.25]]


@pytest.mark.parametrize(
    "words",
    [
        "diagnose {} a.csv",
        "train a.csv --out {}",
        "diagnose m a.csv --state {}",
        "diagnose m a.csv --report {}",
    ],
)
def test_a_url_in_the_wrong_place_shows_no_password(refused, words, tmp_path):
    assert "secret" not in refused(*words.format("postgresql://plant:secret@127.0.0.1/db").split())
    assert not list(tmp_path.iterdir())


def test_files_load_no_library_of_an_extra(model, rows, tmp_path):
    rows.to_csv(tmp_path / "a.csv", index=False)
    words = "diagnose", model, tmp_path / "a.csv", "--asset", "site", "--alarms", tmp_path / "alarms.csv"
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "faultgraph", *words], capture_output=True
    )
    assert done.returncode == 0
    assert not [
        name for name in (b"sqlalchemy", b"psycopg", b"adbc", b"apprise", b"asyncua") if name in done.stderr
    ]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_an_alarm_that_outlasts_its_file_stays_one_line(command, database, loop):
    fg.Diagnoser(10, model="trees").fit([loop("old", seed=1, rows=600)]).save("plant.fgm")
    rows = loop("new", "blockage", seed=1).to_frame()
    for name, part in ("monday.csv", rows[:200]), ("tuesday.csv", rows[200:]):
        part.to_csv(name)
        assert command("diagnose", "plant.fgm", name, "--state", "state", "--alarms", database.url)[0] == 0
    assert stored(database, "alarms")[["recording", "end"]].values.tolist() == [["plant", rows.index[-1]]]


@pytest.mark.parametrize("state", [None, "state"])
def test_windows_that_nobody_asked_for_are_only_counted(model, rows, expected, state, tmp_path):
    from faultgraph.diagnosis.diagnose import diagnose

    for name, frame in rows.groupby("site"):
        frame.drop(columns="site").to_csv(tmp_path / f"{name}.csv", index=False)
    files, fitted = sorted(tmp_path.glob("*.csv")), fg.Diagnoser.load(model).fitted
    found = diagnose(fitted, files, keep_windows=False, state=state and tmp_path / state)
    counted = expected.windows.groupby(["recording", "fault"]).agg(
        windows=("end", "size"), start=("start", "min"), end=("end", "max")
    )
    assert found.windows.empty
    pd.testing.assert_frame_equal(found.tally.set_index(["recording", "fault"]).sort_index(), counted)


def test_expected_values_are_replaced_and_not_repeated(diagnose, database, rows, expected):
    for arrived in rows.time.dt.day < 23, rows.time.dt.day >= 23:
        store(database, rows[arrived])
        assert diagnose("--state", "state", "--expected", database.url)[0] == 0
    tables = pd.read_sql_table("faultgraph_expected", database.engine), expected.expected
    tables = (table.sort_values(["recording", "sensor", "time"], ignore_index=True) for table in tables)
    pd.testing.assert_frame_equal(*tables, check_dtype=False, atol=1e-4)
