"""How far a model can be trusted, as training measured it on data that had no part in the fit."""

from typing import NamedTuple

from faultgraph.runtime.stage import Stage

ENOUGH_EVENTS = 3  # with fewer, holding one out leaves too little to learn from or to judge by


class FaultTrust(Stage):
    fault: str
    events: int  # real ones that hold a whole window
    found: float | None = None  # the share of its held-out windows that were given its name
    found_range: tuple[float, float] | None = None  # in its worst and its best event
    right: float | None = None  # the share of the held-out windows given its name that were its own


class Trust(Stage):
    whole_recordings: bool  # whether every state was judged on recordings that were held out whole
    healthy_windows: int
    false_alarms: float  # the share of healthy windows called faulty, in the average recording
    false_alarms_range: tuple[float, float] | None = None  # at 90%; None if there are too few to judge
    # For each asset, where they were budgeted so: the estimate, then its 90% range
    false_alarms_a_year: tuple[float, float, float] | None = None
    calibration_error: float
    faults: tuple[FaultTrust, ...]

    @property
    def too_few(self) -> list[str]:
        """The faults with too few examples to judge."""
        return [entry.fault for entry in self.faults if entry.events < ENOUGH_EVENTS]


class Epoch(NamedTuple):
    train_loss: float
    train_accuracy: float
    validation_loss: float
    validation_accuracy: float
