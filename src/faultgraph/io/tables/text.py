"""Text files: CSV, TSV and whitespace-separated. Arrow splits the rows."""

import codecs
import csv
import io
import re
from collections.abc import Callable
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from faultgraph.data.names import counted
from faultgraph.errors import InputError
from faultgraph.io.options import Options
from faultgraph.io.spelling import NUMBER, decimal_mark, is_value
from faultgraph.io.tables.layout import HEAD_ROWS, Row, find_layout, spread
from faultgraph.io.tables.table import Table

_UNICODE = "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"
_WINDOWS = "cp1252", "cp1250", "cp1251", "gb18030", "cp932", "cp949"
_BOM = codecs.BOM_UTF8
_WIDE = re.compile(rb"^(\xff\xfe|\xfe\xff)|([^\0]\0{1,3}){6}")  # UTF-16 or UTF-32
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]|\xff{4}")  # or erased flash memory
_PADDED = re.compile(rb'(?<=[A-Za-z])[\d\])._ -]*\0+(?=[,;\t|"]|$)')  # a name in a field of fixed width
_HEADER_LINES = 10
_HEAD_BYTES = 2**20
_SURVEY_BYTES = 2**16  # small enough to stay in the processor's cache
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d[:.\d]*")
_SHORT_NUMBER = re.compile(r"-?(0|[1-9]\d{0,6})([.,]\d+)?([eE][-+]?\d+)?")  # no epoch, and no code like 007


def read_text(file: IO[bytes], name: str, origin: str, options: Options, spaces_part: bool = True) -> Table:
    is_utf8, quotes = _survey(file)
    garbled: list[int] = []
    if not is_utf8 and not _WIDE.search(raw := file.read(), 0, 200):
        raw, garbled = _without_noise(raw)
        is_utf8, quotes = _survey(file := io.BytesIO(raw))
    file.seek(0)
    # Arrow gets a stream of its own, since its threads may outlive Python's objects. That of a plain file
    # is the file, so that its text is never held whole.
    content: Any = getattr(file, "name", None)
    text, encoding = file.read(_HEAD_BYTES + 1), options.stated("encoding")
    if encoding or not is_utf8:
        raw, content = text + file.read(), None
        encoding = encoding or _encoding(raw, options.encoding)
        text = raw.decode(encoding, "backslashreplace").encode(errors="replace")
        if b"\0" in text[:100].split(b"\n")[0].rstrip(b"\0\r") and not raw[:100].isascii():
            raise InputError(f"{origin} is not text. Give it the ending of its format, such as .xlsx or .gz.")
        quotes = text.count(b'"')
    separator = _separator(lines := _head(text, origin))
    if separator == " " and not spaces_part:
        separator = "\t"
    elif separator == " ":
        text, content = (
            b"\n".join(b" ".join(line.split()) for line in (text + file.read()).splitlines()),
            None,
        )
        lines = _head(text, origin)
    elif any(f'{separator} "' in line for line in lines):
        text, content = (
            (text + file.read()).replace(f'{separator} "'.encode(), f'{separator}"'.encode()),
            None,
        )
        lines = _head(text, origin)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    head = [(row, reader.line_num) for row in reader]
    table = find_layout([row for row, _ in head], name, origin)
    if garbled:
        table.notes.append(f"Left out {counted(len(garbled), 'garbled line')}, first line {garbled[0]}.")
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
    start = len("".join(lines[:above]).encode()) + len(_BOM) * text.startswith(_BOM)
    quotes -= text.count(b'"', 0, start)
    if content is None:
        text += file.read()
        content = pa.allocate_buffer(len(text))
        memoryview(content).cast("B")[:] = text
    if start < len(text):
        del text
        _fill(table, content, start, separator, quotes > 0, options)
    if quotes % 2 and any("\n" in str(cells[-1]) for cells in table.columns if table.length):
        raise InputError(f"{table.place(table.length - 1)} opens a quote that is never closed.")
    return table


