"""What a substation's readings tell about it, measured or not. Rules and identification both rest on it.

Methods give None where the sensors do not tell. Flows are in kg/s, and a switch is 1 or 0.
"""

from functools import cached_property

from faultgraph.plant.arrays import Array
from faultgraph.plant.components.heating_circuit import SEASON_LAG_H
from faultgraph.plant.estimates.sensors import SensorSignals
from faultgraph.plant.signals.dynamics import earlier, lagged, recent_mean
from faultgraph.plant.signals.signal import DAY_S, HOUR_S, Signal, constant, total
from faultgraph.plant.topology.installation import OUTDOOR, Installation

DRAWS_S = 6 * HOUR_S  # over which the draws of hot water even out
CALLED_K, WARM_K = 2.0, 4.0  # above the room: a set point that asks for heat, and a supply that gives some
RUNNING_LOAD = 0.08  # of the design load; a circuit that takes less stands still
STOPPED_MISS_K = 5.0  # without a heat meter, a supply this far below its set point stands still
LEAST_DROP_K = 2.0  # below this a heat meter tells nothing of the flow


class SubstationEstimates:
    def __init__(self, installation: Installation, sensors: SensorSignals) -> None:
        self.installation, self.sensors = installation, sensors
        self.kj_kg_k = installation.water.kj_kg_k
        self.outdoor_c = self.measured(*OUTDOOR)
        self.primary_supply_c = self.measured(installation.name, "supply_temperature")
        self.primary_return_c = self.measured(installation.name, "return_temperature")
        self.circuits = {name: CircuitEstimates(self, name) for name in installation.circuits}

    def measured(self, component: str, measure: str) -> Signal | None:
        """The reading of the first sensor of that kind that the data has."""
        names = self.installation.sensors.get((component, measure), ())
        return next((self.sensors.readings[name] for name in names if name in self.sensors.readings), None)

    @cached_property
    def cooling_k(self) -> Signal | None:
        supply_c, return_c = self.primary_supply_c, self.primary_return_c
        return supply_c and return_c and supply_c - return_c

    @cached_property
    def supply_weather_c(self) -> Signal | None:
        """The outdoor temperature, as late as the network's supply follows it."""
        return self.outdoor_c and lagged(self.outdoor_c, HOUR_S * self.installation.substation.supply_lag_h)

    @cached_property
    def carried_kw(self) -> Signal | None:
        flow = self.measured(self.installation.name, "flow")
        return flow and self.cooling_k and flow * self.cooling_k * self.kj_kg_k

    @cached_property
    def heat_kw(self) -> Signal | None:
        return self.measured(self.installation.name, "heat") or self.carried_kw

    @cached_property
    def radiators_kw(self) -> Signal | None:
        """What all circuits give off, by their temperatures."""
        outputs = [circuit.radiators_kw for circuit in self.circuits.values()]
        return total(filter(None, outputs)) if all(outputs) else None

    @cached_property
    def hot_water_kw(self) -> Signal | None:
        """What the meter counts beyond the radiators."""
        if not self.installation.installed_heaters:
            return constant(0.0)
        if self.heat_kw is None:
            return constant(self.installation.hot_water_kw)
        if self.radiators_kw is None:
            return None
        beyond_kw, installation = self.heat_kw - self.radiators_kw, self.installation
        if installation.substation.steady_draws:
            # A day of more heat than usual may mean cool rooms, whose radiators give more than reckoned.
            counts = self.sensors.complete(beyond_kw)
            surplus_kw = recent_mean((beyond_kw - installation.hot_water_kw) * counts, DAY_S)
            radiated_kw = (
                recent_mean(self.radiators_kw * counts, DAY_S) + RUNNING_LOAD * installation.design_kw
            )
            beyond_kw = (
                beyond_kw
                - installation.substation.steady_draws * self.radiators_kw * surplus_kw / radiated_kw
            )
        circulation_kw = sum(heater.circulation_kw for heater in installation.installed_heaters.values())
        drawn_kw = Signal(
            _surely_positive,
            beyond_kw - circulation_kw,
            installation.substation.radiator_error * self.radiators_kw,
        )
        return self.heat_kw - (self.heat_kw - circulation_kw - drawn_kw).clip(0, None)

    @cached_property
    def heating_kw(self) -> Signal | None:
        """The circuits' part of the heat, by the meter if there is one."""
        metered = self.heat_kw and self.hot_water_kw and (self.heat_kw - self.hot_water_kw).clip(0, None)
        return metered or self.radiators_kw

    @cached_property
    def other_kg_s(self) -> Signal | None:
        """The primary flow that the water heaters and a sound bypass take."""
        installation = self.installation
        if not (self.hot_water_kw and self.primary_supply_c):
            return None
        heaters = [
            Signal(
                heater.primary_kw_k,
                self.hot_water_kw * (heater.mean_kw / installation.hot_water_kw),
                self.primary_supply_c,
            )
            for heater in installation.installed_heaters.values()
        ]
        return total(heaters) / self.kj_kg_k + installation.substation.bypass_kg_h / 3600

    def needed_kg_s(self, ua_share: float = 1.0) -> Signal | None:
        """The primary flow that this heat needs, if the circuits' exchangers have that share of their UA."""
        flows = [self.other_kg_s, *(circuit.needed_kg_s(ua_share) for circuit in self.circuits.values())]
        return total(filter(None, flows)) if all(flows) else None

    @cached_property
    def delivered_kw(self) -> Signal | None:
        return self.heating_kw and self.hot_water_kw and self.heating_kw + self.hot_water_kw

    @cached_property
    def flow_kg_s(self) -> Signal | None:
        """The primary flow by the heat and the cooling, so that an error of the heat meter cancels out."""
        if not (self.delivered_kw and self.cooling_k):
            return None
        return self.delivered_kw / (self.cooling_k.clip(LEAST_DROP_K, None) * self.kj_kg_k)

    @cached_property
    def expected_return_c(self) -> Signal | None:
        """Where the primary return would be if the exchangers were sound and nothing went round them."""
        needed = self.needed_kg_s()
        if not (needed and self.primary_supply_c and self.delivered_kw):
            return None
        return self.primary_supply_c - self.delivered_kw / (needed.clip(1e-9, None) * self.kj_kg_k)

    @cached_property
    def is_drawing(self) -> Signal | None:
        """Whether water moves past the primary thermometers: in standing water they only cool down."""
        installation = self.installation
        if self.heat_kw is None:
            running = [circuit.is_running for circuit in self.circuits.values()]
            return total(filter(None, running)).above(0.5) if any(running) else None
        if installation.installed_heaters:
            return self.heat_kw.above(
                min(RUNNING_LOAD * installation.design_kw, installation.hot_water_kw / 3)
            )
        drawing = self.heat_kw.above(RUNNING_LOAD * installation.design_kw)
        return drawing * earlier(drawing, HOUR_S)

    def while_drawing(self, signal: Signal | None) -> Signal | None:
        return signal and self.is_drawing and signal.where(self.is_drawing)

    def mean_over(self, signal: Signal, seconds: float, counts: Signal, least_share: float = 0.5) -> Signal:
        """The recent mean of the rows that count, once they make up `least_share` of the time."""
        counts = counts * self.sensors.complete(signal, counts)
        share = recent_mean(counts, seconds)
        return (recent_mean(signal * counts, seconds) / share.clip(1e-9, None)).where(
            share.above(least_share)
        )

    def surplus_over(
        self, found: Signal, due: Signal, seconds: float, counts: Signal
    ) -> tuple[Signal, Signal]:
        """The recent means of what is found beyond what is due, and of what is due, in the same rows."""
        counts = counts * self.sensors.complete(found, due)
        return self.mean_over(found - due, seconds, counts), self.mean_over(due, seconds, counts)


