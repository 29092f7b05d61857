"""A result's table into a file, or into a database where running again adds no duplicates."""

from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from faultgraph.diagnosis import Diagnosis
    from faultgraph.io import Database


def write_result(diagnosis: "Diagnosis", kind: str, target: str) -> None:
    """`kind` is windows, alarms, ranking or expected."""
    from faultgraph.io import write_table

    table = getattr(diagnosis, kind)
    if (database := _table_at(target, kind)) is None:
        write_table(table, target)
        return
    from faultgraph.io.database.writing import write_rows

    if kind == "ranking":  # a database's rows have no order
        write_rows(table.assign(rank=range(1, len(table) + 1)), database, [table[["asset"]]])
    elif kind == "expected":
        if diagnosis.daily and not diagnosis.model.fleet:
            table = table.assign(recording=next(iter(diagnosis.by_name), ""))
        spans = table.groupby("recording", as_index=False).agg(
            earliest=("time", "min"), latest=("time", "max")
        )
        write_rows(table, database, [spans], moment="time")
    elif not diagnosis.daily:
        write_rows(table, database, [_spans(diagnosis.tally, diagnosis.alarms)])
    # A daily job's lines go by their asset here, since the name of a plant's file changes from day to day.
    elif kind == "alarms":
        write_alarms(
            table.assign(recording=[alarm.asset for alarm in diagnosis.records]).astype({"recording": "str"}),
            target,
        )
    else:
        table = table.assign(recording=diagnosis.window_details["asset"].astype("str"))
        write_rows(table, database, [_spans(table)])


def write_alarms(table: "pd.DataFrame", target: str) -> None:
    """Those of a state, whose ids last."""
    from faultgraph.io import write_table

    if (database := _table_at(target, "alarms")) is None:
        write_table(table, target)
        return
    from faultgraph.io.database.writing import write_rows

    # The second finds the same alarm under the id of another state, or of a run without one.
    write_rows(table, database, [table[["recording", "id"]], table[["recording", "start", "fault"]]])


def shown(target: object, kind: str) -> str:
    """For messages: with its table, and without its password."""
    return str(_table_at(target, kind) or target)


def _table_at(target: object, kind: str) -> "Database | None":
    from faultgraph.io import Database

    database = Database.at(target)
    return database and replace(database, table=database.table or f"faultgraph_{kind}")


def _spans(*tables: "pd.DataFrame") -> "pd.DataFrame":
    """The time that each recording was answered for. All that an earlier run said of it gives way."""
    import pandas as pd

    lines = pd.concat([table[["recording", "start", "end"]] for table in tables])
    return lines.groupby("recording", as_index=False).agg(earliest=("start", "min"), latest=("end", "max"))
