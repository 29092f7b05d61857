"""How windows add up to an alarm: a gross fault raises one at once, and a slight one after some time."""

from dataclasses import dataclass

from pydantic import PositiveFloat

from faultgraph.runtime.stage import Stage

GROSS = 3.5  # a window this many times as strong as the limit raises an alarm by itself


class Persistence(Stage):
    """All in window lengths."""

    raise_after: PositiveFloat = 2  # faulty windows that are only just past the limit
    clear_after: PositiveFloat = 3  # healthy windows
    split_after: PositiveFloat = 6  # an alarm keeps its fault's name, and another fault gets its own alarm
    sensor_after: PositiveFloat = 2  # a failed sensor or a broken rule raises an alarm
    cycle: PositiveFloat = 1  # in which the plant goes through all that it does, such as a day
    # The strength from which a window that names no fault counts. The detectors see to weaker ones.
    unnamed_from: float = 1
    longest_break: float = 0  # a longer break in time ends all alarms
    timed_rules: tuple[str, ...] = ()  # these have a duration of their own, and raise an alarm once broken


@dataclass
class Evidence:
    """A cumulative sum of how far windows lie past the limit (Page's CUSUM). At 1 it raises an alarm."""

    level: float = 0.0
    healthy: float = 0.0  # window lengths since the last faulty one

    @property
    def raised(self) -> bool:
        return self.level >= 1 - 1e-9

    def add(self, strength: float, weight: float, persistence: Persistence) -> None:
        """Take a window. `weight` is the share of its rows that the window before did not have."""
        change = max(abs(strength - 1) / (GROSS - 1), 1 / persistence.raise_after)
        if strength > 1:
            self.level, self.healthy = min(self.level + change * (weight if self.level else 1), 1), 0
        elif self.raised:
            self.healthy += weight if self.healthy else 1
            if self.healthy >= persistence.clear_after - 1e-9:
                self.level = 0
        else:
            self.level = max(self.level - change * weight, 0)
