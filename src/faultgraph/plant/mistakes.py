"""Mistakes in a plant, with the keys that lead to them, so that the reader can name the line."""

from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from faultgraph.data import closest
from faultgraph.errors import InputError


class PlantError(InputError):
    def __init__(self, keys: tuple[str | int, ...], cause: str) -> None:
        super().__init__(f"{'.'.join(map(str, keys))}: {cause}" if keys else cause)
        self.keys, self.cause = keys, cause

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.keys, self.cause)


def mistake(error: ErrorDetails, model: type[BaseModel]) -> PlantError:
    """One of pydantic's findings, in the words of a plant file."""
    keys, given = error["loc"], error["input"]
    if keys[:1] == ("devices",):  # pydantic puts the device's type after its name
        keys = keys[:2] + keys[3:]
    match error["type"]:
        case "extra_forbidden" if str(keys[-1]).isdigit() and given is None:
            return PlantError(keys[:-1], f'",{keys[-1]}" looks like a decimal comma. Write a point.')
        case "extra_forbidden":
            known = _keys_of(model.model_fields[str(keys[0])].annotation if len(keys) > 1 else model)
            hint = closest(str(keys[-1]), known) or f" Use: {', '.join(known)}."
            return PlantError(keys, f"there is no such key.{hint}")
        case "missing":
            return PlantError(
                keys[:-1],
                f"`{keys[-1]}` is missing." if isinstance(keys[-1], str) else "it needs two numbers.",
            )
        case "float_parsing" | "int_parsing":
            return PlantError(
                keys, f'"{given}" is no number. Write it with a decimal point, and no unit or spaces.'
            )
        case "less_than_equal" if keys == ("version",):
            return PlantError(keys, f"format {given} is newer than this program. Upgrade faultgraph.")
        case "model_type" | "dict_type" | "model_attributes_type":
            return PlantError(
                keys, "it needs keys and values, such as {key: value}, with a space after each colon."
            )
        case "union_tag_not_found":
            return PlantError(keys, "`type` is missing.")
        case "value_error":
            return PlantError(keys, f"{error['ctx']['error']}.")
    cause = error["msg"].replace("Input", f'"{given}"' if isinstance(given, str) else "it", 1)
    return PlantError(keys, "it has no value." if given is None else f"{cause}.")


def _keys_of(annotation: Any) -> list[str]:
    """The keys of the models within a type."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [field.alias or name for name, field in annotation.model_fields.items()]
    return list(dict.fromkeys(key for inner in get_args(annotation) for key in _keys_of(inner)))
