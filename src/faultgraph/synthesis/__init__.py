"""The KG-GAN and the simple augmenters that it is measured against."""

from faultgraph.synthesis.comparisons import Comparison, compare
from faultgraph.synthesis.kggan.parts import PARTS
from faultgraph.synthesis.measures import Measures, measure
from faultgraph.synthesis.result import RuleCount, Synthesis
from faultgraph.synthesis.synthesizer import METHODS, Synthesizer, synthesize

__all__ = [
    "METHODS",
    "PARTS",
    "Comparison",
    "Measures",
    "RuleCount",
    "Synthesis",
    "Synthesizer",
    "compare",
    "measure",
    "synthesize",
]
