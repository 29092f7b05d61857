"""A table or a query as sources: one for each asset, fetched a few assets at a time."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sql

from faultgraph.data.names import closest, listing, name_key, tidy
from faultgraph.data.times import DAY, period
from faultgraph.errors import InputError
from faultgraph.io.database.address import Database
from faultgraph.io.database.days import Days
from faultgraph.io.database.fetching import fetch
from faultgraph.io.options import Options
from faultgraph.io.sources import Bookmark, Source
from faultgraph.io.spelling import cell_text
from faultgraph.io.tables import NoReadings, encode
from faultgraph.io.tables.formats import typed_table

LATE_DAYS = 60  # with rows; a bookmark notices late rows in so many

_SAMPLE_ROWS = 50
_CELLS_AT_ONCE, _ASSETS_AT_ONCE = 3_000_000, 500  # in one query. SQL Server takes 2,100 parameters
_ALL: Any = sql.literal_column("*")


@dataclass
class _Asset:
    name: str  # blank where the table is not parted by assets
    spellings: list[Any] = field(default_factory=list)  # as its column holds them
    rows: Counter[int | None] = field(default_factory=Counter)  # by day, where days were counted
    first_day: int | None = None  # to read from


@dataclass
class _Rows:
    """The rows that a command is to read."""

    database: Database
    query: sql.Select
    asset: str | None  # the column
    days: Days | None

    def count(self, by_day: bool, first_day: int | None) -> list[_Asset]:
        groups: list[Any] = [sql.column(self.asset)] if self.asset else []
        query = self.query
        if by_day and self.days:
            groups.append(self.days.grouping())
            query = (
                query if first_day is None else query.where(self.days.column >= self.days.start(first_day))
            )
        if not groups:
            return [_Asset("")]
        assets: dict[str, _Asset] = {}
        with self.database.connect() as connection:
            for *group, count in connection.execute(
                query.with_only_columns(*groups, sql.func.count()).group_by(*groups)
            ):
                name = tidy(cell_text(group[0])) if self.asset and group[0] is not None else ""
                if name or not self.asset:
                    asset = assets.setdefault(name_key(name), _Asset(name))
                    asset.name = min(asset.name, name)
                    asset.spellings += [] if group[0] in asset.spellings else [group[0]] * bool(self.asset)
                    asset.rows[self.days.day(group[-1]) if by_day and self.days else None] += count
        return sorted(assets.values(), key=lambda asset: asset.name)

    def of(self, assets: Sequence[_Asset]) -> dict[str, pa.Table]:
        """By the key of each asset's name. Rows come in no order, so they are sorted by time."""
        by_start: dict[int | None, list[Any]] = defaultdict(list)
        choices = []
        for asset in assets:
            by_start[asset.first_day] += asset.spellings
        for day, spellings in by_start.items():
            choice = [sql.column(self.asset).in_(spellings)] if self.asset else []
            choice += [self.days.column >= self.days.start(day)] if self.days and day is not None else []
            choices.append(sql.and_(sql.true(), *choice))
        rows = fetch(self.database, self.query.where(sql.or_(*choices)), many=True)
        if not len(rows):
            return {}
        order = pc.sort_indices(rows[self.days.place]).to_numpy() if self.days else np.arange(len(rows))
        if not self.asset:
            return {"": rows.take(order)}
        codes, names = encode(rows[self.asset])
        keys, owners = np.unique([name_key(name) for name in names], return_inverse=True)
        order = order[np.argsort(owners[codes][order], kind="stable")]
        parts = np.split(order, np.cumsum(np.bincount(owners[codes]))[:-1])
        return {key: rows.take(part) for key, part in zip(keys, parts, strict=False)}


@dataclass
class _Batch:
    """Assets that one query fetches. Each is held from the first request for any until its own."""

    rows: _Rows
    assets: list[_Asset]
    _held: dict[str, pa.Table] = field(default_factory=dict)
    _failure: str | None = None  # so that the others need not wait for a server that has gone
    _lock: Lock = field(default_factory=Lock)

    def take(self, asset: _Asset) -> pa.Table:
        with self._lock:
            if self._failure:
                raise InputError(self._failure)
            if name_key(asset.name) not in self._held:
                try:
                    self._held = {name_key(each.name): pa.table({}) for each in self.assets}
                    self._held |= self.rows.of(self.assets)
                except InputError as error:
                    self._failure = str(error)
                    raise
            return self._held.pop(name_key(asset.name))


