"""Mistakes in a plant, with the keys that lead to them, so that the reader can name the line."""

from faultgraph.errors import InputError


class PlantError(InputError):
    def __init__(self, keys: tuple[str | int, ...], cause: str) -> None:
        super().__init__(f"{'.'.join(map(str, keys))}: {cause}" if keys else cause)
        self.keys = keys
