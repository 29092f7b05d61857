"""The KG-GAN and the simple augmenters that it is measured against."""

from faultgraph.synthesis.kggan import PARTS
from faultgraph.synthesis.measures import Measures, measure
from faultgraph.synthesis.portraits import Portrait, portray
from faultgraph.synthesis.screening import Verdict
from faultgraph.synthesis.synthesizer import METHODS, Synthesis, Synthesizer, synthesize

__all__ = [
    "METHODS",
    "PARTS",
    "Measures",
    "Portrait",
    "Synthesis",
    "Synthesizer",
    "Verdict",
    "measure",
    "portray",
    "synthesize",
]
