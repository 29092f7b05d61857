"""The rows of a text file, a block at a time: by Arrow where they are even, by `csv` where they are not."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.csv

from faultgraph.errors import InputError
from faultgraph.io.tables.layout import HEAD_ROWS, Row
from faultgraph.io.tables.spelling import is_value
from faultgraph.io.tables.table import Table, columns_of

SPACES = " "  # as a separator, any run of spaces and tabs

_LONGEST_LINE = 2**20
_SHORT_NUMBER = re.compile(r"-?(0|[1-9]\d{0,6})([.,]\d+)?([eE][-+]?\d+)?")  # no epoch, and no code like 007
_PARSERS = 2  # threads
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d[:.\d]*")


def fill(table: Table, file: io.TextIOWrapper, separator: str, block_size: int) -> None:
    """Add the file's rows to the table. Plain numbers and ISO times go straight into its `space`, if any."""
    kinds = [pa.string() if table.space is None else _kind(sample) for sample in table.samples]
    as_text = [pa.string()] * len(kinds)

    def parse(block: str) -> list[pa.Array] | None:
        pieces = _even_block(block, separator, kinds, table.decimal)
        return pieces if pieces or kinds == as_text else _even_block(block, separator, as_text, None)

    for block, last, parsed in _parsed_ahead(_blocks(file, block_size), parse):
        pieces = parsed or _uneven_block(block, separator, table, last)
        for column, (piece, kind) in enumerate(zip(pieces, kinds, strict=True)):
            if piece.type != kind and table.decimal == ".":
                with suppress(pa.ArrowInvalid):
                    piece = piece.cast(kind)
            if table.space is not None and piece.type != pa.string():
                piece = _moved(piece, table.space[column, table.length : table.length + len(piece)])
            table.held[column].append(piece)
        table.length += len(pieces[0])


def split_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == SPACES:
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _blocks(file: io.TextIOWrapper, size: int) -> Iterator[tuple[str, bool]]:
    """Whole rows of text, about `size` characters at a time, and whether they are the last."""
    while block := file.read(size):
        last = len(block) < size
        lines = [block + file.readline(_LONGEST_LINE)]
        quotes = lines[0].count('"') if '"' in lines[0] else 0
        while quotes % 2 and len(lines) < HEAD_ROWS:  # a line break inside quotes
            lines.append(file.readline(_LONGEST_LINE))
            quotes += lines[-1].count('"')
        yield "".join(lines), last


def _parsed_ahead(
    blocks: Iterator[tuple[str, bool]], parse: Callable[[str], list[pa.Array] | None]
) -> Iterator[tuple[str, bool, list[pa.Array] | None]]:
    """The blocks in order, each parsed while the next are read."""
    pending: deque[tuple[str, bool, Future]] = deque()
    with ThreadPoolExecutor(_PARSERS) as pool:
        for block, last in blocks:
            if last and not pending:  # a small file is not worth a thread
                yield block, last, parse(block)
                continue
            pending.append((block, last, pool.submit(parse, block)))
            if len(pending) > _PARSERS:
                block, last, future = pending.popleft()
                yield block, last, future.result()
        yield from ((block, last, future.result()) for block, last, future in pending)


def _kind(sample: list[str]) -> pa.DataType:
    for pattern, kind in (_SHORT_NUMBER, pa.float64()), (_ISO_TIME, pa.timestamp("ns")):
        if sum(1 for cell in sample if pattern.fullmatch(cell)) > len(sample) / 2:
            return kind
    return pa.string()


def _moved(piece: pa.Array, room: np.ndarray) -> pa.Array:
    blanks, numbers = piece.buffers()
    room[:] = np.frombuffer(numbers, room.dtype, len(piece))
    return pa.Array.from_buffers(
        piece.type, len(piece), [blanks if piece.null_count else None, pa.py_buffer(room)]
    )


def _even_block(
    block: str, separator: str, kinds: list[pa.DataType], decimal: str | None
) -> list[pa.Array] | None:
    """The fast way, for rows that all have the header's width and cells of the expected kinds."""
    quoted = '"' in block
    if separator == SPACES or (quoted and (f'{separator} "' in block or block.count('"') % 2)):
        return None
    text = block.encode()
    types = {str(column): kind for column, kind in enumerate(kinds)}
    try:
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=list(types)),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
                decimal_point=decimal or ".",
            ),
        )
    except pa.ArrowInvalid:
        return None
    return [cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks() for cells in parsed.columns]


def _uneven_block(block: str, separator: str, table: Table, last: bool) -> list[pa.Array]:
    """Short rows are padded, but a last row that alone is short was cut off as it was written."""
    width = len(table.names)
    rows = list(split_rows(io.StringIO(block), separator))
    if block.count('"') % 2 and any("\n" in cell for cell in rows[-1]):
        raise InputError(f"{table.place(table.length + len(rows) - 1)} opens a quote that is never closed.")
    uneven = [
        place
        for place, row in enumerate(rows)
        if (len(row) < width or "".join(row[width:]).strip())
        and sum(is_value(cell.strip()) for cell in row) > len(row) / 3
    ]
    if last and uneven == [len(rows) - 1] != [0] and len(rows[-1]) < width and is_value(rows[-1][-1].strip()):
        table.notes.append("Left out the last row, which is cut short.")
        return columns_of(rows[:-1], width)
    for place in uneven:
        row = rows[place]
        problem = f"{table.place(table.length + place)} has {len(row)} cells, but the header has {width}."
        if len(row) > width:
            raise InputError(f"{problem} Name every column, and quote a cell that holds the separator.")
        if separator == SPACES and len(row) > width / 2 and is_value(row[-1]):
            raise InputError(f"{problem} Spaces do not show which is missing: write NaN in its place.")
    return columns_of(rows, width)
