"""Text files: CSV, TSV and whitespace-separated. Arrow splits the rows."""

import csv
import re
from collections.abc import Callable
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from faultgraph.errors import InputError
from faultgraph.io.options import Options
from faultgraph.io.spelling import NUMBER, decimal_mark, is_value
from faultgraph.io.tables.layout import HEAD_ROWS, Row, find_layout, spread
from faultgraph.io.tables.table import Table

_UNICODE = "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"
_WINDOWS = "cp1252", "cp1250", "cp1251", "gb18030", "cp932", "cp949"
_HEAD_BYTES = 2**20
_SHORT_NUMBER = re.compile(r"-?(0|[1-9]\d{0,6})([.,]\d+)?([eE][-+]?\d+)?")  # no epoch, and no code like 007


def read_text(file: IO[bytes], name: str, origin: str, options: Options) -> Table:
    text = raw = file.read()
    encoding = options.stated("encoding") or _encoding(raw, options.encoding)
    if encoding:
        text = raw.decode(encoding, "backslashreplace").encode(errors="replace")
    text = text.removeprefix("\ufeff".encode())
    if b"\0" in text[:100].split(b"\n")[0].rstrip(b"\0\r") and not raw[:100].isascii():
        raise InputError(f"{origin} is not text. Give it the ending of its format, such as .xlsx or .gz.")
    separator = _separator(lines := _head(text, origin))
    if separator == " ":
        text = b"\n".join(b" ".join(line.split()) for line in text.splitlines())
    elif any(f'{separator} "' in line for line in lines):
        text = text.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
    lines = lines if text is raw else _head(text, origin)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    head = [(row, reader.line_num) for row in reader]
    table = find_layout([row for row, _ in head], name, origin)
    if len(table.names) == 1 and re.search(r"(.+[,;]){2}", table.names[0]):
        raise InputError(
            f"{origin} has each line in one quoted cell, as when a spreadsheet opened it with another "
            "separator. Use the original export, or split the cells with Text to Columns."
        )
    cells = [cell for sample in table.samples for cell in sample[:8]]
    points = "." if separator == "," and not any("," in cell for cell in cells) else None
    table.decimal = options.stated("decimal") or decimal_mark(cells) or points or options.decimal
    table.form |= {"encoding": encoding, "decimal": None if points else table.decimal}

    above = head[table.first_line - 2][1] if table.first_line and table.first_line > 1 else 0
    start = len("".join(lines[:above]).encode())
    quotes = text.count(b'"', start) if text.find(b'"', start) >= 0 else 0
    # Arrow gets a stream of its own, since its threads may outlive Python's objects. A plain file is read
    # from the disk again, rather than held beside its columns.
    content: Any = getattr(file, "name", None)
    if content is None or text is not raw:
        content = pa.allocate_buffer(len(text))
        memoryview(content).cast("B")[:] = text
    if start < len(text):
        del raw, text
        _fill(table, content, start, separator, quotes > 0, options)
    if quotes % 2 and any("\n" in str(cells[-1]) for cells in table.columns if table.length):
        raise InputError(f"{table.place(table.length - 1)} opens a quote that is never closed.")
    return table


def _encoding(raw: bytes, remembered: str | None) -> str | None:
    """None for UTF-8, which Arrow reads as it is."""
    wide = b"\0" in raw[:100]
    if not wide and (raw.isascii() or len(raw.decode(errors="ignore").encode()) == len(raw)):
        return None
    import chardet

    # Digits say nothing of the encoding, and would drown the few words that do.
    lines = (line for line in raw[: 2**14].splitlines() if not line.isascii())
    words = () if wide else dict.fromkeys(re.findall(rb"[\x80-\xff][^,;\t\r\n]*", raw))
    telling = raw[: 2**14] if wide else b"\n".join([*lines, *words])
    found = chardet.detect(telling, include_encodings=_UNICODE + _WINDOWS)["encoding"] or "utf-8"
    return remembered if remembered and "utf" not in f"{found} {remembered}".lower() else found


def _head(text: bytes, origin: str) -> list[str]:
    lines = text[:_HEAD_BYTES].splitlines(keepends=True)[: -1 if len(text) > _HEAD_BYTES else None]
    if text and not lines:
        raise InputError(f"{origin} is not a table: its first line is longer than the limit of 1 MiB.")
    return [line.decode() for line in lines[:HEAD_ROWS]]


