"""Choosing the reader for a file, and the formats that carry their own types."""

import csv
import re
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from faultgraph.data.limits import check_columns, check_size
from faultgraph.data.names import tidy
from faultgraph.errors import InputError
from faultgraph.io.options import Options
from faultgraph.io.sources import DAMAGE, PARQUET, WORKBOOKS, Source, damaged
from faultgraph.io.spelling import cell_text, decimal_mark
from faultgraph.io.tables.table import Cells, NoReadings, Table, spelled
from faultgraph.io.tables.text import read_text

_SAMPLE_ROWS = 16
_INDEX = re.compile(r"__\w*index\w*__")  # as pandas and Dask store one without a name


def read_tables(source: Source, options: Options, spaces_part: bool = True) -> list[Table]:
    """The tables in a source: one, or one for each sheet or array.

    Without `spaces_part`, a text file that has no other separator is one column, as a typed list is.
    """
    if source.unknown:
        raise NoReadings(f"{source.origin} is in no format that is read.")
    if isinstance(source.content, pd.DataFrame):
        return [_frame_table(source.content, source.name, source.origin, options)]
    if source.fetch:
        if not (rows := source.fetch()).num_columns:
            raise NoReadings(f"{source.origin} has no rows.")
        return [typed_table(source.name, source.origin, rows.column_names, rows.columns, options)]
    with source.open() as file:
        try:
            if source.suffix in WORKBOOKS:
                from faultgraph.io.tables.workbook import read_workbook

                return read_workbook(file, source.name, source.origin, options)
            if source.suffix in PARQUET:
                return [_parquet_table(source, options)]
            if source.suffix == ".mat":
                return _matlab_tables(file, source, options)
            return [_with_keys(read_text(file, source.name, source.origin, options, spaces_part), source)]
        except (*DAMAGE, csv.Error, pa.ArrowException) as error:
            raise damaged(source.origin, error) from error


def typed_table(name: str, origin: str, names: list[str], columns: list[Cells], options: Options) -> Table:
    check_columns(origin, len(names))
    columns = [_simple(cells) for cells in columns]
    heads = (spelled(cells[:_SAMPLE_ROWS]).to_pylist() for cells in columns)
    samples = [[cell.strip() for cell in head if cell] for head in heads]
    texts = (
        cell
        for cells, sample in zip(columns, samples, strict=True)
        if cells.type == "string"
        for cell in sample
    )
    decimal = options.stated("decimal") or decimal_mark(texts) or options.decimal
    return Table(name, origin, list(map(tidy, names)), columns, samples, decimal=decimal)


