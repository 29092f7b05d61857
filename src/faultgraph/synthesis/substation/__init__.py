"""Departures from a lone substation's simulator, on its own healthy stretches."""
