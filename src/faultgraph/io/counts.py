"""Small tables that give counts by name, in any form that recordings may come in."""

import re
from pathlib import Path

from faultgraph.data.names import heading_key, listing
from faultgraph.errors import InputError
from faultgraph.io.options import Options
from faultgraph.io.sources import find_sources
from faultgraph.io.spelling import whole_number
from faultgraph.io.tables import encode, read_tables

_FOOTER = re.compile(r"(?i)(grand )?(total|sum|summe)\W*")


def read_counts(path: str | Path, key: str, counts: list[str]) -> list[tuple[str, str, list[int]]]:
    """For each line its place, its name in the column `key`, and its whole numbers in `counts`."""
    wanted = [key, *counts]
    tables = [table for source in find_sources(path, Options()) for table in read_tables(source, Options())]
    table = max(tables, key=lambda each: len({*wanted} & {*map(heading_key, each.names)}))
    headings = [heading_key(name) for name in table.names]
    if absent := [name for name in wanted if name not in headings]:
        raise InputError(
            f'{table.origin} has no column "{absent[0]}", but {listing(table.names)}. '
            f"It needs the columns {','.join(wanted)}."
        )
    if table.notes:  # the only notes on rows are of those that were left out
        raise InputError(f"{table.origin} has a line that is cut short or garbled. Mend it, or delete it.")
    columns = [encode(table.columns[headings.index(name)]) for name in wanted] if table.length else []
    lines = []
    for row in range(table.length):
        name, *cells = (texts[codes[row]] for codes, texts in columns)
        if any(cells) and list(map(heading_key, cells)) != counts and not _FOOTER.fullmatch(name):
            place = table.place(row)
            lines.append((place, name, [_count(*pair, place) for pair in zip(cells, counts, strict=True)]))
    return lines


def _count(cell: str, heading: str, place: str) -> int:
    if (count := whole_number(cell)) is None:
        raise InputError(f'{place}: "{cell}" in "{heading}" is no count. Write a whole number from 0.')
    return count
