"""A plant in the making, and the list of what its source had that a plant file cannot hold."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from faultgraph.data.names import listing
from faultgraph.errors import InputError
from faultgraph.plant.file.reading import plant_from
from faultgraph.plant.schema import Plant

ASSUMED_HEAD_KPA = 400.0


@dataclass(frozen=True)
class Imported:
    plant: Plant
    notes: list[str]  # what was left out, approximated or assumed


class PlantDraft:
    def __init__(self, origin: str, name: str) -> None:
        self.origin = origin
        self.content: dict[str, Any] = {"name": name}
        self._taken: set[str] = set()
        self._notes: dict[str, list[str]] = defaultdict(list)

    def add(self, section: str, name: str, **keys: Any) -> str:
        """Add an entry, under a name that no other component has, and give that name."""
        free, count = name, 1
        while not self._taken.isdisjoint([free, f"supply_{free}", f"return_{free}"]):
            free, count = f"{name} ({count + 1})", count + 1
        self._taken |= {
            free,
            *(f"{side}_{free}" for side in ("supply", "return") if section == "pipes" and "side" not in keys),
        }
        entry = {
            key: float(f"{value:.7g}") if isinstance(value, float) else value for key, value in keys.items()
        }
        self.content.setdefault(section, {})[free] = {
            key: value for key, value in entry.items() if value is not None
        }
        return free

    def note(self, what: str, *names: str) -> None:
        self._notes[what] += names

    def finished(self) -> Imported:
        """With the sensors that nearly every network has, for the user to rename and add to."""
        measures = "supply_temperature", "return_temperature", "flow"
        self.content["sensors"] = {"outdoor": {"measures": "outdoor_temperature"}} | {
            f"{source} {one.replace('_', ' ')}": {"measures": one, "at": source}
            for source in self.content.get("sources", ())
            for one in measures
        }
        self.note("The sensors are placeholders. Name them as your columns, and add the others")
        try:
            plant = plant_from(self.content)
        except InputError as error:
            cause = str(error).replace("The plant: ", "")
            raise InputError(f"{self.origin} makes no sound plant: {cause}") from None
        return Imported(
            plant,
            [f"{what}: {listing(names)}." if names else f"{what}." for what, names in self._notes.items()],
        )
