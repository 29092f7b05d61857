"""`diagnose` from PostgreSQL beside the same rows in CSV, and its memory at ten times the rows.

    python benchmarks/databases.py postgresql://user@127.0.0.1/scratch [--repeats N]

It makes the table `faultgraph_benchmark` there, without an index, and drops it. The last line is JSON.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path
from statistics import median

import pandas as pd
import psycopg
from processes import command, python

FLEET = Path(os.environ.get("FAULTGRAPH_DATA", Path(__file__).parents[2] / "shared" / "data")) / "fleet"
TABLE, SPLIT = "faultgraph_benchmark", "2025-09-01"
READ = "import sys, faultgraph as fg; fg.read_recordings(sys.argv[1], asset='substation')"
EACH = """import sys, faultgraph as fg, faultgraph.io
for source in fg.io.list_sources(sys.argv[1], asset="substation"):
    fg.read_recordings(source, asset="substation")"""


def load(database, rows, csv):
    kinds = {"substation": "text", "time": "timestamp"}
    columns = ", ".join(f'"{name}" {kinds.get(name, "float8")}' for name in rows)
    database.execute(f"CREATE TABLE {TABLE} ({columns})")
    with database.cursor().copy(f"COPY {TABLE} FROM STDIN CSV HEADER") as copy:
        copy.write(csv.read_bytes())
    database.execute(f"VACUUM ANALYZE {TABLE}")


def grow(database, rows):
    """Nine more of each asset, which the model does not know."""
    others = ", ".join(f'"{name}"' for name in rows if name != "substation")
    database.execute(
        f"INSERT INTO {TABLE} (substation, {others}) "
        f"SELECT substation || '-' || n, {others} FROM {TABLE}, generate_series(1, 9) n"
    )
    database.execute(f"VACUUM ANALYZE {TABLE}")


def in_turn(runs, repeats):
    costs = [{name: run() for name, run in runs.items()} for _ in range(repeats)]
    found = {
        name: {"seconds": median(c[name].seconds for c in costs), "mib": median(c[name].mib for c in costs)}
        for name in runs
    }
    return found | {"ratio": round(found["postgres"]["seconds"] / found["csv"]["seconds"], 2)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--model", type=Path, help="one trained on this fleet's history, to save the time")
    given = parser.parse_args()
    readings, table = FLEET / "readings.parquet", f"{given.url}#{TABLE}"
    rows = (
        pd.read_parquet(readings).query("time >= @SPLIT").sort_values("time", kind="stable")
    )  # as they came
    with tempfile.TemporaryDirectory() as name, psycopg.connect(given.url, autocommit=True) as database:
        folder, model = Path(name), given.model or Path(name, "fleet.fgm")
        rows.to_csv(csv := folder / "rows.csv", index=False)
        if not model.exists():
            history = "--asset", "substation", "--until", "2025-08", "--events", FLEET / "history-events.csv"
            command("train", readings, *history, "--fleet", "--out", model)

        def diagnose(data, alarms, *more):
            return lambda: command("diagnose", model, data, "--alarms", folder / alarms, *more)

        load(database, rows, csv)
        try:
            runs = {"csv": diagnose(csv, "a.csv"), "postgres": diagnose(table, "b.csv")}
            results = {"rows": len(rows), "diagnose": in_turn(runs, given.repeats)}
            ours, theirs = (
                pd.read_csv(folder / file)
                .drop(columns=["id", "event"])
                .sort_values(["recording", "start", "fault"])
                for file in ("a.csv", "b.csv")
            )
            results |= {"alarms": len(ours), "same": ours.to_csv(index=False) == theirs.to_csv(index=False)}
            runs = {"csv": lambda: python("-c", READ, csv), "postgres": lambda: python("-c", READ, table)}
            results["read_recordings"] = in_turn(runs, given.repeats)
            results["reading asset by asset"] = python("-c", EACH, table)._asdict()
            results["a daily job's first run"] = diagnose(table, "c.csv", "--state", folder / "a")()._asdict()
            print(results, flush=True)
            grow(database, rows)
            results["ten times the rows"] = {
                "reading asset by asset": python("-c", EACH, table)._asdict(),
                "diagnose": diagnose(table, "c.csv")()._asdict(),
                "a daily job's first run": diagnose(table, "c.csv", "--state", folder / "b")()._asdict(),
            }
        finally:
            database.execute(f"DROP TABLE {TABLE}")
    print(json.dumps(results))


if __name__ == "__main__":
    main()
