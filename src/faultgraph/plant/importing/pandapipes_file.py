"""The tables and the fluid in a file that pandapipes' `to_json` wrote. Nothing in it is run or imported."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from faultgraph.errors import InputError

Row = dict[str, Any]  # by column, without the blank ones; with its "index" and a "name"
# In older files a circulation pump has the ends of the network that it feeds, so `from` is its flow side.
FORMER_PUMP_COLUMNS = {
    "from_junction": "flow_junction",
    "to_junction": "return_junction",
    "t_k": "t_flow_k",
    "mdot_kg_per_s": "mdot_flow_kg_per_s",
}


@dataclass(frozen=True)
class PandapipesFile:
    tables: dict[str, list[Row]]  # without results and coordinates
    fluid: dict[str, Any]
    options: dict[str, Any]  # for its solver

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            root = json.loads(path.read_bytes())
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not JSON ({error}). Write it with pandapipes.to_json.") from None
        if not isinstance(root, dict) or root.get("_class") != "pandapipesNet":
            raise InputError(f"{path} holds no pandapipes network. Write it with pandapipes.to_json.")
        net = _unwrapped(root)
        tables = {
            name: _rows(name, _unwrapped(value))
            for name, value in net.items()
            if isinstance(value, dict)
            and value.get("_class") == "DataFrame"
            and not name.startswith(("res_", "_"))
            and not name.endswith("geodata")
        }
        return cls(tables, _unwrapped(net.get("fluid")) or {}, net.get("user_pf_options") or {})

    def fluid_property(self, name: str, kelvin: float) -> float | None:
        found = _unwrapped(self.fluid.get("all_properties", {}).get(name)) or {}
        if "x" in found:
            points = ([_unwrapped(one) for one in _unwrapped(found[axis])] for axis in "xy")
            return float(np.interp(kelvin, next(points), next(points)))
        return None if "value" not in found else float(_unwrapped(found["value"]))


def _unwrapped(value: Any) -> Any:
    """pandapipes wraps each object with its class's name, and many of them as JSON text once more."""
    inner = value["_object"] if isinstance(value, dict) and "_object" in value else value
    return json.loads(inner) if isinstance(inner, str) and inner is not value else inner


def _rows(name: str, table: dict[str, Any]) -> list[Row]:
    rows = []
    for index, cells in zip(table["index"], table["data"], strict=True):
        row = {column: cell for column, cell in zip(table["columns"], cells, strict=True) if cell is not None}
        if name.startswith("circ_pump"):
            row = {FORMER_PUMP_COLUMNS.get(column, column): cell for column, cell in row.items()}
        rows.append(row | {"index": index, "name": str(row.get("name", "")).strip() or f"{name} {index}"})
    return rows
