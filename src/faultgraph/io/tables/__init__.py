"""Files of any usual form as tables of named columns. What the columns mean is decided outside."""

from faultgraph.io.tables.formats import read_tables
from faultgraph.io.tables.table import Cells, NoReadings, Table, dictionary, encode, spelled

__all__ = ["Cells", "NoReadings", "Table", "dictionary", "encode", "read_tables", "spelled"]
