"""What all stages of a fitted model share: they are immutable, and hold only numbers, names and arrays."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict

UNBOUNDED = 1e300  # stands for infinity, so that every number in a sound model file is finite


class Stage(BaseModel):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, defer_build=True)

    def __getstate__(self) -> dict[Any, Any]:
        """What was cached, such as a plant's rules, need not pickle."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return super().__getstate__() | {"__dict__": fields}

    def but(self, **changes: Any) -> Self:
        """A copy with some fields changed, and without anything that was cached."""
        return self.model_construct(
            **{name: getattr(self, name) for name in type(self).model_fields} | changes
        )
