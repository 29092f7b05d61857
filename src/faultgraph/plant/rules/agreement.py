"""Sensors that measure the same thing agree."""

from collections.abc import Iterable, Iterator

from faultgraph.plant.components.units import SCALES
from faultgraph.plant.estimates.sensors import SensorSignals
from faultgraph.plant.rules.rule import ALLOWED_K, Rule, named_rule
from faultgraph.plant.schema import Plant

SHARE, FLOOR = 0.03, 0.01


def agreement_rules(plant: Plant, sensors: SensorSignals, groups: Iterable[list[str]]) -> Iterator[Rule]:
    for group in groups:
        present = [name for name in group if name in sensors.readings]
        for other in present[1:]:
            dimension, reading = str(plant.sensors[present[0]].dimension), sensors.readings[present[0]]
            unit, allowed = next(iter(SCALES[dimension])), SHARE * abs(reading) + FLOOR
            if dimension == "temperature":
                unit, allowed = "K", 0 * reading + ALLOWED_K
            wording = f"{other} reads {{}} <above|below> {present[0]}"
            yield named_rule(
                "agreement", other, [], unit, sensors.readings[other] - reading, allowed, wording
            )