def _survey(file: IO[bytes]) -> tuple[bool, int]:
    """Whether all of the file is UTF-8 text, which Arrow reads as it is, and how many quotes it has."""
    decoder, quotes = codecs.getincrementaldecoder("utf-8")(), 0
    try:
        while block := file.read(_SURVEY_BYTES):
            if "\0" in decoder.decode(block):
                return False, 0
            quotes += block.count(b'"') if b'"' in block else 0
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False, 0
    finally:
        file.seek(0)
    return True, quotes


def _without_noise(raw: bytes) -> tuple[bytes, list[int]]:
    """With blanks for the few lines that a power cut or a bad card left noise in, and their numbers."""
    lines = [line.lstrip(b"\0") for line in raw.splitlines()] if _CONTROL.search(raw) else []
    garbled = [place for place, line in enumerate(lines) if _is_noise(line) and (place or b"\0" in line)]
    if not lines or len(garbled) > len(lines) / 4:
        return raw, []
    # Noise has line ends too. Its other pieces show by bytes that the rest lacks, as does the header.
    near = {place + step for place in garbled for step in range(-3, 4)} & {*range(_HEADER_LINES, len(lines))}
    usual = bytes(
        {*b"".join(line for place, line in enumerate(lines) if place not in near), *b"-.,0123456789"}
    )
    garbled = sorted({*garbled, *(place for place in near if lines[place].translate(None, usual))})
    for place in garbled:
        lines[place] = b""
    return b"\n".join([*lines, b""]), [place + 1 for place in garbled]


def _is_noise(line: bytes) -> bool:
    return bool(_CONTROL.search(line) and _CONTROL.search(_PADDED.sub(b"", line)))


def _encoding(raw: bytes, remembered: str | None) -> str:
    import chardet

    wide = _WIDE.search(raw, 0, 200)
    # Digits say nothing of the encoding, and would drown the few words that do.
    lines = (line for line in raw[: 2**14].splitlines() if not line.isascii())
    words = () if wide else dict.fromkeys(re.findall(rb"[\x80-\xff][^,;\t\r\n]*", raw))
    telling = raw[: 2**14] if wide else b"\n".join([*lines, *words])
    found = chardet.detect(telling, include_encodings=_UNICODE + _WINDOWS)["encoding"] or "utf-8"
    return remembered if remembered and "utf" not in f"{found} {remembered}".lower() else found


def _head(text: bytes, origin: str) -> list[str]:
    lines = (
        text[:_HEAD_BYTES]
        .removeprefix(_BOM)
        .splitlines(keepends=True)[: -1 if len(text) > _HEAD_BYTES else None]
    )
    if len(text) > _HEAD_BYTES and not lines:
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

    large = pa.input_stream(content, compression=None).size() > _HEAD_BYTES
    names = {*table.named(options, "tag"), *table.find([options.asset or ""], "--asset", required=False)}
    kinds = [
        pa.string() if column in names else _kind(table, column, large) for column in range(len(table.names))
    ]
    skipped: dict[int, str] = {}

    def keep(row: pyarrow.csv.InvalidRow) -> str:
        skipped[row.number - 1] = row.text  # split later, since Arrow prints an error that is raised here
        return "skip"

    try:
        parsed = split(kinds, None)
    except pa.ArrowInvalid:
        parsed = split([pa.string()] * len(kinds), keep)
    uneven: dict[int, Row] = {}
    for place, line in skipped.items():
        try:
            uneven[place] = _cells(line, separator)
        except csv.Error:
            raise InputError(
                f"{table.place(place)} has a stray quote. Mend the line, or delete it."
            ) from None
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


def _kind(table: Table, column: int, large: bool) -> pa.DataType:
    sample = table.samples[column] or [""]
    if large and all(map(_ISO_TIME.fullmatch, sample)):  # in a fault log the text itself is wanted
        return pa.timestamp("ns")
    return pa.float64() if table.decimal and all(map(_SHORT_NUMBER.fullmatch, sample)) else pa.string()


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
