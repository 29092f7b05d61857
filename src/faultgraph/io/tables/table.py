"""A table as a file holds it: named columns of cells that are not yet understood."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faultgraph.data.names import tidy
from faultgraph.errors import InputError
from faultgraph.io.tables.spelling import DATE, is_value
from faultgraph.io.writing import from_text

# One column, in pieces. A piece stays text only where it has to, so a stray word costs little memory.
Cells = list[pa.Array]


class NoReadings(InputError):
    """The file is whole, but is no recording. In a folder such a file is passed over."""


@dataclass
class Table:
    name: str
    origin: str  # what messages call it
    names: list[str]
    length: int
    samples: list[list[str]]  # of each column, some early cells that are not blank
    held: dict[int, Cells] = field(default_factory=dict)  # the columns of a file that is read whole
    fetch: Callable[[int], Cells] | None = None  # or a way to read one column
    space: np.ndarray | None = None  # (column, row) memory that held numbers lie in, to be reused in place
    units: dict[int, str] = field(default_factory=dict)
    first_line: int | None = None  # of the first row, in a file that people lay out; else None
    decimal: str | None = None  # the mark, where the cells settle it
    notes: list[str] = field(default_factory=list)

    def take(self, column: int) -> Cells:
        """Hand a column over, once, so that its memory is freed when the taker is done."""
        return self.held.pop(column) if self.fetch is None else self.fetch(column)

    def distinct(self, column: int) -> int:
        """How many different cells a column has. It stays in the table."""
        cells = self.held[column] if self.fetch is None else self.fetch(column)
        return pc.count_distinct(as_strings(cells)).as_py()

    def room_for(self, count: int) -> np.ndarray:
        """A (count, row) array to fill with columns taken from left to right, after all others are taken."""
        if self.space is None:
            return np.empty((count, self.length))
        return self.space.reshape(-1)[: count * self.length].reshape(count, self.length)

    def holds_values(self) -> bool:
        """Whether it has dates, or more columns of numbers than of words, as notes and legends have not."""
        columns = [sample for sample in self.samples if sample]
        numeric = sum(sum(map(is_value, sample)) > len(sample) / 2 for sample in columns)
        dated = any(all(map(DATE.fullmatch, sample[:2])) for sample in columns)
        return numeric >= len(columns) / 2 > 0 or (dated and numeric > 1)

    def place(self, row: int | None) -> str:
        if row is None:
            return self.origin
        where = f"row {row}" if self.first_line is None else f"line {self.first_line + row}"
        return f"{self.origin}, {where}"


def columns_of(rows: list[list[str]], width: int) -> list[pa.Array]:
    padded = (row[:width] + [""] * (width - len(row)) for row in rows)
    columns = list(zip(*padded, strict=True)) or [()] * width
    return [pa.array([cell or None for cell in column], pa.string()) for column in columns]


def as_strings(cells: Cells) -> pa.ChunkedArray:
    return pa.chunked_array([piece.cast(pa.string()) for piece in cells], pa.string())


def encode(cells: Cells) -> tuple[np.ndarray, list[str]]:
    """A column of repeating text as one code a row, and the text of each code in order of appearance."""
    strings = as_strings(cells).fill_null("")
    distinct = pc.unique(strings)
    texts: dict[str, int] = {}
    merged = [texts.setdefault(from_text(tidy(text)), len(texts)) for text in distinct.to_pylist()]
    return np.array(merged, np.int32)[pc.index_in(strings, distinct).to_numpy()], list(texts)
