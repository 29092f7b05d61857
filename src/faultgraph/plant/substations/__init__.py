"""Substations: their parts and sensors, what the readings tell, their rules, and their identification."""
