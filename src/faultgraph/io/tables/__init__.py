"""Files of any usual form as tables of named columns. What the columns mean is decided outside."""

from faultgraph.io.tables.dates import DAY, NO_TIME, AmbiguousDates, Stamps, parse_times
from faultgraph.io.tables.formats import SUFFIXES, frame_table, read_tables
from faultgraph.io.tables.numbers import BAD, Numbers, parse_numbers
from faultgraph.io.tables.spelling import CLOCK, DATE
from faultgraph.io.tables.table import Cells, NoReadings, Table, as_strings, encode

__all__ = [
    "BAD",
    "CLOCK",
    "DATE",
    "DAY",
    "NO_TIME",
    "SUFFIXES",
    "AmbiguousDates",
    "Cells",
    "NoReadings",
    "Numbers",
    "Stamps",
    "Table",
    "as_strings",
    "encode",
    "frame_table",
    "parse_numbers",
    "parse_times",
    "read_tables",
]
