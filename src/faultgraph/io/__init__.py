"""Users' files to recordings and events, and tables back out."""

from faultgraph.io.counts import read_counts
from faultgraph.io.output import replacing
from faultgraph.io.reading import read_recordings
from faultgraph.io.writing import write_recordings, write_table

__all__ = ["read_counts", "read_recordings", "replacing", "write_recordings", "write_table"]
