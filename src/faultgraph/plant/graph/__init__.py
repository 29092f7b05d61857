"""The knowledge graph: which fault breaks which rule and moves which sensor, and what follows from that."""
