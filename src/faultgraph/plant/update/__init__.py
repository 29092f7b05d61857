"""A plant against its recordings: how well its rules hold, and what they correct."""

from faultgraph.plant.update.checking import Check, check_plant
from faultgraph.plant.update.correction import Update, update_plant
from faultgraph.plant.update.verdicts import Verdicts, read_verdicts

__all__ = ["Check", "Update", "Verdicts", "check_plant", "read_verdicts", "update_plant"]
