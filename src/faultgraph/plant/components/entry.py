"""What all entries of a plant file share: their kinds of value, and the water in them."""

import ast
import inspect
from itertools import pairwise
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_serializer,
    model_validator,
)

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Names = Annotated[tuple[Name, ...], BeforeValidator(lambda one: [one] if isinstance(one, str) else one)]
Positive = Annotated[float, Field(gt=0, le=1e9)]
NonNegative = Annotated[float, Field(ge=0, le=1e9)]
Minutes = Annotated[float, Field(ge=0, le=1440)]
Celsius = Annotated[float, Field(ge=-80, le=250)]
Hours = Annotated[float, Field(ge=0, le=24)]


def _describe_keys(schema: dict[str, Any], entry: type[BaseModel]) -> None:
    """Put the text under each key into the JSON Schema. Pydantic's option for that slows every start."""
    for model in (base for base in entry.__mro__ if issubclass(base, Entry)):
        for statement, after in pairwise(ast.parse(inspect.getsource(model)).body[0].body):  # type: ignore[attr-defined]
            match statement, after:
                case ast.AnnAssign(ast.Name(key)), ast.Expr(ast.Constant(str(text))):
                    schema["properties"][entry.model_fields[key].alias or key]["description"] = text


class Entry(BaseModel):
    """Anything written in a plant file: unchangeable, and with no key that we do not know."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        populate_by_name=True,
        allow_inf_nan=False,
        defer_build=True,
        json_schema_extra=_describe_keys,
    )


class Identifiable(Entry):
    """An entry whose numbers may be left out. Until recordings identify them, typical ones stand in."""

    def lacks(self, key: str) -> bool:
        return key not in self.model_fields_set

    def filled(self, **numbers: Any) -> Self:
        """The entry with those of `numbers` that it lacks."""
        return self.model_copy(update={key: value for key, value in numbers.items() if self.lacks(key)})

    @model_serializer
    def _given(self) -> dict[str, Any]:
        """What was left out stays left out in a saved plant."""
        return {key: value for key, value in self if not self.lacks(key)}


class Water(Entry):
    density_kg_m3: float = Field(default=978.0, ge=500, le=2000)
    heat_capacity_j_kg_k: float = Field(default=4190.0, ge=1000, le=10000)
    viscosity_pa_s: Positive = 4.7e-4
    """Matters only to pipes that give a roughness."""

    @property
    def kj_kg_k(self) -> float:
        return self.heat_capacity_j_kg_k / 1000


class Inline(Entry):
    """A part that belongs to another (`at`), or stands alone between two places (`from`, `to`)."""

    at: Name | None = None
    start: Name | None = Field(default=None, alias="from")
    end: Name | None = Field(default=None, alias="to")

    @model_validator(mode="after")
    def _stands_somewhere(self) -> Self:
        if (self.start is None) != (self.end is None) or (self.at is None) == (self.start is None):
            raise ValueError("give either `at`, or both `from` and `to`")
        return self