def _separator(lines: list[str]) -> str:
    """The one that parts the lines into the most values. `csv.Sniffer` trips on titles and decimal commas."""
    sample = spread([line for line in lines[len(lines) // 3 :] if line.strip()])

    def merit(separator: str) -> tuple[int, int]:
        rows = [row for line in sample if separator in line and (row := _cells(line, separator))[1:]]
        clean = [cell.strip() for row in rows for cell in row[:8] if not re.search("[\t;|]", cell)]
        return (sum(map(is_value, clean)), len(rows)) if len(rows) > len(sample) / 3 else (0, 0)

    def commas_are_decimal(words: list[str]) -> bool:
        return len(words) > 1 and all(NUMBER.fullmatch(w) and w[-1] != "," for w in words if "," in w)

    merits = {separator: merit(separator) for separator in "\t;|,"}
    best = max(merits, key=merits.__getitem__)
    spaces = not any(merits[best]) or (
        best == "," and all(commas_are_decimal(line.split()) for line in sample)
    )
    return " " if spaces else best


def _cells(line: str, separator: str) -> Row:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _fill(table: Table, content: Any, start: int, separator: str, quoted: bool, options: Options) -> None:
    """Columns of plain numbers are read as such. A word among them, or an uneven row, leaves all as text."""

    def split(kinds: list[pa.DataType], on_uneven: Callable | None) -> pa.Table:
        types = {str(column): kind for column, kind in enumerate(kinds)}
        stream = pa.input_stream(content, compression=None)
        stream.seek(start)
        # Arrow numbers the uneven rows only when it works in one thread.
        reading = {"use_threads": not on_uneven, "block_size": _HEAD_BYTES * (1 + len(kinds) // 64)}
        parsing = {
            "newlines_in_values": quoted,
            "ignore_empty_lines": False,
            "invalid_row_handler": on_uneven,
        }
        converting = {"null_values": [""], "strings_can_be_null": True, "decimal_point": table.decimal or "."}
        return pyarrow.csv.read_csv(
            stream,
            pyarrow.csv.ReadOptions(column_names=list(types), **reading),
            pyarrow.csv.ParseOptions(delimiter=separator, **parsing),
            pyarrow.csv.ConvertOptions(column_types=types, **converting),
        )

    names = {*table.named(options, "tag"), *table.named(options, "asset")}
    kinds = [
        pa.float64() if table.decimal and column not in names and _is_plain(sample) else pa.string()
        for column, sample in enumerate(table.samples)
    ]
    uneven: dict[int, Row] = {}

    def keep(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number - 1] = _cells(row.text, separator)
        return "skip"

    try:
        parsed = split(kinds, None)
    except pa.ArrowInvalid:
        parsed = split([pa.string()] * len(kinds), keep)
    if uneven:
        _check_uneven(table, uneven, len(parsed) + len(uneven), separator)
    if uneven:
        padded = [
            dict(zip(parsed.column_names, (c or None for c in row), strict=False)) for row in uneven.values()
        ]
        places = np.array(list(uneven)) - np.arange(len(uneven))
        order = np.insert(np.arange(len(parsed)), places, len(parsed) + np.arange(len(uneven)))
        parsed = pa.concat_tables([parsed, pa.Table.from_pylist(padded, parsed.schema)]).take(order)
    table.columns, table.length = parsed.columns, len(parsed)


def _is_plain(sample: list[str]) -> bool:
    return bool(sample) and all(map(_SHORT_NUMBER.fullmatch, sample))


def _check_uneven(table: Table, uneven: dict[int, Row], rows: int, separator: str) -> None:
    """Short rows are padded, but a last row that alone is short was cut off as it was written."""
    width = len(table.names)
    data = {
        place: row
        for place, row in uneven.items()
        if (len(row) < width or "".join(row[width:]).strip())
        and sum(is_value(cell.strip()) for cell in row[:12]) > len(row[:12]) / 3
    }
    for place, row in data.items():
        problem = f"{table.place(place)} has {len(row)} cells, but the header has {width}."
        if len(row) > width:
            raise InputError(f"{problem} Name every column, and quote a cell that holds the separator.")
        if len(data) == 1 and 0 < place == rows - 1 and is_value(row[-1].strip()):
            table.notes.append("Left out the last row, which is cut short.")
            del uneven[place]
        elif separator == " " and len(row) > width / 2 and is_value(row[-1]):
            raise InputError(f"{problem} Spaces do not show which is missing: write NaN in its place.")
