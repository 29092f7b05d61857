"""Spreadsheets."""

import datetime as dt
import io
import re
import zipfile
from functools import partial
from typing import IO
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineError, CalamineWorkbook

from faultgraph.data.limits import check_size, unpacked_limit
from faultgraph.data.names import listing, name_key
from faultgraph.errors import InputError
from faultgraph.io.options import Options
from faultgraph.io.sources import damaged
from faultgraph.io.spelling import cell_text, decimal_mark
from faultgraph.io.tables.layout import HEAD_ROWS, find_layout
from faultgraph.io.tables.table import Cells, NoReadings, Table

_CELL_BYTES = 64  # what a cell takes while a sheet is read, even an empty one


def read_workbook(file: IO[bytes], name: str, origin: str, options: Options) -> list[Table]:
    """A table for each sheet that is not empty, or for the one sheet that was asked for."""
    if zipfile.is_zipfile(file):
        _check_archive(file, origin)
    try:
        file = _with_per_cent(file) if zipfile.is_zipfile(file) else file
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as book:
            sheets = [sheet for sheet in book.sheet_names if name_key(options.sheet or "") == name_key(sheet)]
            if not sheets and options.stated("sheet"):
                raise InputError(f'{origin} has no sheet "{options.sheet}", but {listing(book.sheet_names)}.')
            grids = {
                sheet: book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
                for sheet in sheets or book.sheet_names
            }
    except (CalamineError, ElementTree.ParseError) as error:
        raise damaged(origin, error) from error
    tables = [
        _table(grid, name, origin if len(grids) == 1 else f"{origin}, sheet {sheet}", options)
        for sheet, grid in grids.items()
        if any(str(cell).strip() for row in grid[:HEAD_ROWS] for cell in row)
    ]
    if not tables:
        raise NoReadings(f"{origin} is empty.")
    return tables


def _table(grid: list[list], name: str, origin: str, options: Options) -> Table:
    table = find_layout([list(map(cell_text, row)) for row in grid[:HEAD_ROWS]], name, origin)
    body = grid[(table.first_line or 1) - 1 :]
    typed = (cell for row in body[:100] for cell in row if isinstance(cell, str) and "%" not in cell)
    table.decimal = options.stated("decimal") or decimal_mark(typed) or options.decimal
    cells = np.array(body, object).reshape(len(body), len(grid[0]))
    table.columns, table.length = [_column(column) for column in cells.T[: len(table.names)]], len(body)
    return table


def _column(cells: np.ndarray) -> Cells:
    cells[cells == ""] = None
    kinds = set(map(type, cells)) - {type(None)}
    if kinds and kinds <= {int, float}:
        return pa.chunked_array([pa.array(cells.astype(float), from_pandas=True)])
    if dt.datetime in kinds:
        # A time at midnight comes as a date. Only a column of nothing but dates means whole days.
        dated = np.array([isinstance(cell, dt.date) for cell in cells])
        times = pa.array(
            [c if type(c) is dt.datetime else dt.datetime.combine(c, dt.time()) for c in cells[dated]]
        )
        # Times that were filled down drift by milliseconds, which the sheet does not show.
        if (np.abs(pc.subsecond(times).to_numpy() - 0.5) > 0.4).all():
            times = pc.round_temporal(times, unit="second")
        if dated.all():
            return pa.chunked_array([times])
        cells[dated] = times.to_pylist()
    return pa.chunked_array([[None if cell is None else cell_text(cell) for cell in cells]], pa.string())


def _with_per_cent(file: IO[bytes]) -> IO[bytes]:
    """The workbook with `40 %` as text, as in its CSV, where a cell shows that and stores 0.4."""

    def as_text(template: bytes, cell: re.Match) -> bytes:
        shown = f"{cell_text(float(f'{float(cell[2]) * 100:.15g}'))} %"
        return template % (re.sub(rb' t="n"', b"", cell[1]), shown.encode())

    with zipfile.ZipFile(file) as archive:
        if "content.xml" in (names := archive.namelist()):
            pattern = rb'(office:value-type=)"percentage" office:value="([-+.\deE]+)"'
            template = b'%b"string" office:string-value="%b"'
        elif styles := "xl/styles.xml" in names and _per_cent_styles(archive.read("xl/styles.xml")):
            pattern = rb'(<c(?=[^>]* s="(?:%b)")(?![^>]* t="[^n])[^>]*)(?<!/)>' % b"|".join(styles)
            pattern += rb"(?:<f[^<]*(?:</f>)?)?<v>([-+.\deE]+)</v>"
            template = b'%b t="str"><v>%b</v>'
        else:
            return file
        with zipfile.ZipFile(shown := io.BytesIO(), "w") as copy:
            for name in names:
                copy.writestr(name, re.sub(pattern, partial(as_text, template), archive.read(name)))
    return shown


def _per_cent_styles(styles: bytes) -> list[bytes]:
    """The formats 9 and 10 are built in. A sign in quotes or after a backslash is only printed."""
    root = ElementTree.fromstring(styles)
    codes = {style.get("numFmtId"): style.get("formatCode", "") for style in root.iterfind(".//{*}numFmt")}
    formats = {"9", "10"} | {key for key, code in codes.items() if "%" in re.sub(r'".*?"|\\.', "", code)}
    return [
        b"%d" % n for n, style in enumerate(root.iterfind("{*}cellXfs/*")) if style.get("numFmtId") in formats
    ]


def _check_archive(file: IO[bytes], origin: str) -> None:
    """Refuse a workbook that unpacks too far, or whose far corner would make a huge empty grid."""
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        packed = sum(member.compress_size for member in members)
        check_size(origin, sum(member.file_size for member in members), unpacked_limit(packed))
        for sheet in (archive.read(member) for member in members if "worksheets/" in member.filename):
            last = re.match(rb'<row r="(\d+)', sheet[sheet.rfind(b"<row ", 0, sheet.rfind(b"</c>")) :][:20])
            letters = max(
                re.findall(rb'<c r="([A-Z]{2,3})\d', sheet), key=lambda s: (len(s), s), default=b"A"
            )
            width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
            check_size(origin, width * int(last[1] if last else 0) * _CELL_BYTES, unpacked_limit(len(sheet)))
