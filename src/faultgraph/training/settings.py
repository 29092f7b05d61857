"""What a user chooses about training, checked once."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from faultgraph.errors import InputError

if TYPE_CHECKING:
    from faultgraph.plant import Plant


DEFAULT_GENERATOR = "transplant"
GENERATORS = ("transplant", "kg-gan", "mix", "jitter", "simulator", "cgan")
_TIMES_A_YEAR = {"year": 1, "y": 1, "a": 1, "month": 12, "week": 365.25 / 7, "day": 365.25, "d": 365.25}


class Budget(NamedTuple):
    """The false alarms that are allowed: a `share` of healthy windows, or so many `a_year` for each asset."""

    share: float | None = None
    a_year: float | None = None


@dataclass(frozen=True)
class Settings:
    """The arguments of `Diagnoser`, which documents them."""

    window: int | str | pd.Timedelta | None = None
    context: str | Sequence[str] | None = None
    kinds: Mapping[str, str] | None = None
    holidays: str | Sequence[object] | None = None
    fleet: bool = False
    model: str = "default"
    preset: str | None = None
    plant: "Plant | None" = None
    generator: str | None = DEFAULT_GENERATOR
    false_alarms: float | str | None = None
    exact_log: bool = False
    epochs: int | None = None
    seed: int = 0

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Settings":
        """Those that a model was trained with, less its plant."""
        return cls(**{field.name: stored[field.name] for field in fields(cls) if field.name in stored})

    def __post_init__(self) -> None:
        self.budget(seasonal=False)
        if not 0 <= self.seed < 2**32:
            raise InputError(f"The seed is a whole number from 0 to {2**32 - 1}, not {self.seed}.")
        if self.method not in (None, *GENERATORS):
            raise InputError(
                f'There is no generator "{self.generator}". Use one of: {", ".join(GENERATORS)}, none.'
            )
        if self.method in ("simulator", "cgan") and not self.simulated_method:
            raise InputError(
                f'The generator "{self.method}" needs the plant file of a heating network or a substation. '
                "Give --plant, or use transplant, kg-gan, mix or jitter."
            )

    @property
    def method(self) -> str | None:
        """The generator, in one spelling."""
        return {"kggan": "kg-gan", "none": None}.get(self.generator or "none", self.generator)

    @property
    def simulated_method(self) -> str | None:
        """How the plant's faults are generated, if it can be simulated."""
        if self.plant is None or not (self.plant.buildings or self.plant.substations) or self.method == "mix":
            return None
        return self.method

    def as_json(self) -> dict[str, Any]:
        """Without the plant: the model holds it fitted, and where its file lay is nobody else's business."""

        def plain(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            if value is None or isinstance(value, str | int | float):
                return value
            if isinstance(value, Mapping):
                return {str(key): str(part) for key, part in value.items()}
            return list(map(str, value)) if isinstance(value, Iterable) else str(value)

        return {name: plain(value) for name, value in vars(self).items() if name != "plant"}

    def budget(self, seasonal: bool, assets: int = 1) -> Budget:
        """A large fleet's default is lower, since its operator hears the alarms of all its assets."""
        if self.false_alarms is None:
            return Budget(a_year=min(max(10 / assets, 0.5), 2.0)) if seasonal else Budget(share=0.03)
        found = re.fullmatch(
            r"([\d.e-]+) *(?:(%)|(?:/|per|a) *([a-z]+))?", str(self.false_alarms).strip().lower()
        )
        try:
            number = float(found[1]) / (100 if found[2] else 1) if found else math.nan
        except ValueError:
            number = math.nan
        if found and found[3] in _TIMES_A_YEAR and 0 < number < math.inf:
            return Budget(a_year=number * _TIMES_A_YEAR[found[3]])
        if found and not found[3] and 0 < number < 1:
            return Budget(share=number)
        raise InputError(
            "False alarms are a rate such as 2/year, or of healthy windows a share between 0 and 1 such as "
            f"0.01, not {self.false_alarms}."
        )