def database_sources(
    database: Database, options: Options, bookmarks: Mapping[str, Bookmark] | None = None
) -> list[Source]:
    """With `bookmarks`, by their sources' origins, only days that have gained rows since are read."""
    database, query = _selection(database, options)
    origin = str(database) if database.table else f"the query on {database}"
    head = fetch(database, query.limit(_SAMPLE_ROWS))
    name, headings = database.table or "query", head.column_names
    sample = typed_table(name, origin, headings, head.columns, options)
    asset = next((headings[column] for column in sample.named(options, "asset")), None)
    first, last = (moment // DAY for moment in period(options.since, options.until, None))
    if days := Days.of(sample, headings, options):
        # A day more on each side allows for any zone. The readings are cut exactly once they are read.
        query = query.where(days.column >= days.start(first - 1)) if options.since else query
        query = query.where(days.column < days.start(last + 2)) if options.until else query

    def origin_of(asset: _Asset) -> str:
        return f"{origin}, {options.asset}={asset.name}" if asset.name else origin

    rows = _Rows(database, query, asset, days)
    marks = {key: mark for key, mark in (bookmarks or {}).items() if key.startswith(origin) and mark and days}
    assets = rows.count(bookmarks is not None, min((mark[0][0] for mark in marks.values()), default=None))
    if not assets:
        raise NoReadings(f"{origin} has no rows{' in that time' * bool(options.since or options.until)}.")
    for each in assets:
        each.first_day = _resume(each.rows, marks[origin_of(each)]) if origin_of(each) in marks else None
    batches = (_Batch(rows, part) for part in _in_batches(assets, len(headings)))
    return [
        Source(
            name,
            origin_of(each),
            fetch=partial(batch.take, each),
            of_asset=each.name,
            bookmark=_mark(each, last - 1),
        )
        for batch in batches
        for each in batch.assets
    ]


def _mark(asset: _Asset, end: int) -> Bookmark:
    """Of the days before `end`, from which --until may leave rows unread."""
    return sorted([day, rows] for day, rows in asset.rows.items() if day is not None and day < end)[
        -LATE_DAYS:
    ]


def _resume(rows: Counter[int | None], bookmark: Bookmark) -> int:
    """The day before the first that has gained rows, or else before the last, whose blanks may be filled."""
    before = {line[0]: line[1] for line in bookmark}
    days = sorted(day for day in rows if day is not None)
    watched = days if len(bookmark) < LATE_DAYS else [day for day in days if day >= bookmark[0][0]]
    return min([day for day in watched if rows[day] > before.get(day, 0)] or days[-1:] or [max(before)]) - 1


def _in_batches(assets: list[_Asset], width: int) -> Iterator[list[_Asset]]:
    batch: list[_Asset] = []
    cells = 0
    for asset in assets:
        first = asset.first_day
        size = width * sum(n for day, n in asset.rows.items() if first is None or day is None or day >= first)
        if batch and (cells + size > _CELLS_AT_ONCE or len(batch) == _ASSETS_AT_ONCE):
            yield batch
            batch, cells = [], 0
        batch.append(asset)
        cells += size
    yield batch


def _selection(database: Database, options: Options) -> tuple[Database, sql.Select]:
    """The database with its table's name as it is spelled there, and the query for all the rows."""
    if options.query and options.table:
        raise InputError("Give either --table or --query, not both.")
    if options.query and not database.table:
        # To SQLAlchemy a colon would begin a parameter. The new line ends a comment.
        text = options.query.strip().rstrip(";").replace(":", r"\:")
        return database, sql.select(_ALL).select_from(sql.text(f"{text}\n").columns().subquery("chosen"))
    with database.connect() as connection:
        schema, name = find_table(connection, database, database.table or options.table)
    database = replace(database, table=f"{schema}.{name}" if schema else name)
    return database, sql.select(_ALL).select_from(sql.table(name, schema=schema))


def find_table(connection: sql.Connection, database: Database, wanted: str | None) -> tuple[str | None, str]:
    """The schema and name of a table or view, in any case. A database's only one need not be named."""
    catalogue = sql.inspect(connection)
    if wanted and catalogue.has_table(wanted):
        return None, wanted
    prefix, _, rest = (wanted or "").partition(".")
    schema = next(
        (name for name in catalogue.get_schema_names() if rest and name.lower() == prefix.lower()), None
    )
    if schema and catalogue.has_table(rest, schema):
        return schema, rest
    names = [*catalogue.get_table_names(schema), *catalogue.get_view_names(schema)]
    bare = rest if schema else wanted
    if len(found := [name for name in names if not bare or name.lower() == bare.lower()]) == 1:
        return schema, found[0]
    place, known = replace(database, table=None), f" It has {listing(names, 8)}." if names else ""
    if bare:
        raise InputError(f'{place} has no table "{wanted}".{closest(bare, names) or known}')
    raise InputError(f"Name a table of {place} by #TABLE at its end or, for readings, by --table.{known}")
