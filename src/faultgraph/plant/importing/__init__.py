"""Plant files from what users already have: a pandapipes network, tables, or a recording's columns."""

from faultgraph.plant.importing.columns import propose_sensors
from faultgraph.plant.importing.draft import Imported
from faultgraph.plant.importing.pandapipes import import_pandapipes
from faultgraph.plant.importing.tables import import_tables

__all__ = ["Imported", "import_pandapipes", "import_tables", "propose_sensors"]
