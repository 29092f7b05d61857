"""Calibrating the scorers' votes on held-out windows, and setting their limits."""
