"""The plant as a circuit: nodes and directed branches, return side included, and its measuring points."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from faultgraph.plant.topology.routes import Routes

Kind = Literal[
    "source", "pump", "pipe", "valve", "building", "substation", "bypass", "primary", "secondary", "link"
]


@dataclass(frozen=True)
class Branch:
    """Flow is positive from node `start` to node `end`.

    A `link` is the return side of a pump or valve between two places; like a `source` it has no resistance.
    A `bypass` has its building's fixed flow. `primary` and `secondary` are the sides of an exchanger.
    """

    component: str  # as a fault log names it
    kind: Kind
    start: int
    end: int
    spec: Any  # its entry in the plant file
    entry: str  # the name of that entry
    side: Literal["supply", "return"] = "supply"
    resistance: float = 0.0  # kPa/(kg/s)², of a building or an exchanger; pipes and valves work out theirs


@dataclass(frozen=True)
class Point:
    """A measuring point: what a sensor sees.

    temperature: the mixed water at `node`, or else the water leaving `branch`. flow, opening, heat: of
    `branch`. pressure: at `node`, less that at `minus` if given. outdoor: the weather. A sensor within
    the substation of `branch` has as its `part` the circuit or heater, and what it measures there.
    """

    quantity: Literal["outdoor", "temperature", "flow", "pressure", "opening", "heat"]
    branch: int | None = None
    node: int | None = None
    minus: int | None = None
    part: tuple[str, str] | None = None


@dataclass
class Network:
    nodes: list[str] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)
    places: dict[str, tuple[int, int]] = field(default_factory=dict)  # supply node, return node
    index: dict[str, int] = field(default_factory=dict)  # a component's branch; an exchanger's primary
    secondaries: dict[str, int] = field(default_factory=dict)  # an exchanger's other branch
    controls: dict[int, int] = field(default_factory=dict)  # a valve's branch to that of its consumer
    references: list[int] = field(default_factory=list)  # in each circuit, the node at the static pressure
    points: dict[str, Point] = field(default_factory=dict)  # by sensor; those outside the network have none

    @cached_property
    def routes(self) -> "Routes":
        from faultgraph.plant.topology.routes import Routes  # loads networkx, which is slow

        return Routes(self)

    def node(self, name: str) -> int:
        self.nodes.append(name)
        return len(self.nodes) - 1

    def place(self, name: str) -> tuple[int, int]:
        if name not in self.places:
            self.places[name] = self.node(f"{name} supply"), self.node(f"{name} return")
        return self.places[name]

    def add(self, branch: Branch) -> int:
        number = len(self.branches)
        self.branches.append(branch)
        if branch.kind == "secondary":
            self.secondaries[branch.component] = number
        elif branch.kind not in ("bypass", "link"):
            self.index[branch.component] = number
        return number
