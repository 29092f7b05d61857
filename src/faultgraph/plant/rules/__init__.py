"""Rules: derived from the topology and the sensors, each with one residual for arrays and tensors."""

from faultgraph.plant.rules.derivation import derive_rules
from faultgraph.plant.rules.rule import Rule, memory, residuals, tolerances

__all__ = ["Rule", "derive_rules", "memory", "residuals", "tolerances"]
