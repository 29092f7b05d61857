"""The temperature to expect anywhere in the circuit, from the nearest thermometers upstream."""

from faultgraph.plant.estimates.flows import Flows
from faultgraph.plant.estimates.network import NetworkEstimates
from faultgraph.plant.signals.dynamics import CREEP_KG_S, carried, lagged
from faultgraph.plant.signals.signal import Signal, constant, total
from faultgraph.plant.topology.network import Point

MAX_ROUTES = 2000  # through rings without thermometers; a dense mesh has far too many to follow
MAX_DEPTH = 100  # pipes in a row without a thermometer; more would overflow the call stack
Route = frozenset[int]  # the nodes of a ring that the water is yet to pass, and so cannot have come from


class Temperatures:
    """Each method gives None where the sensors do not tell."""

    def __init__(self, network: NetworkEstimates, flows: Flows) -> None:
        self.network, self.flows = network, flows.known
        self.feeds, self.reversible = network.topology.routes.feeds, network.topology.routes.reversible
        self._arrivals: dict[tuple[int, Route], Signal | None] = {}
        self._weights: dict[tuple[int, int], Signal] = {}
        self._routes = self._depth = 0

    def mixed(self, node: int, route: Route = frozenset()) -> Signal | None:
        return self.network.at(Point("temperature", node=node)) or self.arriving(node, route)

    def arriving(self, node: int, route: Route = frozenset()) -> Signal | None:
        """The mixture of what flows into a node, whatever a thermometer there says."""
        if (node, route) not in self._arrivals:
            self._routes += bool(route)
            if self._depth > MAX_DEPTH or (route and self._routes > MAX_ROUTES):
                return None
            self._arrivals[node, route] = None  # water that comes round to itself tells nothing
            self._depth += 1
            self._arrivals[node, route] = self._mixture(node, route)
            self._depth -= 1
        return self._arrivals[node, route]

    def leaving(self, number: int, sign: int = 1, route: Route = frozenset()) -> Signal | None:
        measured = self.network.at(Point("temperature", branch=number)) if sign > 0 else None
        return measured or self.expected(number, sign, route)

    def expected(self, number: int, sign: int = 1, route: Route = frozenset()) -> Signal | None:
        """What leaves a branch by its law, whatever a thermometer there says. Sign −1 is against it."""
        branch, plant = self.network.branches[number], self.network.plant
        if branch.kind in ("source", "secondary"):
            return self._heated(number) or self.set_point(number)
        if branch.kind == "substation":  # its return hangs on draws of hot water that nothing foretells
            return None
        inlet, flow = self.mixed(branch.start if sign > 0 else branch.end, route), self.flows.get(number)
        if branch.kind not in ("pipe", "building", "primary") or inlet is None:
            return inlet
        if branch.kind == "building" and branch.spec.fixed_drop_k:
            outlet = inlet - branch.spec.fixed_drop_k
        elif flow is None:
            return None
        elif branch.kind == "pipe":
            outlet = carried(inlet, flow if sign > 0 else -flow, branch.spec, plant.water, plant.ground_c)
        elif branch.kind == "building":
            steady = Signal(branch.spec.return_c, inlet, self._capacity(number))
            outlet = lagged(steady, 60 * branch.spec.lag_min)
        elif heat := self.exchanged(branch.component):
            outlet = inlet - heat / self._capacity(number)
        else:
            return None
        return outlet.given(("thermal", branch.component))

    def exchanged(self, name: str) -> Signal | None:
        """The kW that an exchanger passes by Eq. 4, from what enters it on both sides."""
        sides = self.network.topology.index[name], self.network.topology.secondaries[name]
        hot, cold = (self.mixed(self.network.branches[number].start) for number in sides)
        if not (hot and cold and all(number in self.flows for number in sides)):
            return None
        conductance = Signal(
            self.network.plant.exchangers[name].conductance_kw_k, *map(self._capacity, sides)
        )
        return (conductance * (hot - cold)).given(("thermal", name))

    def carried_kw(self, number: int) -> Signal | None:
        """What a consumer takes from its water, or a supplier gives to it."""
        branch = self.network.branches[number]
        inlet, outlet, flow = self.mixed(branch.start), self.leaving(number), self.flows.get(number)
        if not (inlet and outlet and flow) or flow.is_guessed:
            return None
        change = outlet - inlet if branch.kind in ("source", "secondary") else inlet - outlet
        return self.network.heat_capacity * flow * change

    def inflow(self, node: int) -> Signal | None:
        feeds = self.feeds[node]
        if not all(number in self.flows for number, _ in feeds):
            return None
        return total(self._weight(number, sign) for number, sign in feeds)

    def _mixture(self, node: int, route: Route) -> Signal | None:
        feeds = self.network.topology.routes.possible_feeds(node, route)
        streams = []
        for number, sign in feeds:
            stream = self.leaving(number, sign, route | {node} if number in self.reversible else frozenset())
            if stream is None or (len(feeds) > 1 and number not in self.flows):
                return None
            streams.append(stream)
        if len(streams) < 2:
            return streams[0] if streams else None
        weights = [self._weight(number, sign) for number, sign in feeds]
        return total(weight * stream for weight, stream in zip(weights, streams, strict=True)) / total(
            weights
        )

    def _weight(self, number: int, sign: int) -> Signal:
        if (number, sign) not in self._weights:
            self._weights[number, sign] = Signal(
                lambda flow: (sign * flow).clip(0, None) + CREEP_KG_S, self.flows[number]
            )
        return self._weights[number, sign]

    def _capacity(self, number: int) -> Signal:
        """The flow times the heat capacity, in kW/K."""
        return self._weight(number, 1) * self.network.heat_capacity

    def _heated(self, number: int) -> Signal | None:
        """What an exchanger sends out. Its return must be measured, as that follows from what it sent."""
        branch = self.network.branches[number]
        back = self.network.at(Point("temperature", node=branch.start))
        heat = self.exchanged(branch.component) if back and branch.kind == "secondary" else None
        return back + heat / self._capacity(number) if back and heat else None

    def set_point(self, number: int) -> Signal | None:
        branch = self.network.branches[number]
        outdoor = self.network.outdoor if branch.spec.weather_slope else constant(0.0)
        if outdoor is None:
            return None
        lag_s = 60 * branch.spec.lag_min if branch.kind == "source" else 0.0
        return lagged(Signal(branch.spec.set_point_c, outdoor), lag_s).given(("control", branch.component))
