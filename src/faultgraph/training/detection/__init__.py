"""Measuring the detectors' healthy tails, and setting their limits."""
