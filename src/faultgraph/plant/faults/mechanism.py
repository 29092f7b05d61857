"""What every fault mechanism says of itself: where it happens, what it does, how it shows, and its size."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

if TYPE_CHECKING:  # a plant holds its fault modes, so these come after this file
    from faultgraph.plant.estimates.asset_readings import AssetReadings
    from faultgraph.plant.estimates.substation import SubstationEstimates
    from faultgraph.plant.schema import Plant
    from faultgraph.plant.topology.installation import Installation
    from faultgraph.plant.topology.network import Network
    from faultgraph.plant.topology.reach import Waterways

MECHANISMS: dict[str, "Mechanism"] = {}

# What the sensors of a substation measure that most of its faults move
CIRCUIT_SIDE = ("supply_temperature", "return_temperature", "primary_return_temperature", "opening")
PRIMARY_SIDE = ("return_temperature", "flow", "heat")


class Effects(NamedTuple):
    """What faults do to one component, as the simulator takes it. Each is 0 in health, and several add up."""

    pumping_lost: Any = 0.0  # the share of a pump's head, or of a circuit's or a tank's circulation
    diameter_lost: Any = 0.0  # the share of a pipe's
    leak: Any = 0.0  # the share of a pipe's flow at the onset that leaves at its end
    seized: Any = 0.0  # from 0 to 1: how far a valve has gone from its controller's position to `seized_at`
    seized_at: Any = 0.0  # a share of its opening at the onset; in a circuit, of the last day's mean flow
    valve_leak: Any = 0.0  # the share of a circuit's design flow that passes its shut valve
    swing: Any = 0.0  # of a circuit's valve, as a share of its flow
    ua_lost: Any = 0.0  # the share of an exchanger's
    bypass: Any = 0.0  # the share of a substation's design flow that goes round it
    set_point_k: Any = 0.0  # added to a circuit's or a water heater's
    setback_longer_h: Any = 0.0
    clock_ahead_h: Any = 0.0  # of a circuit's controller
    misleads_k: Any = 0.0  # the error of an outdoor sensor that a controller goes by


class UsualRange(NamedTuple):
    """What a plant file need not say of a mechanism. `FaultMode` describes each."""

    severity: tuple[float, float]
    least: float = 0.0
    growth_min: tuple[float, float] = (5.0, 25.0)


class Mechanism:
    """One way to fail. A subclass overrides what is particular to it; docs/development.md has an example."""

    name: ClassVar[str] = ""  # as a plant file's `like` gives it
    check: ClassVar[str] = ""  # what an alarm tells the operator to look at

    # Its severity. Where it has a usual range, every such plant has the fault unless its file says otherwise.
    severity_unit: ClassVar[str] = "a share"
    severity_limits: ClassVar[tuple[float, float]] = (0, 1)
    sound: ClassVar[float] = 0.0  # the severity that is no fault; 1 where it is the share that is left
    in_network: ClassVar[UsualRange | None] = None
    in_substation: ClassVar[UsualRange | None] = None

    # How it shows
    at_sensor: ClassVar[bool] = False  # whether its sites are sensors, and not components
    voids: ClassVar[str] = "device"  # the premise about its site that it makes untrue; see `Aspect`
    breaks: ClassVar[tuple[str, ...]] = ()  # kinds of a substation's rule; the best for sizing it comes first
    sides: ClassVar[Mapping[str, int]] = {}  # kinds of rule that it can break only upwards, 1, or downwards
    way: ClassVar[str] = ""  # tells it from a mechanism that breaks the same rules the other way
    moves: ClassVar[tuple[str, ...]] = ()  # what the sensors measure that it moves at its site
    moves_primary: ClassVar[tuple[str, ...]] = ()  # and on the substation's primary side
    # By kind of rule, its residual as this fault's size: above zero, and below
    size_wording: ClassVar[Mapping[str, tuple[str, str]]] = {}

    # For generating examples
    group: ClassVar[str] = ""  # mechanisms of one group hide each other, or cannot both be true
    wears: ClassVar[bool] = False  # whether it creeps in unnoticed, so sound substations have a trace of it

    def __init_subclass__(cls) -> None:
        if cls.name:
            MECHANISMS[cls.name] = cls()

    def network_sites(self, plant: "Plant", network: "Network") -> tuple[list[str], list[str]]:
        """Where it is looked for by default, and everywhere that it may happen."""
        return [], []

    def substation_sites(self, installation: "Installation") -> list[str]:
        return []

    def can_show(self, plant: "Plant", site: str) -> bool:
        """Whether an asset with these identified numbers can have it there."""
        return True

    def likely_severity(self, drawn: float, low: float, high: float, rng: np.random.Generator) -> float:
        """For a severity `drawn` evenly from its mode's range, the one to simulate."""
        return drawn

    def effects(self, progress: np.ndarray, severity: float) -> Effects | None:
        """What it does to the plant, if anything. `progress` (row,) grows from 0 in health to 1."""
        return None

    def misread(
        self, plant: "Plant", site: str, values: dict[str, np.ndarray], progress: np.ndarray, severity: float
    ) -> None:
        """Change, in place, the true `values` (row,) of the sensors that it makes read wrongly."""

    def moves_in_network(self, ways: "Waterways") -> dict[str, set[int]]:
        """By quantity, the nodes at which it moves a sensor at first hand."""
        return {}

    def moves_in_substation(self, installation: "Installation", site: str) -> set[str]:
        """The sensors that it moves at first hand."""
        at_site = installation.sensors_of([site], self.moves)
        return {site, *at_site, *installation.sensors_of([installation.name], self.moves_primary)}

    def broken_kinds(self, plant: "Plant", site: str) -> tuple[str, ...]:
        return self.breaks

    def size(self, known: "SubstationEstimates", site: str, alarm: "AssetReadings") -> str:
        """Its size in an alarm's readings, where no one rule gives that; else nothing."""
        return ""

    def unexplained_flow(self, known: "SubstationEstimates", alarm: "AssetReadings") -> np.ndarray | None:
        """What it leaves unexplained of each row's primary flow. That tells it from others of its rules."""
        return None
