"""A plant from a table of pipes and, if there is one, a table of consumers."""

import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

from faultgraph.data.names import closest, listing, split_unit
from faultgraph.data.units import convert
from faultgraph.errors import InputError
from faultgraph.io.numbers import parse_numbers
from faultgraph.io.options import Options
from faultgraph.io.sources import find_sources
from faultgraph.io.tables import Table, encode, read_tables
from faultgraph.plant.components import Building, Entry, Pipe
from faultgraph.plant.importing.draft import ASSUMED_HEAD_KPA, Imported, PlantDraft

ASSUMED_KW = 50.0
# Other headings for a key, less their unit.
SYNONYMS = {
    "from": ("start", "from_node", "node_1"),
    "to": ("end", "to_node", "node_2"),
    "name": ("id", "pipe", "building", "consumer"),
    "at": ("node", "place"),
    "diameter": ("inner_diameter", "inside_diameter"),
    "wall": ("wall_thickness",),
    "insulation": ("insulation_thickness",),
    "design": ("design_load", "load", "peak_load", "peak_power", "power"),
}
TEXTS = ("from", "to", "name", "at", "side")
CONVERTED = {
    "m": "m",
    "mm": "mm",
    "cm": "cm",
    "km": "km",
    "w": "W",
    "kw": "kW",
    "mw": "MW",
}  # endings, as units
Line = tuple[str, dict[str, Any]]  # where it stands, and its cells by key


def import_tables(
    pipes: str | Path, consumers: str | Path | None = None, source: str | None = None
) -> Imported:
    """Each line of `pipes` is a supply and a return pipe. Headings are plant file keys in any unit.

    Without `consumers`, a building stands at each far end. The `source` is by default each place that no
    pipe leads to.
    """
    draft = PlantDraft(Path(pipes).name, Path(pipes).stem)
    lines = _lines(pipes, Pipe, ("from", "to", "length_m", "diameter_mm"), draft)
    for _, line in lines:
        draft.add("pipes", line.pop("name", None) or f"{line['from']}-{line['to']}", **line)
    starts, ends = ([line[key] for _, line in lines] for key in ("from", "to"))
    places = dict.fromkeys(starts + ends)
    if source is not None and source not in places:
        raise InputError(f'{draft.origin} has no place "{source}" for the source.{closest(source, places)}')
    sources = [source] if source else [place for place in places if place not in set(ends)]
    if not sources:
        raise InputError(f"A pipe leads to every place of {draft.origin}. Name the source's with --source.")
    for place in sources:
        name = draft.add("sources", place, at=place)
        draft.add("pumps", f"{place} pump", at=name, head_kpa=ASSUMED_HEAD_KPA)
    draft.note(f"A source of 70 °C with a pump of {ASSUMED_HEAD_KPA:g} kPa is assumed at", *sources)
    far_ends = [
        place
        for place, pipes_there in Counter(starts + ends).items()
        if pipes_there == 1 and place not in sources
    ]
    served = set()
    for where, line in _lines(consumers, Building, ("design_kw",), draft) if consumers else ():
        name = line.pop("name", None) or line.get("at", "")
        if (at := line.pop("at", name)) not in places:
            hint = closest(at, places) if at else ' Give it a column "name" or "at".'
            raise InputError(f'{where}: no pipe of {draft.origin} leads to "{at}".{hint}')
        served.add(at)
        draft.add("buildings", name, at=at, **line)
    for place in (place for place in far_ends if place not in served):
        draft.add("buildings", place, at=place, design_kw=ASSUMED_KW)
        draft.note(f"A building of {ASSUMED_KW:g} kW is assumed at", place)
    return draft.finished()


def _lines(path: str | Path, entry: type[Entry], required: tuple[str, ...], draft: PlantDraft) -> list[Line]:
    known = ["name", *(field.alias or key for key, field in entry.model_fields.items())]
    tables = [table for source in find_sources(path, Options()) for table in read_tables(source, Options())]
    table, columns = max(((one, _columns(one, known)) for one in tables), key=lambda pair: len(pair[1]))
    if absent := [key for key in required if key not in columns]:
        raise InputError(
            f'{table.origin} has no column "{absent[0]}", but {listing(table.names, 8)}. It needs '
            f"{', '.join(required)}, each number with its unit, as in length_m or Length [m]."
        )
    if table.notes:  # the only note on rows is of one that was cut short
        raise InputError(f"{table.place(table.length)} is cut short. Complete the line, or delete it.")
    used = {column for column, _ in columns.values()}
    if spare := [name for column, name in enumerate(table.names) if column not in used]:
        draft.note(f"These columns of {table.origin} were not carried over", *spare)
    cells = {key: _cells(table, key, *found) for key, found in columns.items()} if table.length else {}
    lines = []
    for row in range(table.length):
        line = {key: values[row] for key, values in cells.items() if values[row] != ""}
        if missing := [key for key in required if line and key not in line]:
            raise InputError(
                f'{table.place(row)}: "{table.names[columns[missing[0]][0]]}" is blank. '
                "Fill it in, or delete the line."
            )
        if line:
            lines.append((table.place(row), line))
    if not lines:
        raise InputError(f"{table.origin} has headings, but no line under them.")
    return lines


def _columns(table: Table, known: list[str]) -> dict[str, tuple[int, str]]:
    """For each key that the table has: its column, and that column's unit if it is to be converted."""
    stems: dict[str, tuple[str, str]] = {}
    for key in known:
        stem, _, ending = key.rpartition("_") if key.rpartition("_")[2] in CONVERTED else (key, "", "")
        stems |= dict.fromkeys((stem, *SYNONYMS.get(stem, ())), (key, ending))
    columns: dict[str, tuple[int, str]] = {}
    for column, heading in enumerate(table.names):
        name, unit = split_unit(heading)
        name, unit = re.sub(r"[\W_]+", "_", name.casefold()).strip("_"), table.units.get(column) or unit
        stem, _, ending = name.rpartition("_")
        if name not in known and name not in stems and ending in CONVERTED:
            name, unit = stem, CONVERTED[ending]
        key, wanted = stems.get(name, (name if name in known else "", ""))
        if key and (unit or not wanted):
            columns.setdefault(key, (column, unit if wanted else ""))
    return columns


def _cells(table: Table, key: str, column: int, unit: str) -> list[Any]:
    """Text, or numbers in the key's unit; "" where the cell is blank."""
    codes, texts = encode(table.columns[column])
    cells = [texts[code] for code in codes]
    if key in TEXTS:
        return cells
    numbers = parse_numbers(table, column)
    for row, (cell, number) in enumerate(zip(cells, numbers.values, strict=True)):
        has_unit = numbers.codes is not None and numbers.codes[row] >= 0 and numbers.units[numbers.codes[row]]
        if cell and (has_unit or not math.isfinite(number)):
            raise InputError(
                f'{table.place(row)}: "{cell}" in "{table.names[column]}" is no plain number. '
                "Put the unit in the heading."
            )
    values = convert(numbers.values, unit, CONVERTED[key.rpartition("_")[2]]) if unit else numbers.values
    return [float(value) if cell else "" for cell, value in zip(cells, values, strict=True)]
