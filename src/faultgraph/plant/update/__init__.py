"""A plant against its recordings: how well its rules hold, and what they correct."""

from faultgraph.plant.update.checking import Check, check_plant
from faultgraph.plant.update.correction import Update, Verdicts, update_plant

__all__ = ["Check", "Update", "Verdicts", "check_plant", "update_plant"]