def _simple(cells: Cells) -> Cells:
    """The cells as numbers, times or plain text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_duration(cells.type):
        return pa.chunked_array([[cell and cell_text(cell) for cell in cells.to_pylist()]], pa.string())
    if pa.types.is_primitive(cells.type) and cells.type not in (pa.null(), pa.float16()):
        return cells
    try:
        return cells.cast(pa.float64() if pa.types.is_decimal(cells.type) else pa.string())
    except pa.ArrowException:  # lists, or bytes that are no text
        return pa.chunked_array([[repr(cell) if cell else None for cell in cells.to_pylist()]], pa.string())


def as_cells(column: pd.Series) -> Cells:
    try:
        cells = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # numbers and words in one column
        cells = pa.array(column.map(cell_text, na_action="ignore"), pa.string(), from_pandas=True)
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _frame_table(frame: pd.DataFrame, name: str, origin: str, options: Options) -> Table:
    names = [" ".join(map(str, c)) if isinstance(c, tuple) else str(c) for c in frame.columns]
    columns = [column for _, column in frame.items()]
    for level, heading in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        if heading not in names and (heading or not pd.api.types.is_numeric_dtype(index)):
            names.insert(0, str(heading or ""))
            columns.insert(
                0, (index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index).to_series()
            )
    return typed_table(name, origin, names, list(map(as_cells, columns)), options)


def _parquet_table(source: Source, options: Options) -> Table:
    from pyarrow.parquet import ParquetFile

    parts, size, keys = [], 0, {}
    for piece in source.pieces or [source]:
        with piece.open() as file:
            content = pa.py_buffer(file.read()) if piece.member else piece.file
        # In nanoseconds, the year 9999 would wrap round.
        with ParquetFile(content, coerce_int96_timestamp_unit="us") as stored:
            about = stored.metadata
            unpacked = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
            check_size(source.origin, size := size + max(unpacked, about.num_rows * about.num_columns * 8))
            part = stored.read(use_threads=about.num_rows > 100_000)
            spark_times = {column.path for column in stored.schema if column.physical_type == "INT96"}
        for place, name in enumerate(part.column_names):
            if name in spark_times:  # this type counts from 1970 in UTC, and has no field to say so
                part = part.set_column(place, name, part[place].cast(pa.timestamp("us", "UTC")))
        keys = {key: value for key, value in piece.keys.items() if key not in part.column_names}
        for key, value in keys.items():
            part = part.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(part)))
        parts.append(part)
    whole = pa.concat_tables(parts, promote_options="permissive") if parts[1:] else parts[0]
    for name in filter(_INDEX.fullmatch, whole.column_names):
        if pa.types.is_integer(whole[name].type) and (pc.max(whole[name]).as_py() or 0) < 10**9:  # no epoch
            whole = whole.drop_columns(name)
    names = [_INDEX.sub("", name) for name in whole.column_names]
    table = typed_table(source.name, source.origin, names, whole.columns, options)
    table.partitions = list(keys)
    return table


def _with_keys(table: Table, source: Source) -> Table:
    keys = {key: value for key, value in source.keys.items() if key not in table.names and source.in_folder}
    for key, value in keys.items():
        table.names.append(key)
        table.columns.append(pa.chunked_array([pa.repeat(pa.scalar(value, pa.string()), table.length)]))
        table.samples.append([value] if value else [])
    table.partitions = list(keys)
    return table


def _matlab_tables(file: IO[bytes], source: Source, options: Options) -> list[Table]:
    """Each matrix or struct is a recording. Single columns beside them hold no sensors."""
    from scipy.io.matlab import loadmat, whosmat

    try:
        check_size(source.origin, sum(int(np.prod(shape, dtype=float)) * 8 for _, shape, _ in whosmat(file)))
        content = {
            name: value for name, value in loadmat(file, simplify_cells=True).items() if name[0] != "_"
        }
    except InputError:
        raise
    except NotImplementedError:
        raise InputError(f"{source.origin} is in MATLAB's v7.3 format. Save it with -v7.") from None
    except Exception as error:  # SciPy meets damage with errors of many types
        raise damaged(source.origin, error) from error
    runs = {
        name: value for name, value in content.items() if isinstance(value, dict) or _is_numbers(value, 2)
    }
    tables = []
    for name, value in (runs or {source.name: content}).items():
        columns = dict(_matlab_columns("", value))
        if rows := max(map(len, columns.values()), default=0):
            frame = pd.DataFrame({key: column for key, column in columns.items() if len(column) == rows})
            tables.append(table := _frame_table(frame, name, f"{source.origin}, {name}", options))
            if short := [key for key in columns if key not in frame]:
                table.notes.append(f"Left out, as shorter than the other fields: {', '.join(short)}.")
    if not tables:
        raise NoReadings(f"{source.origin} holds no matrix or struct of readings.")
    return tables


def _matlab_columns(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _matlab_columns(f"{name} {key}".strip(), inner)
    elif _is_numbers(value, 1):
        yield name, value.astype(float)
    elif _is_numbers(value, 2):
        yield from _matlab_columns(name, list(value.T))


def _is_numbers(value: Any, dimensions: int) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == dimensions and value.dtype.kind in "fiub"
