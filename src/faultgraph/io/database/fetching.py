"""The rows of a query as Arrow's columns, without holding them as Python's objects."""

from importlib.util import find_spec
from urllib.parse import quote, urlencode

import pandas as pd
import pyarrow as pa
from sqlalchemy import Connection, Select
from sqlalchemy.dialects import postgresql

from faultgraph.data.limits import check_size
from faultgraph.io.database.address import Database
from faultgraph.io.spelling import cell_text
from faultgraph.io.tables.formats import as_cells

_CELLS_AT_ONCE = 100_000


def fetch(database: Database, query: Select, many: bool = False) -> pa.Table:
    """`many` rows come from PostgreSQL through ADBC, in a third of the time."""
    if many and database.is_postgres and find_spec("adbc_driver_postgresql"):
        with database.errors_told("read"):
            return _through_adbc(database, query)
    with database.connect() as connection:
        return _through_driver(connection, query, str(database))


def _through_driver(connection: Connection, query: Select, origin: str) -> pa.Table:
    result = connection.execution_options(stream_results=True).execute(query)
    names, size = list(result.keys()), 0
    columns: list[list[pa.Array]] = [[] for _ in names]
    for rows in result.partitions(_CELLS_AT_ONCE // len(names) + 1):
        check_size(origin, size := size + 8 * len(rows) * len(names))
        for chunks, cells in zip(columns, zip(*rows, strict=True), strict=True):
            chunks += map(_plain, as_cells(pd.Series(cells, dtype=object)).chunks)
    return pa.table(list(map(_of_one_type, columns)), names)


def _through_adbc(database: Database, query: Select) -> pa.Table:
    from adbc_driver_postgresql.dbapi import connect

    url = database.url()
    parts = {"host": url.host, "port": url.port, "dbname": url.database, "user": url.username}
    parts = {name: part for name, part in (parts | {"password": url.password}).items() if part}
    dialect = postgresql.dialect(paramstyle="named")  # in which % is no special sign
    dialect._backslash_escapes = False  # as it would learn from the setting below, had it connected
    statement = str(query.compile(dialect=dialect, compile_kwargs={"literal_binds": True}))
    address = f"postgresql://?{urlencode({**parts, **url.query}, doseq=True, quote_via=quote)}"
    with connect(address) as connection, connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION READ ONLY")
        cursor.execute("SET LOCAL standard_conforming_strings = on")
        cursor.execute(statement)
        reader, batches, size = cursor.fetch_record_batch(), [], 0
        for batch in reader:
            check_size(str(database), size := size + batch.nbytes)
            batches.append(pa.record_batch(list(map(_plain, batch.columns)), batch.schema.names))
    return pa.Table.from_batches(batches) if batches else reader.schema.empty_table()


def _plain(cells: pa.Array) -> pa.Array:
    """Numbers as the database prints them, so that they equal its export's, and times with a zone in UTC."""
    kind = cells.type
    if isinstance(kind, pa.OpaqueType):
        return cells.storage.cast(pa.float64()) if kind.type_name == "numeric" else cells.storage
    if isinstance(kind, pa.BaseExtensionType):  # such as a UUID
        return pa.array([cell and str(cell) for cell in cells.to_pylist()], pa.string())
    if kind == pa.float32() or pa.types.is_decimal(kind):
        return cells.cast(pa.string()).cast(pa.float64())
    return cells.cast(pa.timestamp(kind.unit, "UTC")) if getattr(kind, "tz", None) else cells


def _of_one_type(chunks: list[pa.Array]) -> pa.ChunkedArray:
    """SQLite lets whole numbers, decimals and words share a column."""
    try:
        tables = [pa.table([chunk], ["cells"]) for chunk in chunks or [pa.nulls(0)]]
        return pa.concat_tables(tables, promote_options="permissive")[0]
    except pa.ArrowException:
        texts = (
            [None if cell is None else cell_text(cell) for cell in chunk.to_pylist()] for chunk in chunks
        )
        return pa.chunked_array(list(texts), pa.string())
