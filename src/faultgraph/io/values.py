"""The readings in a table's columns, in one unit each, with words and bad quality marked."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from faultgraph.data.names import counted, listing, split_unit
from faultgraph.data.recording import TEXT
from faultgraph.data.units import convert
from faultgraph.errors import InputError
from faultgraph.io.columns import Roles
from faultgraph.io.numbers import BAD, DROPOUTS, Numbers, dropout, mark_stand_ins, parse_numbers
from faultgraph.io.options import Options
from faultgraph.io.quality import bad_rows
from faultgraph.io.tables import Table, encode

_LARGE = 100_000  # rows, from which freed memory is worth handing back at once


@dataclass
class Series:
    """The rows of one tag or device of one asset. A wide table of one plant is one series."""

    asset: str
    tag: str
    rows: slice  # among the rows that hold data, once they are sorted by series
    units: dict[int, str] = field(default_factory=dict)  # by column


def read_values(
    table: Table, roles: Roles, rows: np.ndarray | slice, series: list[Series], options: Options
) -> np.ndarray:
    """The (column, row) values at `rows`. Columns of text move from `roles.values` to `roles.left_out`."""
    undated = np.flatnonzero(~roles.rows)
    totals = [parse_numbers(table, column, undated).values for column in roles.values[:3] if len(undated)]
    if lost := int(np.count_nonzero(np.isfinite(totals).any(axis=0))):
        table.notes.append(f"Left out {counted(lost, 'row')} with numbers but no time, such as totals.")
    bad = {column: at[rows] for column, at in bad_rows(table, roles.quality, options).items()}
    unit_columns = [(codes[rows], texts) for codes, texts in (encode(table.columns[c]) for c in roles.unit)]
    values = np.empty((len(roles.values), np.count_nonzero(roles.rows)))
    columns: list[int] = []
    words: Counter[str] = Counter()
    spoilt, headings = 0, set(table.names)
    for column in roles.values:
        name, target = table.names[column], values[len(columns)]
        numbers = _take(table, column, rows, target)
        in_column = sum((numbers.words(each.rows) for each in series), Counter[str]())
        if (
            in_column
            and not roles.long
            and np.count_nonzero(np.isfinite(target)) <= min(3, in_column.total() / 10)
        ):
            roles.left_out[name] = TEXT
            continue
        words += in_column
        columns.append(column)
        for quality in (quality for quality in bad if roles.quality[quality] in (None, column)):
            spoilt += int(np.count_nonzero(np.isfinite(target[bad[quality]])))
            target[bad[quality]] = BAD
        mark_stand_ins(target, options.missing)
        typed = [(numbers.codes, numbers.units)] if numbers.codes is not None and any(numbers.units) else []
        for each in series:
            each.units[column] = table.units.get(column) or _unit_in(name, headings)
            for codes, units in typed or unit_columns:
                where = f'{table.origin}: "{each.tag or name}"'
                unit = _one_unit(target[each.rows], codes[each.rows], units, where)
                each.units[column] = unit or each.units[column]
    roles.values, values = columns, values[: len(columns)]
    if roles.long:
        for other in values[1:]:  # whole numbers and decimals in columns of their own
            np.copyto(values[0], other, where=np.isnan(values[0]))
        roles.values, values = columns[:1], values[:1]
        values[np.isnan(values)] = BAD  # a logged blank ends a hold too
    causes = []
    if words:
        causes.append(
            f"{counted(words.total(), 'cell')} with words ({listing(dict(words.most_common()), 3)})"
        )
    if spoilt:
        causes.append(f"{counted(spoilt, 'reading')} of bad quality")
    if causes:
        table.notes.append(f"Took as missing readings: {' and '.join(causes)}.")
    # A model's streams know only the dropouts that it was trained with, so its files must not find more.
    if not options.missing and options.remembered is None:
        _mark_dropouts(table, values, series)
    for readings, column in zip(values, roles.values, strict=True):
        if column in table.divisors:
            readings /= table.divisors[column]
    return values


def _unit_in(heading: str, headings: set[str]) -> str:
    """Beside `Pump (B)`, `Pump (A)` is not in amperes."""
    unit = split_unit(heading)[1]
    return "" if unit in ("A", "C", "F") and f"{heading[:-2]}B{heading[-1]}" in headings else unit


def _take(table: Table, column: int, rows: np.ndarray | slice, target: np.ndarray) -> Numbers:
    """Move a column's numbers out of the table into `target`, so that a large file is not held twice."""
    name, cells, numbers = table.names[column], table.columns[column], Numbers(target)
    if cells.type == pa.float64() and isinstance(rows, slice):
        np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in cells.chunks], out=target)
    else:
        numbers = parse_numbers(table, column, rows)
        target[:], numbers.values = numbers.values, target
    cells = table.columns[column] = pa.chunked_array([], pa.null())
    if table.length > _LARGE:
        pa.default_memory_pool().release_unused()
    if moved := sorted({*numbers.texts} & {*table.names} - {name, ""}):
        raise InputError(
            f'{table.origin}: a second header puts "{moved[0]}" in the column of "{name}". '
            "Save each export in a file of its own."
        )
    return numbers


def _one_unit(values: np.ndarray, codes: np.ndarray, units: list[str], where: str) -> str:
    """Convert one sensor's values in place to the first unit that they are written in, and return it."""
    distinct, places = np.unique([*units, ""], return_inverse=True)
    unit_of = places[codes]
    written = unit_of[(unit_of > 0) & np.isfinite(values)]  # the blank unit sorts first
    for other in np.unique(written[written != written[:1]]):
        try:
            values[unit_of == other] = convert(
                values[unit_of == other], distinct[other], distinct[written[0]]
            )
        except InputError as error:
            raise InputError(f"{where} mixes units: {error} Export it in one.") from None
    return str(distinct[written[0]]) if len(written) else ""


def _mark_dropouts(table: Table, values: np.ndarray, series: list[Series]) -> None:
    suspects = [column for column in values if np.fmin.reduce(column, initial=0) < max(DROPOUTS) + 1]
    found = {dropout(column[each.rows]) for column in suspects for each in series}
    table.form["missing"] = missing = sorted(number for number in found if number is not None)
    for column in suspects:
        mark_stand_ins(column, missing)
    table.notes += [
        f"Took {number:g} for a dead sensor's reading, as --missing {number:g} does. --missing nan keeps it."
        for number in missing
    ]
