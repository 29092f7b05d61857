"""The detectors' and scorers' evidence, merged into one alarm for each fault."""
