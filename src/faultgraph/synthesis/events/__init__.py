"""Departures from logged events, on other healthy stretches. They need a fitted baseline and no simulator."""
