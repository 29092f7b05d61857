"""The knowledge-guided GAN (Eqs. 28 to 37)."""

from faultgraph.synthesis.kggan.method import KgGan
from faultgraph.synthesis.kggan.parts import PARTS

__all__ = ["PARTS", "KgGan"]
