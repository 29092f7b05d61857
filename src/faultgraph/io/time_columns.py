"""The time of each row of a table, from the one or several columns that tell it."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from faultgraph.data.times import nanoseconds
from faultgraph.errors import InputError
from faultgraph.io.columns import Roles
from faultgraph.io.options import Options
from faultgraph.io.tables import BAD, NO_TIME, Cells, Stamps, Table, as_strings, parse_numbers, parse_times


def table_stamps(table: Table, roles: Roles, options: Options) -> list[Stamps]:
    """The times in each time column; none if the table has no dates."""
    if roles.calendar:
        parts = {part: parse_numbers(table.take(c), table, part).values for part, c in roles.calendar.items()}
        times = pd.to_datetime(pd.DataFrame(parts).replace(BAD, np.nan), errors="coerce")
        return [Stamps(nanoseconds(pd.DatetimeIndex(times)))]
    found = []
    for column in roles.times:
        name, cells = table.names[column], _whole_times(table, column, roles)
        stamps = parse_times(cells, table.place, options.day_first)
        if stamps is None and not roles.tags:
            roles.left_out[name] = "a count and no date, so rows are numbered from 0"
            return []
        filled = sum(len(piece) - piece.null_count for piece in cells)
        if stamps is None or np.count_nonzero(stamps.values != NO_TIME) <= filled // 4:
            example = f'holds "{table.samples[column][0]}"' if table.samples[column] else "is blank"
            raise InputError(
                f'{table.origin}: the time column "{name}" {example}, which is no date. Write times as '
                "2026-01-31 14:30:00, name another column with --time, or --ignore this one."
            )
        found.append(
            Stamps(stamps.values, stamps.zone, stamps.utc or (not stamps.zone and "utc" in name.casefold()))
        )
    if found and found[0].utc and not options.timezone:
        table.notes.append("Its times are in UTC. If the fault log is in local time, give --timezone.")
    return found


def _whole_times(table: Table, column: int, roles: Roles) -> Cells:
    """A column of dates, with what other columns add: the time of day, AM or PM, and the offset."""
    cells = table.take(column)
    if not roles.clock and not roles.after_clock:
        return cells
    parts = [_text(cells)]
    if roles.clock:
        clocks = _clocks([_text(table.take(each)) for each in roles.clock])
        days = pc.replace_substring_regex(parts[0], r"[ T]00:00(:00(\.0*)?)?$", "")
        # Reports print a date once, beside the first of its times.
        parts = [pc.if_else(pc.is_valid(clocks), pc.fill_null_forward(days), days), clocks]
    parts += [_text(table.take(each)) for each in roles.after_clock]
    joined = pc.binary_join_element_wise(*parts, " ", null_handling="replace")
    return pc.if_else(pc.is_valid(parts[0]), joined, None).chunks


def _text(cells: Cells) -> pa.ChunkedArray:
    text = pc.utf8_trim_whitespace(as_strings(cells))
    return pc.if_else(pc.equal(text, ""), None, text)


def _clocks(parts: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    """Times of day from one column, or from columns of hours, minutes and seconds."""
    text = pc.binary_join_element_wise(*(pc.utf8_lpad(part, 2, "0") for part in parts), ":")
    for pattern, spelled in (
        (r"^(1899|1900)\S+ ", ""),  # a spreadsheet's day 0
        (r"^(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3"),
        (r"^(\d\d)(\d\d)$", r"\1:\2"),
        (r"^(\d\d)$", r"\1:00"),
    ):
        text = pc.replace_substring_regex(text, pattern, spelled)
    return text
