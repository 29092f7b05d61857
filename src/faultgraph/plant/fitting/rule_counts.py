"""Verdicts on generated samples: for each rule, how many kept it, of all that tested it."""

import math
from collections.abc import Mapping
from pathlib import Path

from faultgraph.data import closest, name_key
from faultgraph.errors import InputError
from faultgraph.io import read_counts
from faultgraph.plant.rules import derive_rules
from faultgraph.plant.schema import Plant

RuleCounts = Mapping[str, tuple[float, float]]


def read_rule_counts(path: str | Path, plant: Plant) -> RuleCounts:
    """From a table with the columns `rule,matched,total`, as `generate` writes it. Lines of a rule add up."""
    names = [rule.name for rule in derive_rules(plant)]
    known = {name_key(name): name for name in names}
    verdicts: dict[str, tuple[float, float]] = {}
    for place, name, (matched, total) in read_counts(path, "rule", ["matched", "total"]):
        if (rule := name if name in names else known.get(name_key(name))) is None:
            raise InputError(f'{place}: the plant has no rule "{name}".{closest(name, names)}')
        if matched > total:
            raise InputError(f"{place}: {matched} matched of {total}. It must be from 0 to the total.")
        earlier = verdicts.get(rule, (0, 0))
        verdicts[rule] = earlier[0] + matched, earlier[1] + total
    if not verdicts:
        raise InputError(
            f"{path} names no rule. Leave --verdicts out, or give the file that `generate` wrote."
        )
    return verdicts


def check_rule_counts(verdicts: RuleCounts) -> None:
    for name, (matched, total) in verdicts.items():
        if not 0 <= matched <= total < math.inf:
            raise InputError(
                f'The verdict on "{name}" is {matched:g} of {total:g}. It must be from 0 to the total.'
            )
