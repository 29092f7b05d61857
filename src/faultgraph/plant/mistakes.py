"""Mistakes in a plant, with the keys that lead to them, so that the reader can name the line."""

from collections.abc import Iterable
from difflib import get_close_matches

from faultgraph.errors import InputError


class PlantError(InputError):
    def __init__(self, keys: tuple[str | int, ...], cause: str) -> None:
        super().__init__(f"{'.'.join(map(str, keys))}: {cause}" if keys else cause)
        self.keys = keys


def closest(name: str, known: Iterable[str]) -> str:
    """A sentence to append that offers the nearest known name, if any is near."""
    by_case = {other.casefold(): other for other in known}
    near = get_close_matches(name.casefold(), by_case, n=1)
    return f' Closest: "{by_case[near[0]]}".' if near else ""
