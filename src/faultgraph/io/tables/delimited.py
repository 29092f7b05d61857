"""Text files: CSV, TSV and whitespace-separated, plain or gzipped."""

import gzip
import io
import mmap
import re
from itertools import islice
from pathlib import Path

import chardet
import numpy as np

from faultgraph.data.limits import check_size, unpacked_limit
from faultgraph.errors import InputError
from faultgraph.io.options import Options
from faultgraph.io.tables.blocks import SPACES, fill, split_rows
from faultgraph.io.tables.layout import HEAD_ROWS, find_layout, spread
from faultgraph.io.tables.spelling import NUMBER, decimal_mark, is_value
from faultgraph.io.tables.table import Table

_UNICODE = "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"
_WINDOWS = "cp1252", "cp1250", "cp1251", "gb18030", "cp932", "cp949"
_HEAD_BYTES = 2**20
_BLOCK_BYTES = 2**20
_SURVEY_BYTES = 2**16  # small enough for the allocator to reuse


def read_delimited(path: Path, name: str, options: Options) -> Table:
    head, size, most_rows = _survey(path)
    encoding = options.encoding or _encoding(head)
    text = io.StringIO(head.decode(encoding, "replace").removeprefix("\ufeff"), newline=None)
    lines = [line for line in islice(text, HEAD_ROWS) if line.endswith("\n") or len(head) == size]
    if not lines and len(head) < size:
        raise InputError(f"{path.name} is not a table: its first line is longer than the limit of 1 MiB.")
    if lines and "\0" in lines[0].rstrip("\0\n")[:100] and any("\ufffd" in line for line in lines):
        raise InputError(f"{path.name} is not text. Give it the ending of its format, such as .xlsx or .gz.")
    separator = _separator(lines)
    layout = find_layout(list(split_rows(lines, separator)), path.name)
    if len(layout.names) == 1 and re.search(r"(.+[,;]){2}", layout.names[0]):
        raise InputError(
            f"{path.name} has each line in one quoted cell, as when a spreadsheet opened it with another "
            "separator. Use the original export, or split the cells with Text to Columns."
        )
    check_size(path.name, most_rows * len(layout.names) * 8)

    cells = [cell for sample in layout.samples for cell in sample[:8]]
    by_separator = "." if separator == "," and not any("," in cell for cell in cells) else None
    table = layout.table(name, path.name, options.decimal or decimal_mark(cells) or by_separator)
    if size > _BLOCK_BYTES and table.decimal:
        # Pages are taken one by one as they are written, so the rows of text columns cost nothing.
        pages = mmap.mmap(-1, len(table.names) * most_rows * 8, access=mmap.ACCESS_COPY)
        table.space = np.frombuffer(pages).reshape(-1, most_rows)
    with io.TextIOWrapper(_open(path), encoding, "replace") as file:
        for _ in islice(split_rows(iter(file.readline, ""), separator), layout.start):
            pass
        fill(table, file, separator, _BLOCK_BYTES * (1 + len(table.names) // 64))
    return table


def _open(path: Path) -> io.BufferedReader | gzip.GzipFile:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _survey(path: Path) -> tuple[bytes, int, int]:
    """The first bytes, the size unpacked, and a bound on the number of rows."""
    packed = path.stat().st_size
    check_size(path.name, packed)
    with _open(path) as file:
        head = block = file.read(_HEAD_BYTES)
        line_ends = 0
        while block:
            check_size(path.name, file.tell(), unpacked_limit(packed))
            codes = np.frombuffer(block, np.uint8)
            feeds = codes == ord("\n")
            line_ends += int(np.count_nonzero(feeds))
            if b"\r" in block:
                line_ends += int(np.count_nonzero((codes == ord("\r")) & np.append(~feeds[1:], True)))
            block = file.read(_SURVEY_BYTES)
        return head, file.tell(), line_ends + 1


def _encoding(head: bytes) -> str:
    # Rows of digits say nothing of the encoding, and would drown the few lines that do.
    telling = b"".join(line for line in head.splitlines(keepends=True) if not line.isascii() or 0 in line)
    return chardet.detect(telling, include_encodings=_UNICODE + _WINDOWS)["encoding"] or "utf-8"


def _separator(lines: list[str]) -> str:
    """The one that parts the lines into the most values. `csv.Sniffer` trips on titles and decimal commas."""
    sample = spread([line for line in lines[len(lines) // 3 :] if line.strip()])

    def merit(separator: str) -> tuple[int, int]:
        rows = [
            row for line in sample if separator in line for row in split_rows([line], separator) if row[1:]
        ]
        if len(rows) <= len(sample) / 3:
            return 0, 0
        clean = [cell.strip() for row in rows for cell in row[:8] if not re.search("[\t;|]", cell)]
        return sum(map(is_value, clean)), len(rows)

    def commas_are_decimal(words: list[str]) -> bool:
        return len(words) > 1 and all(NUMBER.fullmatch(w) and w[-1] != "," for w in words if "," in w)

    merits = {separator: merit(separator) for separator in "\t;|,"}
    best = max(merits, key=merits.__getitem__)
    if not any(merits[best]) or (best == "," and all(commas_are_decimal(line.split()) for line in sample)):
        return SPACES
    return best
