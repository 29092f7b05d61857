"""Holding a fault log against the readings: when each event really was, and what its repair changed."""
