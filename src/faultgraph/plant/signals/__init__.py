"""Formulas over readings in time, which rules are built from."""
