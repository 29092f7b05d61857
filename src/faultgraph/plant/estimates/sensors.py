"""The plant's sensors among the columns of some data."""

import math
from collections.abc import Sequence

from faultgraph.plant.recorded import columns_of
from faultgraph.plant.schema import Plant
from faultgraph.plant.signals.signal import Signal, column, constant, presence


class SensorSignals:
    """Both dictionaries go by the plant's names, and hold only the sensors that the data has."""

    def __init__(self, plant: Plant, columns: Sequence[str]) -> None:
        self.columns = columns_of(plant, columns)
        self.readings: dict[str, Signal] = {  # in inside units
            name: Signal(plant.sensors[name].to_inside, column(name, number), plant.water)
            for name, number in self.columns.items()
        }

    def complete(self, *signals: Signal) -> Signal:
        """A switch that is on in the rows in which all the signals' sensors have a reading."""
        names = sorted(frozenset().union(*(signal.sensors for signal in signals)))
        return math.prod((presence(self.columns[name]) for name in names), start=constant(1.0))
