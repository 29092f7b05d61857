"""Verdicts on generated samples: for each rule, how many kept it, of all that tested it."""

import math
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from faultgraph.data import closest
from faultgraph.errors import InputError
from faultgraph.plant.rules import derive_rules
from faultgraph.plant.schema import Plant

Verdicts = Mapping[str, tuple[float, float]]


def read_verdicts(path: str | Path, plant: Plant) -> Verdicts:
    """From a CSV file with the columns `rule,matched,total`, as `generate` writes it."""
    try:
        table = pd.read_csv(
            path, usecols=["rule", "matched", "total"], dtype={"rule": str, "matched": float, "total": float}
        )
    except ValueError:
        raise InputError(
            f"{path} is no table of verdicts. It needs the columns rule,matched,total, in UTF-8."
        ) from None
    known = [rule.name for rule in derive_rules(plant)]
    verdicts = {
        str(rule): (row.matched, row.total) for rule, row in table.groupby("rule").sum(min_count=1).iterrows()
    }
    if not verdicts:
        raise InputError(
            f"{path} names no rule. Leave --verdicts out, or give the file that `generate` wrote."
        )
    for name in sorted(verdicts.keys() - known):
        raise InputError(f'{path}: the plant has no rule "{name}".{closest(name, known)}')
    check_verdicts(verdicts)
    return verdicts


def check_verdicts(verdicts: Verdicts) -> None:
    for name, (matched, total) in verdicts.items():
        if not 0 <= matched <= total < math.inf:
            raise InputError(
                f'The verdict on "{name}" is {matched:g} of {total:g}. It must be from 0 to the total.'
            )
