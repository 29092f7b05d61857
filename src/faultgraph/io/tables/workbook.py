"""Spreadsheets."""

import datetime as dt
import re
import zipfile
from pathlib import Path

from python_calamine import CalamineWorkbook

from faultgraph.data.limits import check_size, unpacked_limit
from faultgraph.data.names import listing, name_key
from faultgraph.errors import InputError
from faultgraph.io.options import Options
from faultgraph.io.tables.layout import HEAD_ROWS, find_layout
from faultgraph.io.tables.spelling import TWO_WAYS, decimal_mark
from faultgraph.io.tables.table import NoReadings, Table, columns_of

_CELL_BYTES = 64  # what a cell takes while a sheet is read, even an empty one


def read_workbook(path: Path, name: str, options: Options) -> list[Table]:
    """A table for each sheet that is not empty, or for the one sheet that was asked for."""
    if zipfile.is_zipfile(path):
        _check_archive(path)
    with CalamineWorkbook.from_path(path) as workbook:
        sheets = [s for s in workbook.sheet_names if name_key(options.sheet or s) == name_key(s)]
        if not sheets:
            raise InputError(
                f'{path.name} has no sheet "{options.sheet}", but {listing(workbook.sheet_names)}.'
            )
        grids = {
            sheet: workbook.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
            for sheet in sheets
        }
    tables = [
        _table(grid, name, path.name if len(grids) == 1 else f"{path.name}, sheet {sheet}", options)
        for sheet, grid in grids.items()
        if any(cell != "" for row in grid[:HEAD_ROWS] for cell in row)
    ]
    if not tables:
        raise NoReadings(f"{path.name} is empty.")
    return tables


def cell_text(cell: object) -> str:
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() else str(cell)
        return f"{text}e0" if TWO_WAYS.fullmatch(text) else text  # a stored 1.234 is never a thousand
    return str(cell)


def _table(grid: list[list], name: str, origin: str, options: Options) -> Table:
    # A time at midnight comes as a date. Only a column of nothing but dates means whole days.
    timed = {column for row in grid for column, cell in enumerate(row) if isinstance(cell, dt.datetime)}
    for column in timed:
        _round_drift(grid, column)
    rows = [
        [
            f"{cell} 00:00:00" if type(cell) is dt.date and column in timed else cell_text(cell)
            for column, cell in enumerate(row)
        ]
        for row in grid
    ]
    layout = find_layout(rows[:HEAD_ROWS], origin)
    typed = (cell for row in grid[layout.start : HEAD_ROWS] for cell in row if isinstance(cell, str))
    table = layout.table(name, origin, options.decimal or decimal_mark(typed))
    table.length = len(rows) - layout.start
    for column, piece in enumerate(columns_of(rows[layout.start :], len(layout.names))):
        table.held[column].append(piece)
    return table


def _round_drift(grid: list[list], column: int) -> None:
    """Times that were filled down drift by milliseconds, which the sheet does not show."""
    rows = [row for row in grid if isinstance(row[column], dt.datetime)]
    if all(abs(row[column].microsecond - 500_000) > 400_000 for row in rows):
        for row in rows:
            row[column] = (row[column] + dt.timedelta(seconds=0.5)).replace(microsecond=0)


def _check_archive(path: Path) -> None:
    """Refuse a workbook that unpacks too far, or whose far corner would make a huge empty grid."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        check_size(path.name, size, unpacked_limit(path.stat().st_size))
        for member in archive.namelist():
            if "worksheets/" in member:
                sheet = archive.read(member)
                letters = max(
                    set(re.findall(rb' r="([A-Z]+)\d', sheet)), key=lambda s: (len(s), s), default=b""
                )
                width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
                height = max(map(int, re.findall(rb'row r="(\d+)"', sheet)), default=0)
                check_size(path.name, width * height * _CELL_BYTES, unpacked_limit(len(sheet)))
