"""Users' files and databases to recordings and events, and tables back out."""

from faultgraph.io.counts import read_counts
from faultgraph.io.database import Database
from faultgraph.io.holidays import read_holidays
from faultgraph.io.numbers import read_value
from faultgraph.io.output import replacing
from faultgraph.io.quality import is_good
from faultgraph.io.reading import OnlyFaultLogs, read_recordings
from faultgraph.io.sources import Source, list_sources
from faultgraph.io.tables import NoReadings
from faultgraph.io.writing import write_recordings, write_table

__all__ = [
    "Database",
    "NoReadings",
    "OnlyFaultLogs",
    "Source",
    "is_good",
    "list_sources",
    "read_counts",
    "read_holidays",
    "read_recordings",
    "read_value",
    "replacing",
    "write_recordings",
    "write_table",
]
