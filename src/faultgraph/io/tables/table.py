"""A table as a file holds it: named columns of cells that are not yet understood."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from faultgraph.data.names import closest, listing, tidy
from faultgraph.errors import InputError
from faultgraph.io.options import Options, matching
from faultgraph.io.spelling import DATE, is_value
from faultgraph.io.writing import from_text

Cells: TypeAlias = pa.ChunkedArray


class NoReadings(InputError):
    """The file is whole, but is no recording. In a folder such a file is passed over."""


@dataclass
class Table:
    name: str
    origin: str  # what messages call it
    names: list[str]
    columns: list[Cells]
    samples: list[list[str]]  # of each column, some early cells that are not blank
    units: dict[int, str] = field(default_factory=dict)
    first_line: int | None = None  # of the first row, in a file that people lay out; else None
    skipped: dict[int, list[str]] = field(default_factory=dict)  # by line, the rows between header and data
    divisors: dict[int, float] = field(default_factory=dict)  # by column, where a logger writes whole numbers
    partitions: Sequence[str] = ()  # the columns that come from the names of folders
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)
    form: dict[str, Any] = field(default_factory=dict)  # the options that the file settled by itself

    def __post_init__(self) -> None:
        self.length = len(self.columns[0]) if self.columns else 0

    def find(self, patterns: Sequence[str], option: str, required: bool = True) -> list[int]:
        """The columns that an option names. If one is absent and they are not `required`, none."""
        columns = []
        for pattern, names in matching(patterns, self.names).items():
            if not names and not required:
                return []
            if not names:
                hint = closest(pattern, self.names) or f" It has {listing(self.names, 8)}."
                raise InputError(f'{self.origin} has no column "{pattern}", which {option} names.{hint}')
            columns += [column for column, name in enumerate(self.names) if name in names]
        return list(dict.fromkeys(columns))

    def named(self, options: Options, option: str) -> list[int]:
        given = getattr(options, option) or ()
        return self.find(
            [given] if isinstance(given, str) else given, f"--{option}", bool(options.stated(option))
        )

    def holds_values(self) -> bool:
        """Whether it has dates, or more columns of numbers than of words, as notes and legends have not."""
        columns = [sample for sample in self.samples if sample]
        numeric = sum(sum(map(is_value, sample)) > len(sample) / 2 for sample in columns)
        dated = any(all(map(DATE.fullmatch, sample[:2])) for sample in columns)
        timed = self.length >= 20 and any(re.search("(?i)time|zeit", name) for name in self.names)
        return numeric >= len(columns) / 2 > 0 or (dated and numeric > 1) or (timed and numeric > 0)

    def place(self, row: int | None) -> str:
        if row is None:
            return self.origin
        where = f"row {row}" if self.first_line is None else f"line {self.first_line + row}"
        return f"{self.origin}, {where}"


def spelled(cells: Cells) -> Cells:
    """The cells as text. Times with a zone are in UTC, since on Windows Arrow may know no other."""
    if getattr(cells.type, "tz", None):
        return pc.binary_join_element_wise(spelled(cells.cast(pa.timestamp(cells.type.unit))), "Z", "")
    return cells.cast(pa.string())


def dictionary(cells: Cells) -> tuple[np.ndarray, pa.Array]:
    """A code for each row, and the distinct cells in order of appearance."""
    chunks = pc.dictionary_encode(cells, "encode").chunks
    codes = pa.chunked_array([chunk.indices for chunk in chunks], pa.int32()).to_numpy()
    return codes, chunks[-1].dictionary if chunks else pa.array([], cells.type)


def encode(cells: Cells) -> tuple[np.ndarray, list[str]]:
    """A column of repeating text as one code a row, and the text of each code in order of appearance."""
    codes, distinct = dictionary(cells)
    texts: dict[str, int] = {}
    written = spelled(distinct).fill_null("").to_pylist()
    merged = [texts.setdefault(from_text(tidy(text)), len(texts)) for text in written]
    return np.array(merged, np.int32)[codes], list(texts)
