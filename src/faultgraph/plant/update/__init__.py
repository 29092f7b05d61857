"""A plant against its recordings: how well its rules hold, and what they correct."""

from faultgraph.plant.update.checking import Check, check_plant
from faultgraph.plant.update.correction import Update, update_plant
from faultgraph.plant.update.rule_counts import RuleCounts, read_rule_counts

__all__ = ["Check", "RuleCounts", "Update", "check_plant", "read_rule_counts", "update_plant"]
