"""What every method of generation takes and gives."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from faultgraph.simulation import Fault

Site = tuple[str, str | None]  # a state, and the component that it strikes


@dataclass(frozen=True, eq=False)
class Episode:
    """A stretch of readings that is healthy throughout, or up to a fault that lasts to its end."""

    values: np.ndarray  # (row, sensor), in the sensors' own units
    fault: Fault | None
    origins: tuple[str, ...]  # the real recordings that it was cut from or built on
    departure: np.ndarray | None = None  # what the fault changed, where that is known
    first_hour: float = math.nan  # of the week, for a real one with times


class Method(Protocol):
    @property
    def sites(self) -> Mapping[str, list[str | None]]:
        """The faults that it can make, and at which components."""

    def make(self, sites: Sequence[Site], rng: np.random.Generator) -> list[Episode]:
        """One episode for each site."""
