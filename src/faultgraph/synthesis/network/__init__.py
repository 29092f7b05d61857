"""Departures from a network's simulator, on its healthy runs with a real stretch's quirks."""
