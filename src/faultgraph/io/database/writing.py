"""Results into a database's table, where a later run replaces the rows that it answers again."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import sqlalchemy as sql

from faultgraph.data.names import listing
from faultgraph.errors import InputError
from faultgraph.io.database.address import Database
from faultgraph.io.writing import of_one_type

_TELLING_COLUMNS = 6  # a table without the first so many is somebody else's
_KEY_LENGTH = 255  # most databases index no longer text
_ROWS_AT_ONCE = 10_000


def write_rows(
    frame: pd.DataFrame, database: Database, replaced: Sequence[pd.DataFrame], moment: str = "start"
) -> None:
    """Add the rows in one transaction, in place of those that any line of `replaced` describes.

    Such a line has values of some columns, and may have `earliest` and `latest` for the column `moment`.
    """
    keys = [name for name in replaced[0].columns if name in frame] + [moment] * ("earliest" in replaced[0])
    with database.connect(writing=True) as connection:
        table = _table(connection, database, frame := of_one_type(frame), keys)
        columns = dict(zip(frame, table.columns, strict=True))
        for lines in (lines for lines in replaced if len(lines)):
            given: dict[Any, Any] = {name: sql.bindparam(f"old_{name}") for name in lines}
            same = [columns[name] == given[name] for name in lines if name in columns]
            if "earliest" in lines:
                same += [columns[moment] >= given["earliest"], columns[moment] <= given["latest"]]
            connection.execute(
                table.delete().where(*same), _records(lines, [f"old_{name}" for name in lines])
            )
        for first in range(0, len(frame), _ROWS_AT_ONCE):
            connection.execute(table.insert(), _records(frame[first : first + _ROWS_AT_ONCE], table.c.keys()))


def _table(connection: sql.Connection, database: Database, frame: pd.DataFrame, keys: list[str]) -> sql.Table:
    """Made if it is not there, and widened if a model knows more faults than the last."""
    catalogue, dialect = sql.inspect(connection), connection.dialect
    schema, _, name = (database.table or "").rpartition(".")
    if schema not in catalogue.get_schema_names():
        schema, name = "", database.table or ""
    columns = {
        heading: sql.Column(
            heading.encode()[: dialect.max_identifier_length].decode(errors="ignore"),
            _type(frame[heading], heading in keys),
            key=f"column_{place}",  # names its parameter, which a fault's name could not
        )
        for place, heading in enumerate(frame.columns)
    }
    table = sql.Table(name, sql.MetaData(), *columns.values(), schema=schema or None)
    if not catalogue.has_table(name, table.schema):
        sql.Index(None, *(columns[key] for key in keys))
        table.create(connection)
        return table
    present = {column["name"] for column in catalogue.get_columns(name, table.schema)}
    absent = [column for column in table.columns if column.name not in present]
    if lacking := [
        column.name for column in list(table.columns)[:_TELLING_COLUMNS] if column.name not in present
    ]:
        raise InputError(
            f"{database} holds something else: it lacks {listing(lacking)}. Name another table by #TABLE."
        )
    for column in absent:
        definition = sql.schema.CreateColumn(column).compile(dialect=dialect)
        connection.exec_driver_sql(
            f"ALTER TABLE {dialect.identifier_preparer.format_table(table)} ADD {definition}"
        )
    return table


def _type(column: pd.Series, is_key: bool) -> sql.types.TypeEngine:
    kinds: dict[str, sql.types.TypeEngine] = {
        "M": sql.DateTime(timezone=isinstance(column.dtype, pd.DatetimeTZDtype)),
        "b": sql.Boolean(),
        "i": sql.BigInteger(),
        "f": sql.Double(),
    }
    return kinds.get(column.dtype.kind, sql.Unicode(_KEY_LENGTH) if is_key else sql.UnicodeText())


def _records(frame: pd.DataFrame, names: Sequence[str]) -> list[dict[str, Any]]:
    """Times with a zone are in UTC, since not every database stores the zone."""
    frame = frame.assign(
        **{name: frame[name].dt.tz_convert("UTC") for name in frame.select_dtypes("datetimetz").columns}
    )
    cells = frame.astype(object).where(frame.notna(), None)
    return [dict(zip(names, row, strict=True)) for row in cells.itertuples(index=False, name=None)]
