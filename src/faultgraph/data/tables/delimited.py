"""Text files: CSV, TSV and whitespace-separated, plain or gzipped."""

import csv
import gzip
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import chardet
import pyarrow as pa
import pyarrow.csv

from faultgraph.data.limits import check_size, unpacked_limit
from faultgraph.data.options import Options
from faultgraph.data.tables.layout import HEAD_ROWS, Row, find_layout, spread
from faultgraph.data.tables.spelling import NUMBER, decimal_mark, is_value, own_mark
from faultgraph.data.tables.table import Cells, Table
from faultgraph.errors import InputError

_ENCODINGS = [
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "cp1250",
    "cp1251",
    "gb18030",
    "cp932",
    "cp949",
]
_HEAD_BYTES = 2**20
_BLOCK_BYTES = 2**22
_SPACES = " "


def read_delimited(path: Path, name: str, options: Options) -> Table:
    origin = path.name
    head = _head(path)
    encoding = options.encoding or _encoding(head)
    lines = io.StringIO(head.decode(encoding, "replace").removeprefix("\ufeff"), newline=None).readlines()
    lines = lines[: min(HEAD_ROWS, len(lines) - (len(head) == _HEAD_BYTES))]
    if len(head) == _HEAD_BYTES and not lines:
        raise InputError(f"{origin} is not a table: its first line is longer than the limit of 1 MiB.")
    separator = _separator(lines)
    layout = find_layout(list(_rows(lines, separator)), origin)
    decimal = options.decimal or decimal_mark(cell for sample in layout.samples for cell in sample[:8])
    if decimal is None and separator == "," and not any("," in c for s in layout.samples for c in s):
        decimal = "."
    plain = [decimal == "." and "." in map(own_mark, sample) for sample in layout.samples]

    columns: dict[int, Cells] = {column: [] for column in range(len(plain))}
    table = Table(
        name,
        origin,
        layout.names,
        0,
        layout.samples,
        columns,
        units=layout.units,
        first_line=layout.start + 1,
        decimal=decimal,
    )
    with io.TextIOWrapper(_open(path), encoding, "replace") as file:
        for _ in islice(_rows(iter(file.readline, ""), separator), layout.start):
            pass
        for block, last in _blocks(file):
            pieces = _even_block(block, separator, plain) or _uneven_block(block, separator, table, last)
            for cells, piece in zip(columns.values(), pieces, strict=True):
                cells.append(piece)
            table.length += len(pieces[0])
            check_size(origin, table.length * len(pieces) * 8)
    return table


def columns_of(rows: list[Row], width: int) -> list[pa.Array]:
    padded = (row[:width] + [""] * (width - len(row)) for row in rows)
    columns = list(zip(*padded, strict=True)) or [()] * width
    return [pa.array([cell or None for cell in column], pa.string()) for column in columns]


def _open(path: Path) -> io.BufferedReader | gzip.GzipFile:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _head(path: Path) -> bytes:
    """The first bytes, once the whole is known to be within the limit."""
    size = path.stat().st_size
    check_size(path.name, size)
    with _open(path) as file:
        head = file.read(_HEAD_BYTES)
        while isinstance(file, gzip.GzipFile) and file.read(_BLOCK_BYTES):
            check_size(path.name, file.tell(), unpacked_limit(size))
    return head


def _encoding(head: bytes) -> str:
    # Rows of digits say nothing of the encoding, and would drown the few lines that do.
    telling = b"".join(line for line in head.splitlines(keepends=True) if not line.isascii() or b"\0" in line)
    return chardet.detect(telling, include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def _rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == _SPACES:
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(lines: list[str]) -> str:
    """The separator that parts the lines into the most values. Unlike a sniffer, this sees past decimal commas."""
    sample = spread([line for line in lines[len(lines) // 3 :] if line.strip()])

    def merit(separator: str) -> tuple[int, int]:
        rows = [row for line in sample if separator in line for row in _rows([line], separator) if row[1:]]
        if len(rows) <= len(sample) / 3:
            return 0, 0
        clean = [cell.strip() for row in rows for cell in row[:8] if not re.search("[\t;|]", cell)]
        return sum(map(is_value, clean)), len(rows)

    best = max("\t;|,", key=merit)
    words = [line.split() for line in sample]
    decimal_commas = best == "," and all(
        len(line) > 1 and all(NUMBER.fullmatch(word) and word[-1] != "," for word in line if "," in word)
        for line in words
    )
    return best if any(merit(best)) and not decimal_commas else _SPACES


def _blocks(file: io.TextIOWrapper) -> Iterator[tuple[str, bool]]:
    """Whole rows of text, some megabytes at a time, and whether they are the last."""
    while block := file.read(_BLOCK_BYTES):
        last = len(block) < _BLOCK_BYTES
        block += file.readline(_HEAD_BYTES)
        if '"' in block and block.count('"') % 2:  # a line break inside quotes
            block += "".join(_until_quote(file))
        yield block, last


def _until_quote(file: io.TextIOWrapper) -> Iterator[str]:
    for line in islice(iter(file.readline, ""), HEAD_ROWS):
        yield line
        if line.count('"') % 2:
            return


def _even_block(block: str, separator: str, plain: list[bool]) -> list[pa.Array] | None:
    """The fast way, for rows that all have the header's width. The `plain` columns are tried as numbers."""
    quoted = '"' in block
    if separator == _SPACES or (quoted and (f'{separator} "' in block or block.count('"') % 2)):
        return None
    text = block.encode()
    names = [str(column) for column in range(len(plain))]
    types = {
        name: pa.float64() if numeric else pa.string() for name, numeric in zip(names, plain, strict=True)
    }
    try:
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
        )
    except pa.ArrowInvalid:
        return _even_block(block, separator, [False] * len(plain)) if any(plain) else None
    return [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in parsed.columns
    ]


def _uneven_block(block: str, separator: str, table: Table, last: bool) -> list[pa.Array]:
    """Short rows are padded, but a last row that alone is short was cut off as it was written."""
    width = len(table.names)
    rows = list(_rows(io.StringIO(block), separator))
    short = []
    for place, row in enumerate(rows):
        if row and row[-1].count("\n") > 0 and block.count('"') % 2 and place == len(rows) - 1:
            raise InputError(f"{table.place(table.length + place)} opens a quote that is never closed.")
        if len(row) == width or sum(is_value(cell.strip()) for cell in row) <= len(row) / 3:
            continue
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"{table.place(table.length + place)} has {len(row)} cells, but the header has {width}. "
                "Name every column, and put quotes around a cell that holds the separator."
            )
        if len(row) < width:
            short.append(place)
    if last and len(rows) > 1 and short == [len(rows) - 1] and is_value(rows[-1][-1].strip()):
        table.notes.append("Left out the last row, which is cut short.")
        rows.pop()
    elif separator == _SPACES and short and len(rows[short[0]]) > width / 2 and is_value(rows[short[0]][-1]):
        raise InputError(
            f"{table.place(table.length + short[0])} has {len(rows[short[0]])} cells, but the header has {width}, "
            "and spaces do not show which is missing. Write NaN for a missing reading."
        )
    return columns_of(rows, width)
