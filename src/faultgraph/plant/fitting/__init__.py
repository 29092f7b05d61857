"""A plant against its recordings: how well its rules hold, and the numbers that they correct."""
