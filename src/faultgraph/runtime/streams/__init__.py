"""Rows through the stages: from a file in one batch, or from a live stream in many."""