class CircuitEstimates:
    def __init__(self, substation: SubstationEstimates, name: str) -> None:
        self._substation, self.name = substation, name
        self.spec = substation.installation.circuits[name]
        self.set_point_c = self.measured("set_point")
        self.measured_supply_c = self.measured("supply_temperature")
        self.measured_return_c = self.measured("return_temperature")
        outdoor_c = substation.outdoor_c
        self.outdoor_c = outdoor_c and lagged(outdoor_c, HOUR_S * self.spec.outdoor_lag_h)
        self.curve_c = self.outdoor_c and Signal(self.spec.curve_c, self.outdoor_c)
        wanted_c = self.set_point_c or (self.curve_c and self.curve_c.given(("curve", name)))
        self.supply_c = self.measured_supply_c or (wanted_c and wanted_c.given(("control", name)))

    def measured(self, measure: str) -> Signal | None:
        return self._substation.measured(self.name, measure)

    @cached_property
    def season_c(self) -> Signal | None:
        """The outdoor temperature that the summer stop goes by."""
        outdoor_c = self._substation.outdoor_c
        return outdoor_c and lagged(outdoor_c, HOUR_S * SEASON_LAG_H)

    @cached_property
    def is_called(self) -> Signal | None:
        """Whether the controller asks for heat."""
        if self.set_point_c:
            return self.set_point_c.above(self.spec.room_c + CALLED_K)
        if self.measured_supply_c:
            return self.measured_supply_c.above(self.spec.room_c + WARM_K)
        return self.season_c and 1 - self.season_c.above(self.spec.summer_stop_c)

    @cached_property
    def takes_heat(self) -> Signal | None:
        installation, heat_kw = self._substation.installation, self._substation.heat_kw
        supply_c = self.measured_supply_c
        warm = supply_c.above(self.spec.room_c + WARM_K) if supply_c else constant(1.0)
        if heat_kw:
            return warm * heat_kw.above(installation.hot_water_kw + RUNNING_LOAD * self.spec.design_kw)
        return supply_c and self.set_point_c and (supply_c - self.set_point_c).above(-STOPPED_MISS_K)

    @cached_property
    def is_running(self) -> Signal | None:
        if self.is_called and self.takes_heat and not self.spec.set_point_shows_stops:
            return self.is_called * self.takes_heat
        return self.is_called

    @cached_property
    def is_steady(self) -> Signal | None:
        """Whether it has run for an hour, and so has warmed its pipes and radiators up."""
        return self.is_running and self.is_running * earlier(self.is_running, HOUR_S)

    @cached_property
    def surplus_k(self) -> Signal | None:
        return self.outdoor_c and self.supply_c and Signal(self.spec.surplus_k, self.outdoor_c, self.supply_c)

    @cached_property
    def expected_kw_k(self) -> Signal | None:
        """The radiators' flow times its heat capacity, as it should be."""
        return self.surplus_k and Signal(self.spec.capacity_kw_k, self.outdoor_c, self.surplus_k)

    @cached_property
    def expected_return_c(self) -> Signal | None:
        return self.expected_kw_k and Signal(self.spec.radiators.return_c, self.supply_c, self.expected_kw_k)

    @cached_property
    def return_c(self) -> Signal | None:
        expected_c = self.expected_return_c and self.expected_return_c.given(("hydraulic", self.name))
        return self.measured_return_c or expected_c

    @cached_property
    def radiators_kw(self) -> Signal | None:
        if not (self.supply_c and self.return_c and self.is_running):
            return None
        if flow := self.measured("flow"):
            return (flow * (self.supply_c - self.return_c) * self._substation.kj_kg_k).clip(0, None)
        return Signal(self.spec.radiators.heat_kw, self.supply_c, self.return_c) * self.is_running

    @cached_property
    def capacity_kw_k(self) -> Signal | None:
        """The radiators' flow times its heat capacity, as it is: the less flows, the more it cools."""
        if flow := self.measured("flow"):
            return flow * self._substation.kj_kg_k
        if not (self.radiators_kw and self.supply_c and self.measured_return_c):
            return None
        return self.radiators_kw / (self.supply_c - self.measured_return_c).clip(0.2, None)

    @cached_property
    def heat_kw(self) -> Signal | None:
        """Its share of the metered heat."""
        radiated_kw = self.radiators_kw
        all_kw, heating_kw = self._substation.radiators_kw, self._substation.heating_kw
        if not (radiated_kw and all_kw and heating_kw):
            return None
        return heating_kw * (radiated_kw + 1e-9) / (all_kw + 1e-9 * len(self._substation.circuits))

    def cooling_k(self, ua_share: float = 1.0) -> Signal | None:
        """Of the network's water in its exchanger, by the law."""
        given = self.heat_kw, self._substation.primary_supply_c, self.supply_c, self.return_c
        return Signal(self.spec.primary_cooling_k, *given, ua_share) if all(given) else None

    def needed_kg_s(self, ua_share: float = 1.0) -> Signal | None:
        cooling_k = self.cooling_k(ua_share)
        return cooling_k and self.heat_kw and self.heat_kw / (cooling_k * self._substation.kj_kg_k)

    @cached_property
    def outlet_c(self) -> Signal | None:
        """The network's water as it leaves the exchanger. The common return tells it if all else is sound."""
        if measured := self.measured("primary_return_temperature"):
            return measured
        whole = self._substation
        needed, circuit_kg_s = whole.needed_kg_s(), self.needed_kg_s()
        if not (whole.flow_kg_s and whole.primary_supply_c and self.heat_kw and needed and circuit_kg_s):
            return None
        flow = Signal(
            lambda left, circuit_kg_s: left + (circuit_kg_s / 2 - left).clip(0, None),
            whole.flow_kg_s - needed + circuit_kg_s,
            circuit_kg_s,
        )
        return whole.primary_supply_c - self.heat_kw / (flow.clip(1e-9, None) * whole.kj_kg_k)


def _surely_positive(estimate: Array, error: Array) -> Array:
    """About the mean of what cannot be negative, given an estimate of it with this standard error."""
    return (estimate + (estimate**2 + 2 * error**2 + 1e-12) ** 0.5) / 2
