"""Choosing the reader for a file, and the formats that carry their own types."""

import csv
import gzip
import re
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from faultgraph.data.limits import check_columns, check_size
from faultgraph.data.names import tidy
from faultgraph.errors import InputError
from faultgraph.io.options import Options
from faultgraph.io.tables.delimited import read_delimited
from faultgraph.io.tables.spelling import decimal_mark
from faultgraph.io.tables.table import Cells, NoReadings, Table
from faultgraph.io.tables.workbook import cell_text, read_workbook

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}
SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".dat", ".gz", ".mat"} | _WORKBOOKS | _PARQUET

_DAMAGE = (
    csv.Error,
    gzip.BadGzipFile,
    EOFError,
    zlib.error,
    zipfile.BadZipFile,
    CalamineError,
    pa.ArrowException,
)
_SAMPLE_ROWS = 24


def read_tables(path: Path, options: Options) -> list[Table]:
    """The tables in a file: one, or one for each sheet or array."""
    if not path.is_file():
        raise InputError(f"{path} does not exist." if not path.exists() else f"{path} is not a file.")
    suffix = path.suffix.lower()
    name = Path(path.stem).stem if suffix == ".gz" else path.stem
    try:
        if suffix in _WORKBOOKS:
            return read_workbook(path, name, options)
        if suffix in _PARQUET:
            return [_parquet_table(path, name, options)]
        if suffix == ".mat":
            return _matlab_tables(path, options)
        return [read_delimited(path, name, options)]
    except _DAMAGE as error:
        raise _damaged(path, error) from error


def frame_table(frame: pd.DataFrame, name: str, options: Options, origin: str | None = None) -> Table:
    check_columns(origin or name, frame.shape[1])
    names = [tidy(" ".join(map(str, c)) if isinstance(c, tuple) else c) for c in frame.columns]
    columns = [column for _, column in frame.items()]
    for level, heading in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        if tidy(heading) not in names and (heading or not pd.api.types.is_numeric_dtype(index)):
            names.insert(0, tidy(heading or ""))
            columns.insert(0, index.to_series())
    heads = [_arrow(column.iloc[:_SAMPLE_ROWS]) for column in columns]
    samples, decimal = _samples(heads, options)
    return Table(
        name,
        origin or name,
        names,
        len(frame),
        samples,
        fetch=lambda c: [_arrow(columns[c])],
        decimal=decimal,
    )


def _damaged(path: Path, error: Exception) -> InputError:
    cause = tidy(error)[:200].rstrip(".")
    return InputError(
        f"{path.name} is damaged, cut short or not what its name says ({cause}). Export it again."
    )


def _arrow(column: pd.Series) -> pa.Array:
    try:
        cells = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # numbers and words in one column
        cells = pa.array(
            [None if cell is None or cell is pd.NA else cell_text(cell) for cell in column], pa.string()
        )
    return _simple(cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells)


def _simple(cells: pa.Array) -> pa.Array:
    """The cells in a type that casts to text."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if (
        pa.types.is_nested(cells.type)
        or pa.types.is_binary(cells.type)
        or isinstance(cells, pa.ExtensionArray)
    ):
        return pa.array(["…"] * len(cells), pa.string())
    return cells


def _samples(heads: Cells, options: Options) -> tuple[list[list[str]], str | None]:
    samples = [[tidy(cell) for cell in head.to_pylist() if cell not in (None, "")] for head in heads]
    texts = [sample for head, sample in zip(heads, samples, strict=True) if "string" in str(head.type)]
    return samples, options.decimal or decimal_mark(cell for sample in texts for cell in sample)


def _parquet_table(path: Path, name: str, options: Options) -> Table:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(path)
        about, fields = file.metadata, file.schema_arrow.names
        check_columns(path.name, len(fields))
        stored = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        check_size(path.name, max(stored, about.num_rows * len(fields) * 8))
        if not about.num_rows:
            raise NoReadings(f"{path.name} has no rows.")
        heads = next(file.iter_batches(_SAMPLE_ROWS, use_threads=False)).columns
    except OSError as error:
        raise _damaged(path, error) from error

    def take(column: int) -> Cells:
        try:
            return [
                _simple(piece) for piece in file.read([fields[column]], use_threads=False).column(0).chunks
            ]
        except (OSError, pa.ArrowException) as error:
            raise _damaged(path, error) from error

    samples, decimal = _samples([_simple(head) for head in heads], options)
    names = ["" if field.startswith("__index_level") else tidy(field) for field in fields]
    return Table(name, path.name, names, about.num_rows, samples, fetch=take, decimal=decimal)


def _matlab_tables(path: Path, options: Options) -> list[Table]:
    """Each matrix is a recording. A single column beside matrices describes a run, and holds no sensors."""
    from scipy.io.matlab import MatReadError, loadmat, whosmat

    try:
        shapes = {
            name: shape
            for name, shape, kind in whosmat(path)
            if len(shape) == 2 and min(shape) > 1 and re.match("double|single|u?int", kind)
        }
        check_size(path.name, sum(rows * columns * 8 for rows, columns in shapes.values()))
        arrays = loadmat(path, variable_names=list(shapes))
    except InputError:
        raise
    except NotImplementedError:
        raise InputError(f"{path.name} is in MATLAB's v7.3 format. Save it with -v7.") from None
    except (MatReadError, ValueError, TypeError, IndexError, OSError) as error:
        raise _damaged(path, error) from error
    if not shapes:
        raise NoReadings(f"{path.name} holds no matrix of readings.")
    frames = {
        name: pd.DataFrame(np.asarray(arrays[name], float), columns=range(1, shapes[name][1] + 1))
        for name in shapes
    }
    return [frame_table(frame, name, options, f"{path.name}, {name}") for name, frame in frames.items()]
